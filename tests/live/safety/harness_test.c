// The harness must notice what sonde promises not to do, or the other tests prove nothing.
#include "tests/live/harness.h"

static const struct change {
    const char *name; // What tests/targets/basic/changes.c is told to change.
    unsigned aspect;
} changes[] = {
    {"code", ASPECT_CODE},
    {"mapping", ASPECT_MAPPINGS},
    {"descriptor", ASPECT_DESCRIPTORS},
    {"mask", ASPECT_SIGNALS},
    {"handler", ASPECT_SIGNALS},
#ifdef __x86_64__
    {"gs", ASPECT_GS},
#endif
    {"anonymous-code", ASPECT_FOREIGN},
    {"memfd", ASPECT_FOREIGN},
};

static void snapshot_notices(struct test *test)
{
    const struct change *change = test->row;
    struct program *target = target_start(test, test_format(test, "changes %s", change->name));
    const struct snapshot *before = snapshot_take(test, target->pid);
    snapshot_expect_same(before, ASPECTS_ALL);
    target_work(target);
    assert_non_null(snapshot_difference(before, change->aspect));
    target_end(target);
}

static void unprivileged_programs_are_not_root(struct test *test)
{
    test->unprivileged = true;
    struct program *target = target_start(test, "plain");
    assert_int_not_equal(process_status_number(test, target->pid, "Uid"), 0);
    target_finish(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, snapshot_notices, changes);
    SUITE_ADD(&suite, unprivileged_programs_are_not_root);
    return suite_run(&suite);
}
