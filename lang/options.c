#include "lang/options.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KB (UINT64_C(1) << 10)
#define MB (UINT64_C(1) << 20)
#define GB (UINT64_C(1) << 30)

enum option_kind { KIND_FLAG, KIND_NUMBER, KIND_SIZE, KIND_RATE, KIND_CHOICE, KIND_TEXT };

struct option {
    const char *name;
    size_t offset; // in struct options, if the option is stored
    uint64_t initial, least, most;
    const char *choices; // separated by |
    enum option_kind kind;
    bool is_stored, is_dynamic;
};

#define STORED(field, option_kind)                                                                 \
    .name = #field, .kind = (option_kind), .is_stored = true,                                      \
    .offset = offsetof(struct options, field)
#define IGNORED(word, option_kind) .name = (word), .kind = (option_kind), .most = UINT64_MAX

static const struct option table[] = {
    {STORED(aggrate, KIND_RATE), .initial = 50 * MILLISECOND, .is_dynamic = true},
    {STORED(aggsize, KIND_SIZE), .initial = 16 * MB, .least = 1, .most = GB},
    {STORED(aggsortkey, KIND_FLAG), .is_dynamic = true},
    {STORED(aggsortkeypos, KIND_NUMBER), .most = INT64_MAX, .is_dynamic = true},
    {STORED(aggsortpos, KIND_NUMBER), .most = INT64_MAX, .is_dynamic = true},
    {STORED(aggsortrev, KIND_FLAG), .is_dynamic = true},
    {STORED(argref, KIND_FLAG)},
    {STORED(bufsize, KIND_SIZE), .initial = 4 * MB, .least = 1, .most = GB},
    {STORED(defaultargs, KIND_FLAG)},
    {STORED(destructive, KIND_FLAG)},
    {STORED(dynvarsize, KIND_SIZE), .initial = 16 * MB, .least = 1, .most = GB},
    {STORED(flowindent, KIND_FLAG), .is_dynamic = true},
    {STORED(mode, KIND_CHOICE), .choices = "auto|jump|breakpoint"},
    {STORED(nspec, KIND_NUMBER), .initial = 1, .most = 65536},
    {STORED(printsize, KIND_SIZE), .initial = 16 * KB, .most = 16 * MB, .is_dynamic = true},
    {STORED(quiet, KIND_FLAG), .is_dynamic = true},
    {STORED(rawbytes, KIND_FLAG), .is_dynamic = true},
    {STORED(scratchsize, KIND_SIZE), .initial = 128 * KB, .most = 16 * MB},
    {STORED(specsize, KIND_SIZE), .initial = 4 * MB, .most = GB},
    {STORED(stackindent, KIND_NUMBER), .initial = 14, .most = 1024, .is_dynamic = true},
    {STORED(strsize, KIND_SIZE), .initial = 256, .least = 1, .most = MB},
    {STORED(switchrate, KIND_RATE), .initial = 10 * MILLISECOND, .is_dynamic = true},
    {STORED(zdefs, KIND_FLAG)},

    // These tune parts of DTrace that sonde does not have. Scripts that set them still run.
    {IGNORED("agghist", KIND_FLAG), .is_dynamic = true},
    {IGNORED("aggpack", KIND_FLAG), .is_dynamic = true},
    {IGNORED("aggpercpu", KIND_FLAG)},
    {IGNORED("aggzoom", KIND_FLAG), .is_dynamic = true},
    {IGNORED("amin", KIND_TEXT)},
    {IGNORED("bpflog", KIND_FLAG)},
    {IGNORED("bpflogsize", KIND_SIZE)},
    {IGNORED("bufpolicy", KIND_CHOICE), .choices = "switch|fill|ring"},
    {IGNORED("bufresize", KIND_CHOICE), .choices = "auto|manual"},
    {IGNORED("cleanrate", KIND_RATE)},
    {IGNORED("core", KIND_FLAG)},
    {IGNORED("cpu", KIND_NUMBER)},
    {IGNORED("debug", KIND_FLAG)},
    {IGNORED("disasm", KIND_NUMBER)},
    {IGNORED("droptags", KIND_FLAG)},
    {IGNORED("empty", KIND_FLAG)},
    {IGNORED("encoding", KIND_CHOICE), .choices = "ascii|utf8"},
    {IGNORED("errtags", KIND_FLAG)},
    {IGNORED("evaltime", KIND_CHOICE), .choices = "exec|preinit|postinit|main"},
    {IGNORED("iregs", KIND_NUMBER), .least = 1},
    {IGNORED("jstackframes", KIND_NUMBER)},
    {IGNORED("jstackstrsize", KIND_SIZE)},
    {IGNORED("kdefs", KIND_FLAG)},
    {IGNORED("knodefs", KIND_FLAG)},
    {IGNORED("late", KIND_CHOICE), .choices = "dynamic|static"},
    {IGNORED("lazyload", KIND_FLAG)},
    {IGNORED("libdir", KIND_TEXT)},
    {IGNORED("linkmode", KIND_CHOICE), .choices = "kernel|dynamic|static"},
    {IGNORED("lockmem", KIND_TEXT)},
    {IGNORED("maxframes", KIND_NUMBER)},
    {IGNORED("nolibs", KIND_FLAG)},
    {IGNORED("noresolve", KIND_FLAG)},
    {IGNORED("nusdtprobes", KIND_NUMBER)},
    {IGNORED("pcapsize", KIND_SIZE)},
    {IGNORED("pgmax", KIND_NUMBER)},
    {IGNORED("preallocate", KIND_SIZE)},
    {IGNORED("pspec", KIND_FLAG)},
    {IGNORED("quietresize", KIND_FLAG), .is_dynamic = true},
    {IGNORED("stackframes", KIND_NUMBER)},
    {IGNORED("statusrate", KIND_RATE)},
    {IGNORED("stdc", KIND_CHOICE), .choices = "a|c|s|t"},
    {IGNORED("strip", KIND_FLAG)},
    {IGNORED("syslibdir", KIND_TEXT)},
    {IGNORED("temporal", KIND_FLAG)},
    {IGNORED("tregs", KIND_NUMBER), .least = 1},
    {IGNORED("udefs", KIND_FLAG)},
    {IGNORED("unodefs", KIND_FLAG)},
    {IGNORED("ustackframes", KIND_NUMBER)},
    {IGNORED("verbose", KIND_FLAG)},
    {IGNORED("version", KIND_TEXT)},
};

