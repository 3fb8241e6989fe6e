// Drives lang/runtime/script.h as a language's hooks would, with no interpreter.
#include "base/clock.h"
#include "lang/engine/scripts.h"
#include "lang/engine/state.h"
#include "lang/runtime/script_patterns.h"
#include "tests/unit/support/rig.h"

#include <fnmatch.h>
#include <string.h>

#define NAP (2 * MILLISECOND)

static struct rig *rig;

static struct string text(const char *bytes)
{
    return (struct string){(const uint8_t *)bytes, strlen(bytes)};
}

// Each of the first `count` clauses that names a script becomes a rule.
static void set_rules(size_t count)
{
    static const char *const events[] = {"entry", "return", "raise"};
    SCOPED_VECTOR VECTOR(struct script_rule) rules = {0};
    for (size_t i = 0; i < min_u64(count, rig->program->clauses.count); i++) {
        const struct clause *const *clause = &rig->program->clauses.items[i];
        const struct description *names = &(*clause)->description;
        const char *const *event = array_find(each, events, strcmp(*each, names->name) == 0);
        if (!*names->provider)
            continue;
        struct probe *probe = arena_new(&rig->arena, struct probe);
        *probe = (struct probe){++rig->last_probe,
                                names->provider,
                                names->module,
                                names->function,
                                names->name,
                                true,
                                clause,
                                1};
        assert_true(engine_add_probe(rig->engine, probe));
        vector_push(&rules, {probe, SCRIPT_PYTHON, event ? event - events : SCRIPT_LINE});
    }
    assert_true(engine_set_script_rules(rig->process, &(struct script_runtimes){0}, rules.items,
                                        rules.count));
}

static void start(const char *script)
{
    rig = rig_create(rig_compile(script));
    const uint64_t stack = (uintptr_t)rig->main.stack;
    engine_set_thread_stack(rig->main.thread, (struct range){stack, stack + RIG_STACK_SIZE});
    set_rules(SIZE_MAX);
}

static int stop(void **state)
{
    (void)state;
    if (rig)
        rig_destroy(rig);
    rig = NULL;
    return 0;
}

static struct context *on(const struct rig_thread *thread)
{
    return interpreter_bind(rig->engine->interpreter, thread->thread, &rig->access);
}

static struct context *here(void)
{
    return on(&rig->main);
}

static uint64_t height(void)
{
    return rig->main.registers.general[REG_STACK];
}

static uint32_t adopt(uint64_t code, const char *module, const char *function)
{
    return script_adopt(here(), code,
                        &(struct script_identity){.module = text(module),
                                                  .function = text(function),
                                                  .module_alias = text("__main__"),
                                                  .file = text("/srv/app/shop.py"),
                                                  .first_line = 10,
                                                  .last_line = 20});
}

static uint32_t named(const char *function)
{
    return adopt(0, "shop", function);
}

static void enter_at(const char *function, struct script_activation activation)
{
    const uint32_t number = named(function);
    activation.height = activation.height ?: height();
    script_enter(here(), number, &activation);
}

// As in Python, each call is a stack of its own.
static void enter(const char *function, uint64_t stack)
{
    enter_at(function, (struct script_activation){.stack = stack});
}

static void enter_async(const char *function, uint64_t stack)
{
    enter_at(function, (struct script_activation){.stack = stack, .is_async = true});
}

static void leave(uint64_t stack)
{
    script_return(here(), 0, stack, 0);
}

static void nap(void)
{
    for (const uint64_t end = clock_now() + NAP + NAP / 10; clock_now() < end;)
        continue;
}

static void patterns_match_as_in_sonde(void **state)
{
    static const char alphabet[] = "ab*?[]!-\\.";
    uint64_t random = 1;
    (void)state;
    for (int round = 0; round < 200000; round++) {
        char pattern[8] = {0}, name[6] = {0};
        for (size_t i = rig_random(&random) % sizeof pattern; i-- > 0;)
            pattern[i] = alphabet[rig_random(&random) % (sizeof alphabet - 1)];
        for (size_t i = rig_random(&random) % sizeof name; i-- > 0;)
            name[i] = "ab.-"[rig_random(&random) % 4];
        // POSIX leaves these open.
        if (strchr(pattern, '[') && (strchr(pattern, '\\') || strstr(pattern, "[.")))
            continue;
        if (script_pattern_matches(text(pattern), text(name)) != pattern_matches(pattern, name))
            fail_msg("'%s' and '%s'", pattern, name);
    }
}

