// The kernel's names for the registers of AArch64, each with its spelling in D.
#include "lang/uprobe/reader.h"

#include <string.h>

// clang-format off
#define NUMBERED(n) {"x" #n, .expression = "uregs[R_X" #n "]"}
static const struct uprobe_register registers[] = {
    {"sp", .expression = "uregs[R_SP]"},
    {"pc", "uregs[R_PC]", "uregs[R_LR]", false},
    {"lr", .expression = "uregs[R_LR]"},
    {"pstate", .expression = "uregs[R_PS]"},
    NUMBERED(0), NUMBERED(1), NUMBERED(2), NUMBERED(3), NUMBERED(4), NUMBERED(5), NUMBERED(6),
    NUMBERED(7), NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11), NUMBERED(12), NUMBERED(13),
    NUMBERED(14), NUMBERED(15), NUMBERED(16), NUMBERED(17), NUMBERED(18), NUMBERED(19),
    NUMBERED(20), NUMBERED(21), NUMBERED(22), NUMBERED(23), NUMBERED(24), NUMBERED(25),
    NUMBERED(26), NUMBERED(27), NUMBERED(28), NUMBERED(29), NUMBERED(30),
};
// clang-format on

const struct uprobe_register *const uprobe_stack_pointer = &registers[0];
const struct uprobe_register *const uprobe_program_counter = &registers[1];
const char uprobe_register_names[] = "x0 to x30, lr, sp, pc and pstate";

const struct uprobe_register *uprobe_register_find(const char *name)
{
    return array_find(row, registers, strcmp(name, row->name) == 0);
}
