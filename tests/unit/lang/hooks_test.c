// Entries, returns, tail jumps and the frames between them. Each test runs three times: in the
// interpreter, as native code, and with each hook taking either way at random.
#include "lang/runtime/machine.h"
#include "tests/unit/support/rig.h"

#include <string.h>
#include <time.h>

enum { MIXED = WAY_COUNT, FRAME_BYTES = 32, RETURN_OFFSET = 90, TAIL_OFFSET = 80 };

struct function {
    const struct rig_hook *entry, *ret, *tail, *loop;
    struct probe_list returns;
};

struct scene {
    struct rig *rig;
    unsigned mode;
    uint64_t random;
    struct function f, g;
    uint64_t *stack_pointer;
};

static struct function make_function(struct rig *rig, const char *name, enum convention convention)
{
    struct hook hook = {.kind = HOOK_ENTRY,
                        .convention = convention,
                        .fired = rig_probe(rig, name, "entry"),
                        .returns = rig_probe(rig, name, "return"),
                        .framed = true,
                        .may_loop = true,
                        .route = ROUTE_ENTRY};
    struct function function = {.entry = rig_hook(rig, hook), .returns = hook.returns};
    hook.fired.count = 0;
    hook.kind = HOOK_LOOP;
    function.loop = rig_hook(rig, hook);
    hook.kind = HOOK_RETURN;
    hook.offset = RETURN_OFFSET;
    function.ret = rig_hook(rig, hook);
    hook.kind = HOOK_TAIL;
    hook.offset = TAIL_OFFSET;
    function.tail = rig_hook(rig, hook);
    return function;
}

static struct scene *begin_in(void **state, const char *script, enum convention convention)
{
    struct scene *scene = *state;
    struct program *program = rig_compile(script);
    // Elsewhere than at a prompt, self time comes from call trees, which have tests of their own.
    program->is_interactive = strstr(script, "selftime") != NULL;
    scene->rig = rig_create(program);
    scene->f = make_function(scene->rig, "f", convention);
    scene->g = make_function(scene->rig, "g", convention);
    scene->stack_pointer = &scene->rig->main.registers.general[REG_STACK];
    return scene;
}

static struct scene *begin(void **state, const char *script)
{
    return begin_in(state, script, CONVENTION_C);
}

static enum way next_way(struct scene *scene)
{
    return scene->mode == MIXED ? rig_random(&scene->random) % WAY_COUNT : scene->mode;
}

// `value` is both the first argument and the result.
static void pass(struct scene *scene, const struct rig_hook *hook, uint64_t value)
{
    scene->rig->main.registers.general[VALUE_RESULT] = value;
    rig_run(scene->rig, hook, next_way(scene), value, 0);
}

static const struct rig_hook *tail_with(struct scene *scene, struct function function,
                                        enum route route, struct operand destination)
{
    static const struct range own = {0x1000, 0x2000};
    struct hook hook = function.tail->hook;
    hook.route = route;
    hook.destination = destination;
    hook.own = &own;
    hook.own_count = 1;
    return rig_hook(scene->rig, hook);
}

static const char both_returns[] =
    "f:return, g:return { trace(probefunc); trace(arg0); trace(arg1); }"
    "f:return, g:return { trace(entry(arg0)); }";

static void recursion_keeps_each_entry(void **state)
{
    enum { DEPTH = 120000 };
    struct scene *scene = begin(state, "f:return /entry(arg0) == retval/ { @ = count(); }");
    for (uint64_t depth = 0; depth < DEPTH; depth++) {
        *scene->stack_pointer -= FRAME_BYTES;
        pass(scene, scene->f.entry, depth);
    }
    for (uint64_t depth = DEPTH; depth-- > 0;) {
        pass(scene, scene->f.ret, depth);
        *scene->stack_pointer += FRAME_BYTES;
    }
    rig_expect(scene->rig, "");
    assert_int_equal(rig_total(scene->rig, 0), DEPTH);
    assert_int_equal(scene->rig->losses[LOSS_FRAME], 0);
}

static void unseen_entry_skips_only_what_needs_it(void **state)
{
    struct scene *scene = begin(state, both_returns);
    pass(scene, scene->f.ret, 7);
    rig_expect(scene->rig, "f 90 7 ;");
    pass(scene, scene->f.tail, 0);
    pass(scene, scene->g.entry, 2);
    pass(scene, scene->g.ret, 8);
    rig_expect(scene->rig, "g 90 8 ;2 ;f 80 8 ;");
}

static void tail_calls_return_innermost_first(void **state)
{
    struct scene *scene = begin(state, both_returns);
    pass(scene, scene->f.entry, 1);
    pass(scene, scene->f.tail, 0);
    pass(scene, scene->g.entry, 2);
    pass(scene, scene->g.tail, 0);
    pass(scene, scene->f.entry, 3);
    rig_expect(scene->rig, "");
    pass(scene, scene->f.ret, 9);
    rig_expect(scene->rig, "f 90 9 ;3 ;g 80 9 ;2 ;f 80 9 ;1 ;");
}

