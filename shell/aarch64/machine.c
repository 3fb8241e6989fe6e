#include "shell/inspect/machine.h"
#include "lang/runtime/machine.h"

// clang-format off
#define GENERAL(n) {"x" #n, (enum ureg)X##n, (n) >= 29, offsetof(struct registers, general[n])}
const struct named_register machine_registers[] = {
    GENERAL(0), GENERAL(1), GENERAL(2), GENERAL(3), GENERAL(4), GENERAL(5), GENERAL(6), GENERAL(7),
    GENERAL(8), GENERAL(9), GENERAL(10), GENERAL(11), GENERAL(12), GENERAL(13), GENERAL(14),
    GENERAL(15), GENERAL(16), GENERAL(17), GENERAL(18), GENERAL(19), GENERAL(20), GENERAL(21),
    GENERAL(22), GENERAL(23), GENERAL(24), GENERAL(25), GENERAL(26), GENERAL(27), GENERAL(28),
    GENERAL(29), GENERAL(30),
    {"sp", UREG_STACK, true, offsetof(struct registers, general[SP])},
    {"pc", UREG_PC, true, offsetof(struct registers, pc)},
    {"cpsr", UREG_FLAGS, false, offsetof(struct registers, flags)},
    {0},
};
// clang-format on

const struct register_alias machine_aliases[] = {
    {"fp", UREG_FRAME}, {"lr", UREG_LINK}, {"pstate", UREG_FLAGS}, {0}};
const char machine_vector_prefix[] = "v";

// Writing the low half of a register clears the rest.
uint64_t machine_widen(uint64_t value, size_t size)
{
    return size < sizeof value ? (uint32_t)value : value;
}

bool machine_spell_flags(const struct named_register *which, uint64_t value, struct text *out)
{
    static const char names[] = "NZCV";
    if (which->ureg != UREG_FLAGS)
        return false;
    text_append_string(out, "[");
    for (size_t i = 0; names[i]; i++)
        if (value >> (31 - i) & 1)
            text_printf(out, " %c", names[i]);
    text_append_string(out, " ]");
    return true;
}

// glibc mixes both words with a guard. musl does not.
uint64_t machine_longjmp_destination(const struct registers *registers, struct memory_reader memory,
                                     uint64_t guard_address, uint64_t *sp)
{
    enum { PC_OFFSET = 11 * 8, SP_OFFSET = 13 * 8 };
    const uint64_t buffer = registers->general[X0],
                   saved = machine_word_at(memory, buffer + SP_OFFSET);
    const uint64_t guard = saved >> ADDRESS_BITS ? machine_word_at(memory, guard_address) : 0;
    *sp = saved ^ guard;
    return *sp >> ADDRESS_BITS
               ? 0
               : address_unsigned(machine_word_at(memory, buffer + PC_OFFSET) ^ guard);
}
