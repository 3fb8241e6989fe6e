// Planning patches for functions of this very program, with no process and no engine.
#include "tests/unit/support/binaries.h"
#include "trace/plan/planner.h"

// clang-format off
#define PADDED(name, body) ASSEMBLED(name, body) CODE_PADDING
#define STEPS CODE_STEP CODE_STEP CODE_STEP

__asm__(IN_TEXT(
    PADDED(plain, STEPS "ret")
    PADDED(forked, STEPS CODE_BRANCH "1f;" STEPS "ret; 1:" STEPS "ret")
    PADDED(callee, STEPS "ret")
    PADDED(caller, STEPS CODE_JUMP "callee")
    PADDED(dispatcher, STEPS CODE_JUMP_INDIRECT)
    PADDED(cramped, CODE_CRAMPED "ret")));
// clang-format on

enum { BIAS = 0x10000000, STEP = 4, CRAMPED_MIDDLE = 300 };

struct planning {
    struct patch_spec spec;
    struct plans plans;
    struct plan_rules rules;
    struct arena arena;
};

static struct patch_spec *spec_at(void *planning, uint64_t address)
{
    return address >= BIAS ? &((struct planning *)planning)->spec : NULL;
}

static size_t read_nothing(void *planning, uint64_t address, void *buffer, size_t size)
{
    (void)planning, (void)address, (void)buffer, (void)size;
    return 0;
}

static int begin(void **state)
{
    struct planning *planning = *state = memory_zeroed(sizeof *planning);
    planning->spec = (struct patch_spec){binary_open(SELF), .bias = BIAS};
    planning->rules = (struct plan_rules){.may_jump = true,
                                          .may_trap = true,
                                          .space = {spec_at, {read_nothing, planning}},
                                          .arena = &planning->arena};
    return 0;
}

static int end(void **state)
{
    struct planning *planning = *state;
    plans_deinit(&planning->plans);
    spec_deinit(&planning->spec);
    module_close(planning->spec.module);
    arena_deinit(&planning->arena);
    free(planning);
    return 0;
}

static uint64_t start_of(const struct planning *planning, const char *name)
{
    return binary_address(planning->spec.module, name);
}

// Returns the probe's id.
static uint32_t enable(struct planning *planning, const char *name, enum point_kind kind,
                       uint64_t offset)
{
    static uint32_t last_id;
    struct probe *probe = arena_new(&planning->arena, struct probe);
    const uint64_t start = start_of(planning, name);
    probe->id = ++last_id;
    spec_enable(&planning->spec,
                (struct enabling){probe, kind,
                                  .function = module_function_at(planning->spec.module, start),
                                  .address = start + offset});
    return probe->id;
}

static void plan(struct planning *planning)
{
    for (int round = 0; planning->spec.is_stale; round++) {
        assert_true(round < 8);
        assert_true(plans_make(&planning->plans, &planning->spec, &planning->rules));
    }
}

static void install(struct planning *planning)
{
    plan(planning);
    plans_switch(&planning->plans);
    plans_mark_installed(&planning->plans);
}

static struct patch *patch_at(const struct planning *planning, const char *name, uint64_t offset)
{
    return plan_patch_at(&planning->plans.next, BIAS + start_of(planning, name) + offset);
}

// Counts the next plan's hooks of one kind in a function, and gives the last.
static size_t count_hooks(const struct planning *planning, const char *name, enum hook_kind kind,
                          struct hook *last)
{
    const struct range range =
        module_function_at(planning->spec.module, start_of(planning, name))->range;
    size_t count = 0;
    vector_each(patch, &planning->plans.next.patches) {
        for (size_t i = 0; i < patch->hook_count; i++) {
            const struct hook *hook = &patch->hooks[i].hook;
            if (hook->kind == kind && range_contains(range, hook->address - BIAS)) {
                *last = *hook;
                count++;
            }
        }
    }
    return count;
}

static const char *refusal_of(const struct planning *planning, size_t index)
{
    return planning->spec.enablings.items[index].refusal;
}

