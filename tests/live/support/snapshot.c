#include "tests/live/support/snapshot.h"

#include "tests/live/support/block_register.h"
#include "tests/live/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

// The aspects other than code are kept as lines of text, which makes a difference easy to show.
enum { MAPPINGS, DESCRIPTORS, SIGNALS, GS, TRACER, FOREIGN, LISTS };

static const struct {
    enum aspect aspect;
    const char *name;
} lists[LISTS] = {
    [MAPPINGS] = {ASPECT_MAPPINGS, "mappings"},
    [DESCRIPTORS] = {ASPECT_DESCRIPTORS, "descriptors"},
    [SIGNALS] = {ASPECT_SIGNALS, "signal state"},
    [GS] = {ASPECT_GS, "GS bases"},
    [TRACER] = {ASPECT_TRACER, "tracer"},
    [FOREIGN] = {ASPECT_FOREIGN, "shared memory and anonymous code"},
};

struct code {
    struct range range;
    const char *mapping;
    uint8_t *bytes;
    const struct code *next;
};

struct snapshot {
    struct test *test;
    pid_t pid;
    pid_t thread; // A live one: a leader that is a zombie has no memory or descriptors.
    const struct code *code;
    struct text lines[LISTS];
};

static bool read_code(const struct snapshot *snapshot, struct range range, uint8_t *bytes)
{
    const char *path = test_format(snapshot->test, "/proc/%d/mem", snapshot->thread);
    SCOPED_FD int memory = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = range.end - range.start;
    return pread(memory, bytes, size, (off_t)range.start) == (ssize_t)size;
}

static void keep_code(struct snapshot *snapshot, struct range range, const char *mapping)
{
    struct code *code = test_own(snapshot->test, memory_zeroed(sizeof *code));
    *code = (struct code){.range = range, .mapping = mapping, .next = snapshot->code};
    code->bytes = test_own(snapshot->test, memory_zeroed(range.end - range.start));
    expect(read_code(snapshot, range, code->bytes), "cannot read %s: %s", mapping, strerror(errno));
    snapshot->code = code;
}

static bool is_shared_memory(const char *name)
{
    return strstr(name, "/memfd:") || strstr(name, "/dev/shm/") || strstr(name, "/SYSV");
}

static void note_mapping(struct snapshot *snapshot, const char *line, bool with_code)
{
    char *rest;
    struct range range = {.start = strtoull(line, &rest, 16)};
    range.end = strtoull(rest + 1, &rest, 16);
    bool executable = rest[3] == 'x', shared = rest[4] == 's';
    text_printf(&snapshot->lines[MAPPINGS], "%s\n", line);
    if (is_shared_memory(line) || (shared && rest[2] == 'w') || (executable && !strchr(line, '/')))
        text_printf(&snapshot->lines[FOREIGN], "%s\n", line);
    if (with_code && executable && !strstr(line, "[vsyscall]"))
        keep_code(snapshot, range, line);
}

static void note_mappings(struct snapshot *snapshot, bool with_code)
{
    const char *path = test_format(snapshot->test, "/proc/%d/maps", snapshot->thread);
    char *rest = (char *)test_read_file(snapshot->test, path);
    expect(*rest, "cannot read %s", path);
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        note_mapping(snapshot, line, with_code);
}

static void note_descriptors(struct snapshot *snapshot)
{
    struct test *test = snapshot->test;
    const char *directory = test_format(test, "/proc/%d/fd", snapshot->thread);
    for (const int *biased = directory_numbers(test, directory, 1); *biased; biased++) {
        char name[PATH_MAX] = "";
        if (readlink(test_format(test, "%s/%d", directory, *biased - 1), name, sizeof name - 1) < 0)
            continue;
        text_printf(&snapshot->lines[DESCRIPTORS], "%d -> %s\n", *biased - 1, name);
        if (is_shared_memory(name))
            text_printf(&snapshot->lines[FOREIGN], "%d -> %s\n", *biased - 1, name);
    }
}

static void note_threads(struct snapshot *snapshot, const pid_t *tids)
{
    struct test *test = snapshot->test;
    pid_t tracer = process_tracer(test, snapshot->pid);
    text_printf(&snapshot->lines[TRACER], "%d\n", tracer);
    text_printf(&snapshot->lines[SIGNALS], "ignored %s\ncaught %s\n",
                process_status(test, *tids, "SigIgn"), process_status(test, *tids, "SigCgt"));
    for (const pid_t *tid = tids; *tid; tid++) {
        text_printf(&snapshot->lines[SIGNALS], "thread %d blocks %s\n", *tid,
                    process_status(test, *tid, "SigBlk"));
        // Zero is left out, so that an ordinary new thread makes no difference.
        uint64_t base = tracer ? 0 : thread_block_register(test, *tid);
        if (base)
            text_printf(&snapshot->lines[GS], "thread %d: %#" PRIx64 "\n", *tid, base);
    }
}

