// System calls as the FUNCs of sonde calls and sonde stats.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"
#include "tests/live/support/strace.h"

#define QUOTED(text) "\"" text "\""
// Each call as "parent>function", with its errno or an unusual outcome.
#define TREE                                                                                       \
    "INDEX(.id) as $all | map(select(.parent) | $all[.parent | tostring].function + \">\" + "      \
    ".function + (.errno // (.outcome | select(. != \"returned\")) // \"\" | sub(\"^(?=.)\"; "     \
    "\" \"))) | join(\", \")"

static struct program *trace(struct test *test, const char *subcommand, const char *const words[])
{
    return jsonl_trace(test, subcommand, "clerk", words);
}

static void arguments_are_decoded(struct test *test)
{
    static const char *const lines[] = {
        ("\n    syscall:openat(dirfd=AT_FDCWD, path=\"/no/such\", flags=O_RDONLY|O_CLOEXEC, "
         "mode=0) "
         "-> -1 ENOENT  ["),
        "flags=O_WRONLY|O_CREAT|O_TRUNC|O_SYNC, mode=0640) -> -1 ENOENT",
        "buf=\"hunter2\\n\\0\\377\", count=10) -> 10",
        "iov=[\"hunter2\", \"!\"], iovcnt=2) -> 8",
        "offset=-8, whence=SEEK_END) -> 10",
        "buf=\"hun\", count=3) -> 3",
        "buf=\"\", count=16, offset=18) -> 0",
        "read(fd=-1, buf=0x",
        "chdir(path=0x8) -> -1 EFAULT",
        "getpriority(arg0=77, arg1=5, ",
        "flags=MAP_PRIVATE|MAP_ANONYMOUS, fd=-1, offset=0) -> 0x",
        "connect(fd=-1, addr=127.0.0.1:8080, addrlen=16) -> -1 EBADF",
        "bind(fd=-1, addr=[::1]:443, ",
        "addr=\"/no/socket\"",
        "type=SOCK_DGRAM|SOCK_CLOEXEC, protocol=0, fds=[",
        "events=POLLIN|POLLPRI}], nfds=1, " FOR_CPU("timeout=-1) -> 1", ""),
        "buf=\"hunt\", len=4, flags=0",
        "time={tv_sec=0, tv_nsec=200000000}",
    };
    struct program *sonde = trace(test, "calls", ARGV("t_*", "syscall:*", "--format=text"));
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        program_expect_output(sonde, lines[i]);
    // A result that counts more than was copied must not lead past the buffer.
    assert_int_equal(occurrences(program_output(sonde), "buf=\"hunt"), 3);
}

// The calls from the first openat to the nap, as strace writes them.
#define STRACED                                                                                    \
    "($log | split(\"\\n\") | .[map(test(\"/dev/null\")) | index(true):]"                          \
    " | .[:(map(test(\"nanosleep\")) | index(true)) + 1])"
#define AGREES                                                                                     \
    "def agrees($line): (.function as $name | $line | startswith($name + \"(\"))"                  \
    " and .errno == ([$line | capture(\"= -1 (?<name>E[A-Z]+)\").name][0])"                        \
    " and ([.args | .. | strings | select(test(\"^[A-Z][A-Z_|]+$|^/\")) | split(\"|\")[]]"         \
    " | all(. as $word | $line | contains($word)));"

static void calls_agree_with_strace(struct test *test)
{
    const char *log = test_path(test, "strace.log");
    struct program *straced = program_start(
        test, ARGV(test_need_program(test, "strace"), "-o", log, target_path(test, "clerk")));
    program_await_output(straced, "ready");
    target_finish(straced);
    const struct program *sonde = trace(test, "calls", ARGV("t_*", "syscall:*"));
    const char *query =
        AGREES STRACED " as $lines | map(select(.module == \"syscall\" and .parent))"
                       " | [length > 30, length == ($lines | length),"
                       " (to_entries[] | .key as $i | .value | select(agrees($lines[$i]) | not))]";
    struct program *jq =
        program_run(test, ARGV(test_need_program(test, "jq"), "-cs", "--rawfile", "log", log, query,
                               test_write_file(test, "calls.jsonl", program_output(sonde))));
    assert_string_equal(program_output(jq), "[true,true]\n");
}