static void entry_probes_share_one_jump(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    const uint32_t first = enable(planning, "plain", POINT_ENTRY, 0);
    const uint32_t second = enable(planning, "plain", POINT_ENTRY, 0);
    plan(planning);
    assert_int_equal(planning->plans.next.patches.count, 1);
    assert_true(patch_is_jump(patch_at(planning, "plain", 0)));
    assert_int_equal(count_hooks(planning, "plain", HOOK_ENTRY, &hook), 1);
    assert_int_equal(hook.address, BIAS + start_of(planning, "plain"));
    assert_int_equal(hook.fired.count, 2);
    assert_int_equal(hook.fired.items[0]->id, first);
    assert_int_equal(hook.fired.items[1]->id, second);
}

static void return_probe_hooks_each_exit_and_no_entry(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    const uint32_t id = enable(planning, "forked", POINT_RETURN, 0);
    plan(planning);
    assert_int_equal(count_hooks(planning, "forked", HOOK_ENTRY, &hook), 0);
    assert_int_equal(count_hooks(planning, "forked", HOOK_RETURN, &hook), 2);
    assert_int_equal(hook.returns.items[0]->id, id);
    assert_false(plan_has_breakpoints(&planning->plans.next));
}

static void tail_jump_has_its_destination_followed(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    enable(planning, "caller", POINT_RETURN, 0);
    plan(planning);
    assert_int_equal(count_hooks(planning, "caller", HOOK_ENTRY, &hook), 1);
    assert_int_equal(count_hooks(planning, "caller", HOOK_TAIL, &hook), 1);
    assert_int_equal(hook.route, ROUTE_ENTRY);
    assert_int_equal(count_hooks(planning, "callee", HOOK_RETURN, &hook), 1);
    assert_true(hook.framed);
    assert_int_equal(hook.returns.count, 0);
}

static void tail_jump_to_barred_function_is_lost(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    enable(planning, "caller", POINT_RETURN, 0);
    spec_bar(&planning->spec, start_of(planning, "callee"), "taken");
    plan(planning);
    assert_null(refusal_of(planning, 0));
    assert_int_equal(count_hooks(planning, "caller", HOOK_TAIL, &hook), 1);
    assert_int_equal(hook.route, ROUTE_LOST);
    assert_int_equal(count_hooks(planning, "callee", HOOK_RETURN, &hook), 0);
}

static void indirect_destination_is_hooked_once_seen(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    enable(planning, "dispatcher", POINT_RETURN, 0);
    plan(planning);
    assert_int_equal(count_hooks(planning, "dispatcher", HOOK_TAIL, &hook), 1);
    assert_int_equal(hook.route, ROUTE_UNKNOWN);
    assert_int_equal(count_hooks(planning, "callee", HOOK_RETURN, &hook), 0);
    assert_int_equal(routes_resolve(planning->rules.space, 16).route, ROUTE_LOST);
    assert_int_equal(
        routes_resolve(planning->rules.space, BIAS + start_of(planning, "callee")).route,
        ROUTE_ENTRY);
    plan(planning);
    assert_int_equal(count_hooks(planning, "callee", HOOK_RETURN, &hook), 1);
}

static void barred_exit_refuses_only_the_return_probe(void **state)
{
    struct planning *planning = *state;
    struct hook hook = {0};
    enable(planning, "plain", POINT_ENTRY, 0);
    enable(planning, "plain", POINT_RETURN, 0);
    spec_bar(&planning->spec, start_of(planning, "plain") + (uint64_t)3 * STEP, "taken");
    plan(planning);
    assert_null(refusal_of(planning, 0));
    assert_string_equal(refusal_of(planning, 1), "taken");
    assert_int_equal(count_hooks(planning, "plain", HOOK_ENTRY, &hook), 1);
    assert_int_equal(count_hooks(planning, "plain", HOOK_RETURN, &hook), 0);
}

static void no_jump_hides_a_resume_point(void **state)
{
    struct planning *planning = *state;
    enable(planning, "plain", POINT_ENTRY, 0);
    plan(planning);
    assert_int_equal(patch_at(planning, "plain", STEP) == patch_at(planning, "plain", 0),
                     (int)JUMP_LENGTH > STEP);
    spec_add_resume_point(&planning->spec, start_of(planning, "plain") + STEP);
    plan(planning);
    assert_non_null(patch_at(planning, "plain", 0));
    assert_ptr_not_equal(patch_at(planning, "plain", STEP), patch_at(planning, "plain", 0));
}

