#include "tests/unit/support/aarch64/sandbox.h"

#include <sys/mman.h>

enum { WORD = sizeof(uint64_t), PAIR = 2 * WORD };

uint8_t *sandbox_memory(void)
{
    static uint8_t *memory;
    if (!memory)
        memory = mmap(NULL, SANDBOX_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

// The address of the struct registers waits at the top of the stack, with a spare word.
struct assembler sandbox_begin(size_t offset)
{
    struct assembler as = {.origin = (uintptr_t)sandbox_memory() + offset};
    for (unsigned reg = X19; reg < X30; reg += 2)
        asm_store_pair(&as, at_reg(SP, -PAIR), reg, reg + 1, INDEX_BEFORE);
    asm_store_pair(&as, at_reg(SP, -PAIR), X0, X0, INDEX_BEFORE);
    asm_load(&as, X1, at_reg(X0, offsetof(struct registers, flags)));
    asm_write_flags(&as, X1);
    for (unsigned reg = SP; reg-- > X0;)
        asm_load(&as, reg, at_reg(X0, (int64_t)reg * WORD));
    return as;
}

void sandbox_finish(struct assembler *as)
{
    asm_store(as, at_reg(SP, WORD), X0);
    asm_load(as, X0, at_reg(SP, 0));
    for (unsigned reg = X1; reg < SP; reg++)
        asm_store(as, at_reg(X0, (int64_t)reg * WORD), reg);
    asm_load_pair(as, X2, X1, at_reg(SP, PAIR), INDEX_AFTER);
    asm_store(as, at_reg(X0, 0), X1);
    asm_read_flags(as, X1);
    asm_store(as, at_reg(X0, offsetof(struct registers, flags)), X1);
    for (unsigned reg = X29; reg >= X19; reg -= 2)
        asm_load_pair(as, reg, reg + 1, at_reg(SP, PAIR), INDEX_AFTER);
    asm_return(as, X30);
    assert_false(as->out_of_reach);
    memcpy((void *)as->origin, as->bytes.items, as->bytes.count);
    __builtin___clear_cache((char *)as->origin, (char *)asm_here(as));
}

// It is not compiled code, so it has none of the signature that a sanitizer looks for.
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
struct registers
sandbox_run(const struct assembler *as, struct registers before)
{
    ((void (*)(struct registers *))as->origin)(&before);
    return before;
}

struct registers sandbox_random_registers(uint64_t *seed)
{
    struct registers registers = {.flags = rig_random(seed) & VARIED_FLAGS};
    for (unsigned reg = X0; reg < SP; reg++)
        registers.general[reg] = rig_random_value(seed);
    return registers;
}
