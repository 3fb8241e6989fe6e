// The runtime as it is copied into a target. It starts with a table of the offsets of the functions
// that it exports, which lang/image/target.c fills in.
#pragma once

#include "disasm/assembler.h"
#include "lang/abi/bytecode.h"

// An enum runtime_call is the export of its function. These come after them.
enum image_export {
    IMAGE_BUILTIN = CALL_COUNT,
    IMAGE_LOAD,
    IMAGE_STORE,
    IMAGE_ENTER,
    // The code between these two reads the target, and calls nothing. A thread that faults there
    // may be sent on to the second.
    IMAGE_GUARDED,
    IMAGE_GUARD_FAILED,
};

// Appends the image, and returns its address.
uint64_t image_emit(struct assembler *as);
uint32_t image_offset(enum image_export function);
