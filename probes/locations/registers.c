#include "probes/elf/cpu.h"

#include "probes/locations/machine.h"
#include "probes/module/contents.h"

static const enum ureg general[] = {UREGS_BY_NUMBER};

const struct term *machine_register(struct arena *arena, uint64_t number, unsigned word)
{
    if (number < COUNT_OF(general) && word == 0)
        return term_leaf(arena, TERM_REGISTER, general[number]);
    if (number >= NUMBER_FIRST_VECTOR && number < REGISTER_NUMBERS && word < 2)
        return term_leaf(arena, TERM_VECTOR, (int64_t)(number - NUMBER_FIRST_VECTOR) * 2 + word);
    return NULL;
}

int machine_number_of(const struct term *term)
{
    if (term && term->kind == TERM_VECTOR)
        return NUMBER_FIRST_VECTOR + (int)term->value / 2;
    for (size_t i = 0; term && term->kind == TERM_REGISTER && i < COUNT_OF(general); i++)
        if (general[i] == term->value)
            return (int)i;
    return -1;
}

const struct term *machine_entry_frame(struct arena *arena)
{
    return term_offset(arena, machine_register(arena, NUMBER_STACK, 0), RETURN_SLOT_SIZE);
}

const struct term *machine_system_call_argument(struct arena *arena, size_t index)
{
    static const int arguments[] = {SYSTEM_CALL_NUMBERS};
    return machine_register(arena, arguments[index], 0);
}

const struct term *machine_system_call_result(struct arena *arena)
{
    return term_leaf(arena, TERM_REGISTER, UREG_RESULT);
}

// A library's block has a fixed place only if its code asks the loader for one.
static const struct term *library_block(struct arena *arena, const struct loaded_module *loaded)
{
    const Elf64_Rela *relocation =
        vector_find(each, &module_relocations(loaded->module)->all,
                    each->r_info == ELF64_R_INFO(0, RELOCATION_THREAD_OFFSET));
    if (!relocation)
        return NULL;
    const struct term *slot = term_constant(arena, loaded->bias + relocation->r_offset);
    const struct term *variable = term_binary(arena, term_leaf(arena, TERM_THREAD, 0), OP_ADD,
                                              term_load(arena, slot, sizeof(uint64_t)), false);
    return term_offset(arena, variable, -(uint64_t)relocation->r_addend);
}

const struct term *machine_thread_variable(struct arena *arena, const struct loaded_module *loaded,
                                           uint64_t offset)
{
    GElf_Phdr segment;
    if (!elf_file_thread_segment(&loaded->module->file, &segment))
        return NULL;
    // In a split unit gcc gives the address of the variable's first value instead.
    if (offset > segment.p_memsz)
        offset -= segment.p_vaddr;
    if (offset > segment.p_memsz)
        return NULL;
    if (!loaded->is_executable) {
        const struct term *block = library_block(arena, loaded);
        return block ? term_offset(arena, block, offset) : NULL;
    }
    return term_offset(arena, term_leaf(arena, TERM_THREAD, 0),
                       machine_thread_block_offset(&segment) + offset);
}
