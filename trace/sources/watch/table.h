// What is watched in one process, and in which of the debug registers.
#pragma once

#include "trace/plan/spec.h"
#include "trace/sources/watch/debug_registers.h"
#include "trace/sources/watch/hit.h"

// Up to a word, which the probes of any number of enablings may share.
struct watch {
    struct range range;
    bool includes_reads;
    struct watched_value value; // as of the last round
};

// One that is not aligned to its size takes several registers.
struct watch_table {
    size_t watch_count, register_count; // the second may be more than there are
    struct watch watches[DEBUG_REGISTERS];
    struct debug_register registers[DEBUG_REGISTERS];
    size_t owners[DEBUG_REGISTERS];
};

// For the process's enablings of watch probes, which it appends.
struct watch_table watch_table_for(const struct process *process, enabling_vector *enablings);
bool watch_tables_are_same(const struct watch_table *a, const struct watch_table *b);
bool watch_is_for(const struct watch *watch, const struct watched *watched);
// What is there now.
struct watched_value watch_read(const struct process *process, const struct watch *watch);
// Whether it is what the last round left.
bool watch_is_unchanged(const struct process *process, const struct watch *watch);
