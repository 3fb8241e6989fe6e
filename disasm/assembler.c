#include "disasm/assembler.h"

#include <string.h>

void asm_deinit(struct assembler *as)
{
    vector_deinit(&as->bytes);
}

uint64_t asm_here(const struct assembler *as)
{
    return as->origin + as->bytes.count;
}

void asm_bytes(struct assembler *as, const void *bytes, size_t size)
{
    vector_reserve(&as->bytes, as->bytes.count + size);
    if (size)
        memcpy(as->bytes.items + as->bytes.count, bytes, size);
    as->bytes.count += size;
}

void asm_integer(struct assembler *as, uint64_t value, size_t size)
{
    asm_bytes(as, &value, size);
}

void asm_align(struct assembler *as, size_t alignment)
{
    while (asm_here(as) % BREAKPOINT_LENGTH)
        asm_integer(as, 0, 1);
    while (asm_here(as) % alignment)
        asm_integer(as, BREAKPOINT_CODE, BREAKPOINT_LENGTH);
}
