// Runs the cases of tests/scripts, whose README describes them.
#include "base/arena.h"
#include "tests/live/harness.h"

#include <glob.h>

#define CASE_FILES "tests/scripts/*.cases"
#define WILDCARD "{*}"

enum { IN_BEGIN = MODE_AUTO, FILE_LIMIT = 1 << 20 };

struct script_case {
    const char *topic, *name;
    struct text script, output, errors;
    const char *arguments, *cpu;
    int status;
    bool is_rejection;
};

struct library {
    struct arena arena;
    VECTOR(struct script_case) cases;
    struct text *section; // of the last case: where plain lines go
};

static const char *after(const char *line, const char *prefix)
{
    return string_starts_with(line, prefix) ? line + strlen(prefix) : NULL;
}

static void add_rejection(struct library *library, const char *topic, const char *line)
{
    const char *arrow = strstr(line, " => ");
    struct script_case rejection = {.topic = topic, .status = 1, .is_rejection = true};
    rejection.name = arena_copy_substring(&library->arena, line, arrow ? arrow - line : 0);
    text_append_string(&rejection.script, rejection.name);
    text_printf(&rejection.errors, "%s\n", arrow ? arrow + strlen(" => ") : line);
    vector_push(&library->cases, rejection);
    library->section = NULL;
}

static void read_line(struct library *library, const char *topic, const char *line)
{
    const char *rest;
    if ((rest = after(line, "=== "))) {
        vector_push(&library->cases, {.topic = topic, .name = rest});
        library->section = &vector_last(&library->cases).script;
    } else if ((rest = after(line, "!!! "))) {
        add_rejection(library, topic, rest);
    } else if (!library->section) {
        return;
    } else if (strcmp(line, "--- output") == 0) {
        library->section = &vector_last(&library->cases).output;
    } else if (strcmp(line, "--- errors") == 0) {
        library->section = &vector_last(&library->cases).errors;
    } else if ((rest = after(line, "--- arguments "))) {
        vector_last(&library->cases).arguments = rest;
    } else if ((rest = after(line, "--- cpu "))) {
        vector_last(&library->cases).cpu = rest;
    } else if ((rest = after(line, "--- status "))) {
        vector_last(&library->cases).status = (int)strtol(rest, NULL, 10);
    } else {
        text_append(library->section, line, strlen(line) - string_ends_with(line, " $"));
        text_append_string(library->section, "\n");
    }
}

static bool read_library(struct library *library)
{
    SCOPED(globfree) glob_t files = {0};
    bool ok = glob(CASE_FILES, 0, NULL, &files) == 0;
    for (size_t i = 0; ok && i < files.gl_pathc; i++) {
        SCOPED_TEXT struct text text = {0};
        ok = text_read_file(&text, files.gl_pathv[i], FILE_LIMIT);
        const char *file = strrchr(files.gl_pathv[i], '/') + 1;
        const char *topic = arena_copy_substring(&library->arena, file, strcspn(file, "."));
        library->section = NULL;
        for (char *rest = arena_copy_string(&library->arena, text_string(&text)); rest;)
            read_line(library, topic, strsep(&rest, "\n"));
    }
    return ok;
}

static void library_deinit(struct library *library)
{
    vector_each(each, &library->cases) {
        text_deinit(&each->script);
        text_deinit(&each->output);
        text_deinit(&each->errors);
    }
    vector_deinit(&library->cases);
    arena_deinit(&library->arena);
}

static bool matches(const char *pattern, const char *text)
{
    while (*pattern && *pattern == *text && !after(pattern, WILDCARD))
        pattern++, text++;
    if (!after(pattern, WILDCARD))
        return !pattern[strspn(pattern, "\n")] && !text[strspn(text, "\n")];
    for (size_t skipped = 0; skipped <= strcspn(text, "\n"); skipped++)
        if (matches(after(pattern, WILDCARD), text + skipped))
            return true;
    return false;
}

static const char *write_script(struct test *test, const char *script)
{
    const char *probe = test->variant == IN_BEGIN ? "BEGIN" : "pid$target:a.out:probed:entry";
    SCOPED_TEXT struct text text = {0};
    const char *rest = script;
    for (const char *word; (word = strstr(rest, "PROBE")); rest = after(word, "PROBE"))
        text_printf(&text, "%.*s%s", (int)(word - rest), rest, probe);
    text_append_string(&text, rest);
    if (rest != script && !strstr(script, "exit("))
        text_printf(&text, "%s { exit(0); }\n", probe);
    return test_write_file(test, "case.d", text.bytes);
}

static struct program *run_script(struct test *test, const struct script_case *script_case)
{
    string_vector words = {0};
    vector_push(&words, "-qs");
    vector_push(&words, write_script(test, text_string(&script_case->script)));
    char *rest = script_case->arguments ? test_own(test, strdup(script_case->arguments)) : NULL;
    while (rest)
        vector_push(&words, strsep(&rest, " "));
    if (test->variant != IN_BEGIN) {
        vector_push(&words, test_format(test, "-xmode=%s", mode_name(test->variant)));
        vector_push(&words, "--");
        vector_push(&words, target_path(test, "subject"));
    }
    vector_push(&words, NULL);
    return sonde_run(test, test_own(test, words.items));
}

static void run_case(struct test *test)
{
    const struct script_case *script_case = test->row;
    struct program *sonde = run_script(test, script_case);
    program_expect_exit(sonde, script_case->status);
    const char *output = text_string(&script_case->output);
    expect(matches(output, program_output(sonde)), "the output should have been:\n%s", output);
    char *errors = test_own(test, strdup(text_string(&script_case->errors)));
    expect(*errors || !*program_errors(sonde), "there should have been no message");
    // The lines after the first quote the script, and so might hold any part of it.
    if (script_case->is_rejection)
        text_truncate(&sonde->err.text, strcspn(program_errors(sonde), "\n"));
    while (errors)
        program_expect_error(sonde, strsep(&errors, "\n"));
}

static void add_case(struct suite *suite, const struct script_case *each)
{
    const char *script = text_string(&each->script);
    const bool has_target = strstr(script, "$target") && !each->is_rejection;
    if (!has_target)
        suite_add(suite, run_case, each, IN_BEGIN, "%s/%s/begin", each->topic, each->name);
    if (has_target || strstr(script, "PROBE"))
        for (int mode = MODE_JUMP; mode <= MODE_BREAKPOINT; mode++)
            suite_add(suite, run_case, each, mode, "%s/%s/%s", each->topic, each->name,
                      mode_name(mode));
}

int main(int argc, char **argv)
{
    SCOPED(library_deinit) struct library library = {0};
    if (!read_library(&library)) {
        fprintf(stderr, "cannot read " CASE_FILES "; run this from the root of the tree\n");
        return EXIT_FAILURE;
    }
    struct suite suite = suite_begin(argc, argv);
    vector_each(each, &library.cases)
        if (!each->cpu || strcmp(each->cpu, FOR_CPU("x86_64", "aarch64")) == 0)
            add_case(&suite, each);
    return suite_run(&suite);
}
