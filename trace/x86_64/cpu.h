// trace/linux/cpu.h for x86-64.
#pragma once

#include <sys/user.h>

#define SYSTEM_CALL_ARCHITECTURE AUDIT_ARCH_X86_64

struct thread_context {
    struct registers cpu;
    long system_call; // the one that the thread is in, or -1
    struct user_regs_struct others;
};

enum {
    BREAKPOINT_ADVANCE = BREAKPOINT_LENGTH, // of the pc, as the trap is reported
    BREAKPOINT_SIGNAL_CODE = SI_KERNEL,
    SIGNAL_FRAME_WORDS = 18,
    SIGNAL_FRAME_REGISTERS = 15,
    SIGNAL_FRAME_REGISTERS_AT = -SIGNAL_FRAME_REGISTERS,
    CONTINUATION_PAD_SIZE = 96,
    // The general registers, the pc and the flags, as asm/perf_regs.h numbers them.
    PERF_REGISTER_COUNT = 18,
    SLEEPER_SHOWS_STACK = true,     // /proc has enough of its registers
    WATCHPOINT_TRAPS_EARLY = false, // before its instruction has run
};

#define PERF_REGISTER_MASK 0xff03ff
