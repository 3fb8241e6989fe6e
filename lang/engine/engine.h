// The engine is the state of a running program. It lays out the memory that sonde shares with its
// targets, runs hooks in the interpreter, and takes records and aggregations out. It touches no
// process: the caller supplies the memory, and a way to read a target.
//
// There is one globals mapping for all targets, an arena for each process, and a block in that for
// each thread. Native code and the interpreter work on these same bytes, so either can finish what
// the other began.
//
// Two threads may use an engine at once. The drainer calls only the functions under "Draining"
// below, and those that heap_census.h gives it. The producer, which is the thread that traces,
// calls the rest. It never waits for the drainer, however long a sink blocks.
#pragma once

#include "lang/abi/control.h"
#include "lang/abi/script.h"
#include "lang/abi/unwind_table.h"
#include "lang/engine/records.h"

struct engine;
struct engine_process; // an arena
struct engine_thread;  // a block of one

// Fails if a buffer could never hold one of the program's records or rows, or cannot be as large as
// the options insist.
bool engine_check_sizes(const struct program *program, struct error *error);

// The program must outlive the engine.
struct engine *engine_create(const struct program *program);
void engine_destroy(struct engine *engine);
// Call after the program has grown, and before adding a probe that uses what is new. Fails if
// a clause did not fit: that clause never runs, and the rest are unharmed.
//
// Until engine_adopt_globals, this changes the two sizes below to suit. After it, new clauses have
// the headroom that lang/engine/clause_table.c gives a program that `may_grow`.
bool engine_catch_up(struct engine *engine, struct error *error);

// Zeroed, page-aligned memory from mmap. The engine unmaps it when it is done with it.
struct engine_memory {
    void *bytes;
    size_t size;
};

size_t engine_globals_size(const struct engine *engine);
// An arena that no target will map is smaller.
size_t engine_arena_size(const struct engine *engine, bool is_shared);

// Call once, before adding a process or firing a probe. `own_arena` is one that is not shared, for
// the probes that fire in sonde itself.
struct engine_signals *engine_adopt_globals(struct engine *engine, struct engine_memory memory,
                                            struct engine_memory own_arena);
// Makes a probe known by its id before it can fire. PROBE_ERROR is optional. Fails, and the probe
// must then not be hooked, if there are too many (about a million, or 50 MB of names) or if
// engine_catch_up has yet to see one of its clauses.
__attribute__((warn_unused_result)) bool engine_add_probe(struct engine *engine,
                                                          const struct probe *probe);
void engine_set_first_target(struct engine *engine, uint32_t pid);
// Ends tracing as exit() does. Any thread may call it.
void engine_exit(struct engine *engine);
// Whether that has happened, or a clause has called exit().
bool engine_has_exited(const struct engine *engine);
// Whether a probe of the clause as written has ever fired, in any process, even if the predicate
// was false or the call's entry was not seen.
bool engine_clause_was_reached(const struct engine *engine, uint32_t origin);

// `address` is where the target has the arena, or 0 if it has not.
struct engine_process *engine_add_process(struct engine *engine, struct engine_memory arena,
                                          uint64_t address, const struct process_facts *facts);
void engine_update_process(struct engine_process *process, const struct process_facts *facts);
// The map's tables are given by their addresses, and must outlive the engine's last firing. Returns
// false if there is no room to share them all with the target.
bool engine_set_unwind_map(struct engine_process *process, const struct unwind_map *map);
// The map in which BEGIN, END and ticks look addresses up.
void engine_set_first_unwind_map(struct engine *engine, const struct unwind_map *map);
// The table of names that the Python and Lua frames of stacks refer to, or NULL.
const struct script_names *engine_script_names(const struct engine *engine);
// Where the target has its struct script_process, or 0. A forked child has its own at the same
// place.
uint64_t engine_script_address(const struct engine_process *process);

// A probe whose names are patterns: see lang/runtime/script.h. It has been added.
struct script_rule {
    const struct probe *probe;
    enum script_language language;
    enum script_event event;
};

// Replaces the process's rules. Calls that are open keep the probes that they began with. Fails if
// the catalog is full.
bool engine_set_script_rules(struct engine_process *process, const struct script_runtimes *runtimes,
                             const struct script_rule *rules, size_t count);
// What the process recorded is still drained. Its threads must have been removed first.
void engine_remove_process(struct engine_process *process);

// Never fails. When the target has no block to spare, the thread gets one that only the interpreter
// can use, and its hits in probe code are counted as lost. A muted thread runs no hooks.
struct engine_thread *engine_add_thread(struct engine_process *process, uint32_t tid, bool muted);
// Whether the program reads durations, which leave out the time for which sonde keeps a thread
// stopped. Such a pause began `ago` nanoseconds ago, and no more than `most` of it counts.
bool engine_times_calls(const struct engine *engine);
void engine_begin_pause(struct engine_thread *thread, uint64_t goroutine, uint64_t ago);
void engine_end_pause(struct engine_thread *thread, uint64_t most);
// Whether the program reads the time, and probe code has to ask the kernel for it.
bool engine_has_slow_clock(const struct engine *engine);
// Frees its self-> variables, and its block once that has been drained.
void engine_remove_thread(struct engine_thread *thread);
// The block's address in the target, for the GS base; or 0 if the target cannot use it.
uint64_t engine_thread_address(const struct engine_thread *thread);
struct block_table *engine_block_table(const struct engine_process *process);
// For the GS base in that case: the start of a muted block's head.
uint64_t engine_blockless_address(const struct engine_thread *thread);

