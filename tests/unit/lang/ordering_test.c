// Threads run the runtime against the drainer, with nothing between them but the shared memory.
//
// `make sanitize` also runs this under ThreadSanitizer, which works from the C11 orderings and not
// from what the processor happens to do. So a missing release or acquire fails even on x86-64. The
// threads interpret their clauses, since it cannot see into native code.
#include "lang/compile/compile.h"
#include "lang/engine/state.h"
#include "lang/runtime/firing.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { WRITERS = 3, LEAST_HITS = 20000, LEAST_DRAINS = 300, HITS_IN_A_TURN = 256, PID = 4000 };

// A pool reads a link that may be stale, and drops it if so.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's own name.
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race_top:pool_take_freed\n";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

struct writer {
    struct trial *trial;
    struct engine_thread *thread;
    pthread_t handle;
    uint64_t hits;
    uint64_t last_seen; // the drainer's: the number in its newest record
};

struct trial {
    struct engine *engine;
    struct probe probe;
    struct writer writers[WRITERS];
    // These are relaxed, so that they lend the code under test no ordering.
    _Atomic unsigned fruitful_drains, finished;
    uint64_t records, rows, counted, lost, wrong;
};

// The first argument numbers the hits from 1, and the second is its complement.
static void *write_hits(void *argument)
{
    struct writer *writer = argument;
    struct trial *trial = writer->trial;
    struct interpreter *interpreter = interpreter_create(&trial->engine->layout);
    while (writer->hits < LEAST_HITS ||
           atomic_load_explicit(&trial->fruitful_drains, memory_order_relaxed) < LEAST_DRAINS) {
        struct context *context = interpreter_bind(interpreter, writer->thread, NULL);
        context->argument_places = firing_given_places();
        context->values[VALUE_GIVEN] = ++writer->hits;
        context->values[VALUE_GIVEN + 1] = ~writer->hits;
        firing_run(context, trial->probe.id, 0);
        if (writer->hits % HITS_IN_A_TURN == 0)
            sched_yield();
    }
    free(interpreter);
    atomic_fetch_add_explicit(&trial->finished, 1, memory_order_relaxed);
    return NULL;
}

static void on_record(void *context, const struct record *record)
{
    struct trial *trial = context;
    struct writer *writer = &trial->writers[(record->tid - PID) % WRITERS];
    struct {
        uint64_t action, number, complement;
    } body = {0};
    memcpy(&body, record->body, min_u64(record->size, sizeof body));
    trial->wrong += body.number <= writer->last_seen || body.complement != ~body.number;
    writer->last_seen = body.number;
    trial->records++;
}

static void on_fault(void *context, const struct fault_report *fault)
{
    (void)fault;
    ((struct trial *)context)->wrong++;
}

static void on_row(void *context, const struct aggregation *aggregation, const uint8_t *key,
                   size_t key_size, const int64_t *words)
{
    struct trial *trial = context;
    (void)aggregation, (void)key;
    trial->rows += key_size != 0;
    trial->counted += words[0];
}

static void on_loss(void *context, enum loss loss, uint64_t count)
{
    struct trial *trial = context;
    *(loss == LOSS_RECORD ? &trial->lost : &trial->wrong) += count;
}

static struct engine_memory map_memory(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(bytes != MAP_FAILED);
    return (struct engine_memory){bytes, size};
}

static struct program *compile(const char *script)
{
    struct options options;
    options_init(&options);
    struct program *program = program_create(&options, NULL);
    const struct source source = {.text = script, .rightmost = FIELD_NAME};
    const struct compilation compilation = {
        .sources = &source, .source_count = 1, .has_target = true};
    struct error error;
    if (!program_compile(program, &compilation, &error))
        fail_msg("%s", error.text);
    return program;
}

static void drain(struct trial *trial)
{
    const struct sink sink = {trial, on_record, on_fault, on_row, on_loss};
    const uint64_t before = trial->records + trial->rows;
    engine_drain_rows(trial->engine, &sink);
    engine_drain_records(trial->engine, &sink, true);
    if (trial->records + trial->rows > before)
        atomic_fetch_add_explicit(&trial->fruitful_drains, 1, memory_order_relaxed);
    else
        sched_yield();
}

// The script has one clause. Returns how often it ran.
static uint64_t run_trial(struct trial *trial, const char *script)
{
    struct program *program = compile(script);
    const struct clause *clause = program->clauses.items[0];
    struct engine *engine = trial->engine = engine_create(program);
    engine_adopt_globals(engine, map_memory(engine_globals_size(engine)),
                         map_memory(engine_arena_size(engine, false)));
    const struct engine_memory arena = map_memory(engine_arena_size(engine, true));
    struct engine_process *process = engine_add_process(engine, arena, (uintptr_t)arena.bytes,
                                                        &(struct process_facts){.pid = PID});
    trial->probe = (struct probe){PROBE_ERROR + 1, "pid", "a.out", "f", "entry", true, &clause, 1};
    assert_true(engine_add_probe(engine, &trial->probe));
    for (size_t i = 0; i < WRITERS; i++) {
        struct writer *writer = &trial->writers[i];
        *writer = (struct writer){trial, .thread = engine_add_thread(process, PID + i, false)};
        assert_int_equal(pthread_create(&writer->handle, NULL, write_hits, writer), 0);
    }

    while (atomic_load_explicit(&trial->finished, memory_order_relaxed) < WRITERS)
        drain(trial);
    uint64_t hits = 0;
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(trial->writers[i].handle, NULL);
        hits += trial->writers[i].hits;
    }
    drain(trial);
    engine_destroy(engine);
    program_destroy(program);
    assert_int_equal(trial->wrong, 0);
    return hits;
}

static void records_arrive_whole_and_in_order(void **state)
{
    (void)state;
    struct trial trial = {0};
    const uint64_t hits =
        run_trial(&trial, "pid$target::f:entry { printf(\"%d %d\", arg0, arg1); }");
    assert_int_equal(trial.records + trial.lost, hits);
}

// There are keys enough to make an index grow, and few enough that rows are also updated.
static void a_flip_loses_no_update(void **state)
{
    (void)state;
    struct trial trial = {0};
    const uint64_t hits =
        run_trial(&trial, "pid$target::f:entry { @rows[arg0 % 100] = count(); @all = count(); }");
    assert_int_equal(trial.counted, 2 * hits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_arrive_whole_and_in_order),
        cmocka_unit_test(a_flip_loses_no_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
