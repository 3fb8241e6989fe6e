#include "shell/inspect/machine.h"

#include "lang/runtime/machine.h"

#include <string.h>

static bool is_named(const char *wanted, const char *name, size_t length)
{
    return strlen(wanted) == length && memcmp(wanted, name, length) == 0;
}

const struct named_register *machine_register_named(const char *name, size_t length)
{
    for (const struct register_alias *each = machine_aliases; each->name; each++)
        if (is_named(each->name, name, length))
            return machine_register_of(each->ureg);
    for (const struct named_register *each = machine_registers; each->name; each++)
        if (is_named(each->name, name, length))
            return each;
    return NULL;
}

const struct named_register *machine_register_of(enum ureg ureg)
{
    for (const struct named_register *each = machine_registers; each->name; each++)
        if (each->ureg == ureg)
            return each;
    return NULL;
}

static const struct named_register *general_register(size_t number)
{
    for (const struct named_register *each = machine_registers; each->name; each++)
        if (number < REG_COUNT &&
            each->offset == offsetof(struct registers, general) + number * sizeof(uint64_t))
            return each;
    return NULL;
}

const struct named_register *machine_argument(enum convention convention, bool is_returning,
                                              size_t index)
{
    return index < ARGUMENT_COUNT
               ? general_register(machine_argument_places(convention, is_returning)[index])
               : NULL;
}

const struct named_register *machine_result(void)
{
    return general_register(VALUE_RESULT);
}

uint64_t machine_get(const struct registers *registers, const struct named_register *which)
{
    uint64_t value;
    memcpy(&value, (const uint8_t *)registers + which->offset, sizeof value);
    return value;
}

void machine_set(struct registers *registers, const struct named_register *which, uint64_t value)
{
    memcpy((uint8_t *)registers + which->offset, &value, sizeof value);
}

uint64_t machine_stack_pointer(const struct registers *registers)
{
    return registers->general[REG_STACK];
}

void machine_set_stack_pointer(struct registers *registers, uint64_t value)
{
    registers->general[REG_STACK] = value;
}

uint64_t machine_thread_pointer(const struct registers *registers)
{
    return registers->thread_pointer;
}

uint64_t machine_known_registers(uint32_t general)
{
    uint64_t known = UINT64_C(1) << UREG_PC | UINT64_C(1) << UREG_STACK;
    for (size_t i = 0; i < REG_COUNT; i++)
        if (general & 1U << i)
            known |= UINT64_C(1) << general_register(i)->ureg;
    return known;
}

// With the stack pointer and the pc.
static uint64_t preserved(void)
{
    return machine_known_registers(UNWIND_PRESERVED);
}

bool machine_knows_preserved(uint64_t known)
{
    return !(preserved() & ~known);
}

void machine_return_to(struct registers *registers, const struct registers *caller, uint64_t known)
{
    for (const struct named_register *each = machine_registers; each->name; each++)
        if ((known & preserved()) >> each->ureg & 1)
            machine_set(registers, each, machine_get(caller, each));
}

uint64_t machine_word_at(struct memory_reader memory, uint64_t address)
{
    uint64_t word;
    return memory.read(memory.context, address, &word, sizeof word) == sizeof word ? word : 0;
}

// A std::type_info has its name after its vtable.
uint64_t machine_thrown_type(const struct registers *registers, struct memory_reader memory)
{
    return machine_word_at(memory,
                           machine_get(registers, machine_argument(CONVENTION_C, false, 1)) +
                               sizeof(uint64_t));
}

uint64_t machine_goroutine(const struct registers *registers)
{
    return registers->general[VALUE_GOROUTINE];
}

uint64_t machine_goroutine_stack_top(const struct registers *registers, struct memory_reader memory)
{
    return machine_word_at(memory, machine_goroutine(registers) + GOROUTINE_STACK_TOP);
}

const struct step_terms machine_step_terms[2] = {
    {"tid", "(int64_t)uregs[R_SP]"},
    {"uregs[R_G]", "(int64_t)(uregs[R_SP] - *(uint64_t *)(uregs[R_G] + 8))"},
};
