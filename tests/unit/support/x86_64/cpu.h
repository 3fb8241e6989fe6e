// tests/unit/support/cpu.h for x86-64.
#pragma once

enum {
    FIRST_ARGUMENT = RDI,
    SECOND_ARGUMENT = RSI,
    FIRST_ARGUMENT_UREG = UREG_RDI,
    SECOND_ARGUMENT_UREG = UREG_RSI,
    FIRST_SPARE = R12,
    SECOND_SPARE = R13,
    THIRD_SPARE = RBX,
    PLAIN_FLAGS = 0x202,
    GUARD_SAVED = sizeof(uint64_t),
    GUARD_SHIFT = RED_ZONE + GUARD_SAVED,
    LARGEST_GENERAL_BODY = 117,
    LARGEST_COUNTING_BODY = 33,
    HAS_WHOLE_LEAN_TIER = true,
    LIBC_HAS_SIGNAL_RETURN = true,
    FOREIGN_MACHINE = EM_AARCH64,
};

#define VARIED_FLAGS UINT64_C(0xcd5) // those of arithmetic, and the direction

#define CODE_STEP "lea 1(%rdi), %rax;"
#define CODE_BRANCH "jz "
#define CODE_JUMP "jmp "
#define CODE_JUMP_INDIRECT "jmp *%rsi"
#define CODE_SYSTEM_CALL "syscall;"
#define CODE_SIGNAL_RETURN "mov $15, %rax; syscall"
#define CODE_UNDECODABLE ".byte 0x06"
#define CODE_PADDING ".fill 16, 1, 0xcc\n"
// 600 bytes. No jump fits in their middle if a thread may resume at each of them.
#define CODE_CRAMPED ".fill 600, 1, 0xfc;"
// A function with code after its epilogue, described as clang would.
#define CODE_AFTER_EPILOGUE                                                                        \
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp;"                    \
    ".cfi_def_cfa_register %rbp; jmp 2f; 1: pop %rbp; .cfi_def_cfa %rsp, 8; ret;"                  \
    "2: .cfi_def_cfa %rbp, 16; jmp 1b"
// In hex: where a return is, and where it ends, after three steps and a branch to another section.
#define CODE_RETURN_OFFSET "12"
#define CODE_END_OFFSET "13"

#define LOADER "ld-linux-x86-64.so.2"
#define GUARD_BRANCHES_OPTION "-fcf-protection"
#define PLAIN_BRANCHES_OPTION "-fcf-protection=none"
#define LONG_DOUBLE_RESULT "*x87 stack*"
