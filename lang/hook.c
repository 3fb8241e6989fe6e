#include "lang/hook.h"

bool probe_needs_entry(const struct probe *probe)
{
    for (size_t i = 0; i < probe->clause_count; i++)
        if (probe->clauses[i]->needs & (NEEDS_DURATION | NEEDS_SELFTIME | NEEDS_CAPTURE))
            return true;
    return false;
}

static bool routine_reads_target(const struct routine *routine)
{
    for (size_t i = 0; routine && i < routine->length; i++) {
        const struct operation *operation = &routine->operations[i];
        const int64_t call = operation->opcode == OP_CALL ? operation->immediate : CALL_COUNT;
        if (operation->opcode == OP_LOAD || call == CALL_COPY || call == CALL_COPYINSTR ||
            call == CALL_PUSH_BYTES)
            return true;
    }
    return false;
}

bool clause_reads_target(const struct clause *clause)
{
    return routine_reads_target(clause->body) || routine_reads_target(clause->capture);
}
