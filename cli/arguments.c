#include "cli/arguments.h"

#include "cli/words.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

const char arguments_version[] = "sonde 0.1.0\n";

const char arguments_help[] =
    "sonde traces a live process with D scripts, and leaves it as it was.\n"
    "\n"
    "  sonde -p 1234 -n 'malloc:entry { @bytes = quantize(arg0); }' --duration 10s\n"
    "  sonde -p nginx -n 'a.out:ngx_http_*:return { @[probefunc] = avg(duration); }'\n"
    "  sonde -s latency.d -- ./server --port 8080\n"
    "  sonde -l -p 1234 -n 'libssl*:SSL_*:entry'\n"
    "  sonde repair [-p PID]...       remove what a killed sonde left in a process\n"
    "\n"
    "Target   -p PID|NAME      attach            -c 'CMD', -- CMD ARG...  launch\n"
    "         --follow         children too      --duration 10s  then detach\n"
    "         --trust-seccomp  don't vet filters --debug-dir DIR  has debug files\n"
    "Script   -s FILE          - is stdin        -n TEXT  on the command line\n"
    "         -f -m -P -i      like -n, ending in a function, module, provider, id\n"
    "         -C               run cpp, with -D NAME[=VALUE], -U NAME and -I DIR\n"
    "         -w               allow writes      -Z  allow unmatched descriptions\n"
    "         -x NAME[=VALUE]  set an option     -b SIZE  the same as -x bufsize=\n"
    "         ARG...           become $1, $2     --uprobe LINE  a kernel-style probe\n"
    "Output   -q               only your output  -F  indent by call depth\n"
    "         -o FILE          append to FILE    --format text|jsonl\n"
    "Inspect  -l, -lv          list the probes   -e  only compile   -S  show bytecode\n"
    "         -h               this help         -V  version\n"
    "\n"
    "The manuals are sonde(1), and sonde-d(7) for the language.\n";

struct parser {
    struct arguments *arguments;
    struct error *error;
    char *const *next; // the words not yet read, up to a NULL
};

struct flag {
    const char *name;
    const char *value_name; // NULL if it takes no value
    bool (*apply)(struct parser *parser, const struct flag *flag, const char *value);
    const char *text; // for `apply`
    size_t number;    // likewise
};

static bool turn_on(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)value;
    *(bool *)((char *)parser->arguments + flag->number) = true;
    return true;
}

static bool keep_text(struct parser *parser, const struct flag *flag, const char *value)
{
    *(const char **)((char *)parser->arguments + flag->number) = value;
    return true;
}

static bool set_command(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)value;
    const enum command present = parser->arguments->command, wanted = (enum command)flag->number;
    if (present == COMMAND_HELP)
        return true;
    if (present != COMMAND_TRACE && present != wanted && wanted != COMMAND_HELP)
        return error_set(parser->error, "only one of -l and -V can be given");
    parser->arguments->command = wanted;
    return true;
}

static bool add_text(struct parser *parser, const struct flag *flag, const char *value)
{
    vector_push(&parser->arguments->scripts,
                {.value = value, .rightmost = (enum description_field)flag->number});
    return true;
}

static bool add_file(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag;
    vector_push(&parser->arguments->scripts,
                {.value = value, .is_file = true, .rightmost = FIELD_NAME});
    return true;
}

static bool add_uprobe(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag;
    vector_push(&parser->arguments->scripts,
                {.value = value, .is_uprobe = true, .rightmost = FIELD_NAME});
    return true;
}

