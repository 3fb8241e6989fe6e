// trace/linux/cpu.h for AArch64.
#pragma once

#include "trace/linux/activity.h"

#define SYSTEM_CALL_ARCHITECTURE AUDIT_ARCH_AARCH64

enum call_phase {
    PHASE_ENTERING, // x0 is still the first argument
    PHASE_LEAVING,  // the kernel has yet to look at the result
    PHASE_LEFT,     // as at any pause or signal; it has rewound a call that is to be repeated
};

// One call at one place, as far as can be told.
struct call_mark {
    uint64_t pc, sp, first_argument;
    int64_t result;
};

// See trace/aarch64/context.c.
struct thread_context {
    struct registers cpu;
    long system_call; // the one that the thread is in, or -1
    uint64_t first_argument;
    enum call_phase phase;
    bool is_narrow; // it runs a 32-bit program
    // What the kernel has, so that only a change is stored.
    int kernel_call;
    uint64_t kernel_thread_pointer;
    bool kernel_resumes;      // it will have a call at the same pc go on by restart_syscall
    struct blockage seen;     // just before sonde interrupted it
    struct call_mark rewound; // by sonde, and not by the kernel
    struct call_mark handled; // ended by the last signal handler
    struct call_mark ended;   // the last that a call of sonde's may have followed
};

enum {
    BREAKPOINT_ADVANCE = 0, // of the pc, as the trap is reported
    BREAKPOINT_SIGNAL_CODE = TRAP_BRKPT,
    SIGNAL_FRAME_WORDS = 54,
    SIGNAL_FRAME_REGISTERS = 31,
    SIGNAL_FRAME_REGISTERS_AT = 18,
    CONTINUATION_PAD_SIZE = 144,
    // The general registers and the pc, as asm/perf_regs.h numbers them.
    PERF_REGISTER_COUNT = 33,
    SLEEPER_SHOWS_STACK = false,   // /proc lacks the link register
    WATCHPOINT_TRAPS_EARLY = true, // before its instruction has run
};

#define PERF_REGISTER_MASK ((UINT64_C(1) << PERF_REGISTER_COUNT) - 1)
