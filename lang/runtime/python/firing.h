// What the files of this folder share.
#pragma once

#include "lang/abi/python_hooks.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"
#include "lang/runtime/objects/objects.h"
#include "lang/runtime/script.h"

enum { PYTHON_UNIT = 2 }; // an opcode and its argument

enum { PYTHON_IS_GENERATOR = 0x2a0 }; // of a code's flags: a generator or coroutine of any kind
#define PYTHON_CLOSING "GeneratorExit"

// The frame that a hook is about.
struct python_firing {
    struct context *context;
    const struct python_layout *layout;
    union python_hook hook;
    uint64_t frame, code;
    uint32_t function;
};

// For memory that the interpreter itself is using, and so must be there.
ALWAYS_INLINE uint64_t python_peek(const struct python_firing *firing, uint64_t address)
{
    return host_word(firing->context, address);
}

// Likewise for a number of 1, 2 or 4 bytes, which is aligned.
ALWAYS_INLINE uint32_t python_peek_small(const struct python_firing *firing, uint64_t address,
                                         size_t size)
{
    const uint64_t word = python_peek(firing, align_down(address, sizeof word));
    return word >> address % sizeof word * 8 & ((UINT64_C(1) << size * 8) - 1);
}

ALWAYS_INLINE uint32_t python_flags(const struct python_firing *firing)
{
    return python_peek_small(firing, firing->code + firing->layout->code_flags, 4);
}

ALWAYS_INLINE uint64_t python_peek_reference(const struct python_firing *firing, uint64_t address)
{
    return python_peek(firing, address) & ~(uint64_t)firing->layout->reference_tags;
}

ALWAYS_INLINE uint64_t python_fetch(const struct python_firing *firing, struct python_place place)
{
    const uint64_t value = firing->context->values[place.reg];
    return place.is_memory ? python_peek(firing, value + place.words * sizeof value) : value;
}

// Where the instructions are that the frame runs.
ALWAYS_INLINE uint64_t python_bytecode(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    if (python_has_frame_objects(layout))
        return python_peek(firing, firing->code + layout->code_bytecode) + layout->bytes_data;
    if (!layout->code_bytecode_copies)
        return firing->code + layout->code_bytecode;
    const uint64_t copy = python_peek_small(firing, firing->frame + layout->frame_bytecode_copy, 4);
    return python_peek(firing, python_peek(firing, firing->code + layout->code_bytecode_copies) +
                                   (1 + copy) * sizeof(uint64_t));
}

// From 3.11: the number of the instruction at an address.
ALWAYS_INLINE int64_t python_unit_at(const struct python_firing *firing, uint64_t address)
{
    return (int64_t)(address - python_bytecode(firing)) / PYTHON_UNIT;
}

// From 3.11: the number of its first RESUME. What comes before only sets the frame up.
ALWAYS_INLINE int64_t python_first_unit(const struct python_firing *firing)
{
    return python_peek_small(firing, firing->code + firing->layout->code_first_traceable, 4);
}

// Before 3.11: the number of the last instruction to have begun, or -1.
ALWAYS_INLINE int64_t python_noted_unit(const struct python_firing *firing)
{
    const int32_t last =
        (int32_t)python_peek_small(firing, firing->frame + firing->layout->frame_instruction, 4);
    return firing->layout->minor == 9 && last > 0 ? last / PYTHON_UNIT : last;
}

ALWAYS_INLINE uint8_t python_opcode_at(const struct python_firing *firing, uint64_t address)
{
    return python_peek_small(firing, address, 1);
}

ALWAYS_INLINE uint8_t python_argument_at(const struct python_firing *firing, uint64_t address)
{
    return python_peek_small(firing, address + 1, 1);
}

// greenlets.c

// Makes the calls of the frame's own greenlet the ones that are running.
void python_follow_greenlets(const struct python_firing *firing);

// identity.c

// Gives 0 if the instruction has none.
uint32_t python_decode_line(const struct python_firing *firing, int64_t unit);
// Names the frame's function, and has the answer cached.
uint32_t python_adopt(const struct python_firing *firing);
// Fires static probes with the frame's file, function and line as arguments.
void python_fire_static(const struct python_firing *firing, size_t first, size_t count,
                        int64_t unit);

// qualified.c

// Before 3.11: the string that names the frame's function, or only its code if that is not found.
uint64_t python_qualified_name(struct object_reader *reader, uint64_t frame);

// unwinding.c

// Whether an exception at that instruction goes to a handler in the same frame.
bool python_has_handler(const struct python_firing *firing, int64_t unit);
// The PyThreadState that is running the frame, or 0.
uint64_t python_thread_of(const struct python_firing *firing);
// These give 0 if there is none. Before 3.12, the first may give a class.
uint64_t python_being_raised(const struct python_firing *firing, uint64_t thread);
uint64_t python_being_handled(const struct python_firing *firing, uint64_t thread);
bool python_ends_async_iteration(const struct python_firing *firing, uint64_t exception);
// Ends the call by an exception or its class, or by an unknown one if that is 0.
void python_tell_raise(const struct python_firing *firing, uint64_t exception);

// lines.c

void python_step(const struct python_firing *firing);
void python_forget_lines(const struct python_firing *firing);