static void unwound_frames_are_dropped(void **state)
{
    struct scene *scene = begin(state, both_returns);
    pass(scene, scene->f.entry, 1);
    pass(scene, scene->f.tail, 0);
    pass(scene, scene->g.entry, 2);
    pass(scene, scene->g.entry, 3);
    pass(scene, scene->g.ret, 4);
    rig_expect(scene->rig, "g 90 4 ;3 ;");
}

static void loop_survives_a_signal_handler(void **state)
{
    struct scene *scene = begin(state, "f:entry { trace(arg0); } f:return { trace(entry(arg0)); }");
    pass(scene, scene->f.entry, 1);
    pass(scene, scene->f.loop, 0);
    *scene->stack_pointer -= 4096;
    pass(scene, scene->f.entry, 2);
    pass(scene, scene->f.ret, 0);
    *scene->stack_pointer += 4096;
    pass(scene, scene->f.entry, 3);
    pass(scene, scene->f.ret, 0);
    pass(scene, scene->f.entry, 4);
    rig_expect(scene->rig, "1 ;2 ;2 ;1 ;4 ;");
}

static void endless_tail_calls_are_merged(void **state)
{
    enum { ROUNDS = 150000 };
    struct scene *scene = begin(state, "f:return { @f = count(); } g:return { @g = count(); }"
                                       "g:return /duration >= 0/ { @timed = count(); }");
    for (int i = 0; i < ROUNDS; i++) {
        pass(scene, scene->f.entry, 0);
        pass(scene, scene->f.tail, 0);
        pass(scene, scene->g.entry, 0);
        pass(scene, i + 1 < ROUNDS ? scene->g.tail : scene->g.ret, 0);
    }
    rig_expect(scene->rig, "");
    assert_int_equal(rig_total(scene->rig, 0), ROUNDS);
    assert_int_equal(rig_total(scene->rig, 1), ROUNDS);
    assert_true(rig_total(scene->rig, 2) > 100000);
    assert_int_equal(rig_total(scene->rig, 2) + scene->rig->losses[LOSS_FRAME], ROUNDS);
}

static void jump_through(struct scene *scene, const struct rig_hook *jump, const uint64_t *table,
                         uint64_t index)
{
    table_operand_aim(&scene->rig->main.registers, table, index);
    pass(scene, jump, 0);
}

static void indirect_jumps_follow_their_routes(void **state)
{
    struct scene *scene = begin(state, "f:return { trace(arg0); trace(arg1); }");
    const uint64_t table[] = {0x1800, 0x5000};
    const struct rig_hook *jump = tail_with(scene, scene->f, ROUTE_UNKNOWN, table_operand());
    assert_true(engine_set_route(scene->rig->process, 0x5000, ROUTE_INSIDE));
    jump_through(scene, jump, table, 0);
    jump_through(scene, jump, table, UINT64_C(1) << 50);
    pass(scene, scene->g.ret, 5);
    rig_expect(scene->rig, "");
    jump_through(scene, jump, table, 1);
    pass(scene, scene->g.ret, 6);
    rig_expect(scene->rig, "80 6 ;");
    assert_true(engine_set_route(scene->rig->process, 0x5000, ROUTE_LOST));
    jump_through(scene, jump, table, 1);
    rig_expect(scene->rig, "");
    assert_int_equal(scene->rig->losses[LOSS_EARLY_RETURN], 1);
}

static void jump_with_nothing_waiting_asks_nothing(void **state)
{
    struct scene *scene = begin(state, both_returns);
    struct hook hook =
        tail_with(scene, scene->g, ROUTE_UNKNOWN, in_reg((enum reg)FIRST_ARGUMENT))->hook;
    hook.returns.count = 0;
    scene->rig->signals->gate = GATE_CLOSED; // so that a request would not wait
    pass(scene, rig_hook(scene->rig, hook), 0x7000);
    rig_expect(scene->rig, "");
    assert_int_equal(scene->rig->signals->doorbell, 0);
    assert_int_equal(scene->rig->losses[LOSS_EARLY_RETURN], 0);
}

static void captures_keep_strings_and_faults(void **state)
{
    struct scene *scene =
        begin(state, "f:return { trace(entry(arg0) != 0); trace(strlen(entry(copyinstr(arg0)))); }"
                     "f:return { trace(entry(*(char *)arg0)); }"
                     "f:return { trace(retval); }");
    char text[257] = {0};
    memset(text, 'A', sizeof text - 1);
    pass(scene, scene->f.entry, (uintptr_t)text);
    text[0] = 0;
    pass(scene, scene->f.ret, 1);
    rig_expect(scene->rig, "1 256 ;65 ;1 ;");
    pass(scene, scene->f.entry, 16);
    rig_expect(scene->rig, "");
    pass(scene, scene->f.ret, 2);
    rig_expect(scene->rig, "fault 1 16 ;fault 1 16 ;2 ;");
}

