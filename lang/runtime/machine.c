#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"

uint64_t call_vector_word(struct context *context, uint64_t word)
{
    uint64_t value = 0;
    if (word >= VECTOR_WORDS)
        return context_fault(context, FAULT_BADINDEX, word);
    if (context->site && !host_vector_word(context, word, &value))
        return context_fault(context, FAULT_ILLOP, 0);
    return value;
}

uint64_t call_thread_pointer(struct context *context)
{
    return context->site ? host_thread_pointer(context) : 0;
}
