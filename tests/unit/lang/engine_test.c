// The state that threads share: exact counts under concurrency, bounded memory, and damage.
#include "base/clock.h"
#include "base/page_size.h"
#include "tests/unit/support/rig.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { WORKERS = 4, HITS = 60000 };

struct worker {
    struct rig *rig;
    const struct rig_hook *hook;
    struct rig_thread thread;
    uint64_t number;
    pthread_t id;
    _Atomic bool is_done;
};

static void *work(void *closure)
{
    struct worker *worker = closure;
    rig_thread_enter(&worker->thread);
    worker->thread.registers.general[SECOND_ARGUMENT] = worker->number;
    for (uint64_t hit = 0; hit < HITS; hit++) {
        worker->thread.registers.general[FIRST_ARGUMENT] = hit;
        rig_thread_run(worker->rig, &worker->thread, worker->hook, NATIVE);
    }
    worker->is_done = true;
    return NULL;
}

// Each worker fires f:entry with the hit's number and its own, while this thread drains.
static void run_workers(struct rig *rig)
{
    const struct rig_hook *hook = rig_point(rig);
    struct worker workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = (struct worker){.rig = rig, .hook = hook, .number = i};
        rig_thread_init(rig, &workers[i].thread, 10 + i);
        assert_int_equal(pthread_create(&workers[i].id, NULL, work, &workers[i]), 0);
    }
    const uint64_t deadline = clock_now() + 60 * SECOND;
    for (size_t i = 0; i < WORKERS; i++) {
        while (!workers[i].is_done) {
            assert_true(clock_now() < deadline);
            rig_drain(rig, false);
        }
        pthread_join(workers[i].id, NULL);
        rig_thread_deinit(&workers[i].thread);
    }
    rig_drain(rig, true);
}

static void assert_no_losses(const struct rig *rig)
{
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        assert_int_equal(rig->losses[loss], 0);
}

static void aggregations_are_exact_while_draining(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile(
        "f:entry { @a = count(); @b[arg0 % 1000] = count(); @c[lltostr(arg0 % 7)] = quantize(arg0);"
        "          @d = quantize(arg0); @e[arg0] = sum(2); trace(arg0); }"));
    run_workers(rig);
    for (uint32_t id = 0; id < 4; id++)
        assert_int_equal(rig_total(rig, id), WORKERS * HITS);
    assert_int_equal(rig_total(rig, 4), 2 * WORKERS * HITS);
    assert_int_equal(rig->rows.count, 1 + 1000 + 7 + 1 + HITS);
    assert_int_equal(rig->records, WORKERS * HITS);
    assert_no_losses(rig);
    rig_destroy(rig);
}

static void lean_rows_are_exact_while_draining(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile("f:entry { @[arg0 % 100, arg1] = quantize(arg0); }"));
    run_workers(rig);
    assert_int_equal(rig_total(rig, 0), WORKERS * HITS);
    assert_int_equal(rig->rows.count, WORKERS * 100);
    rig_destroy(rig);
}

// With so small a table, the threads' keys share buckets all the time.
static void variables_are_exact_and_reclaimed(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create(rig_compile("#pragma D option dynvarsize=4k\n"
                               "f:entry { hits++; shared[arg0 % 3]++; own[arg1, arg0] = arg0 + 1; "
                               "self->name[arg0] = lltostr(arg0); }"
                               "f:entry /own[arg1, arg0] != arg0 + 1 || self->name[arg0] != "
                               "lltostr(arg0)/ { trace(arg0); }"
                               "f:entry { own[arg1, arg0] = 0; self->name[arg0] = NULL; }"
                               "END { trace(hits); trace(shared[0]); trace(shared[2]); }"));
    run_workers(rig);
    rig_fire_end(rig);
    rig_expect(rig, "240000 80000 80000 ;");
    assert_no_losses(rig);
    rig_destroy(rig);
}

