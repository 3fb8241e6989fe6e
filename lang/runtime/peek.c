// Reading what may not be there, without a fault.
#include "lang/runtime/calls.h"

uint64_t call_peek_string(struct context *context, uint64_t out, uint64_t address)
{
    if (!address || context->state.faulted)
        return 0;
    const uint64_t string = call_copyinstr(context, out, address, UINT64_MAX);
    const bool is_readable = !context->state.faulted;
    context->state.faulted = false;
    return is_readable ? string : 0;
}
