// What the hooks in CPython are for. probes/interpreters/python_sites.c places them, and
// lang/runtime/python/ runs them.
#pragma once

#include "base/util.h"

enum python_role {
    // From 3.11, before an instruction, by a swap of its opcode's handler.
    PYTHON_RESUME,
    PYTHON_RETURN_VALUE,
    PYTHON_RETURN_CONSTANT,
    PYTHON_YIELD,
    PYTHON_RERAISE,
    PYTHON_RAISE, // which raises again if its argument is 0
    PYTHON_END_ASYNC_FOR,
    PYTHON_ENTER_JIT,
    PYTHON_INSTRUCTION, // any, for lines
    // From 3.11, at a function's entry.
    PYTHON_TRACEBACK, // an exception has come to a frame
    PYTHON_CLOSE,     // of a generator

    // Before 3.11, in the loop, which runs one frame.
    PYTHON_LOOP_ENTRY,
    PYTHON_LOOP_EXIT, // where it is about to unlink the frame
    PYTHON_LOOP_STEP, // where it is about to store the instruction's number in the frame

    PYTHON_CODE_FREED,
};

// Where a hook finds a word: in a register, or so many words from the address in one.
struct __attribute__((packed)) python_place {
    uint16_t reg : 5, is_memory : 1;
    int16_t words : 10;
};

// It takes the place of a hook's `offset`.
union python_hook {
    int64_t word;
    struct {
        uint8_t role;
        struct python_place frame;
        struct python_place instruction; // its address, or at a step its number
        struct python_place other;       // the top of the stack of values, or else the thread
    };
};

// The numbers of one version's opcodes, with their specialised and instrumented forms. No opcode
// that matters is 0.
struct python_opcodes {
    uint8_t nop, pop_top, raise, reraise, enter_jit;
    uint8_t resume[3], return_value[2], return_constant[2], yield[2], end_async_for[2];
    uint8_t extended[2];
    uint8_t loop[2];     // jumps back, and then looks for signals
    uint8_t send_loop;   // jumps back in an await
    uint8_t pairs[5];    // these do the next instruction too
    uint8_t lineless[2]; // these begin no line: INTERPRETER_EXIT, and END_FOR in 3.12
};

static inline const struct python_opcodes *python_opcodes_of(unsigned minor)
{
    // clang-format off
    static const struct python_opcodes rows[] = {
        {.yield = {86}}, // 3.9 and 3.10
        {.nop = 9, .pop_top = 1, .raise = 130, .reraise = 119, .resume = {151, 150},
         .return_value = {83}, .yield = {86}, .end_async_for = {54}, .extended = {144, 34},
         .loop = {140, 38}, .send_loop = 134, .pairs = {44, 45, 46, 161, 167}},
        {.nop = 9, .pop_top = 1, .raise = 130, .reraise = 119, .resume = {151, 240},
         .return_value = {83, 242}, .return_constant = {121, 247}, .yield = {150, 243},
         .end_async_for = {54}, .extended = {144}, .loop = {140, 246}, .send_loop = 134,
         .pairs = {84, 86, 88, 154, 158}, .lineless = {3, 4}},
        {.nop = 30, .pop_top = 32, .raise = 101, .reraise = 102, .enter_jit = 70,
         .resume = {149, 207, 236}, .return_value = {36, 239}, .return_constant = {103, 240},
         .yield = {118, 241}, .end_async_for = {10}, .extended = {71}, .send_loop = 78,
         .lineless = {22}},
        {.nop = 27, .pop_top = 31, .raise = 104, .reraise = 105, .enter_jit = 255,
         .resume = {128, 196, 245}, .return_value = {35, 246}, .yield = {120, 247},
         .end_async_for = {68, 248}, .extended = {69}, .send_loop = 76, .lineless = {20}},
    };
    // clang-format on
    return &rows[min_u64(max_u64(minor, 10) - 10, COUNT_OF(rows) - 1)];
}

#define PYTHON_OPCODE_IS(opcode, forms) python_opcode_is(opcode, forms, sizeof(forms))

static inline bool python_opcode_is(uint8_t opcode, const uint8_t *forms, size_t count)
{
    for (size_t i = 0; opcode && i < count; i++)
        if (forms[i] == opcode)
            return true;
    return false;
}

// In a thread's block.
struct python_thread {
    uint64_t state;                      // its PyThreadState when that was last looked for
    uint64_t resumed;                    // the frame of the last event, if that began or resumed it
    uint64_t resumed_code, resumed_form; // see python_on_resume()
    uint64_t closed;                     // a generator's frame whose end has been told ahead
};

// Of a process's cache of lines. A word has a code's address, and the line of the instruction whose
// number gives that index.
enum { PYTHON_LINE_WORDS = 1 << 14, PYTHON_LINE_BITS = 20 };
