// Finds the first field of a description that nothing has, and says what is nearest to it.
#include "probes/contents.h"
#include "probes/demangle.h"
#include "probes/providers/profile.h"
#include "probes/providers/providers.h"

#include <inttypes.h>
#include <string.h>

enum { SUGGESTION_LIMIT = 3, COMPARED_LENGTH_LIMIT = 256 };

struct inquiry {
    const struct description *description;
    const struct scope *scopes;
    size_t scope_count;
    struct text text;
};

struct suggestion {
    size_t distance;
    char name[COMPARED_LENGTH_LIMIT];
    const char *place; // or NULL
};

struct suggestions {
    const char *wanted;
    struct suggestion best[SUGGESTION_LIMIT + 1]; // the nearest first, and a spare
    size_t count;
};

static size_t distance_to(const char *wanted, const char *name)
{
    const size_t length = strlen(wanted), other = strlen(name),
                 tolerance = min_u64(1 + length / 4, 3);
    if (length >= COMPARED_LENGTH_LIMIT || other >= COMPARED_LENGTH_LIMIT)
        return SIZE_MAX;
    if (other <= length + tolerance && length <= other + tolerance) {
        const size_t distance = string_distance(wanted, name);
        if (distance <= tolerance)
            return distance;
    }
    return length > 3 && other > length && strcasestr(name, wanted) ? tolerance + other - length
                                                                    : SIZE_MAX;
}

static void suggest(struct suggestions *suggestions, const char *name, const char *place)
{
    struct suggestion new = {.distance = distance_to(suggestions->wanted, name), .place = place};
    if (new.distance == SIZE_MAX)
        return;
    for (size_t i = 0; i < suggestions->count; i++)
        if (strcmp(suggestions->best[i].name, name) == 0)
            return;
    memcpy(new.name, name, strlen(name) + 1);
    size_t at = suggestions->count;
    for (; at > 0 && suggestions->best[at - 1].distance > new.distance; at--)
        suggestions->best[at] = suggestions->best[at - 1];
    suggestions->best[at] = new;
    suggestions->count = min_u64(suggestions->count + 1, SUGGESTION_LIMIT);
}

static bool offer(struct text *text, const struct suggestions *suggestions)
{
    for (size_t i = 0; i < suggestions->count; i++) {
        const struct suggestion *suggestion = &suggestions->best[i];
        text_printf(text, "%s%s",
                    i == 0                       ? "; did you mean "
                    : i + 1 < suggestions->count ? ", "
                                                 : " or ",
                    suggestion->name);
        if (suggestion->place)
            text_printf(text, " (in %s)", suggestion->place);
    }
    text_append_string(text, suggestions->count ? "?" : "");
    return suggestions->count;
}

static bool offer_words(struct text *text, const char *wanted, const char *const *words,
                        size_t count)
{
    struct suggestions suggestions = {.wanted = wanted};
    for (size_t i = 0; i < count; i++)
        suggest(&suggestions, words[i], NULL);
    return offer(text, &suggestions);
}

static void explain_bare_name(struct text *text, const char *name)
{
    static const char *const names[] = {"BEGIN", "END", "ERROR"};
    if (string_starts_with(name, "tick")) {
        text_printf(text,
                    "a timer is " TICK_PREFIX
                    "N followed by hz, ns, us, ms, s, m, h or d, with a period of at least %" PRIu64
                    " us",
                    SHORTEST_TICK / MICROSECOND);
        return;
    }
    text_printf(text, "no probe is named '%s'", name);
    if (!offer_words(text, name, names, COUNT_OF(names)))
        text_printf(text, "; for a function, write %s:entry", name);
}

// For a description that no process could satisfy.
static void explain_form(struct text *text, const struct description *description)
{
    static const char *const providers[] = {"dtrace", "profile", "pid", "uprobe", "uretprobe"};
    static const char *const names[] = {"entry", "return"};
    const char *provider = description->provider;
    const bool is_bare =
        dtrace_provider.claims(description) || profile_provider.claims(description);
    uint64_t interval;
    if (is_bare) {
        explain_bare_name(text, description->name);
    } else if (tick_interval(description->name, &interval) || strcmp(provider, "dtrace") == 0 ||
               strcmp(provider, "profile") == 0) {
        text_printf(text,
                    "fields are filled from the right, and this probe has no module or function; "
                    "write just %s",
                    description->name);
    } else if (pattern_matches(provider, "pid") || pid_provider_process(provider)) {
        text_printf(text,
                    "the probes of a function are entry, return and hexadecimal offsets, not '%s'",
                    description->name);
        offer_words(text, description->name, names, COUNT_OF(names));
    } else {
        text_printf(text, "there is no provider '%s'", provider);
        if (!offer_words(text, provider, providers, COUNT_OF(providers)))
            text_append_string(text, "; there are pid$target, uprobe, uretprobe, profile and "
                                     "dtrace, and USDT providers are not built yet");
    }
}

static bool is_named(const struct inquiry *inquiry, const struct scope *scope)
{
    const struct description *description = inquiry->description;
    return uprobe_provider.claims(description)
               ? uprobe_provider_has_file(scope, description->module)
               : search_module(scope, description->module);
}

