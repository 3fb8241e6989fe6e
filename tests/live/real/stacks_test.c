// Stacks of the distribution's own programs, which are stripped and keep no frame pointers.
#include "tests/live/harness.h"
#include "tests/live/support/redis.h"

#define PYTHON "/usr/bin/python3"
#define PYTHON_WORK                                                                                \
    "import json, re, sys, zlib\n"                                                                 \
    "def work(n):\n"                                                                               \
    "    text = json.dumps(sorted(range(20), key=lambda x: -x * 1.5))\n"                           \
    "    return zlib.crc32(re.sub(r'\\d', lambda m: repr(int(m[0]) ** 30), text).encode()) + (n "  \
    "and work(n - 1))\n"                                                                           \
    "print('ready', flush=True)\n"                                                                 \
    "for line in sys.stdin:\n"                                                                     \
    "    for _ in range(int(line)): work(3)\n"                                                     \
    "    print('done', flush=True)\n"

enum { STOPS = 200, STOPS_PER_RUN = 10, LEAST_FUNCTIONS = 20 };

struct debugged {
    struct program *gdb, *walker;
};

// Returns what the program prints before its next "<end>".
static const char *converse(struct program *program, const char *input)
{
    const size_t start = program->out.awaited;
    program_send(program, input);
    const char *end = program_await_output(program, "<end>\n");
    const char *answer = program_output(program) + start;
    return test_format(program->test, "%.*s", (int)(end - answer), answer);
}

static const char *ask(struct program *gdb, const char *commands)
{
    return converse(gdb, test_format(gdb->test, "%s\necho <end>\\n\n", commands));
}

// The values that were printed, each after a blank.
static const char *values_in(struct test *test, const char *answer)
{
    SCOPED_TEXT struct text values = {0};
    for (const char *at = answer; (at = strstr(at, "= 0x")); at++)
        text_append(&values, at + 1, strcspn(at + 1, "\n"));
    return test_format(test, "%s", text_string(&values));
}

static const char *gdb_stack(struct program *gdb)
{
    return values_in(gdb->test, ask(gdb, "frame apply all -q p/x $pc"));
}

// gdb gets no debug files, from which it would add inlined frames and those of tail calls.
static struct debugged debug(struct program *target)
{
    struct test *test = target->test;
    const char *path = test_need_program(test, "gdb");
    struct program *walker =
        program_start(test, ARGV(test_built(test, "tests/live/real/walker"), pid_of(target)));
    converse(walker, "");
    struct program *gdb =
        program_start(test, ARGV(path, "-nx", "-q", "-iex", "set debuginfod enabled off", "-iex",
                                 "set debug-file-directory /nonexistent", "-iex",
                                 "set auto-load off", "-ex", "set backtrace past-main", "-ex",
                                 "set scheduler-locking step", "-p", pid_of(target)));
    expect(*gdb_stack(gdb), "gdb did not attach");
    return (struct debugged){gdb, walker};
}

// Returns the pc.
static uint64_t expect_agreement(struct test *test, struct debugged debugged)
{
    const char *registers = values_in(
        test, ask(debugged.gdb,
                  "p/x $rax\np/x $rcx\np/x $rdx\np/x $rbx\np/x $rsp\np/x $rbp\np/x $rsi\np/x $rdi\n"
                  "p/x $r8\np/x $r9\np/x $r10\np/x $r11\np/x $r12\np/x $r13\np/x $r14\np/x "
                  "$r15\np/x $pc"));
    const char *ours = converse(debugged.walker, test_format(test, "walk%s\n", registers));
    const char *theirs = gdb_stack(debugged.gdb);
    assert_string_equal(values_in(test, ours), theirs);
    assert_non_null(strstr(ours, "whole"));
    return strtoull(theirs, NULL, 16);
}

// The rest of each line of the program's output that starts with "function ".
static string_vector functions_in(const struct program *program)
{
    string_vector names = {0};
    for (const char *at = program_output(program); (at = strstr(at, "\nfunction "));) {
        at += strlen("\nfunction ");
        vector_push(&names, test_format(program->test, "%.*s", (int)strcspn(at, "\n"), at));
    }
    expect(names.count >= LEAST_FUNCTIONS, "only %zu functions were called", names.count);
    return names;
}

static string_vector busy_functions(struct program *target)
{
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     "pid$target:a.out::entry { @[probefunc] = count(); } pid$target:a.out::entry "
                     "/++calls > 100000/ { exit(0); }"
                     " END { trunc(@, 30); printa(\"\\nfunction %s\\n\", @); }");
    program_expect_exit(sonde, 0);
    return functions_in(sonde);
}

// Steps a little between stops, and now and then runs on to the next call of a busy function.
static void agrees_at_varied_stops(struct program *target)
{
    struct test *test = target->test;
    SCOPED_VECTOR string_vector busy = busy_functions(target);
    const struct debugged debugged = debug(target);
    SCOPED_VECTOR address_vector places = {0};
    for (size_t stop = 0; places.count < STOPS; stop++) {
        expect(stop / 10 < STOPS, "only %zu stops were at different instructions", places.count);
        const size_t run = stop / STOPS_PER_RUN;
        if (stop % STOPS_PER_RUN == 0)
            ask(debugged.gdb, test_format(test, "tbreak *%s\nignore $bpnum %zu\ncontinue",
                                          busy.items[run % busy.count], run / busy.count));
        ask(debugged.gdb, test_format(test, "stepi %zu", 1 + stop * 7 % 13));
        vector_push(&places, expect_agreement(test, debugged));
        addresses_sort(&places);
    }
    ask(debugged.gdb, "detach");
}

