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
    VECTOR(const struct flag *) given;
};

struct flag {
    const char *name;
    const char *value_name; // NULL if it takes no value
    bool (*apply)(struct parser *parser, const struct flag *flag, const char *value);
    const char *text; // for `apply`
    size_t number;    // likewise
    unsigned shared;  // the subcommands that take it have one of these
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
    const struct setting setting = {flag->name, flag->value_name, SETTING_TIME, 0};
    return setting_apply(&setting, &parser->arguments->duration, value, parser->error);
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
    {"--debug-dir", "a directory", .apply = add_debug_directory, .shared = TAKES_DEBUG},
    {"-p", "a process id or name", .apply = add_process, .shared = TAKES_PROCESS},
    {"--pid", "a process id or name", .apply = add_process, .shared = TAKES_PROCESS},
    {"-c", "a command", .apply = add_launch, .shared = TAKES_LAUNCH},
    {"--follow", NULL, turn_on, MEMBER(follow), .shared = TAKES_LAUNCH},
    {"--duration", "a time such as 10s or 500ms", .apply = set_duration, .shared = TAKES_DURATION},
    {"--trust-seccomp", NULL, turn_on, MEMBER(trust_seccomp), .shared = TAKES_PROBES},
    {"-l", NULL, set_command, .number = COMMAND_LIST},
    {"--list", NULL, set_command, .number = COMMAND_LIST},
    {"-h", NULL, set_command, .number = COMMAND_HELP, .shared = ~0U},
    {"--help", NULL, set_command, .number = COMMAND_HELP, .shared = ~0U},
    {"-V", NULL, set_command, .number = COMMAND_VERSION},
    {"--version", NULL, set_command, .number = COMMAND_VERSION},
    {"-v", NULL, turn_on, MEMBER(verbose)},
    {"--verbose", NULL, turn_on, MEMBER(verbose)},
    {"-e", NULL, turn_on, MEMBER(compile_only)},
    {"-S", NULL, turn_on, MEMBER(show_bytecode)},
    {"-q", NULL, turn_on, MEMBER(options.quiet), .shared = TAKES_OUTPUT},
    {"--quiet", NULL, turn_on, MEMBER(options.quiet), .shared = TAKES_OUTPUT},
    {"-F", NULL, turn_on, MEMBER(options.flowindent)},
    {"-Z", NULL, turn_on, MEMBER(options.zdefs), .shared = TAKES_PROBES},
    {"-w", NULL, turn_on, MEMBER(options.destructive), .shared = TAKES_WRITES},
    {"-x", "an option, as in -x strsize=1k", .apply = set_option, .shared = TAKES_PROBES},
    {"-b", "a size", set_named_option, .text = "bufsize", .shared = TAKES_PROBES},
    {"-o", "a file", keep_text, MEMBER(output), .shared = TAKES_OUTPUT},
    {"--output", "a file", keep_text, MEMBER(output), .shared = TAKES_OUTPUT},
    {"--format", "a format, such as text or jsonl", keep_text, MEMBER(format),
     .shared = TAKES_OUTPUT},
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
    vector_push(&parser->given, flag);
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

static bool resembles(const char *known, const char *typed)
{
    const size_t length = strlen(typed);
    if (length == 2)
        return string_distance(known, typed) == 0;
    return length > 3 && length < 64 && known[1] == '-' &&
           (string_distance(known, typed) <= 2 || strstr(known, typed));
}

static bool unknown_flag(struct parser *parser, const char *name)
{
    const struct subcommand *subcommand = parser->arguments->subcommand;
    const char *meant = NULL;
    subcommand_each_setting(setting, subcommand)
        if (!meant && resembles(setting->name, name))
            meant = setting->name;
    for (size_t i = 0; i < COUNT_OF(flags) && !meant; i++)
        if (resembles(flags[i].name, name) && (!subcommand || flags[i].shared & subcommand->takes))
            meant = flags[i].name;
    if (meant)
        return error_set(parser->error, "unknown option %s; did you mean %s?", name, meant);
    return error_set(parser->error, "unknown option %s; sonde %s%s-h lists the options", name,
                     subcommand ? subcommand->name : "", subcommand ? " " : "");
}

static const struct setting *find_setting(const struct parser *parser, const char *name)
{
    subcommand_each_setting(setting, parser->arguments->subcommand)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

// `value` is what came in the same word, or NULL.
static bool parse_setting(struct parser *parser, const struct setting *setting, const char *value)
{
    return setting_apply(setting, parser->arguments->settings,
                         setting->value_name && !value ? take_word(parser) : value, parser->error);
}

static bool parse_long(struct parser *parser, const char *word)
{
    const char *value, *name = split_assignment(parser, word, &value);
    const struct setting *setting = find_setting(parser, name);
    if (setting)
        return parse_setting(parser, setting, value);
    const struct flag *flag = find_flag(name);
    if (!flag)
        return unknown_flag(parser, name);
    return apply_flag(parser, flag, flag->value_name && !value ? take_word(parser) : value);
}

static bool parse_letters(struct parser *parser, const char *word)
{
    // Otherwise "-follow" would quietly ask for a function named "ollow".
    const char *doubled = arena_printf(&parser->arguments->arena, "-%s", word);
    if (word[2] && (find_flag(doubled) || find_setting(parser, doubled)))
        return unknown_flag(parser, word);
    for (const char *letter = word + 1; *letter; letter++) {
        const char name[] = {'-', *letter, '\0'};
        const struct setting *setting = find_setting(parser, name);
        if (setting)
            return parse_setting(parser, setting, letter[1] ? letter + 1 : NULL);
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

static void start_subcommand(struct arguments *arguments)
{
    const struct subcommand *subcommand = arguments->subcommand;
    struct options defaults;
    options_init(&defaults);
    arguments->settings = memory_zeroed(subcommand->settings_size + 1);
    if (subcommand->bufsize && arguments->options.bufsize == defaults.bufsize)
        arguments->options.bufsize = subcommand->bufsize;
}

// Before any script, the first operand may name a subcommand.
static void add_operand(struct arguments *arguments, const char *word)
{
    const bool is_first =
        !arguments->subcommand && !arguments->scripts.count && !arguments->macro_arguments.count;
    if (is_first && strcmp(word, "help") == 0)
        arguments->command = COMMAND_HELP;
    else if (is_first && (arguments->subcommand = subcommand_find(word)))
        start_subcommand(arguments);
    else
        vector_push(&arguments->macro_arguments, word);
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
    add_operand(parser->arguments, word);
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

static bool check_subcommand(const struct parser *parser)
{
    struct arguments *arguments = parser->arguments;
    const struct subcommand *subcommand = arguments->subcommand;
    vector_each(flag, &parser->given)
        if (!((*flag)->shared & subcommand->takes))
            return error_set(parser->error, "%s does not take %s; sonde %s -h lists its options",
                             subcommand->name, (*flag)->name, subcommand->name);
    arguments->command = COMMAND_SUBCOMMAND;
    return subcommand_check(arguments, parser->error);
}

// Without a script, an operand is a mistake.
static bool check_scriptless(const struct arguments *arguments, struct error *error)
{
    if (!arguments->macro_arguments.count)
        return arguments->command == COMMAND_LIST ||
               error_set(error, "no script: give one with -n TEXT or -s FILE; sonde -h shows how");
    const char *operand = arguments->macro_arguments.items[0];
    const char *meant = subcommand_suggest(operand);
    if (strpbrk(operand, "{:"))
        return error_set(error, "a script on the command line needs -n before it");
    if (strpbrk(operand, "./"))
        return error_set(error, "no script; did you mean -s %s?", operand);
    if (meant)
        return error_set(error, "unknown command '%s'; did you mean '%s'?", operand, meant);
    return error_set(error, "unknown command '%s'; sonde -h shows the usage", operand);
}

static bool parse_all(struct parser *parser)
{
    struct arguments *arguments = parser->arguments;
    while (*parser->next)
        if (!parse_word(parser, take_word(parser)))
            return false;
    if (arguments->command == COMMAND_HELP || arguments->command == COMMAND_VERSION)
        return true;
    if (arguments->subcommand)
        return check_subcommand(parser);
    if (!arguments->format)
        arguments->format = "text";
    arguments->options.zdefs |= arguments->command == COMMAND_LIST;
    return arguments->scripts.count || check_scriptless(arguments, parser->error);
}

bool arguments_parse(struct arguments *arguments, int argc, char *const *argv, struct error *error)
{
    *arguments = (struct arguments){.preprocessor = "cpp"};
    options_init(&arguments->options);
    struct parser parser = {
        arguments, error,
        .next = split_interpreter_flags(&arguments->arena, argc - 1, argv + !!argc)};
    const bool ok = parse_all(&parser);
    vector_deinit(&parser.given);
    return ok;
}

bool arguments_have_target(const struct arguments *arguments)
{
    return arguments->processes.count || arguments->launches.count;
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
    subcommand_free_settings(arguments->subcommand, arguments->settings);
    vector_deinit(&arguments->debug_directories);
    vector_deinit(&arguments->library_directories);
    vector_deinit(&arguments->scripts);
    vector_deinit(&arguments->macro_arguments);
    vector_deinit(&arguments->processes);
    vector_deinit(&arguments->launches);
    vector_deinit(&arguments->preprocessor_flags);
    arena_deinit(&arguments->arena);
}
