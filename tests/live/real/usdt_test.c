// The static probes of the distribution's own PostgreSQL and Python.
#include "tests/live/harness.h"

#include <glob.h>
#include <sys/stat.h>

enum { QUERIES = 3, COLLECTIONS = 25 };

// Debian keeps the server's programs off the PATH, with a directory for each version.
static const char *postgres_program(struct test *test, const char *name)
{
    glob_t found;
    if (glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &found) != 0)
        test_skip_without(test, "PostgreSQL");
    const char *newest = found.gl_pathv[found.gl_pathc - 1];
    const char *path =
        test_format(test, "%.*s%s", (int)(strlen(newest) - strlen("initdb")), newest, name);
    globfree(&found);
    return path;
}

// It refuses to run as root, and listens only on a socket in the test's directory.
static struct program *start_postgres(struct test *test)
{
    const char *home = test_path(test, "home"), *data = test_path(test, "home/data");
    test->unprivileged = true;
    expect(mkdir(home, 0) == 0 && chmod(home, 0777) == 0, "cannot make %s", home);
    program_expect_exit(
        program_run(test, ARGV(postgres_program(test, "initdb"), "--no-sync", "--no-locale",
                               "--auth=trust", "--username=test", data)),
        0);
    struct program *server = program_start(
        test, ARGV(postgres_program(test, "postgres"), "-D", data, "-k", home, "-h", "", "-F"));
    program_await_error(server, "ready to accept connections");
    return server;
}

static const char *query(struct test *test, const char *statement)
{
    struct program *client =
        program_run(test, ARGV(postgres_program(test, "psql"), "-XAt", "-h",
                               test_path(test, "home"), "-U", "test", "-c", statement, "postgres"));
    program_expect_exit(client, 0);
    return program_output(client);
}

// Each connection gets a backend of its own, forked after the attach.
static void follows_postgres_queries(struct test *test)
{
    struct program *server = start_postgres(test);
    struct program *sonde = sonde_attach_with(
        server, test->variant,
        ARGV("--follow", "-n",
             "postgresql$target:::query-start { printf(\"<%s>\", copyinstr(arg0)); } "
             "postgresql$target:::query__done { @[\"done\"] = count(); } "
             // The second argument is a variable, named in the note by its symbol.
             "postgresql$target:::checkpoint-done { @most[\"buffers\"] = max(arg1); }"));
    for (int i = 0; i < QUERIES; i++)
        assert_string_equal(query(test, test_format(test, "select %d * 2", i)),
                            test_format(test, "%d\n", i * 2));
    query(test, "checkpoint");
    sonde_detach(sonde);
    for (int i = 0; i < QUERIES; i++)
        assert_int_equal(
            occurrences(program_output(sonde), test_format(test, "<select %d * 2>", i)), 1);
    sonde_expect_value(sonde, "done", QUERIES + 1);
    sonde_expect_value(
        sonde, "buffers",
        strtol(query(test, "select setting from pg_settings where name = 'shared_buffers'"), NULL,
               10));
    program_signal(server, SIGINT);
    program_expect_exit(server, 0);
}

static void counts_python_collections(struct test *test)
{
    const char *script =
        test_format(test,
                    "import gc\ngc.disable()\nprint('ready', flush=True)\ninput()\n"
                    "for _ in range(%d): gc.collect(1)\nprint('done', flush=True)\ninput()",
                    COLLECTIONS);
    if (access("/usr/bin/python3", X_OK) != 0)
        test_skip_without(test, "/usr/bin/python3");
    struct program *python = program_start(test, ARGV("/usr/bin/python3", "-c", script));
    program_await_output(python, "ready\n");
    const struct snapshot *before = target_snapshot(python);
    struct program *sonde = sonde_attach(
        python, test->variant,
        "python$target:::gc-start { @[strjoin(\"generation\", lltostr(arg0))] = count(); }");
    program_send(python, "\n");
    program_await_output(python, "done\n");
    sonde_detach(sonde);
    sonde_expect_value(sonde, "generation1", COLLECTIONS);
    snapshot_expect_same(before, ASPECTS_BUSY);
    program_send(python, "\n");
    program_expect_exit(python, 0);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, follows_postgres_queries);
    SUITE_ADD_MODES(&suite, counts_python_collections);
    return suite_run(&suite);
}