static void enable_cramped(struct planning *planning)
{
    for (uint64_t offset = 1; offset < 2 * (uint64_t)CRAMPED_MIDDLE; offset++)
        spec_add_resume_point(&planning->spec, start_of(planning, "cramped") + offset);
    enable(planning, "cramped", POINT_OFFSET, CRAMPED_MIDDLE);
    enable(planning, "plain", POINT_ENTRY, 0);
    plan(planning);
    assert_true(patch_is_jump(patch_at(planning, "plain", 0)));
}

static void cramped_site_gets_a_breakpoint(void **state)
{
    enable_cramped(*state);
    assert_null(refusal_of(*state, 0));
    assert_false(patch_is_jump(patch_at(*state, "cramped", CRAMPED_MIDDLE)));
}

static void cramped_site_is_refused_in_jump_mode(void **state)
{
    struct planning *planning = *state;
    planning->rules.may_trap = false;
    enable_cramped(planning);
    binary_expect_text(refusal_of(planning, 0), "-x mode=auto");
    assert_null(patch_at(planning, "cramped", CRAMPED_MIDDLE));
}

static void without_jumps_probes_trap_or_are_refused(void **state)
{
    struct planning *planning = *state;
    planning->rules.may_jump = false;
    planning->rules.why_no_jumps = "confined";
    enable(planning, "plain", POINT_ENTRY, 0);
    plan(planning);
    assert_false(patch_is_jump(patch_at(planning, "plain", 0)));
    planning->rules.may_trap = false;
    spec_invalidate(&planning->spec);
    plan(planning);
    assert_string_equal(refusal_of(planning, 0), "confined");
    assert_int_equal(planning->plans.next.patches.count, 0);
}

static void replanning_keeps_what_has_not_changed(void **state)
{
    struct planning *planning = *state;
    enable(planning, "plain", POINT_ENTRY, 0);
    enable(planning, "callee", POINT_ENTRY, 0);
    install(planning);
    const struct patch *kept = &planning->plans.installed.patches.items[0], *changed = kept + 1;
    enable(planning, "callee", POINT_ENTRY, 0);
    enable(planning, "forked", POINT_ENTRY, 0);
    plan(planning);
    assert_ptr_equal(plans_successor(&planning->plans, kept), patch_at(planning, "plain", 0));
    assert_null(plans_successor(&planning->plans, changed));
    assert_true(patch_at(planning, "plain", 0)->is_installed);
    assert_false(patch_at(planning, "callee", 0)->is_installed);
    assert_false(patch_at(planning, "forked", 0)->is_installed);
}

static void wiped_patch_is_planned_as_new_and_disabled_one_goes(void **state)
{
    struct planning *planning = *state;
    enable(planning, "plain", POINT_ENTRY, 0);
    install(planning);
    plans_mark_wiped(&planning->plans, planning->plans.installed.patches.items);
    spec_invalidate(&planning->spec);
    plan(planning);
    assert_false(patch_at(planning, "plain", 0)->is_installed);
    spec_disable(&planning->spec, NULL, NULL);
    plan(planning);
    assert_int_equal(planning->plans.next.patches.count, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(entry_probes_share_one_jump),
        TEST(return_probe_hooks_each_exit_and_no_entry),
        TEST(tail_jump_has_its_destination_followed),
        TEST(tail_jump_to_barred_function_is_lost),
        TEST(indirect_destination_is_hooked_once_seen),
        TEST(barred_exit_refuses_only_the_return_probe),
        TEST(no_jump_hides_a_resume_point),
        TEST(cramped_site_gets_a_breakpoint),
        TEST(cramped_site_is_refused_in_jump_mode),
        TEST(without_jumps_probes_trap_or_are_refused),
        TEST(replanning_keeps_what_has_not_changed),
        TEST(wiped_patch_is_planned_as_new_and_disabled_one_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
