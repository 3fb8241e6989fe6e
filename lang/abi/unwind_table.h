// The formats that the unwinder reads. probes/unwind/ builds a table for each module, which serves
// every process, and each process has a map that says where its modules are.
#pragma once

#include "lang/abi/cpu.h"
#include "lang/abi/interpreters.h"

// A table is this head, its rows, and then the rules and expressions that those refer to.
struct unwind_table {
    uint32_t size; // of it all
    uint32_t row_count;
    // By start. Each holds until the next.
    struct unwind_row {
        uint32_t start; // from the start of the module
        uint32_t rule;  // from the start of the table, or one of the values below
    } rows[];
};

enum {
    ROW_NO_RULE,  // code that nothing describes
    ROW_NOT_CODE, // so no call returns here
};

// How to get one of the caller's values.
enum unwind_method {
    METHOD_UNDEFINED,
    METHOD_REGISTER,      // `base` + `value`
    METHOD_CFA,           // the CFA + `value`
    METHOD_AT_CFA,        // the word there
    METHOD_EXPRESSION,    // what `size` bytes of DWARF give, which lie `value` bytes after the rule
    METHOD_AT_EXPRESSION, // the word there
};

// What a step gives, if not a general register.
enum { COLUMN_RETURN_ADDRESS = UNWIND_REGISTERS, COLUMN_CFA, UNWIND_COLUMNS };

struct unwind_step {
    uint8_t column, method, base, size;
    int32_t value;
};

// The first step gives the CFA, and the second the return address. A register that has no step
// keeps its value if calls preserve it.
struct unwind_rule {
    uint32_t step_count;
    uint16_t is_signal_frame;  // the "return address" is where the caller was interrupted
    uint16_t may_be_outermost; // it is, if the CFA cannot be had
    struct unwind_step steps[];
};

struct unwind_module {
    uint64_t start, end; // in the process
    uint64_t table;      // its offset among the tables, or 0 if it has none
    uint64_t id;         // for frame words
    uint64_t skipped;    // the offset of its start, if it is the part of a module after a hole
};

enum { UNWIND_MOST_MODULES = 4096 };

struct unwind_map {
    // No other map, of any process, has had the same. It is 0 while the map is written.
    _Atomic uint64_t generation;
    uint32_t space; // for frame words
    uint32_t count;
    struct script_runtimes scripts;
    struct unwind_module modules[UNWIND_MOST_MODULES]; // by address
};

// sonde writes the half that is not current, and then switches. It releases the generation and
// `current` after the contents. A slow reader may find its half written again, so it believes what
// it has read only if the generation is then unchanged.
struct unwind_maps {
    _Atomic uint32_t current;
    struct unwind_map halves[2];
};
