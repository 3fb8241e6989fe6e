// Compiles one expression that is part of no clause, as the shell's `print` needs. It may use the
// program's declarations and read its variables, and adds nothing to the program.
// lang/engine/evaluate.h runs it.
#pragma once

#include "lang/program/program.h"
#include "lang/program/value_resolver.h"

enum evaluation_kind {
    EVALUATE_VALUE,     // the routine gives its bytes
    EVALUATE_PLACE,     // the routine gives its address in the target
    EVALUATE_FRAGMENTS, // it starts `offset` bytes into `whole`, and there is no routine
};

// What a routine takes from the thread, besides the registers of uregs[].
enum evaluation_need {
    EVALUATE_NEEDS_THREAD = 1 << 0,    // its identity, or its own variables
    EVALUATE_NEEDS_ARGUMENTS = 1 << 1, // argN or retval, from the calling convention's places
    EVALUATE_NEEDS_VECTORS = 1 << 2,
};

struct compiled_expression {
    enum evaluation_kind kind;
    const struct type *type;
    const struct routine *routine;
    uint64_t result_size;
    uint64_t registers;             // a bit for each enum ureg that the routine may read
    unsigned needs;                 // enum evaluation_need
    const struct member *bit_field; // of a place, or NULL; its offset is part of the address
    struct target_value whole;
    uint64_t offset;
    int ureg, argument; // N if the expression is just uregs[N], or just argN; else -1
};

struct expression_source {
    const char *text; // with bare names, as lang/compile/compile.h describes them
    struct value_resolver resolver;
    const struct environment *environment;
    const struct type *wanted; // NULL, or the type of the place that the value is to be stored in
};

// The result lives as long as the program and the resolver's answers.
bool expression_compile(struct program *program, const struct expression_source *source,
                        struct compiled_expression *compiled, struct error *error);