// Durations alone are what lean code handles, until something unusual makes it give up.
static void plain_durations_meet_unusual_frames(void **state)
{
    enum { DEPTH = 3000 };
    struct scene *scene = begin(state, "f:return { @f[duration >= 0, arg0] = count(); }"
                                       "g:return { @g = count(); }");
    struct hook hook = scene->f.entry->hook;
    hook.fired.count = 0;
    const struct rig_hook *entry = rig_hook(scene->rig, hook);
    for (int round = 0; round < 3; round++) {
        pass(scene, scene->f.ret, 0); // not counted
        for (int depth = 0; depth < DEPTH; depth++) {
            *scene->stack_pointer -= FRAME_BYTES;
            pass(scene, depth % 5 ? entry : scene->g.tail, 0);
            pass(scene, depth % 5 == 1 ? scene->f.loop : entry, 0);
            if (depth % 5 == 1)
                pass(scene, entry, 0);
        }
        for (int depth = DEPTH; depth-- > 0; *scene->stack_pointer += FRAME_BYTES) {
            if (depth % 5 == 2)
                pass(scene, scene->f.tail, 0);
            pass(scene, depth % 5 == 2 ? scene->g.ret : scene->f.ret, 0);
        }
    }
    rig_expect(scene->rig, "");
    assert_int_equal(rig_total(scene->rig, 0), 3 * DEPTH);
    assert_int_equal(rig_total(scene->rig, 1), 3 * 2 * DEPTH / 5);
}

static void selftime_leaves_out_callees(void **state)
{
    struct scene *scene = begin(state, "g:return { @g = sum(duration); }"
                                       "f:return { @callees = sum(duration - selftime); }");
    const struct probe *const twice[] = {scene->f.returns.items[0],
                                         rig_probe(scene->rig, "f", "return").items[0]};
    struct hook entry = scene->f.entry->hook, ret = scene->f.ret->hook;
    entry.returns = ret.returns = (struct probe_list){twice, 2};
    const struct rig_hook *exit = rig_hook(scene->rig, ret);
    pass(scene, rig_hook(scene->rig, entry), 0);
    *scene->stack_pointer -= FRAME_BYTES;
    for (int i = 0; i < 3; i++) {
        pass(scene, scene->g.entry, 0);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        pass(scene, scene->g.ret, 0);
    }
    *scene->stack_pointer += FRAME_BYTES;
    pass(scene, exit, 0);
    rig_expect(scene->rig, "");
    assert_true(rig_total(scene->rig, 0) >= 2990000);
    assert_int_equal(rig_total(scene->rig, 1), 2 * rig_total(scene->rig, 0));
}

static void goroutine_moves_stack_and_thread(void **state)
{
    struct scene *scene = begin_in(
        state, "f:return { trace(entry(arg0 + arg2 + arg8)); trace(selftime == duration); }",
        CONVENTION_GO);
    struct rig_thread other;
    rig_thread_init(scene->rig, &other, 2);
    uint64_t goroutine[] = {0, *scene->stack_pointer + 200};
    scene->rig->main.registers.general[REG_GOROUTINE] = other.registers.general[REG_GOROUTINE] =
        (uintptr_t)goroutine;
    const uint8_t *places = machine_argument_places(CONVENTION_GO, false);
    scene->rig->main.registers.general[places[2]] = 20;
    scene->rig->main.registers.general[places[8]] = 300;
    pass(scene, scene->f.entry, 1);
    goroutine[1] = other.registers.general[REG_STACK] + 200;
    rig_thread_enter(&other);
    assert_true(rig_thread_run(scene->rig, &other, scene->f.ret, next_way(scene)));
    rig_thread_deinit(&other);
    rig_expect(scene->rig, "321 1 ;");
}

static int set_up(void **state)
{
    struct scene *scene = memory_zeroed(sizeof *scene);
    scene->mode = *(const unsigned *)*state;
    *state = scene;
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    if (scene->rig)
        rig_destroy(scene->rig);
    free(scene);
    return 0;
}

#define IN_MODE(test, mode)                                                                        \
    {                                                                                              \
#test " " #mode, test, set_up, tear_down, &(unsigned)                                      \
        {                                                                                          \
            mode                                                                                   \
        }                                                                                          \
    }
#define IN_EVERY_MODE(test) IN_MODE(test, INTERPRETED), IN_MODE(test, NATIVE), IN_MODE(test, MIXED)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_EVERY_MODE(recursion_keeps_each_entry),
        IN_EVERY_MODE(unseen_entry_skips_only_what_needs_it),
        IN_EVERY_MODE(tail_calls_return_innermost_first),
        IN_EVERY_MODE(unwound_frames_are_dropped),
        IN_EVERY_MODE(loop_survives_a_signal_handler),
        IN_EVERY_MODE(endless_tail_calls_are_merged),
        IN_EVERY_MODE(indirect_jumps_follow_their_routes),
        IN_EVERY_MODE(jump_with_nothing_waiting_asks_nothing),
        IN_EVERY_MODE(captures_keep_strings_and_faults),
        IN_EVERY_MODE(plain_durations_meet_unusual_frames),
        IN_EVERY_MODE(selftime_leaves_out_callees),
        IN_EVERY_MODE(goroutine_moves_stack_and_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
