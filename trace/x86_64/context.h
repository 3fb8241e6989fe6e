// What this folder's files share about a thread's registers.
#pragma once

#include "trace/process/context.h"

extern const enum reg system_call_registers[SYSTEM_CALL_ARGUMENTS];
struct user_regs_struct context_saved_registers(const struct thread_context *context);