// The place of a word among those separated by |, ignoring case; or -1.
static int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        const size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncasecmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

// Returns what follows the number, or NULL. One that is too large becomes UINT64_MAX.
static const char *scan_number(const char *text, int base, uint64_t *number)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    char *end;
    *number = strtoull(text, &end, base);
    return end;
}

static uint64_t unit_nanoseconds(const char *unit)
{
    static const struct {
        const char *names;
        uint64_t nanoseconds;
    } units[] = {
        {"ns|nsec", 1},
        {"us|usec", MICROSECOND},
        {"ms|msec", MILLISECOND},
        {"s|sec", SECOND},
        {"m|min", 60 * SECOND},
        {"h|hour", 3600 * SECOND},
        {"d|day", 86400 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (choice_index(units[i].names, unit) >= 0)
            return units[i].nanoseconds;
    return 0;
}

bool options_parse_interval(const char *text, const char *default_unit, uint64_t *nanoseconds)
{
    uint64_t whole;
    const char *rest = scan_number(text, 10, &whole);
    if (!rest)
        return false;
    const char *fraction = rest + (*rest == '.');
    const char *end = fraction + strspn(fraction, "0123456789");
    const char *unit = *end ? end : default_unit;
    if (strcasecmp(unit, "hz") == 0) {
        *nanoseconds = whole ? SECOND / whole : 0;
        return end == rest;
    }
    uint64_t scale = unit_nanoseconds(unit);
    if (!scale || __builtin_mul_overflow(whole, scale, nanoseconds) || *nanoseconds > INT64_MAX)
        return false;
    for (; fraction < end; fraction++) {
        scale /= 10;
        *nanoseconds += scale * (uint64_t)(*fraction - '0');
    }
    return true;
}

static bool parse_flag(const char *text, uint64_t *value)
{
    *value = choice_index("yes|true|on|set|enable|enabled|1", text) >= 0;
    return *value || choice_index("no|false|off|unset|disable|disabled|0", text) >= 0;
}

static bool parse_size(const char *text, uint64_t *size)
{
    const char *suffix = scan_number(text, 0, size);
    if (!suffix || !*suffix)
        return suffix;
    const int index = choice_index("k|kb|m|mb|g|gb|t|tb", suffix);
    if (index >= 0 && __builtin_mul_overflow(*size, KB << (index / 2 * 10), size))
        *size = UINT64_MAX;
    return index >= 0;
}

static bool parse_value(const struct option *option, const char *text, uint64_t *value)
{
    switch (option->kind) {
    case KIND_FLAG:
        return parse_flag(text, value);
    case KIND_NUMBER:
        text = scan_number(text, 0, value);
        return text && !*text;
    case KIND_SIZE:
        return parse_size(text, value);
    case KIND_RATE:
        return options_parse_interval(text, "hz", value);
    case KIND_CHOICE:
        *value = choice_index(option->choices, text);
        return (int64_t)*value >= 0;
    case KIND_TEXT:
        break;
    }
    return *text;
}

static const char *expectation(const struct option *option)
{
    static const char *const by_kind[] = {
        [KIND_FLAG] = "yes or no",
        [KIND_NUMBER] = "a whole number",
        [KIND_SIZE] = "a size such as 512, 64k or 4m",
        [KIND_RATE] = "a rate such as 10hz or 100ms",
        [KIND_TEXT] = "a value",
    };
    return option->kind == KIND_CHOICE ? option->choices : by_kind[option->kind];
}

static bool check_range(const struct option *option, uint64_t value, struct error *error)
{
    if (option->kind != KIND_NUMBER && option->kind != KIND_SIZE)
        return true;
    if (value < option->least)
        return error_set(error, "option '%s' must be at least %" PRIu64, option->name,
                         option->least);
    if (value <= option->most)
        return true;
    if (option->kind == KIND_SIZE)
        return error_set(error, "option '%s' can be at most %" PRIu64 "%s", option->name,
                         option->most / (option->most < GB ? MB : GB),
                         option->most < GB ? "m" : "g");
    return error_set(error, "option '%s' can be at most %" PRIu64, option->name, option->most);
}

static void store(struct options *options, const struct option *option, uint64_t value)
{
    void *field = (char *)options + option->offset;
    if (!option->is_stored)
        return;
    if (option->kind == KIND_FLAG)
        *(bool *)field = value;
    else if (option->kind == KIND_CHOICE)
        *(enum arming_mode *)field = (enum arming_mode)value;
    else
        *(uint64_t *)field = value;
}

static const struct option *find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    const char *nearest = NULL;
    size_t least = 3;
    for (size_t i = 0; i < COUNT_OF(table) && strlen(name) < 64; i++) {
        const size_t distance = string_distance(table[i].name, name);
        if (distance < least) {
            least = distance;
            nearest = table[i].name;
        }
    }
    if (nearest)
        error_set(error, "unknown option '%s'; did you mean '%s'?", name, nearest);
    else
        error_set(error, "unknown option '%.64s'; sonde(1) lists the options", name);
    return NULL;
}

void options_init(struct options *options)
{
    *options = (struct options){0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        store(options, &table[i], table[i].initial);
}

bool options_set(struct options *options, const char *name, const char *value, bool running,
                 struct error *error)
{
    const struct option *option = find(name, error);
    if (!option)
        return false;
    if (running && !option->is_dynamic)
        return error_set(error, "option '%s' cannot change once tracing has begun; set it with -x",
                         name);
    if (!value && option->kind != KIND_FLAG)
        return error_set(error, "option '%s' needs %s", name, expectation(option));
    uint64_t number = 1;
    if (value && !parse_value(option, value, &number))
        return error_set(error, "option '%s' takes %s, not '%.64s'", name, expectation(option),
                         value);
    if (!check_range(option, number, error))
        return false;
    store(options, option, number);
    return true;
}
