// Random calls, returns, tail jumps and unwindings must give the same trees and frames in the
// interpreter, as native code, and when hooks take either way.
#include "base/clock.h"
#include "lang/engine/state.h"
#include "tests/unit/support/rig.h"

#include <inttypes.h>
#include <string.h>

enum { SEEDS = 48, MOVES = 1500, DEEPEST = 100, FUNCTIONS = 8, TAILS = 4, FRAME_BYTES = 48 };

// Self times add up to the outermost call's duration, so the gap ends at zero.
#define GAP "@gap = sum(selftime - (calldepth == 1 ? duration : 0));"
#define FACTS "printf(\"%d%d%d%d%d\", id, callid, callparent, calldepth, calltail);"

// f7 has no probe: it is followed only for the sake of those that jump to it.
static const char tree_script[] =
    "f0:entry { " FACTS " trace(arg0); trace(callstart); }\n"
    "f0:return { " FACTS " trace(outcome); if (outcome == CALL_RETURNED) { trace(arg1); }" GAP "}\n"
    "f1:return { @calls[callparent, calldepth, outcome] = count(); " GAP " }\n"
    "f2:return { " FACTS " trace(outcome); trace(entry(arg0));"
    "            trace(callstart + duration <= timestamp); " GAP " }\n"
    "f3:entry /arg0 & 1/ { " FACTS " if (arg0 & 2) { annotate(\"tag\", lltostr(arg0)); } }\n"
    "f3:return { trace(outcome); trace(annotation(\"tag\")); " GAP " }\n"
    "f4:return { " FACTS " trace(outcome); " GAP " }\n"
    "f4:return { @tagged[annotation(\"tag\"), outcome, annotation(\"other\")] = count(); }\n"
    "f5:entry { @entered[calltail] = count(); if (arg0 == 1) { annotate(\"other\", \"\"); } }\n"
    "f5:return { trace(arg0); trace(outcome); " GAP " }\n"
    "f6:return { trace(arg0); trace(arg1); }\n";

#define EXIT "printf(\"%d%d%d\", id, arg0, arg1);"

static const char frame_script[] =
    "BEGIN { @gap = sum(0); }\n"
    "f0:return { " EXIT " }\n"
    "f1:return /duration >= 0/ { " EXIT " } f1:return { @exits[arg0] = count(); }\n"
    "f2:return { " EXIT " trace(entry(arg0)); } f2:return { @[entry(arg0 * 2)] = count(); }\n"
    "f3:entry { @entered[arg0] = count(); self->calls++; }\n"
    "f3:return { trace(self->calls); trace(duration >= 0); }\n"
    "f4:entry { trace(arg0); }\n"
    "f5:return { @names[probefunc, arg1] = count(); }\n"
    "f6:return { kept[arg1] += 1; trace(kept[1]); }\n";

// In these two, most clauses make no record, and so have lean code on any processor.
#define TALLY "@tally[id, callid, calldepth, calltail, outcome] = count();"

static const char counting_tree_script[] =
    "f0:return { " FACTS " trace(outcome); " GAP " }\n"
    "f1:return { @parents[callid, callparent, outcome] = count(); " GAP " }\n"
    "f2:return { " TALLY GAP " }\n"
    "f3:entry { @entered[calldepth, arg0] = count(); }\n"
    "f3:return { " TALLY GAP " @ends[callstart + duration <= timestamp] = count(); }\n"
    "f4:return { " TALLY GAP " }\n"
    "f5:entry /arg0 == 1/ { annotate(\"tag\", \"one\"); }\n"
    "f5:return { trace(annotation(\"tag\")); " TALLY GAP " }\n"
    "f6:return { @untimed[arg0, arg1] = count(); }\n";

static const char counting_frame_script[] =
    "self int calls; self long last; BEGIN { @gap = sum(0); }\n"
    "f0:return { " EXIT " } f0:return { trace(self->calls); } f0:return { trace(duration >= 0); }\n"
    "f1:return { " EXIT " } f1:return { trace(self->last); }\n"
    "f2:return { @timed[id, arg0, duration >= 0] = count(); }\n"
    "f3:entry { @entered[arg0] = quantize(arg0 - 4); self->calls++; }\n"
    "f3:return /duration >= 0/ { @least[arg0] = min(arg1); @most[arg0] = max(arg1); }\n"
    "f4:entry { self->last = arg0; @spread[arg0 & 1] = stddev(arg0); }\n"
    "f5:return { @names[probefunc] = avg(arg1); }\n"
    "f6:return /duration >= 0/ { @all = quantize(arg1 - 4); }\n";