static bool add_debug_directory(struct parser *parser, const struct flag *flag, const char *value)
{
    struct stat status;
    if (stat(value, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(parser->error, "%s needs %s, and '%s' is not one", flag->name,
                         flag->value_name, value);
    vector_push(&parser->arguments->debug_directories, value);
    return true;
}

static bool add_process(struct parser *parser, const struct flag *flag, const char *value)
{
    if (!*value || *value == '-')
        return error_set(parser->error, "%s needs %s, not '%s'", flag->name, flag->value_name,
                         value);
    vector_push(&parser->arguments->processes, value);
    return true;
}

static bool add_launch(struct parser *parser, const struct flag *flag, const char *value)
{
    char *const *words = words_split(&parser->arguments->arena, value);
    if (!words)
        return error_set(parser->error, "the command after %s has an unclosed quote", flag->name);
    if (!words[0])
        return error_set(parser->error, "the command after %s is empty", flag->name);
    vector_push(&parser->arguments->launches, words);
    return true;
}

static bool add_preprocessor_flag(struct parser *parser, const struct flag *flag, const char *value)
{
    vector_push(&parser->arguments->preprocessor_flags, flag->name);
    if (value)
        vector_push(&parser->arguments->preprocessor_flags, value);
    return true;
}

static bool set_duration(struct parser *parser, const struct flag *flag, const char *value)
{
    uint64_t *duration = &parser->arguments->duration;
    if (strcasestr(value, "hz") || !options_parse_interval(value, "s", duration) || !*duration)
        return error_set(parser->error, "%s needs %s, not '%s'", flag->name, flag->value_name,
                         value);
    return true;
}

static bool set_script_option(struct parser *parser, const char *name, const char *value)
{
    if (options_set(&parser->arguments->options, name, value, false, parser->error))
        return true;
    parser->arguments->has_bad_option = true;
    return false;
}

static bool set_named_option(struct parser *parser, const struct flag *flag, const char *value)
{
    return set_script_option(parser, flag->text, value);
}

static bool add_library_directory(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag;
    vector_push(&parser->arguments->library_directories, value);
    return true;
}

static bool add_preprocessor_words(struct parser *parser, const struct flag *flag,
                                   const char *value)
{
    char *const *words = words_split(&parser->arguments->arena, value);
    if (!words)
        return error_set(parser->error, "%s has an unclosed quote", flag->name);
    for (; *words; words++)
        vector_push(&parser->arguments->preprocessor_flags, *words);
    return true;
}

static bool ignore(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)parser, (void)flag, (void)value;
    return true;
}

static bool refuse(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)value;
    return error_set(parser->error, "there is no %s: %s", flag->name, flag->text);
}

static bool set_option(struct parser *parser, const struct flag *flag, const char *value);

#define MEMBER(name) .number = offsetof(struct arguments, name)

static const struct flag flags[] = {
    {"-s", "a script's path", .apply = add_file},
    {"-n", "a script", add_text, .number = FIELD_NAME},
    {"-f", "a function", add_text, .number = FIELD_FUNCTION},
    {"-m", "a module", add_text, .number = FIELD_MODULE},
    {"-P", "a provider", add_text, .number = FIELD_PROVIDER},
    {"-i", "a probe's id", add_text, .number = FIELD_ID},
    {"--uprobe", "a line of the kernel's uprobe_events", .apply = add_uprobe},
    {"--debug-dir", "a directory", .apply = add_debug_directory},
    {"-p", "a process id or name", .apply = add_process},
    {"--pid", "a process id or name", .apply = add_process},
    {"-c", "a command", .apply = add_launch},
    {"--follow", NULL, turn_on, MEMBER(follow)},
    {"--duration", "a time such as 10s or 500ms", .apply = set_duration},
    {"--trust-seccomp", NULL, turn_on, MEMBER(trust_seccomp)},
    {"-l", NULL, set_command, .number = COMMAND_LIST},
    {"--list", NULL, set_command, .number = COMMAND_LIST},
    {"-h", NULL, set_command, .number = COMMAND_HELP},
    {"--help", NULL, set_command, .number = COMMAND_HELP},
    {"-V", NULL, set_command, .number = COMMAND_VERSION},
    {"--version", NULL, set_command, .number = COMMAND_VERSION},
    {"-v", NULL, turn_on, MEMBER(verbose)},
    {"--verbose", NULL, turn_on, MEMBER(verbose)},
    {"-e", NULL, turn_on, MEMBER(compile_only)},
    {"-S", NULL, turn_on, MEMBER(show_bytecode)},
    {"-q", NULL, turn_on, MEMBER(options.quiet)},
    {"--quiet", NULL, turn_on, MEMBER(options.quiet)},
    {"-F", NULL, turn_on, MEMBER(options.flowindent)},
    {"-Z", NULL, turn_on, MEMBER(options.zdefs)},
    {"-w", NULL, turn_on, MEMBER(options.destructive)},
    {"-x", "an option, as in -x strsize=1k", .apply = set_option},
    {"-b", "a size", set_named_option, .text = "bufsize"},
    {"-o", "a file", keep_text, MEMBER(output)},
    {"--output", "a file", keep_text, MEMBER(output)},
    {"--format", "a format, such as text or jsonl", keep_text, MEMBER(format)},
    {"-C", NULL, turn_on, MEMBER(preprocess)},
    {"-D", "a macro", .apply = add_preprocessor_flag},
    {"-U", "a macro", .apply = add_preprocessor_flag},
    {"-I", "a directory", .apply = add_preprocessor_flag},
    {"-H", .apply = add_preprocessor_flag},
    {"-X", "one of a, c, s and t", set_named_option, .text = "stdc"},
    {"-L", "a directory", .apply = add_library_directory},
    {"-xcpppath", "a program", keep_text, MEMBER(preprocessor)},
    {"-xcppargs", "flags for the preprocessor", .apply = add_preprocessor_words},
    {"-64", .apply = ignore},
    {"-32", NULL, refuse, .text = "sonde traces only 64-bit programs"},
    {"-G", NULL, refuse, .text = "sonde does not build probes into programs"},
    {"-a", NULL, refuse, .text = "anonymous tracing needs a kernel"},
    {"-A", NULL, refuse, .text = "anonymous tracing needs a kernel"},
};