static void functions_are_adopted_by_name(void **state)
{
    (void)state;
    start(
        "py:shop:Order.*:entry { printf(\"%s%s%s%s\", probeprov, probemod, probefunc, probename); }"
        "py:__main__:*.pay:entry, py::Order.pay:entry { trace(2); }"
        "py:shop:Order.*:entry { trace(3); }");
    assert_int_equal(named("price"), 0);
    assert_int_equal(adopt(0, "other", "Order.place"), 0);
    assert_int_equal(named("Order.pay"), named("Order.pay"));
    enter("Order.pay", 8);
    enter("Order.place", 16);
    rig_expect(rig, "py4000 shop Order.pay entry ;2 ;3 ;py4000 shop Order.place entry ;3 ;");
    assert_null(engine_probe(rig->engine, UINT32_MAX));
}

static void the_cache_keeps_codes_that_collide(void **state)
{
    const uint64_t code = 0x7f0000001000, rival = code + (SCRIPT_CACHE_WORDS << SCRIPT_CACHE_SHIFT);
    uint32_t found;
    (void)state;
    start("py::f:entry { trace(1); } py::g:entry { trace(2); }");
    set_rules(1);
    const _Atomic uint64_t *word = &rig->process->env.scripts->cache[script_cache_index(code)];
    assert_false(script_cache_find(here(), code, 0, &found));
    const uint32_t function = adopt(code, "shop", "f");
    assert_int_equal(adopt(rival, "shop", "g"), 0);
    assert_int_equal(*word, rival);
    assert_true(script_cache_find(here(), code, 0, &found) && found == function);
    assert_true(script_cache_find(here(), rival, 0, &found) && found == 0);
    script_cache_forget(here(), code, false);
    assert_false(script_cache_find(here(), code, 0, &found));
    set_rules(2);
    assert_false(script_cache_find(here(), rival, 0, &found));
}

static void calls_end_by_return_or_raise(void **state)
{
    (void)state;
    start("py:::return { printf(\"%s\", probefunc); } py:::return { trace(duration >= 0); }"
          "py:::raise { printf(\"%s%s%d\", probefunc, exception, entry(arg0)); }");
    const uint32_t early = named("early"), outer = named("outer");
    struct context *context = here();
    context->values[VALUE_GIVEN] = 7;
    script_enter(context, outer, &(struct script_activation){.stack = 8, .height = height()});
    enter("inner", 16);
    leave(16);
    struct script_activation innermost;
    assert_true(script_innermost(here(), SCRIPT_PYTHON, &innermost) && innermost.stack == 8);
    script_raise(here(), 0, 8, 0, text("KeyError"));
    assert_false(script_innermost(here(), SCRIPT_PYTHON, &innermost));
    script_return(here(), early, 24, 0);
    rig_expect(rig, "inner ;1 ;outer KeyError 7 ;early ;");
}

#define FACTS "printf(\"%s%d%d%d\", probefunc, callparent & 255, calldepth, outcome);"

