#include "lang/hook.h"

bool probe_needs_entry(const struct probe *probe)
{
    for (size_t i = 0; i < probe->clause_count; i++)
        if (probe->clauses[i]->needs & (NEEDS_DURATION | NEEDS_SELFTIME | NEEDS_CAPTURE))
            return true;
    return false;
}