// DTrace also spells these flags as -x options.
static const struct {
    const char *option, *flag;
} aliases[] = {{"cpp", "-C"},    {"cpphdrs", "-H"},        {"define", "-D"},
               {"incdir", "-I"}, {"undef", "-U"},          {"verbose", "-S"},
               {"libdir", "-L"}, {"cpppath", "-xcpppath"}, {"cppargs", "-xcppargs"}};

static const struct flag *find_flag(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcmp(flags[i].name, name) == 0)
            return &flags[i];
    return NULL;
}

static bool apply_flag(struct parser *parser, const struct flag *flag, const char *value)
{
    if (flag->value_name && !value)
        return error_set(parser->error, "%s needs %s", flag->name, flag->value_name);
    if (!flag->value_name && value)
        return error_set(parser->error, "%s takes no value", flag->name);
    return flag->apply(parser, flag, value);
}

// Returns what stands before the first =. The value is NULL if there is none.
static const char *split_assignment(struct parser *parser, const char *text, const char **value)
{
    const size_t length = strcspn(text, "=");
    *value = text[length] ? text + length + 1 : NULL;
    return arena_copy_substring(&parser->arguments->arena, text, length);
}

static bool set_option(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag;
    const char *name = split_assignment(parser, value, &value);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(aliases[i].option, name) == 0)
            return apply_flag(parser, find_flag(aliases[i].flag), value);
    return set_script_option(parser, name, value);
}

static const char *take_word(struct parser *parser)
{
    return *parser->next ? *parser->next++ : NULL;
}

static bool unknown_flag(struct parser *parser, const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(flags) && length > 3 && length < 64; i++) {
        const char *known = flags[i].name;
        if (known[1] == '-' && (string_distance(known, name) <= 2 || strstr(known, name)))
            return error_set(parser->error, "unknown option %s; did you mean %s?", name, known);
    }
    for (size_t i = 0; i < COUNT_OF(flags) && length == 2; i++)
        if (string_distance(flags[i].name, name) == 0)
            return error_set(parser->error, "unknown option %s; did you mean %s?", name,
                             flags[i].name);
    return error_set(parser->error, "unknown option %s; sonde -h lists the options", name);
}

static bool parse_long(struct parser *parser, const char *word)
{
    const char *value, *name = split_assignment(parser, word, &value);
    const struct flag *flag = find_flag(name);
    if (!flag)
        return unknown_flag(parser, name);
    return apply_flag(parser, flag, flag->value_name && !value ? take_word(parser) : value);
}

static bool parse_letters(struct parser *parser, const char *word)
{
    // Otherwise "-follow" would quietly ask for a function named "ollow".
    if (word[2] && find_flag(arena_printf(&parser->arguments->arena, "-%s", word)))
        return unknown_flag(parser, word);
    for (const char *letter = word + 1; *letter; letter++) {
        const char name[] = {'-', *letter, '\0'};
        const struct flag *flag = find_flag(name);
        if (!flag)
            return unknown_flag(parser, isascii(*letter) ? name : word);
        if (flag->value_name)
            return apply_flag(parser, flag, letter[1] ? letter + 1 : take_word(parser));
        if (!apply_flag(parser, flag, NULL))
            return false;
    }
    return true;
}

// No command starts with a dash, so then "--" only ends the options, as it does for dtrace.
static bool parse_rest(struct parser *parser)
{
    if (!*parser->next)
        return error_set(parser->error, "-- needs a command to launch");
    const bool is_command = **parser->next != '-';
    if (is_command)
        vector_push(&parser->arguments->launches, parser->next);
    for (; *parser->next; parser->next++)
        if (!is_command)
            vector_push(&parser->arguments->macro_arguments, *parser->next);
    return true;
}