static const struct variety {
    const char *script;
    enum convention convention;
} varieties[] = {
    {tree_script, CONVENTION_C},      {tree_script, CONVENTION_GO},
    {tree_script, CONVENTION_KERNEL}, {tree_script, CONVENTION_GO_KERNEL},
    {frame_script, CONVENTION_C},     {frame_script, CONVENTION_GO},
};

static const struct variety counting_varieties[] = {
    {counting_tree_script, CONVENTION_C},
    {counting_frame_script, CONVENTION_C},
    {counting_frame_script, CONVENTION_KERNEL},
};

// Indirect jumps go to an entry, or stay in their function.
enum { AN_ENTRY = 0x7000, INSIDE = 0x9000 };

static const struct range own_code = {INSIDE, INSIDE + 1};
static uint64_t destinations[2];

struct function {
    const struct rig_hook *entry, *ret, *tails[TAILS];
};

struct walk {
    struct rig *rig;
    const struct variety *variety;
    struct range goroutine; // starts with its stack
    struct function functions[FUNCTIONS];
    const struct function *open[DEEPEST];
    size_t depth;
    uint64_t top, random, ways;
    bool mixes;
};

static struct probe_list probe_if_any(struct rig *rig, const char *function, const char *name)
{
    const struct probe_list probes = rig_probe(rig, function, name);
    return probes.items[0]->clause_count ? probes : (struct probe_list){0};
}

static struct function make_function(struct walk *walk, const char *name)
{
    struct rig *rig = walk->rig;
    const struct hook tails[TAILS] = {
        {.route = ROUTE_ENTRY},
        {.route = ROUTE_INSIDE},
        {.destination = in_reg((enum reg)THIRD_SPARE)},
        {.destination = table_operand()},
    };
    struct hook hook = {.kind = HOOK_ENTRY,
                        .convention = walk->variety->convention,
                        .fired = probe_if_any(rig, name, "entry"),
                        .returns = probe_if_any(rig, name, "return"),
                        .framed = true,
                        .own = &own_code,
                        .own_count = 1};
    struct function function = {.entry = rig_hook(rig, hook)};
    hook.fired.count = 0;
    hook.kind = HOOK_RETURN;
    function.ret = rig_hook(rig, hook);
    hook.kind = HOOK_TAIL;
    for (size_t i = 0; i < TAILS; i++) {
        hook.offset++;
        hook.route = tails[i].route;
        hook.destination = tails[i].destination;
        function.tails[i] = rig_hook(rig, hook);
    }
    return function;
}

static uint64_t *slot_at(const struct walk *walk, size_t depth)
{
    return return_address_of(walk->top - depth * FRAME_BYTES);
}

static void pass(struct walk *walk, const struct rig_hook *hook)
{
    struct rig *rig = walk->rig;
    const enum way way = walk->mixes ? rig_random(&walk->ways) % WAY_COUNT : walk->ways;
    const uint64_t value = rig_random(&walk->random) % 8;
    const uint64_t sp = walk->top - walk->depth * FRAME_BYTES;
    registers_enter_call(&rig->main.registers, sp);
    rig->main.registers.general[VALUE_RESULT] = value;
    rig_run(rig, hook, way, value, 0);
    // As a frame would, this covers what a guard has saved, which may be a return address.
    memset((void *)(sp - GUARD_SHIFT), 0, GUARD_SAVED);
}

static void enter(struct walk *walk)
{
    walk->open[walk->depth - 1] = &walk->functions[rig_random(&walk->random) % FUNCTIONS];
    pass(walk, walk->open[walk->depth - 1]->entry);
}

static void leave(struct walk *walk)
{
    pass(walk, walk->open[walk->depth - 1]->ret);
    walk->depth--;
}

static void jump(struct walk *walk)
{
    const struct rig_hook *tail =
        walk->open[walk->depth - 1]->tails[rig_random(&walk->random) % TAILS];
    const bool stays = tail->hook.route == ROUTE_UNKNOWN && rig_random(&walk->random) % 4 == 0;
    table_operand_aim(&walk->rig->main.registers, destinations, 1);
    walk->rig->main.registers.general[THIRD_SPARE] = destinations[1] = stays ? INSIDE : AN_ENTRY;
    pass(walk, tail);
    if (tail->hook.route == ROUTE_INSIDE)
        walk->open[walk->depth - 1] = &walk->functions[FUNCTIONS - 1];
    else if (!stays)
        enter(walk);
}

