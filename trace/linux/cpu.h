// What the kernel's interfaces have that depends on the processor. Each processor's header defines:
//
// - struct thread_context: `cpu`, `system_call`, and whatever else trace/process/context.h needs;
// - the kernel's names and layouts: its architecture for seccomp, signal frames, perf's registers;
// - the sizes of the code that sonde puts in padding.
#pragma once

#include "disasm/cpu.h"

#include <linux/audit.h>
#include <signal.h>

#include CPU_HEADER(trace)