static void the_loader_is_traced(struct test *test)
{
    const char *program = test_need_program(test, "true");
    program_expect_exit(program_run(test, joined(test, strace_command(test), ARGV(program))), 0);
    const char *const picked[] = {"openat", "mmap", "mprotect", "close"};
    const struct program *stats =
        sonde_run(test, ARGV("stats", "syscall:*", "--format=jsonl", "--", program));
    for (size_t i = 0; i < COUNT_OF(picked); i++)
        jsonl_expect(stats, test_format(test, "map(select(.function == \"%s\").calls)", picked[i]),
                     test_format(test, "[%ld]", strace_count(test, picked[i])));
    program_expect_output(sonde_run(test, ARGV("calls", "syscall:open*", "--", program)),
                          "/libc.so.6\", flags=O_RDONLY|O_CLOEXEC");
}

#define ROWS                                                                                       \
    "map(\"\\(.function) \\(.calls) \\(.errors)\" + (.tags // {} | map(\" \\(.)\") | join(\"\")))" \
    " | sort | join(\", \")"

static const struct counting {
    const char *name, *words[8], *rows;
} countings[] = {
    {"failures",
     {"syscall:open*", "syscall:connect", "syscall:mount", "syscall:exit_group", "t_lookup"},
     QUOTED("connect 2 2, exit_group 1 0, mount 0 0, openat 4 3, t_lookup 3 0")},
    {"error", {"syscall:openat", "--error", "errno && errno != ENOENT"}, QUOTED("openat 4 1")},
    {"error_by_argument",
     {"syscall:recvfrom", "--error", "retval > (long)args.len"},
     QUOTED("recvfrom 3 1")},
    {"count", {"syscall:openat", "--count"}, QUOTED("openat 4 null")},
    {"own_tag",
     {"syscall:openat", "--tag", "path=args.path@syscall:openat", "--by", "path"},
     QUOTED("openat 1 0 /dev/null, openat 1 1 /dev/null/x, openat 1 1 /no/new, "
            "openat 1 1 /no/such")},
    {"inherited_tag",
     {"syscall:*", "--tag", "path=args.path@t_lookup", "--where", "path=/dev/null"},
     QUOTED("close 1 0, openat 1 0")},
};

static void stats_count_failures(struct test *test)
{
    const struct counting *row = test->row;
    jsonl_expect(trace(test, "stats", row->words), ROWS, row->rows);
}

static void slow_trees_are_kept(struct test *test)
{
    jsonl_expect_true(trace(test, "calls", ARGV("t_nap", "syscall:*", "--slower-than", "150ms")),
                      "any(.function == \"clock_nanosleep\" and .parent)"
                      " and all(.parent or .duration_ns >= 150000000)");
}

static void data_can_be_redacted(struct test *test)
{
    const struct program *sonde = trace(test, "calls",
                                        ARGV("syscall:*", "--redact", "buf", "--redact", "path",
                                             "--tag", "name=copyinstr(arg1)@syscall:openat"));
    expect(!strstr(program_output(sonde), "hun") && !strstr(program_output(sonde), "/no/such"),
           "a secret was shown");
    jsonl_expect(sonde, "map(select(.function == \"writev\") | .args | [.iov, .iovcnt])",
                 "[[\"<redacted>\",2]]");
}

static const struct format {
    const char *name, *part;
} formats[] = {
    {"chrome", "\"errno\":\"EBADF\""},
    {"otlp", "\"error.type\",\"value\":{\"stringValue\":\"EBADF\"}"},
    {"folded", "t_sockets;connect "},
    {"svg", "connect"},
    {"text", "\n  syscall:connect(fd=-1, "},
};

static void formats_have_them(struct test *test)
{
    const struct format *row = test->row;
    const char *saved =
        test_write_file(test, "saved.jsonl",
                        program_output(trace(test, "calls", ARGV("t_sockets", "syscall:connect"))));
    program_expect_output(sonde_run(test, ARGV("report", "--format", row->name, saved)), row->part);
}