static void native_and_script_calls_share_a_tree(void **state)
{
    (void)state;
    start("py:::return, write:return { " FACTS
          " @ = sum(selftime - (calldepth == 1) * duration); }");
    struct hook hook = {HOOK_ENTRY, .returns = rig_probe(rig, "write", "return"), .framed = true};
    const struct rig_hook *entry = rig_hook(rig, hook);
    hook.kind = HOOK_RETURN;
    const struct rig_hook *exit = rig_hook(rig, hook);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        rig->main.thread->block->calls_made = 0;
        enter("a", 8);
        enter("b", 16);
        rig->main.registers.general[REG_STACK] -= STACK_GRAIN;
        rig_run(rig, entry, way, 0, 0);
        enter_at("callback", (struct script_activation){.stack = 24, .height = height() - 64});
        leave(24);
        rig_run(rig, exit, way, 0, 0);
        rig_run(rig, entry, way, 0, 0);
        rig->main.registers.general[REG_STACK] += STACK_GRAIN;
        script_raise(here(), 0, 16, 0, text("E"));
        leave(8);
        rig_expect(rig, "callback 3 4 0 ;write 2 3 0 ;write 2 3 1 ;b 1 2 1 ;a 0 1 0 ;");
    }
    assert_int_equal(rig_total(rig, 0), 0);
}

static void a_wait_belongs_to_the_coroutine_that_waits(void **state)
{
    struct rig_thread other;
    (void)state;
    start("py:::return { " FACTS
          " } py::fetch:return { waited = duration; trace(selftime > 2000000); }"
          "py::handle:return { trace(duration - selftime == waited); }"
          "py::loop:return { trace(selftime > 4000000); }");
    enter("loop", 8);
    enter_async("handle", 16);
    enter_async("fetch", 24);
    script_suspend(here(), 24, true);
    script_suspend(here(), 16, true);
    enter_async("rival", 32);
    script_suspend(here(), 32, true);
    nap();
    rig_thread_init(rig, &other, RIG_PID + 1);
    engine_set_thread_stack(other.thread, (struct range){4096, 8192});
    script_resume(on(&other), 16, 6000);
    script_resume(on(&other), 24, 6000);
    script_suspend(on(&other), 24, true);
    script_suspend(on(&other), 16, true);
    nap();
    // As when it is cancelled, the inner one runs first.
    script_resume(here(), 24, height());
    leave(24);
    script_resume(here(), 16, height());
    leave(16);
    leave(8);
    rig_expect(rig, "fetch 2 2 0 ;1 ;handle 0 1 0 ;1 ;loop 0 1 0 ;1 ;");
    rig_thread_deinit(&other);
    engine_end_process_calls(rig->process, NULL);
    rig_expect(rig, "rival 0 1 2 ;");
}

static void a_generator_is_idle_between_its_runs(void **state)
{
    (void)state;
    start("py::make:entry { annotate(\"who\", \"ann\"); } py:::return { " FACTS " }"
          "py::rows:return { trace(duration - selftime > 2000000); trace(annotation(\"who\")); }"
          "py::use:return { trace(selftime > 2000000); }");
    enter("make", 8);
    enter("rows", 16);
    script_suspend(here(), 16, false);
    leave(8);
    enter("use", 8);
    nap();
    script_resume(here(), 16, height());
    enter("row", 24);
    leave(24);
    leave(16);
    leave(8);
    rig_expect(rig, "make 0 1 0 ;row 2 3 0 ;rows 1 2 0 ;1 ann ;use 0 1 0 ;1 ;");
}

static void a_stack_is_suspended_and_unwound_whole(void **state)
{
    (void)state;
    start("py:::return { printf(\"%s%d\", probefunc, calltail); }"
          "py:::raise { printf(\"%s%s\", probefunc, exception); }");
    enter_at("body", (struct script_activation){.stack = 8, .depth = 1});
    enter_at("a", (struct script_activation){.stack = 8, .depth = 2});
    enter_at("b", (struct script_activation){.stack = 8, .depth = 2, .is_tail = true});
    script_suspend(here(), 8, false);
    script_resume(here(), 8, height() - 256);
    script_return(here(), 0, 8, 2);
    rig_expect(rig, "b 1 ;a 0 ;");
    enter_at("c", (struct script_activation){.stack = 8, .depth = 3, .height = height() - 256});
    script_raise(here(), 0, 8, 1, text("boom"));
    rig_expect(rig, "c boom ;body boom ;");
}

