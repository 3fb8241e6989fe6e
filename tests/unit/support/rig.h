// Runs hooks in this process, through the interpreter or as native code, and keeps what comes out.
#pragma once

#include "base/map.h"
#include "tests/unit/support/cpu.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum way { INTERPRETED, NATIVE, WAY_COUNT };

enum { RIG_PID = 4000, RIG_STACK_SIZE = 16 << 20 };

struct rig_hook {
    struct hook hook;
    void (*driver)(struct registers *registers);
};

struct rig_thread {
    struct engine_thread *thread;
    uint8_t *stack;
    struct registers registers; // for the next hook; the stack pointer starts near the top
};

struct rig {
    struct program *program;
    struct arena arena;
    struct engine *engine;
    struct engine_memory globals, memory;
    struct engine_signals *signals;
    struct engine_process *process;
    struct native *native;
    uint8_t *code;
    size_t code_used;
    uint32_t last_probe;
    struct rig_thread main;
    struct target_access access;

    uint64_t general_hits, fast_hits; // of rig_run(), by the tier that finished them
    struct text log;                  // a line for each record and fault
    uint64_t records, last_timestamp, out_of_order;
    uint64_t fault_places; // a digest of the clause and operation of each fault
    struct map rows;       // of struct rig_row
    uint64_t losses[LOSS_COUNT];
};

struct rig_row {
    const struct aggregation *aggregation;
    int64_t words[];
};

// Options are set by pragmas.
struct program *rig_compile(const char *script);
void rig_extend(struct program *program, const char *script);
// These take the program and the engine.
struct rig *rig_create(struct program *program);
struct rig *rig_create_for(struct program *program, struct engine *engine);
void rig_destroy(struct rig *rig);

// A new probe with the clauses that name it.
struct probe_list rig_probe(struct rig *rig, const char *function, const char *name);
const struct rig_hook *rig_hook(struct rig *rig, struct hook hook);
// A HOOK_POINT for f:entry.
const struct rig_hook *rig_point(struct rig *rig);

void rig_fire_end(struct rig *rig);

void rig_thread_init(struct rig *rig, struct rig_thread *thread, uint32_t tid);
void rig_thread_deinit(struct rig_thread *thread);
// Makes the calling thread the one that native hooks run for. rig_create does this for `main`.
void rig_thread_enter(const struct rig_thread *thread);
// Returns whether every register and flag was kept.
bool rig_thread_run(struct rig *rig, struct rig_thread *thread, const struct rig_hook *hook,
                    enum way way);
// Runs a hook in the main thread, with two arguments.
void rig_run(struct rig *rig, const struct rig_hook *hook, enum way way, uint64_t arg0,
             uint64_t arg1);

void rig_drain(struct rig *rig, bool everything);
// Drains, and checks and clears the log. A record is its fields, each followed by a blank; a fault
// is "fault CODE VALUE ". Each of them ends with a semicolon.
void rig_expect(struct rig *rig, const char *log);
// The sum of all the words of an aggregation's rows.
int64_t rig_total(const struct rig *rig, uint32_t aggregation);
// Drains both. Returns what differs between their results, or NULL.
const char *rig_difference(struct rig *a, struct rig *b);

// A seeded generator.
uint64_t rig_random(uint64_t *state);
// Favours the numbers at which arithmetic goes wrong.
uint64_t rig_random_value(uint64_t *state);
