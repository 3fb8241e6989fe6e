// System calls, by the names in the kernel's headers. A number that had no name when sonde was
// built is still a probe, so that a glob misses nothing.
#include "probes/providers/providers.h"

#include <asm/unistd.h>

enum { MOST_SYSTEM_CALLS = 512 };

static const char *const names[MOST_SYSTEM_CALLS] = {
#include "system_calls.inc"
};

// The provider must be named. A bare `openat:entry` means the function.
static bool claims(const struct description *description)
{
    return description_names_provider(description, "syscall") &&
           (pattern_matches(description->module, "") ||
            pattern_matches(description->module, "vmlinux"));
}

static bool match(const struct query *query)
{
    for (size_t number = 0; number < MOST_SYSTEM_CALLS; number++) {
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, "syscall_%zu", number);
        const char *function = names[number] ? names[number] : unnamed;
        if (!pattern_matches(query->description->function, function))
            continue;
        if (pattern_matches(query->description->name, "entry"))
            query->found(query->context, &(struct point){POINT_CALL_ENTRY, "syscall", "", function,
                                                         "entry", .address = number});
        if (pattern_matches(query->description->name, "return"))
            query->found(query->context, &(struct point){POINT_CALL_RETURN, "syscall", "", function,
                                                         "return", .address = number});
    }
    return true;
}

static void explain(const struct description *description, struct module_list modules,
                    struct text *text)
{
    (void)modules;
    struct nearest nearest = {description->function, .limit = SIZE_MAX};
    for (size_t number = 0; number < MOST_SYSTEM_CALLS; number++)
        if (names[number])
            nearest_consider(&nearest, names[number]);
    if (nearest.limit == 0 || !*description->function || pattern_is_wild(description->function))
        text_append_string(text, "system calls are probed as syscall::NAME:entry and :return; "
                                 "`sonde -l -P syscall` lists them");
    else
        text_printf(text, "no system call is named '%s'; the nearest is %s", description->function,
                    nearest.name);
}

const struct provider syscall_provider = {.names = {"syscall"},
                                          .place = PROVIDER_AT_EVENTS,
                                          .claims = claims,
                                          .match = match,
                                          .explain = explain};
