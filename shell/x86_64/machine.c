#include "shell/inspect/machine.h"

#include "lang/runtime/machine.h"

#include <string.h>

#define GENERAL(name, NAME)                                                                        \
    {                                                                                              \
        name, UREG_##NAME, (NAME) == RSP || (NAME) == RBP,                                         \
            offsetof(struct registers, general[NAME])                                              \
    }

const struct named_register machine_registers[] = {
    GENERAL("rax", RAX),
    GENERAL("rbx", RBX),
    GENERAL("rcx", RCX),
    GENERAL("rdx", RDX),
    GENERAL("rsi", RSI),
    GENERAL("rdi", RDI),
    GENERAL("rbp", RBP),
    GENERAL("rsp", RSP),
    GENERAL("r8", R8),
    GENERAL("r9", R9),
    GENERAL("r10", R10),
    GENERAL("r11", R11),
    GENERAL("r12", R12),
    GENERAL("r13", R13),
    GENERAL("r14", R14),
    GENERAL("r15", R15),
    {"rip", UREG_RIP, true, offsetof(struct registers, pc)},
    {"eflags", UREG_FLAGS, false, offsetof(struct registers, flags)},
    {0},
};

const char machine_vector_prefix[] = "xmm";

const struct register_alias machine_aliases[] = {
    {"pc", UREG_RIP}, {"sp", UREG_RSP}, {"fp", UREG_RBP}, {"rflags", UREG_FLAGS}, {0}};

// clang takes a narrow argument to be extended to 32 bits, and writing those clears the rest.
uint64_t machine_widen(uint64_t value, size_t size)
{
    return size < sizeof value ? (uint32_t)value : value;
}

bool machine_spell_flags(const struct named_register *which, uint64_t value, struct text *out)
{
    static const char *const names[] = {[0] = "CF", [2] = "PF", [4] = "AF",  [6] = "ZF", [7] = "SF",
                                        [8] = "TF", [9] = "IF", [10] = "DF", [11] = "OF"};
    if (which->ureg != UREG_FLAGS)
        return false;
    text_append_string(out, "[");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && value >> i & 1)
            text_printf(out, " %s", names[i]);
    text_append_string(out, " ]");
    return true;
}

// A jmp_buf's pointers are mixed with a guard from the thread's control block, and rotated.
static uint64_t unmangle(uint64_t word, uint64_t guard)
{
    enum { ROTATION = 17 };
    return (word >> ROTATION | word << (64 - ROTATION)) ^ guard;
}

uint64_t machine_longjmp_destination(const struct registers *registers, struct memory_reader memory,
                                     uint64_t guard_address, uint64_t *sp)
{
    (void)guard_address;
    enum { GUARD_OFFSET = 0x30, SP_OFFSET = 6 * 8, PC_OFFSET = 7 * 8 };
    const uint64_t buffer = registers->general[RDI];
    const uint64_t guard = machine_word_at(memory, registers->thread_pointer + GUARD_OFFSET);
    *sp = unmangle(machine_word_at(memory, buffer + SP_OFFSET), guard);
    return guard ? unmangle(machine_word_at(memory, buffer + PC_OFFSET), guard) : 0;
}