static void a_million_keys_fit(void **state)
{
    (void)state;
    enum { KEYS = 1000000 };
    struct rig *rig = rig_create(rig_compile("#pragma D option dynvarsize=32m\n"
                                             "#pragma D option aggsize=32m\n"
                                             "f:entry /arg1 == 0/ { a[arg0] = arg0; }"
                                             "f:entry /arg1 == 1/ { @[a[arg0]] = count(); }"));
    const struct rig_hook *hook = rig_point(rig);
    for (uint64_t i = 0; i < 2 * KEYS; i++)
        rig_run(rig, hook, NATIVE, i % KEYS, i / KEYS);
    rig_expect(rig, "");
    assert_int_equal(rig->rows.count, KEYS);
    assert_no_losses(rig);
    rig_destroy(rig);
}

static void drops_are_counted_and_exit_is_kept(void **state)
{
    (void)state;
    enum { FIRINGS = 500 };
    for (enum way way = 0; way < WAY_COUNT; way++) {
        struct rig *rig = rig_create(rig_compile(
            "#pragma D option bufsize=1k\n#pragma D option aggsize=1k\n#pragma D option "
            "dynvarsize=1k\n"
            "f:entry /arg1/ { exit(arg1); }"
            "f:entry { trace(0); @rows[arg0] = count(); a[arg0] = 1; @set = sum(a[arg0]); a[0]++; }"
            "END { trace(a[0]); }"));
        const struct rig_hook *hook = rig_point(rig);
        for (uint64_t i = 0; i < FIRINGS; i++)
            rig_run(rig, hook, way, i, 0);
        assert_false(engine_has_exited(rig->engine));
        rig_run(rig, hook, way, 0, 42);
        assert_true(engine_has_exited(rig->engine));
        assert_int_equal(rig->signals->gate, GATE_CLOSED);
        rig_fire_end(rig);
        rig_drain(rig, true);
        assert_true(string_ends_with(text_string(&rig->log), ";0 ;42 ;501 ;"));
        assert_int_equal(rig->records + rig->losses[LOSS_RECORD], FIRINGS + 2);
        assert_int_equal(rig_total(rig, 0) + rig->losses[LOSS_AGGREGATION], FIRINGS);
        assert_int_equal(rig_total(rig, 1) + rig->losses[LOSS_VARIABLE], FIRINGS);
        assert_true(rig->losses[LOSS_RECORD] && rig->losses[LOSS_AGGREGATION] &&
                    rig->losses[LOSS_VARIABLE]);
        rig_destroy(rig);
    }
}

static void thread_churn_needs_no_drain(void **state)
{
    (void)state;
    enum { THREADS = 10000 };
    struct rig *rig = rig_create(
        rig_compile("#pragma D option dynvarsize=16k\n"
                    "f:entry { self->seen++; self->a[0]++; self->s = \"left\"; trace(tid);"
                    "          @[0] = sum(self->seen + self->a[0]); }"));
    const struct rig_hook *hook = rig_point(rig);
    const uint64_t address = engine_thread_address(rig->main.thread);
    for (uint32_t tid = 1; tid <= THREADS; tid++) {
        engine_remove_thread(rig->main.thread);
        rig->main.thread = engine_add_thread(rig->process, tid, false);
        assert_int_equal(engine_thread_address(rig->main.thread), address);
        rig_run(rig, hook, tid % WAY_COUNT, 0, 0);
    }
    rig_drain(rig, true);
    assert_true(string_ends_with(text_string(&rig->log), ";9999 ;10000 ;"));
    assert_int_equal(rig_total(rig, 0), 2 * THREADS);
    assert_no_losses(rig);
    rig_destroy(rig);
}

static void threads_beyond_the_arena_are_interpreted(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile("f:entry { @[0] = count(); trace(tid); }"));
    const struct rig_hook *hook = rig_point(rig);
    struct rig_thread thread = {0};
    int64_t count = 0;
    do {
        thread.thread = engine_add_thread(rig->process, ++count, false);
        rig_thread_run(rig, &thread, hook, INTERPRETED);
    } while (engine_thread_address(thread.thread) && count < 100000);
    assert_in_range(count, 2000, 99999);
    rig_drain(rig, true);
    assert_int_equal(rig->records + rig->losses[LOSS_RECORD], count);
    assert_true(rig->records > 1200);
    assert_int_equal(rig->out_of_order, 0);
    assert_int_equal(rig_total(rig, 0), count);
    rig_destroy(rig);
}

