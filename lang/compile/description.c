#include "lang/compile/description.h"

#include "lang/compile/diagnostic.h"
#include "lang/compile/macro.h"

#include <ctype.h>
#include <string.h>

static const struct foreign_probe {
    const char *prefix, *advice;
} bpftrace_probes[] = {
    {"interval:", "write tick-1s or tick-100ms"},
    {"profile:hz:", "write profile-99"},
    {"usdt:/", "write PROVIDER$target:::NAME"},
    {"kprobe:", "it needs a kernel, and the nearest is pid$target::FUNCTION:entry"},
    {"kretprobe:", "it needs a kernel, and the nearest is pid$target::FUNCTION:return"},
    {"tracepoint:", "it needs a kernel, and the nearest is syscall::NAME:entry"},
};

static bool is_description_character(const char *at)
{
    // U+2000 to U+2FFF has the quotes and dashes that the lexer can explain.
    if (*at & 0x80)
        return *at != '\xe2' && scan_space(at) == at;
    return isalnum((unsigned char)*at) || (*at && strchr("-$:_.`?*\\[]!+^~", *at));
}

const char *description_scan(const struct input *input, const char *at)
{
    for (bool in_first_field = true; is_description_character(at);) {
        if (at[0] == '\\' && at[1] == '\n')
            break;
        const char *path_end = in_first_field ? scan_path(input, at) : at;
        in_first_field &= *at != ':';
        at = path_end == at ? at + 1 : path_end;
    }
    return at;
}

static void split_uprobe(struct compiler *compiler, const char *at, char *text,
                         struct description *description)
{
    description->provider = strsep(&text, ":");
    description->module = strsep(&text, ":");
    description->function = text;
    if (!text || !*text || !*description->module)
        fail(compiler, at, "write %s:PATH:FUNCTION or %s:PATH:0xOFFSET", description->provider,
             description->provider);
}

static void split_fields(struct compiler *compiler, const char *at, char *text,
                         enum description_field rightmost, struct description *description)
{
    static const char *const forms[] = {"provider", "provider:module", "provider:module:function",
                                        "provider:module:function:name"};
    const char **const fields[] = {&description->provider, &description->module,
                                   &description->function, &description->name};
    size_t colons = 0;
    for (const char *cursor = text; *cursor; cursor++)
        colons += *cursor == ':';
    if (colons > rightmost)
        fail(compiler, at, "the probe description has too many fields; here the most is %s",
             forms[rightmost]);
    for (size_t i = rightmost - colons; i <= rightmost; i++)
        *fields[i] = strsep(&text, ":");
}

struct description description_parse(struct compiler *compiler, const struct input *input,
                                     const char *at, const char *end)
{
    const struct location location = input_locate(input, at);
    struct description description = {
        .provider = "",
        .module = "",
        .function = "",
        .name = "",
        .text = arena_copy_substring(compiler->arena, at, end - at),
        .source = input->index,
        .line = location.line,
        .column = (int)(at - location.line_start) + 1,
    };
    char *text = macro_expand(compiler, input, at, end);
    for (size_t i = 0; i < COUNT_OF(bpftrace_probes); i++)
        if (string_starts_with(text, bpftrace_probes[i].prefix))
            fail(compiler, at, "%s is a bpftrace probe: %s", text, bpftrace_probes[i].advice);

    if (input->source.rightmost == FIELD_ID) {
        if (!*text || text[strspn(text, "0123456789")])
            fail(compiler, at, "a probe's id is a number; -l lists them");
        description.name = text;
    } else if (string_starts_with(text, "uprobe:") || string_starts_with(text, "uretprobe:")) {
        split_uprobe(compiler, at, text, &description);
    } else {
        split_fields(compiler, at, text, input->source.rightmost, &description);
    }
    return description;
}
