// The names of the registers, and the types that are particular to this processor.
#include "lang/compile/functions.h"

// clang-format off
const struct constant register_constants[] = {
    {"R_R15", UREG_R15}, {"R_R14", UREG_R14}, {"R_R13", UREG_R13}, {"R_R12", UREG_R12},
    {"R_RBP", UREG_RBP}, {"R_RBX", UREG_RBX}, {"R_R11", UREG_R11}, {"R_R10", UREG_R10},
    {"R_R9", UREG_R9}, {"R_R8", UREG_R8}, {"R_RAX", UREG_RAX}, {"R_RCX", UREG_RCX},
    {"R_RDX", UREG_RDX}, {"R_RSI", UREG_RSI}, {"R_RDI", UREG_RDI}, {"R_ORIG_RAX", UREG_ORIG_RAX},
    {"R_RIP", UREG_RIP}, {"R_CS", UREG_CS}, {"R_RSP", UREG_RSP}, {"R_SS", UREG_SS},
    {"R_RFL", UREG_FLAGS}, {"R_EFL", UREG_FLAGS}, {"R_EAX", UREG_RAX}, {"R_EBX", UREG_RBX},
    {"R_ECX", UREG_RCX}, {"R_EDX", UREG_RDX}, {"R_ESI", UREG_RSI}, {"R_EDI", UREG_RDI},
    {"R_EBP", UREG_RBP}, {"R_ESP", UREG_RSP}, {"R_EIP", UREG_RIP}, {"R_UESP", UREG_RSP},
    {"R_DS", UREG_DS}, {"R_ES", UREG_ES}, {"R_FS", UREG_FS}, {"R_GS", UREG_GS},
    {"R_TRAPNO", UREG_TRAPNO}, {"R_ERR", UREG_ORIG_RAX},

    // These mean the same on every processor.
    {"R_PC", UREG_RIP}, {"R_SP", UREG_RSP}, {"R_FP", UREG_RBP}, {"R_PS", UREG_FLAGS},
    {"R_G", UREG_R14}, {"R_R0", UREG_RAX}, {"R_R1", UREG_RDX},
    {0},
};
// clang-format on

const char machine_declarations[] = "typedef struct {"
                                    "    unsigned gp_offset, fp_offset;"
                                    "    void *overflow_arg_area, *reg_save_area;"
                                    "} __builtin_va_list[1];";