static void handlers_follow_the_call_that_they_interrupt(struct test *test)
{
    const struct program *sonde =
        jsonl_trace(test, "calls", "clerk signals",
                    ARGV("t_*", "syscall:rt_sigsuspend", "syscall:get*[pug]id"));
    jsonl_expect(sonde,
                 "map(select(.function != \"getpid\" and .function != \"rt_sigsuspend\")) | "
                 "map(.function + \" \" + .outcome) | .[:6] | join(\", \")",
                 QUOTED("t_interrupted returned, t_handler returned, getppid returned, "
                        "t_after returned, getuid returned, getgid returned"));
    jsonl_expect(sonde, "map(select(.function == \"rt_sigsuspend\") | .errno)[0]", QUOTED("EINTR"));
    jsonl_expect(sonde,
                 "map(select(.function | test(\"^(t_|getppid|getuid|getgid|rt_)\"))) | " TREE
                 " | split(\", \") | map(select(test(\"getppid|t_after|getgid\"))) | unique",
                 "[\"t_after>getuid\",\"t_handler>getppid\",\"t_interrupted>getgid\","
                 "\"t_interrupted>t_after\"]");
}

static void threads_and_children_have_their_own_trees(struct test *test)
{
    const struct program *sonde = jsonl_trace(test, "calls", "clerk family",
                                              ARGV("t_*", "syscall:openat", "syscall:wait4",
                                                   "syscall:exe*", "syscall:exit*", "--follow"));
    jsonl_expect(sonde, TREE, QUOTED("t_thread>t_lookup, t_lookup>openat ENOENT, t_family>wait4"));
    jsonl_expect(sonde, "map(select(.function == \"execve\") | [.args.argv, .errno // .outcome])",
                 "[[[\"program\",\"-v\"],\"ENOENT\"],[[\"sh\",\"-c\",\"exit 3\"],\"open\"]]");
    jsonl_expect(sonde, "map(select(.function | test(\"exit\")) | [.args.status, .outcome]) | sort",
                 "[[0,\"open\"],[0,\"open\"],[3,\"open\"]]");
}

static void goroutines_have_their_own_calls(struct test *test)
{
    const struct program *sonde =
        jsonl_trace(test, "calls", "clerk_go", ARGV("main.lookup", "syscall:chdir"));
    jsonl_expect(sonde,
                 "group_by(.args.path) | map(.[0].id as $id | map(.parent == $id)) | "
                 "[length, unique]",
                 "[20,[[false,true,true]]]");
}

static void mistakes_are_explained(struct test *test)
{
    static const char *const mistakes[][2] = {
        {"syscall:raed", "the nearest is read"},
        {"syscall::read", "is written as syscall:NAME"},
    };
    struct program *target = target_start(test, "clerk");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct program *sonde = jsonl_start(target, "calls", ARGV(mistakes[i][0]));
        program_expect_exit(sonde, 1);
        program_expect_error(sonde, mistakes[i][1]);
    }
    program_expect_error(
        sonde_run(test, ARGV("-p", pid_of(target), "-n", "syscall::close:entry /args.path/ {}")),
        "it is long close(int fd)");
    program_expect_output(sonde_run(test, ARGV("-lv", "-n", "syscall::chdir:entry")),
                          "long chdir(char *path)");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, arguments_are_decoded);
    SUITE_ADD_MODES(&suite, calls_agree_with_strace);
    SUITE_ADD(&suite, the_loader_is_traced);
    SUITE_ADD_ROWS_AND_MODES(&suite, stats_count_failures, countings);
    SUITE_ADD_MODES(&suite, slow_trees_are_kept);
    SUITE_ADD_MODES(&suite, data_can_be_redacted);
    SUITE_ADD_ROWS(&suite, formats_have_them, formats);
    SUITE_ADD_MODES(&suite, handlers_follow_the_call_that_they_interrupt);
    SUITE_ADD_MODES(&suite, threads_and_children_have_their_own_trees);
    SUITE_ADD_MODES(&suite, goroutines_have_their_own_calls);
    SUITE_ADD(&suite, mistakes_are_explained);
    return suite_run(&suite);
}
