#include "probes/wanted.h"

#include "probes/contents.h"
#include "probes/elf/debuginfod.h"
#include "probes/providers/providers.h"

#include <ctype.h>

static bool has_function(const struct description *description, const struct scope *scope)
{
    SCOPED_MEMORY char *function = providers_function_of(description);
    SCOPED_SEARCH struct function_search search = {0};
    if (providers_name_module(description, scope))
        search_functions(scope, function, &search);
    return search.matches.count;
}

void wanted_fetch_symbols(const struct description *description, const struct scope *scopes,
                          size_t scope_count)
{
    if (!debuginfod_is_set_up() || isdigit((unsigned char)*description->function) ||
        !(pid_provider.claims(description) || uprobe_provider.claims(description)))
        return;
    for (size_t i = 0; i < scope_count; i++)
        if (has_function(description, &scopes[i]))
            return;
    for (size_t i = 0; i < scope_count; i++)
        if (*description->module ? providers_name_module(description, &scopes[i])
                                 : scopes[i].is_executable)
            module_fetch_symbols(scopes[i].module);
}
