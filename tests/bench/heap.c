// What following the heap adds to a free and a malloc.
#include "tests/bench/rows.h"
#include "tests/bench/tracers.h"

#define ROW "sonde heap: a free and a malloc"

// What the target leaves.
enum { LIVE_BLOCKS = 1000, BLOCK_SIZE = 777 };

// Both keep each live block's size and stack, and sum the bytes by stack.
static const struct job job = {
    ARGV("heap", "--format=folded"),
    "uprobe:PATH:malloc { @asked[tid] = arg0; } "
    "uretprobe:PATH:malloc { @size[retval] = @asked[tid]; @origin[retval] = ustack; "
    "@total[ustack] = sum(@asked[tid]); delete(@asked[tid]); } "
    "uprobe:PATH:free /@size[arg0]/ { delete(@size[arg0]); delete(@origin[arg0]); }",
};

static double nanoseconds_per_pair(struct program *target)
{
    const long pairs = target_finish(target).entries;
    return (double)program_number(target, "nanoseconds ") / (double)pairs;
}

static double added_nanoseconds(struct test *test, enum tracer_id id, const char *pairs)
{
    const double untraced = nanoseconds_per_pair(target_start(test, "hot_heap 2000000"));
    const struct traced run = tracer_start(test, id, ARGV("hot_heap", pairs), &job);
    const double traced = nanoseconds_per_pair(run.target);
    program_expect_exit(run.tracer, 0);
    if (id == BPFTRACE)
        assert_int_equal(
            occurrences(program_output(run.tracer), test_format(test, "]: %d\n", BLOCK_SIZE)),
            LIVE_BLOCKS);
    else
        tracer_expect_total(id, run.tracer, (long)LIVE_BLOCKS * BLOCK_SIZE);
    return traced - untraced;
}

static void measure(struct test *test)
{
    for (long round = rounds(); round > 0; round--) {
        figure_add(ROW, tracers[SONDE].name, "ns", added_nanoseconds(test, SONDE, "2000000"));
        if (tracer_is_usable(test, BPFTRACE))
            figure_add(ROW, tracers[BPFTRACE].name, "ns",
                       added_nanoseconds(test, BPFTRACE, "30000"));
    }
}

void heap_add_rows(struct suite *suite)
{
    suite_add(suite, measure, NULL, 0, ROW);
}