static const struct snapshot *take(struct test *test, pid_t pid, bool with_code)
{
    const pid_t *tids = process_threads(test, pid);
    expect(*tids, "process %d has ended", pid);
    struct snapshot *snapshot = test_own(test, memory_zeroed(sizeof *snapshot));
    *snapshot = (struct snapshot){.test = test, .pid = pid, .thread = *tids};
    // Once ids have wrapped around, the lowest may be that of a thread that is about to end.
    for (const pid_t *tid = tids; *tid; tid++)
        if (*tid == pid)
            snapshot->thread = pid;
    note_mappings(snapshot, with_code);
    note_descriptors(snapshot);
    note_threads(snapshot, tids);
    for (size_t i = 0; i < LISTS; i++)
        test_own(test, snapshot->lines[i].bytes);
    return snapshot;
}

const struct snapshot *snapshot_take(struct test *test, pid_t pid)
{
    return take(test, pid, true);
}

const struct snapshot *snapshot_take_settled(struct test *test, pid_t pid, unsigned aspects)
{
    const struct snapshot *snapshot;
    test_await(test, !snapshot_difference(snapshot = snapshot_take(test, pid), aspects));
    return snapshot;
}

const struct snapshot *snapshot_inherit(const struct snapshot *snapshot, pid_t child)
{
    struct snapshot *copy = test_own(snapshot->test, memory_copy(snapshot, sizeof *snapshot));
    copy->pid = child;
    return copy;
}

static const char *code_difference(const struct code *code, const struct snapshot *now)
{
    size_t size = code->range.end - code->range.start;
    SCOPED_MEMORY uint8_t *bytes = memory_zeroed(size);
    if (!read_code(now, code->range, bytes))
        return test_format(now->test, "code has gone: %s", code->mapping);
    if (memcmp(bytes, code->bytes, size) == 0)
        return NULL;
    size_t at = 0;
    while (bytes[at] == code->bytes[at])
        at++;
    return test_format(now->test, "the code byte at +%#zx was %02x and is %02x in %s", at,
                       code->bytes[at], bytes[at], code->mapping);
}

// Lists the lines that `others` lacks, each after a mark.
static void append_missing(struct text *out, char mark, const char *lines, const char *others)
{
    for (size_t length; *lines; lines += length) {
        length = strcspn(lines, "\n") + 1;
        if (!memmem(others, strlen(others), lines, length))
            text_printf(out, "  %c %.*s", mark, (int)length, lines);
    }
}

static const char *list_difference(const struct snapshot *before, const struct snapshot *now,
                                   size_t list)
{
    const char *old = text_string(&before->lines[list]), *new = text_string(&now->lines[list]);
    if (strcmp(old, new) == 0)
        return NULL;
    SCOPED_TEXT struct text changes = {0};
    append_missing(&changes, '-', old, new);
    append_missing(&changes, '+', new, old);
    return test_format(now->test, "%s:\n%s", lists[list].name, text_string(&changes));
}

const char *snapshot_difference(const struct snapshot *before, unsigned aspects)
{
    const struct snapshot *now = take(before->test, before->pid, false);
    const char *difference = NULL;
    for (size_t list = 0; list < LISTS && !difference; list++)
        if (aspects & lists[list].aspect)
            difference = list_difference(before, now, list);
    if (aspects & ASPECT_CODE)
        for (const struct code *code = before->code; code && !difference; code = code->next)
            difference = code_difference(code, now);
    return difference;
}

void snapshot_expect_same(const struct snapshot *before, unsigned aspects)
{
    const char *difference = snapshot_difference(before, aspects);
    expect(!difference, "process %d is not as it was: %s", before->pid, difference);
}

void snapshot_await_same(const struct snapshot *before, unsigned aspects)
{
    uint64_t deadline = clock_now() + before->test->patience;
    while (snapshot_difference(before, aspects))
        if (clock_now() < deadline)
            test_pause(before->test, 10 * MILLISECOND);
        else
            snapshot_expect_same(before, aspects);
}