static void endless_tail_calls_take_bounded_room(void **state)
{
    enum { CALLS = 400000 };
    (void)state;
    start("py:::return { @ = count(); }");
    const uint32_t functions[] = {named("ping"), named("pong")};
    for (size_t i = 0; i < CALLS; i++)
        script_enter(here(), functions[i % 2],
                     &(struct script_activation){8, 1, height(), .is_tail = i > 0});
    script_return(here(), 0, 8, 1);
    rig_drain(rig, true);
    assert_int_equal(rig_total(rig, 0), CALLS);
    assert_int_equal(rig->losses[LOSS_FRAME], 0);
}

static void a_call_that_is_left_unseen_may_still_return(void **state)
{
    (void)state;
    start("py:::return { " FACTS " }");
    enter_at("first", (struct script_activation){.stack = 8, .height = height() - 512});
    enter("second", 16);
    leave(8);
    leave(16);
    rig_expect(rig, "first 0 1 0 ;second 0 1 0 ;");
    enter("dropped", 24);
    script_suspend(here(), 24, false);
    enter("next", 24);
    rig_expect(rig, "dropped 0 1 3 ;");
}

static void rules_change_under_open_calls(void **state)
{
    (void)state;
    start("py::f:return { trace(entry(1)); } py::f:return { trace(2); }"
          "py::f:return { trace(entry(3)); }");
    set_rules(1);
    enter("f", 8);
    enter("f", 16);
    set_rules(3);
    leave(16);
    set_rules(0);
    leave(8);
    rig_expect(rig, "1 ;2 ;");
}

static void lines_match_by_the_end_of_a_path(void **state)
{
    (void)state;
    start("line::\"app/shop.py\":12, line::shop.py:1[45], line::op.py:13, line::shop.py:21"
          "{ printf(\"%s%s%s\", probemod, probefunc, probename); }");
    const uint32_t function = named("f");
    assert_int_equal(script_function_events(here(), function), 1U << SCRIPT_LINE);
    for (uint32_t line = 10; line <= 20; line++)
        script_line(here(), function, line, height());
    assert_false(script_has_line(here(), function, 13));
    rig_expect(rig, "shop shop.py 12 ;shop shop.py 14 ;shop shop.py 15 ;");
}

// Nothing may crash or loop, whatever the target writes.
static void damage_is_survived(void **state)
{
    uint64_t random = 7;
    (void)state;
    start("py:::entry { annotate(\"a\", probefunc); } py:::return { " FACTS " trace(entry(arg0)); }"
          "line::shop.py:12 { trace(probename); }");
    const struct runtime_env *env = &rig->process->env;
    uint8_t *const areas[] = {env->frames.zone.start, env->calls.zone.start,
                              env->zones[ZONE_ADOPTED].start + (64 << 10)};
    for (int round = 0; round < 150; round++) {
        const uint64_t stack = 8 + rig_random(&random) % 4 * 8;
        const uint32_t function = named(&"abcdef"[round % 6]);
        areas[round % 3][rig_random(&random) % 1024] = rig_random(&random);
        enter_at("f",
                 (struct script_activation){stack, round % 3, .height = height() - round % 5 * 16});
        script_line(here(), function, 12, height());
        if (round % 2)
            script_suspend(here(), stack, round % 4 == 1);
        script_return(here(), function, 8 + rig_random(&random) % 4 * 8, 0);
        rig_drain(rig, true);
    }
    assert_true(rig->records > 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, stop)
    const struct CMUnitTest tests[] = {
        TEST(patterns_match_as_in_sonde),
        TEST(functions_are_adopted_by_name),
        TEST(the_cache_keeps_codes_that_collide),
        TEST(calls_end_by_return_or_raise),
        TEST(native_and_script_calls_share_a_tree),
        TEST(a_wait_belongs_to_the_coroutine_that_waits),
        TEST(a_generator_is_idle_between_its_runs),
        TEST(a_stack_is_suspended_and_unwound_whole),
        TEST(endless_tail_calls_take_bounded_room),
        TEST(a_call_that_is_left_unseen_may_still_return),
        TEST(rules_change_under_open_calls),
        TEST(lines_match_by_the_end_of_a_path),
        TEST(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
