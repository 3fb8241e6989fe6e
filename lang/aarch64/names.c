// The names of the registers, and the types that are particular to this processor.
#include "lang/compile/functions.h"

// clang-format off
#define NUMBERED(n) {"R_X" #n, X##n}
const struct constant register_constants[] = {
    NUMBERED(0), NUMBERED(1), NUMBERED(2), NUMBERED(3), NUMBERED(4), NUMBERED(5), NUMBERED(6),
    NUMBERED(7), NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11), NUMBERED(12), NUMBERED(13),
    NUMBERED(14), NUMBERED(15), NUMBERED(16), NUMBERED(17), NUMBERED(18), NUMBERED(19),
    NUMBERED(20), NUMBERED(21), NUMBERED(22), NUMBERED(23), NUMBERED(24), NUMBERED(25),
    NUMBERED(26), NUMBERED(27), NUMBERED(28), NUMBERED(29), NUMBERED(30),
    {"R_LR", UREG_LINK}, {"R_PSTATE", UREG_FLAGS},
    // These mean the same on every processor.
    {"R_PC", UREG_PC}, {"R_SP", UREG_STACK}, {"R_FP", UREG_FRAME}, {"R_PS", UREG_FLAGS},
    {"R_G", X28}, {"R_R0", X0}, {"R_R1", X1},
    {0},
};
// clang-format on

const char machine_declarations[] = "typedef struct {"
                                    "    void *__stack, *__gr_top, *__vr_top;"
                                    "    int __gr_offs, __vr_offs;"
                                    "} __builtin_va_list;";
