// Any text must compile to sound bytecode, or fail with a message and leave the program usable.
#include "lang/compile.h"
#include "tests/unit/bytecode_flaws.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        abort();
    }
}

static void compile(struct program *program, const char *text, bool is_file)
{
    static const char *const arguments[] = {"7", "-3", "name", "two words"};
    const struct source source = {is_file ? "fuzz.d" : NULL, text, FIELD_NAME};
    const struct compilation compilation = {&source, 1, arguments, COUNT_OF(arguments),
                                            .has_target = true};
    const size_t clauses_before = program->clauses.count;
    struct error error = {0};
    if (program_compile(program, &compilation, &error))
        return;
    require(string_starts_with(error.text, is_file ? "failed to compile script fuzz.d: "
                                                   : "invalid probe specifier "),
            error.text);
    require(program->clauses.count == clauses_before, "a failed compilation left clauses");
}

// Blank lines and the marks of a .cases file divide the input into separate compilations, so that
// an error in one part does not hide the rest.
static char *take_part(char **rest)
{
    char *part = *rest;
    for (char *at = part; (at = strchr(at, '\n')); at++) {
        if (at[1] && strchr("\n=-!", at[1])) {
            *at = '\0';
            *rest = strchrnul(at + 1, '\n');
            return part;
        }
    }
    *rest = NULL;
    return part;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct options options;
    options_init(&options);
    options.argref = options.destructive = true;
    struct program *program = program_create(&options);
    SCOPED_TEXT struct text script = {0};
    text_append(&script, data, size);
    compile(program, "int unused;", true);
    for (char *rest = script.bytes; rest;)
        compile(program, take_part(&rest), size % 2);

    const char *flaw = flaw_in_program(program);
    require(!flaw, flaw);
    SCOPED_TEXT struct text listing = {0};
    program_list(program, &listing);
    program_destroy(program);
    return 0;
}