struct block_head *engine_thread_head(const struct engine_thread *thread);

// The system call whose HOOK_CALL_ENTRY the thread has passed, and not yet its return; or -1.
long engine_thread_system_call(const struct engine_thread *thread);
void engine_set_system_call(struct engine_thread *thread, long number);

struct request {
    enum request_kind kind;
    uint64_t destination; // REQUEST_ROUTE
};

struct request engine_thread_request(const struct engine_thread *thread);
// Lets the thread go on. A destination that still has no route is taken as ROUTE_LOST.
void engine_thread_answer(struct engine_thread *thread);
// Returns false if the table is full. ROUTE_UNKNOWN forgets a destination.
bool engine_set_route(struct engine_process *process, uint64_t destination, enum route route);

// A clause that has called breakpoint(). Native code finishes the hook, then posts REQUEST_HALT.
struct halt_cause {
    const struct probe *probe;
    uint32_t origin;
    bool is_script;              // the probe is Python's or Lua's
    struct script_values script; // if so; the target can have written it
};

// Whether a clause has called breakpoint(), or chill() for a time that is not yet up.
bool engine_thread_wants_halt(const struct engine_thread *thread);
// These two forget what they return: that time, and whether the call just entered is to be skipped.
uint64_t engine_thread_take_chill(struct engine_thread *thread);
bool engine_thread_take_skip(struct engine_thread *thread);
// What the system call that the thread's last hook was for is to return.
int64_t engine_thread_call_result(const struct engine_thread *thread);
// Copies out the calls of breakpoint() in the present hook, forgets them, and returns their number.
size_t engine_thread_take_causes(struct engine_thread *thread,
                                 struct halt_cause causes[HALT_CAUSES_MAX]);
// Sets the general registers and flags to those of the hook at which the thread made its request.
void engine_thread_hook_registers(const struct engine_thread *thread, struct registers *registers);
// The 64-bit global variable at that offset.
_Atomic uint64_t *engine_global_word(const struct engine *engine, uint32_t offset);

// How the interpreter reaches the stopped thread's process.
struct target_access {
    struct memory_reader memory;
    bool (*write)(void *context, uint64_t address, const void *bytes, size_t size);
    void (*raise)(void *context, int signal);
    uint64_t (*cpu_time)(void *context); // the thread's, in nanoseconds
    uint32_t (*cpu)(void *context);      // where the thread last ran
    // One half of a vector register: `word` is twice its number, plus 1 for the upper half.
    bool (*vector_word)(void *context, unsigned word, uint64_t *value);
    // NULL unless the caller will act on an override().
    void (*set_vector_word)(void *context, unsigned word, uint64_t value);
    bool (*tcp_info)(void *context, int fd, void *info, uint32_t size);
    // Called for a destination that has no route yet.
    enum route (*route)(void *context, uint64_t destination);
    void (*want_unwind_map)(void *context);
    void *context;
};

// Interprets any hook but HOOK_LOADER, for a thread that is stopped at it. Returns whether a clause
// has overridden the call. The new result is then in the registers; or for a system call, it is
// engine_thread_call_result().
bool engine_run_hook(struct engine_thread *thread, const struct hook *hook,
                     struct registers *registers, const struct target_access *target);

struct sample_arguments {
    uint64_t words[4];
    uint32_t unknown; // a bit for each that it is a fault to read
};

// Fires a profile or watch probe. For a thread that may be running, even in probe code, it uses the
// block of `stand_in`, a thread of the same process that runs nothing else, with the self->
// variables of `thread`. For one that is stopped outside probe code, that is NULL.
void engine_run_sample(struct engine_thread *thread, struct engine_thread *stand_in,
                       const struct probe *probe, const struct sample_arguments *arguments,
                       const struct registers *registers, const struct target_access *target);
// Where in the target probe code keeps the stack pointer while it is on the block's stack.
uint64_t engine_thread_saved_stack(const struct engine_thread *thread);
// Fires a probe that belongs to no thread of the target: BEGIN, END or a tick. They all share one
// set of self-> variables. Pointers are read through `target`, and fault if it is NULL.
void engine_fire(struct engine *engine, const struct probe *probe,
                 const struct target_access *target);

// Call trees

bool engine_follows_calls(const struct engine *engine);
// Where the thread's own stack is. Any other is taken for a coroutine's.
void engine_set_thread_stack(struct engine_thread *thread, struct range stack);
// These end the calls on a stopped thread's own stack, and all those of a stopped process, as
// unwound or as open. Removing either does so too, but with nothing to tell the two apart.
void engine_end_thread_calls(struct engine_thread *thread, const struct registers *registers,
                             const struct target_access *target);
void engine_end_process_calls(struct engine_process *process, const struct target_access *target);

// Draining

// The program's own vectors may be growing, so a sink uses these. NULL if there is no such id.
const struct action *engine_action(const struct engine *engine, uint64_t id);
const struct aggregation *engine_aggregation(const struct engine *engine, uint64_t id);

// The enum clause_need of all its clauses.
unsigned engine_program_needs(const struct engine *engine);

// Hands over records and faults in order of time, then losses. Rows come too, from a table that is
// filling up and from a process that has been removed. With `everything` false, the newest may be
// kept back so that no older one can follow them. Returns how soon to call again at the present
// rate, which is NEVER if there was nothing.
uint64_t engine_drain_records(struct engine *engine, const struct sink *sink, bool everything);
// Hands over what has been aggregated since the last call. A sink may call it from `record`.
void engine_drain_rows(struct engine *engine, const struct sink *sink);
