// The subroutines that look for something in a string.
#include "lang/runtime/calls.h"
#include "lang/runtime/strings.h"

#include <string.h>

enum { NOT_FOUND = -1 };

// Tries each position from `start`, going by `step`, at which `wanted` would fit.
static int64_t search_from(struct string text, struct string wanted, int64_t start, int step)
{
    const int64_t last = (int64_t)text.length - (int64_t)wanted.length;
    if (step < 0 && start > last)
        start = last;
    for (int64_t at = start; at >= 0 && at <= last; at += step)
        if (memcmp(text.bytes + at, wanted.bytes, wanted.length) == 0)
            return at;
    return NOT_FOUND;
}

static uint64_t search_return_tail(struct context *context, uint64_t out, struct string text,
                                   int64_t at)
{
    return at == NOT_FOUND ? 0 : string_return(context, out, string_slice(text, at, text.length));
}

uint64_t call_index(struct context *context, uint64_t string, uint64_t wanted, uint64_t from)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    return search_from(text, string_fetch(context, wanted, BUFFER_SECOND),
                       (int64_t)from < 0 ? 0 : (int64_t)from, 1);
}

uint64_t call_rindex(struct context *context, uint64_t string, uint64_t wanted, uint64_t from)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    return search_from(text, string_fetch(context, wanted, BUFFER_SECOND), (int64_t)from, -1);
}

uint64_t call_strstr(struct context *context, uint64_t out, uint64_t string, uint64_t wanted)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    const int64_t at = search_from(text, string_fetch(context, wanted, BUFFER_SECOND), 0, 1);
    return search_return_tail(context, out, text, at);
}

// As in C, the NUL at the end can be found.
static uint64_t search_character(struct context *context, uint64_t out, uint64_t string,
                                 uint8_t character, int step)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    int64_t at = (int64_t)text.length;
    if (character)
        at = search_from(text, (struct string){&character, 1}, step > 0 ? 0 : at, step);
    return search_return_tail(context, out, text, at);
}

uint64_t call_strchr(struct context *context, uint64_t out, uint64_t string, uint64_t character)
{
    return search_character(context, out, string, character, 1);
}

uint64_t call_strrchr(struct context *context, uint64_t out, uint64_t string, uint64_t character)
{
    return search_character(context, out, string, character, -1);
}

uint64_t call_strtok(struct context *context, uint64_t out, uint64_t string, uint64_t delimiters)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    if (context->state.faulted)
        return 0;
    string_keep(context, text, BUFFER_TOKENS);
    context->next_token = 1;
    return call_strtok_next(context, out, delimiters);
}

static bool search_contains(struct string set, uint8_t character)
{
    return search_from(set, (struct string){&character, 1}, 0, 1) != NOT_FOUND;
}

uint64_t call_strtok_next(struct context *context, uint64_t out, uint64_t delimiters)
{
    if (!context->next_token)
        return context_fault(context, FAULT_BADADDR, 0);
    const struct string set = string_fetch(context, delimiters, BUFFER_SECOND);
    if (context->state.faulted)
        return 0;
    const uint8_t *kept = string_buffer(context, BUFFER_TOKENS);
    size_t start = context->next_token - 1;
    while (kept[start] && search_contains(set, kept[start]))
        start++;
    size_t end = start;
    while (kept[end] && !search_contains(set, kept[end]))
        end++;
    context->next_token = 1 + end + (kept[end] != 0);
    return end == start ? 0
                        : string_return(context, out, (struct string){kept + start, end - start});
}
