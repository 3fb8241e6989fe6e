// All that the shell knows of the processor. Each CPU has a machine.c.
#pragma once

#include "base/text.h"
#include "lang/program/hook.h"

enum { MACHINE_VECTOR_REGISTERS = 16, MACHINE_VECTOR_WORDS = 2 * MACHINE_VECTOR_REGISTERS };
enum { RETURN_ADDRESS_SIZE = 8 };

struct named_register {
    const char *name;
    enum ureg ureg;
    bool holds_address;
    size_t offset; // in struct registers
};

// In the order that they are shown in. It ends with a zeroed one.
extern const struct named_register machine_registers[];
extern const struct register_alias {
    const char *name;
    enum ureg ureg;
} machine_aliases[]; // likewise
extern const char machine_vector_prefix[];

// These give NULL if there is none. A name may also be "pc", "sp" or "fp".
const struct named_register *machine_register_named(const char *name, size_t length);
const struct named_register *machine_register_of(enum ureg ureg);
// The register of a raw argument.
const struct named_register *machine_argument(enum convention convention, bool is_returning,
                                              size_t index);
const struct named_register *machine_result(void);

uint64_t machine_get(const struct registers *registers, const struct named_register *which);
void machine_set(struct registers *registers, const struct named_register *which, uint64_t value);
uint64_t machine_stack_pointer(const struct registers *registers);
void machine_set_stack_pointer(struct registers *registers, uint64_t value);
uint64_t machine_thread_pointer(const struct registers *registers);
// A bit for each enum ureg, from a bit for each general register. The pc and the stack pointer
// are always known.
uint64_t machine_known_registers(uint32_t general);
// Whether those include all that a call preserves.
bool machine_knows_preserved(uint64_t known);
// Takes from a caller's registers its place, and those preserved ones that are `known`.
void machine_return_to(struct registers *registers, const struct registers *caller, uint64_t known);
// At the entry of __cxa_throw: where the name of the exception's type is, or 0.
uint64_t machine_thrown_type(const struct registers *registers, struct memory_reader memory);
// What a register must hold for an integer of this size, which has been extended to 64 bits.
uint64_t machine_widen(uint64_t value, size_t size);
// Appends the names of the flags that are set, if this is their register.
bool machine_spell_flags(const struct named_register *which, uint64_t value, struct text *out);

// D expressions for a thread and for its depth in its stack, by whether it runs Go. Go moves its
// stacks, and its goroutines among threads, so there a depth is counted from the top of the stack.
extern const struct step_terms {
    const char *identity, *position;
} machine_step_terms[2];

uint64_t machine_goroutine(const struct registers *registers);
uint64_t machine_goroutine_stack_top(const struct registers *registers,
                                     struct memory_reader memory);
// At the entry of glibc's longjmp: the address that it will go to, or 0, and the stack pointer
// there.
uint64_t machine_longjmp_destination(const struct registers *registers, struct memory_reader memory,
                                     uint64_t guard_address, uint64_t *sp);
// 0 if it cannot be read.
uint64_t machine_word_at(struct memory_reader memory, uint64_t address);