static void redis_agrees_with_gdb(struct test *test)
{
    const struct redis redis = redis_start(test);
    redis_start_load(&redis, 1000000000, "key");
    agrees_at_varied_stops(redis.server);
}

static void nginx_agrees_with_gdb(struct test *test)
{
    const char *socket = test_path(test, "socket");
    const char *configuration = test_write_file(
        test, "nginx.conf",
        test_format(
            test,
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
            " client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; "
            "scgi_temp_path .;"
            " server { listen unix:%s; location / { return 200 hello; } } }",
            socket));
    const char *curl = test_need_program(test, "curl");
    const char *path =
        access("/usr/sbin/nginx", X_OK) == 0 ? "/usr/sbin/nginx" : test_need_program(test, "nginx");
    struct program *nginx = program_start(
        test, ARGV(path, "-e", "stderr", "-p", test_path(test, ""), "-c", configuration));
    test_await(test, access(test_path(test, "nginx.pid"), F_OK) == 0);
    program_start(test, ARGV(curl, "-s", "--noproxy", "*", "--unix-socket", socket,
                             "http://localhost/[1-100000000]"));
    agrees_at_varied_stops(nginx);
}

static struct program *start_python(struct test *test)
{
    if (access(PYTHON, X_OK) != 0)
        test_skip_without(test, PYTHON);
    struct program *python =
        program_start(test, ARGV("env", "PYTHONHASHSEED=0", PYTHON, "-c", PYTHON_WORK));
    program_await_output(python, "ready\n");
    target_await_idle(python);
    return python;
}

static void python_agrees_with_gdb(struct test *test)
{
    struct program *python = start_python(test);
    program_send(python, "1000000000\n");
    agrees_at_varied_stops(python);
}

static void node_names_its_compiled_code(struct test *test)
{
    const char *script = test_write_file(test, "work.js",
                                         "function leaf() { return process.umask(0o22); }\n"
                                         "function branch() { let sum = 0; for (let i = 0; i < "
                                         "100; i++) sum += leaf(); return sum; }\n"
                                         "console.log('ready');\n"
                                         "process.stdin.once('data', () => { for (let i = 0; i < "
                                         "100; i++) branch(); process.exit(); });\n");
    struct program *node =
        program_start(test, ARGV("env", "-C", test_path(test, ""), test_need_program(test, "node"),
                                 "--perf-basic-prof", "--interpreted-frames-native-stack", script));
    program_await_output(node, "ready\n");
    struct program *sonde = sonde_attach_with(
        node, MODE_JUMP,
        ARGV("--format", "jsonl", "-n", "libc:umask:entry { @[ustack()] = count(); }"));
    program_send(node, "go\n");
    program_expect_exit(sonde, 0);
    unlink(test_format(test, "/tmp/perf-%d.map", node->pid));
    const char *output = program_output(sonde);
    const long rows = occurrences(output, "\n");
    assert_true(rows > 0);
    assert_true(occurrences(output, "leaf ") > 0 && occurrences(output, "branch ") > 0);
    assert_int_equal(occurrences(output, "`uv_run+"), rows);
    assert_int_equal(occurrences(output, "[incomplete]"), 0);
}

// Two runs take the same path, so the first call of each function has the same stack in both.
static void probe_code_agrees_with_gdb(struct test *test)
{
    struct program *traced = start_python(test), *twin = start_python(test);
    struct program *sonde =
        sonde_attach_with(traced, MODE_JUMP,
                          ARGV("-x", "stackindent=0", "-n",
                               "pid$target:a.out::entry /!seen[probefunc]++/ { "
                               "printf(\"\\nfunction %s\", probefunc); ustack(1000); }"));
    program_send(traced, "1\n");
    program_await_output(traced, "done\n");
    target_await_idle(traced);
    sonde_detach(sonde);
    SCOPED_TEXT struct text native = {0};
    for (const char *line = program_output(sonde), *end; (end = strchr(line, '\n')); line = end + 1)
        if (memchr(line, '`', end - line))
            text_append(&native, line, end + 1 - line);

    SCOPED_VECTOR string_vector functions = functions_in(sonde);
    const struct debugged debugged = debug(twin);
    vector_each(function, &functions)
        ask(debugged.gdb, test_format(test, "tbreak *%s", *function));
    program_send(twin, "1\n");
    SCOPED_TEXT struct text theirs = {0};
    for (size_t i = 0; i < functions.count; i++) {
        ask(debugged.gdb, "continue");
        text_append_string(
            &theirs,
            converse(debugged.walker, test_format(test, "name%s\n", gdb_stack(debugged.gdb))));
    }
    assert_true(occurrences(text_string(&theirs), "`_start+") == (long)functions.count);
    print_message("%zu stacks\n", functions.count);
    assert_string_equal(text_string(&native), text_string(&theirs));
    ask(debugged.gdb, "detach");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, redis_agrees_with_gdb);
    SUITE_ADD(&suite, nginx_agrees_with_gdb);
    SUITE_ADD(&suite, python_agrees_with_gdb);
    SUITE_ADD(&suite, probe_code_agrees_with_gdb);
    SUITE_ADD(&suite, node_names_its_compiled_code);
    return suite_run(&suite);
}