static bool explain_process(struct inquiry *inquiry)
{
    const uint64_t pid = pid_provider_process(inquiry->description->provider);
    for (size_t i = 0; i < inquiry->scope_count; i++)
        if (!pid || inquiry->scopes[i].pid == pid)
            return false;
    if (pid)
        text_printf(&inquiry->text, "process %" PRIu64 " is not being traced; add -p %" PRIu64, pid,
                    pid);
    else
        text_append_string(&inquiry->text,
                           "it needs a process; give one with -p PID, -c 'COMMAND' or -- COMMAND");
    return true;
}

static bool explain_module(struct inquiry *inquiry)
{
    const char *module = inquiry->description->module, *slash = strrchr(module, '/');
    struct suggestions suggestions = {.wanted = slash ? slash + 1 : module};
    const char *executable = NULL;
    for (const struct scope *scope = inquiry->scopes;
         scope < inquiry->scopes + inquiry->scope_count; scope++) {
        if (is_named(inquiry, scope))
            return false;
        char stem[COMPARED_LENGTH_LIMIT];
        const char *name = module_name(scope->module);
        snprintf(stem, sizeof stem, "%.*s",
                 (int)strcspn(name, strchr(suggestions.wanted, '.') ? "" : "."), name);
        suggest(&suggestions, stem, slash ? module_path(scope->module) : NULL);
        executable = scope->is_executable ? name : executable;
    }
    text_printf(&inquiry->text, "the process has not loaded '%s'", module);
    if (!offer(&inquiry->text, &suggestions) && executable)
        text_printf(&inquiry->text, "; its executable is %s, or a.out for short", executable);
    return true;
}

static const struct scope *find_holder(const struct inquiry *inquiry, const char *function,
                                       bool among_named)
{
    for (const struct scope *scope = inquiry->scopes;
         scope < inquiry->scopes + inquiry->scope_count; scope++) {
        SCOPED_SEARCH struct function_search search = {0};
        if (is_named(inquiry, scope) == among_named)
            search_functions(scope, function, &search);
        if (search.matches.count)
            return scope;
    }
    return NULL;
}

static void suggest_functions(struct suggestions *suggestions, struct module *module)
{
    SCOPED_TEXT struct text demangled = {0};
    const struct symbols *symbols = module_symbols(module);
    vector_each(symbol, &symbols->all) {
        if (!module_is_code_symbol(module, symbol) || symbol_cold_stem(symbol->name))
            continue;
        const bool is_mangled = !demangle_applies(suggestions->wanted) &&
                                demangle(symbol->name, DEMANGLED_NAME, &demangled);
        suggest(suggestions, is_mangled ? text_string(&demangled) : symbol->name,
                module_name(module));
    }
}

static void explain_unknown_function(struct inquiry *inquiry, const char *function)
{
    struct suggestions suggestions = {.wanted = function};
    const char *stripped = NULL;
    for (const struct scope *scope = inquiry->scopes;
         scope < inquiry->scopes + inquiry->scope_count; scope++) {
        if (!is_named(inquiry, scope))
            continue;
        suggest_functions(&suggestions, scope->module);
        if (!module_symbols(scope->module)->has_full_table &&
            (scope->is_executable || *inquiry->description->module))
            stripped = module_name(scope->module);
    }
    text_printf(&inquiry->text, "no function matches '%s'", function);
    if (!offer(&inquiry->text, &suggestions) && !stripped)
        text_append_string(&inquiry->text, "; the compiler may have inlined it");
    if (stripped)
        text_printf(&inquiry->text,
                    "\n%s is stripped, so only the functions that it exports have names; "
                    "install its debug symbols, or use uprobe:PATH:0xOFFSET",
                    stripped);
}

// Returns whether a library that is loaded later might help.
static bool explain_function(struct inquiry *inquiry)
{
    const struct description *description = inquiry->description;
    SCOPED_MEMORY char *function = memory_copy_string(description->function);
    char *plus = strrchr(function, '+');
    uint64_t offset;
    if (plus && points_parse_number(plus + 1, 10, &offset) && uprobe_provider.claims(description))
        *plus = '\0';
    if (find_holder(inquiry, function, true)) {
        text_append_string(&inquiry->text,
                           "no function that it names has an instruction at such an offset");
        return false;
    }
    const struct scope *elsewhere = find_holder(inquiry, function, false);
    if (elsewhere)
        text_printf(&inquiry->text, "'%s' is not in %s but in %s", function, description->module,
                    module_name(elsewhere->module));
    else
        explain_unknown_function(inquiry, function);
    return !elsewhere && pattern_is_wild(description->module);
}

void providers_explain_mismatch(const struct description *description, const struct scope *scopes,
                                size_t scope_count, struct error *error)
{
    struct inquiry inquiry = {description, scopes, scope_count, {0}};
    if (!providers_check_available(description, error))
        return;
    if (!providers_explain_own(description, &inquiry.text) && !providers_need_process(description))
        explain_form(&inquiry.text, description);
    else if (!inquiry.text.length && !explain_process(&inquiry) &&
             (explain_module(&inquiry) || explain_function(&inquiry)))
        text_append_string(&inquiry.text,
                           "\nif it is in a library that will be loaded later, add -Z");
    error_set(error, "%s", text_string(&inquiry.text));
    text_deinit(&inquiry.text);
}