static void removed_process_is_drained_and_unmapped(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile("f:entry { @[0] = count(); trace(pid); }"));
    rig_run(rig, rig_point(rig), NATIVE, 0, 0);
    rig_thread_deinit(&rig->main);
    engine_remove_process(rig->process);
    rig_expect(rig, "4000 ;");
    assert_int_equal(rig_total(rig, 0), 1);
    assert_int_equal(msync(rig->memory.bytes, page_size(), MS_ASYNC), -1);
    rig_destroy(rig);
}

static void error_clauses_run_in_place(void **state)
{
    (void)state;
    for (enum way way = 0; way < WAY_COUNT; way++) {
        struct rig *rig = rig_create(rig_compile(
            "f:entry { this->kept = 5; } f:entry { trace(1); @ = count(); trace(*(int *)arg0); }"
            "ERROR { trace(probename); trace(arg1); trace(arg2); trace(arg4); trace(arg5); }"
            "ERROR { trace(1 / arg0); } f:entry { trace(probename); trace(arg0 + this->kept); }"));
        rig_run(rig, rig_point(rig), way, 24, 0);
        rig_expect(rig, "fault 1 24 ;ERROR 4 1 1 24 ;fault 4 0 ;entry 29 ;");
        assert_int_equal(rig_total(rig, 0), 1);
        rig_destroy(rig);
    }
}

// Changes words that are in use, often to small numbers, which pass for handles and sizes.
static void scribble(struct engine_memory memory, uint64_t *random, unsigned one_in)
{
    SCOPED_MEMORY uint8_t *resident = memory_zeroed(memory.size / page_size());
    assert_int_equal(mincore(memory.bytes, memory.size, resident), 0);
    uint32_t *words = memory.bytes;
    for (size_t page = 0; page < memory.size / page_size(); page++)
        for (size_t i = page * page_size() / 4;
             resident[page] & 1 && i < (page + 1) * page_size() / 4; i++)
            if (rig_random(random) % (words[i] ? one_in : 8 * one_in) == 0)
                words[i] = rig_random_value(random);
}

static void scribbling_cannot_hurt_sonde(void **state)
{
    (void)state;
    uint64_t damage = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        uint64_t random = seed;
        struct rig *rig = rig_create(rig_compile(
            "#pragma D option dynvarsize=16k\n#pragma D option bufsize=64k\nstring g;"
            "f:entry { a[arg0 % 50] = lltostr(arg0); self->b[arg1]++; g = probefunc; trace(g); }"
            "f:return { @a[a[arg1 % 50]] = quantize(selftime); @b[entry(arg0)] = stddev(arg1); @c "
            "= count(); }"));
        struct hook hook = {.fired = rig_probe(rig, "f", "entry"),
                            .returns = rig_probe(rig, "f", "return"),
                            .framed = true,
                            .route = ROUTE_ENTRY};
        for (uint64_t i = 1; i <= 1500; i++) {
            hook.kind = HOOK_ENTRY + rig_random(&random) % 4;
            rig->main.registers.general[REG_STACK] = 16 * (1 + rig_random(&random) % 20);
            rig->main.registers.general[VALUE_RESULT] = i;
            rig_run(rig, &(struct rig_hook){.hook = hook}, INTERPRETED, i, i % 9);
            if (i % 500 == 400)
                scribble(seed % 3 ? rig->memory : rig->globals, &random, 1 + seed);
            if (i % 500 == 0)
                rig_drain(rig, i % 1000);
        }
        damage += rig->losses[LOSS_DAMAGE] != 0;
        rig_destroy(rig);
    }
    assert_true(damage >= 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aggregations_are_exact_while_draining),
        cmocka_unit_test(lean_rows_are_exact_while_draining),
        cmocka_unit_test(variables_are_exact_and_reclaimed),
        cmocka_unit_test(a_million_keys_fit),
        cmocka_unit_test(drops_are_counted_and_exit_is_kept),
        cmocka_unit_test(thread_churn_needs_no_drain),
        cmocka_unit_test(threads_beyond_the_arena_are_interpreted),
        cmocka_unit_test(removed_process_is_drained_and_unmapped),
        cmocka_unit_test(error_clauses_run_in_place),
        cmocka_unit_test(scribbling_cannot_hurt_sonde),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
