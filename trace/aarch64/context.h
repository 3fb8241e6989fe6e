// What this folder's files share about a thread's registers.
#pragma once

#include "trace/process/process.h"

#include <sys/user.h>

// As the thread would go on with no signal: with an interrupted call rewound.
struct user_regs_struct context_saved_registers(const struct thread_context *context);
// Returns how many bytes it has read, or 0.
size_t context_read_set(pid_t tid, unsigned set, void *bytes, size_t size);
bool context_write_set(pid_t tid, unsigned set, const void *bytes, size_t size);
// As liveness_dead_registers(), by the code of the thread's modules without any patch.
uint32_t context_dead_registers(const struct thread *thread, uint64_t pc);