static void move(struct walk *walk, unsigned percent_calls)
{
    const unsigned choice = rig_random(&walk->random) % 100;
    if (!walk->depth || (choice < percent_calls && walk->depth < DEEPEST)) {
        *slot_at(walk, ++walk->depth) = 1 + rig_random(&walk->random);
        enter(walk);
    } else if (choice < 80 || convention_is_kernel(walk->variety->convention)) {
        leave(walk);
    } else if (choice < 96) {
        jump(walk);
    } else if (choice < 98) {
        walk->depth--;
    } else {
        // Unwound, and its slot used again by a function that is not probed.
        *slot_at(walk, walk->depth) += 1;
        *slot_at(walk, ++walk->depth) = 1;
        pass(walk, walk->functions[0].entry);
        pass(walk, walk->functions[0].ret);
        walk->depth -= 2;
    }
}

static void begin_walk(struct walk *walk)
{
    static const char *const names[FUNCTIONS] = {"f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7"};
    struct rig *rig = walk->rig = rig_create(rig_compile(walk->variety->script));
    const uint64_t stack = (uintptr_t)rig->main.stack;
    engine_set_thread_stack(rig->main.thread, (struct range){stack, stack + RIG_STACK_SIZE});
    assert_true(engine_set_route(rig->process, AN_ENTRY, ROUTE_ENTRY));
    walk->goroutine = (struct range){stack, stack + RIG_STACK_SIZE};
    rig->main.registers.general[VALUE_GOROUTINE] = (uintptr_t)&walk->goroutine;
    walk->top = rig->main.registers.general[REG_STACK];
    for (size_t i = 0; i < FUNCTIONS; i++)
        walk->functions[i] = make_function(walk, names[i]);
}

static void take_walk(struct walk *walk)
{
    begin_walk(walk);
    for (size_t i = 0; i < MOVES; i++)
        move(walk, i < MOVES / 4 ? 55 : 30);
    while (walk->depth)
        leave(walk);
    pass(walk, walk->functions[0].entry);
    pass(walk, walk->functions[0].ret);
}

// Returns the rig of the walk that had native code, for the caller to destroy.
static struct rig *compare_walks(const struct variety *variety, uint64_t seed)
{
    struct walk interpreted = {.variety = variety, .random = seed, .ways = INTERPRETED};
    struct walk other = {
        .variety = variety, .random = seed, .ways = seed % 2 ? NATIVE : seed, .mixes = !(seed % 2)};
    take_walk(&interpreted);
    take_walk(&other);
    const char *difference = rig_difference(interpreted.rig, other.rig);
    if (difference)
        fail_msg("the %s differ for seed %" PRIu64, difference, seed);
    assert_int_equal(rig_total(other.rig, 0), 0);
    assert_int_equal(other.rig->out_of_order, 0);
    rig_destroy(interpreted.rig);
    return other.rig;
}

static void all_ways_agree(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct rig *rig = compare_walks(&varieties[seed / 2 % COUNT_OF(varieties)], seed);
        assert_true(rig->records > MOVES / 3);
        if (HAS_WHOLE_LEAN_TIER && rig->engine->layout.settings.clock.rate)
            assert_true(rig->fast_hits > rig->general_hits);
        rig_destroy(rig);
    }
}

static void all_ways_count_alike(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS / 2; seed++) {
        struct rig *rig =
            compare_walks(&counting_varieties[seed / 2 % COUNT_OF(counting_varieties)], seed);
        if (rig->engine->layout.settings.clock.rate)
            assert_true(rig->fast_hits > MOVES / 10);
        rig_destroy(rig);
    }
}

// A pause that is longer than the call leaves it no time. A goroutine's later calls are not
// touched.
static void pauses_are_left_out(void **state)
{
    (void)state;
    static const char *const scripts[] = {"f0:return { trace(duration == 0); }",
                                          "f0:return { trace(duration == 0 && calldepth); }"};
    for (size_t i = 0; i < 2 * COUNT_OF(scripts); i++) {
        const struct variety variety = {scripts[i / 2], i % 2 ? CONVENTION_GO : CONVENTION_C};
        struct walk walk = {.variety = &variety, .ways = NATIVE, .random = 1};
        begin_walk(&walk);
        struct engine_thread *thread = walk.rig->main.thread;
        *slot_at(&walk, ++walk.depth) = 1;
        for (int round = 0; round < 6; round++) {
            pass(&walk, walk.functions[0].entry);
            pass(&walk, walk.functions[0].tails[0]);
            engine_begin_pause(thread, i % 2 ? (uintptr_t)&walk.goroutine : 0, 20 * SECOND);
            engine_end_pause(thread, round % 3 == 1 ? UINT64_MAX : 0);
            pass(&walk, walk.functions[FUNCTIONS - 1].entry);
            pass(&walk, walk.functions[FUNCTIONS - 1].ret);
        }
        rig_expect(walk.rig, "0 ;1 ;0 ;0 ;1 ;0 ;");
        rig_destroy(walk.rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(all_ways_agree),
                                       cmocka_unit_test(all_ways_count_alike),
                                       cmocka_unit_test(pauses_are_left_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