static bool has_typographic_dash(const char *word)
{
    return string_starts_with(word, "\u2013") || string_starts_with(word, "\u2014") ||
           string_starts_with(word, "\u2212");
}

static bool parse_word(struct parser *parser, const char *word)
{
    if (strcmp(word, "--") == 0)
        return parse_rest(parser);
    if (string_starts_with(word, "--") || strcmp(word, "-32") == 0 || strcmp(word, "-64") == 0)
        return parse_long(parser, word);
    if (word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]))
        return parse_letters(parser, word);
    if (has_typographic_dash(word))
        return error_set(parser->error, "'%s' starts with a typographic dash; type - instead",
                         word);
    vector_push(&parser->arguments->macro_arguments, word);
    return true;
}

// The kernel passes everything after the interpreter on a #! line as one word, and then the
// script's path. Such a word ends in -s, or in letters like -qs.
static char *const *split_interpreter_flags(struct arena *arena, int count, char *const *words)
{
    char *const *split = count >= 2 && words[0][0] == '-' ? words_split(arena, words[0]) : NULL;
    size_t length = 0;
    while (split && split[length])
        length++;
    if (length == 0 || split[length - 1][0] != '-' || !string_ends_with(split[length - 1], "s"))
        return words;
    char **joined = arena_allocate(arena, (length + count) * sizeof *joined);
    memcpy(joined, split, length * sizeof *joined);
    memcpy(joined + length, words + 1, (count - 1) * sizeof *joined);
    return joined;
}

static bool check_repair(struct arguments *arguments, struct error *error)
{
    if (arguments->command != COMMAND_TRACE || arguments->launches.count ||
        arguments->macro_arguments.count > 1)
        return error_set(error, "repair takes only processes, as in: sonde repair -p 1234");
    arguments->macro_arguments.count = 0;
    arguments->command = COMMAND_REPAIR;
    return true;
}

// Without a script, an operand is either a subcommand or a mistake.
static bool check_scriptless(struct arguments *arguments, struct error *error)
{
    if (!arguments->macro_arguments.count)
        return arguments->command == COMMAND_LIST ||
               error_set(error, "no script: give one with -n TEXT or -s FILE; sonde -h shows how");
    const char *operand = arguments->macro_arguments.items[0];
    if (strcmp(operand, "repair") == 0)
        return check_repair(arguments, error);
    if (strcmp(operand, "help") == 0) {
        arguments->command = COMMAND_HELP;
        return true;
    }
    if (strpbrk(operand, "{:"))
        return error_set(error, "a script on the command line needs -n before it");
    if (strpbrk(operand, "./"))
        return error_set(error, "no script; did you mean -s %s?", operand);
    if (string_distance(operand, "repair") <= 2)
        return error_set(error, "unknown command '%s'; did you mean 'repair'?", operand);
    return error_set(error, "unknown command '%s'; sonde -h shows the usage", operand);
}

bool arguments_parse(struct arguments *arguments, int argc, char *const *argv, struct error *error)
{
    *arguments = (struct arguments){.format = "text", .preprocessor = "cpp"};
    options_init(&arguments->options);
    struct parser parser = {arguments, error,
                            split_interpreter_flags(&arguments->arena, argc - 1, argv + !!argc)};
    while (*parser.next)
        if (!parse_word(&parser, take_word(&parser)))
            return false;
    if (arguments->command == COMMAND_HELP || arguments->command == COMMAND_VERSION)
        return true;
    arguments->options.zdefs |= arguments->command == COMMAND_LIST;
    return arguments->scripts.count || check_scriptless(arguments, error);
}

bool arguments_have_only_uprobes(const struct arguments *arguments)
{
    vector_each(script, &arguments->scripts)
        if (!script->is_uprobe)
            return false;
    return arguments->scripts.count;
}

void arguments_deinit(struct arguments *arguments)
{
    vector_deinit(&arguments->debug_directories);
    vector_deinit(&arguments->library_directories);
    vector_deinit(&arguments->scripts);
    vector_deinit(&arguments->macro_arguments);
    vector_deinit(&arguments->processes);
    vector_deinit(&arguments->launches);
    vector_deinit(&arguments->preprocessor_flags);
    arena_deinit(&arguments->arena);
}
