// The kernel's names for the registers of x86-64, each with its spelling in D.
#include "lang/uprobe/reader.h"

#include <string.h>

static const struct uprobe_register registers[] = {
    {"sp", "uregs[R_SP]", "(uregs[R_SP] + 8)", false},
    {"ip", "uregs[R_PC]", "*(uint64_t *)uregs[R_SP]", true},
    {"ax", .expression = "uregs[R_RAX]"},
    {"bx", .expression = "uregs[R_RBX]"},
    {"cx", .expression = "uregs[R_RCX]"},
    {"dx", .expression = "uregs[R_RDX]"},
    {"si", .expression = "uregs[R_RSI]"},
    {"di", .expression = "uregs[R_RDI]"},
    {"bp", .expression = "uregs[R_RBP]"},
    {"r8", .expression = "uregs[R_R8]"},
    {"r9", .expression = "uregs[R_R9]"},
    {"r10", .expression = "uregs[R_R10]"},
    {"r11", .expression = "uregs[R_R11]"},
    {"r12", .expression = "uregs[R_R12]"},
    {"r13", .expression = "uregs[R_R13]"},
    {"r14", .expression = "uregs[R_R14]"},
    {"r15", .expression = "uregs[R_R15]"},
    {"flags", .expression = "uregs[R_PS]"},
    {"cs", .expression = "uregs[R_CS]"},
    {"ss", .expression = "uregs[R_SS]"},
    {"orig_ax", .expression = "(uint64_t)-1"}, // no system call is under way
};

const struct uprobe_register *const uprobe_stack_pointer = &registers[0];
const struct uprobe_register *const uprobe_program_counter = &registers[1];
const char uprobe_register_names[] = "ax, bx, cx, dx, si, di, bp, sp, ip, flags and r8 to r15";

const struct uprobe_register *uprobe_register_find(const char *name)
{
    for (const struct uprobe_register *row = registers; row < registers + COUNT_OF(registers);
         row++)
        if (strcmp(name, row->name) == 0 || (name[0] == 'r' && strcmp(name + 1, row->name) == 0))
            return row;
    return NULL;
}
