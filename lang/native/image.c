#include "lang/native/image.h"

#include <string.h>

enum { IMAGE_ALIGNMENT = 64 };

__asm__(".pushsection .rodata\n"
        ".globl runtime_image, runtime_image_end\n"
        ".hidden runtime_image, runtime_image_end\n"
        "runtime_image: .incbin \"runtime.bin\"\n"
        "runtime_image_end:\n"
        ".popsection");

extern const uint8_t runtime_image[], runtime_image_end[];

uint64_t image_emit(struct assembler *as)
{
    asm_align(as, IMAGE_ALIGNMENT);
    const uint64_t address = asm_here(as);
    asm_bytes(as, runtime_image, (uintptr_t)runtime_image_end - (uintptr_t)runtime_image);
    return address;
}

uint32_t image_offset(enum image_export function)
{
    uint32_t offset = 0;
    memcpy(&offset, runtime_image + function * sizeof offset, sizeof offset);
    return offset;
}
