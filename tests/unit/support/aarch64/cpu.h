// tests/unit/support/cpu.h for AArch64.
#pragma once

enum {
    FIRST_ARGUMENT = X0,
    SECOND_ARGUMENT = X1,
    FIRST_ARGUMENT_UREG = X0,
    SECOND_ARGUMENT_UREG = X1,
    FIRST_SPARE = X16, // which a guard saves on the stack
    SECOND_SPARE = X15,
    THIRD_SPARE = X19,
    PLAIN_FLAGS = 0,
    GUARD_SAVED = 48,
    GUARD_SHIFT = GUARD_SAVED + RED_ZONE,
    LARGEST_GENERAL_BODY = 120,
    LARGEST_COUNTING_BODY = 32,
    HAS_WHOLE_LEAN_TIER = false,
    LIBC_HAS_SIGNAL_RETURN = false, // it is in the vDSO
    FOREIGN_MACHINE = EM_X86_64,
};

#define VARIED_FLAGS UINT64_C(0xf0000000)

#define CODE_STEP "add x0, x0, #1;"
#define CODE_BRANCH "b.eq "
#define CODE_JUMP "b "
#define CODE_JUMP_INDIRECT "br x1"
#define CODE_SYSTEM_CALL "svc #0;"
#define CODE_SIGNAL_RETURN "mov x8, #139; svc #0"
#define CODE_UNDECODABLE ".byte 0x06"
#define CODE_PADDING ".fill 4, 4, 0\n"
// 600 bytes. No jump is put in their middle, since they use scalable vectors: ptrue p0.b.
#define CODE_CRAMPED ".rept 150; .inst 0x2518e3e0; .endr;"
// A function with code after its epilogue, described as clang would.
#define CODE_AFTER_EPILOGUE                                                                        \
    "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16;"                     \
    ".cfi_offset x30, -8; mov x29, sp; .cfi_remember_state; b 2f; 1: ldp x29, x30, [sp], #16;"     \
    ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30; ret; 2: .cfi_restore_state; b 1b"
// In hex: where a return is, and where it ends, after three steps and a branch to another section.
#define CODE_RETURN_OFFSET "10"
#define CODE_END_OFFSET "14"

#define LOADER "ld-linux-aarch64.so.1"
#define GUARD_BRANCHES_OPTION "-mbranch-protection=standard"
#define PLAIN_BRANCHES_OPTION "-mbranch-protection=none"
#define LONG_DOUBLE_RESULT "*"
