// Where the C and Go calling conventions put a signature's parameters and result.
#include "probes/elf/cpu.h"
#include "probes/locations/machine.h"
#include "tools/functions/signature.h"

const struct signature signature_raw = {.count = 6};

static struct target_value place_at(struct arena *arena, const struct type *type,
                                    enum fragment_kind kind, const struct term *term)
{
    struct target_value value = {.type = type};
    value_set_whole(arena, &value, kind, term);
    return value;
}

void signature_place(const struct signature *signature, bool is_go, struct arena *arena,
                     struct target_value *values)
{
    static const enum dwarf_register in_c[] = {ARGUMENT_NUMBERS};
    static const enum dwarf_register in_go[] = {GO_ARGUMENT_NUMBERS};
    const enum dwarf_register *integers = is_go ? in_go : in_c;
    const size_t most_integers = is_go ? COUNT_OF(in_go) : COUNT_OF(in_c);
    const size_t most_vectors = is_go ? GO_VECTOR_ARGUMENTS : VECTOR_ARGUMENTS;
    size_t integer = 0, vector = 0, offset = is_go ? GO_ARGUMENTS_OFFSET : 0;
    for (size_t i = 0; i < signature->count; i++) {
        const struct signature_parameter *parameter = &signature->parameters[i];
        const struct type *type = parameter->type ? parameter->type : &decode_untyped_word;
        const bool is_float = type->kind == TYPE_FLOAT;
        if (is_float ? vector < most_vectors : integer < most_integers) {
            const uint64_t number = is_float ? NUMBER_FIRST_VECTOR + vector++ : integers[integer++];
            values[i] =
                place_at(arena, type, FRAGMENT_COMPUTED, machine_register(arena, number, 0));
        } else {
            offset = align_up(offset, is_go ? type->size : sizeof(uint64_t));
            values[i] = place_at(arena, type, FRAGMENT_IN_MEMORY,
                                 term_offset(arena, machine_entry_frame(arena), offset));
            offset += type->size;
        }
        values[i].name = parameter->name;
    }
}

struct target_value signature_place_result(const struct type *type, struct arena *arena)
{
    return place_at(
        arena, type, FRAGMENT_COMPUTED,
        machine_register(arena, type->kind == TYPE_FLOAT ? NUMBER_FIRST_VECTOR : NUMBER_RESULT, 0));
}
