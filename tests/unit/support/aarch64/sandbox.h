// Runs a few instructions in this process, with registers of the test's choosing.
#pragma once

#include "disasm/aarch64/assembler.h"
#include "disasm/aarch64/encoding.h"
#include "tests/unit/support/rig.h"

#define SCOPED_ASSEMBLER SCOPED(asm_deinit)

enum { SANDBOX_SIZE = 4 << 20 };

// The sandbox's memory, which can be written and run.
uint8_t *sandbox_memory(void);
// Starts code at an offset of that memory. The instructions under test come next.
struct assembler sandbox_begin(size_t offset);
// Ends the code and puts it in place. Those instructions must leave the stack pointer as it was.
void sandbox_finish(struct assembler *as);
// Returns the general registers and the flags as the code leaves them.
struct registers sandbox_run(const struct assembler *as, struct registers before);

struct registers sandbox_random_registers(uint64_t *seed);
