// An IFUNC symbol names a resolver, which the loader calls to choose an implementation.
#include "probes/module/contents.h"

#include "disasm/idioms.h"
#include "probes/elf/cpu.h"

enum { HELPER_DEPTH = 2 };

static bool is_implementation(struct module *module, uint64_t resolver, uint64_t address)
{
    return address != resolver && module_function_starting_at(module, address) &&
           !module_is_plt(module, address);
}

// Whether the loader fills the word with the resolver's answer.
static bool is_slot_of(const struct module *module, const Elf64_Rela *relocation, uint64_t resolver)
{
    const unsigned type = ELF64_R_TYPE(relocation->r_info);
    if (type != RELOCATION_FUNCTION && type != RELOCATION_GLOBAL)
        return type == RELOCATION_IFUNC && (uint64_t)relocation->r_addend == resolver;
    return relocation_names_own(relocation, &module->file, resolver);
}

static bool add_chosen(const struct loaded_module *loaded, uint64_t resolver,
                       address_vector *addresses)
{
    const struct relocations *relocations = module_relocations(loaded->module);
    vector_each(relocation, &relocations->all) {
        uint64_t word;
        if (loaded->memory.read && is_slot_of(loaded->module, relocation, resolver) &&
            loaded->memory.read(loaded->memory.context, loaded->bias + relocation->r_offset, &word,
                                sizeof word) == sizeof word &&
            is_implementation(loaded->module, resolver, word - loaded->bias)) {
            vector_push(addresses, word - loaded->bias);
            return true;
        }
    }
    return false;
}

// The addresses that an instruction may put in a register.
static size_t mentioned_by(struct module *module, const struct instruction *instruction,
                           uint64_t addresses[2])
{
    addresses[0] = instruction->target;
    if (instruction->flow != FLOW_NEXT)
        return 0;
    if (idiom_takes_address(instruction))
        return 1;
    if (instruction->relative_at)
        return relocations_pointer_at(module_relocations(module), &module->file,
                                      instruction->target, addresses);
    return module->file.is_fixed ? idiom_constants(instruction, addresses) : 0;
}

// A resolver may leave the choice to a helper, which is searched only if it names none itself.
static void add_candidates(struct module *module, uint64_t resolver, uint64_t address, int depth,
                           address_vector *addresses)
{
    const struct function *function = module_function_starting_at(module, address);
    if (!function || module_is_plt(module, address))
        return;
    const struct flow *flow = module_flow(module, function);
    const size_t known = addresses->count;
    vector_each(instruction, &flow->instructions) {
        uint64_t mentioned[2];
        for (size_t i = mentioned_by(module, instruction, mentioned); i-- > 0;)
            if (is_implementation(module, resolver, mentioned[i]))
                vector_push(addresses, mentioned[i]);
    }
    const bool names_none = addresses->count == known;
    vector_each(instruction, &flow->instructions)
        if (depth > 0 && !flow_contains(flow, instruction->target) &&
            (instruction_is_direct_jump(instruction) ||
             (names_none && instruction->flow == FLOW_CALL)))
            add_candidates(module, resolver, instruction->target, depth - 1, addresses);
}

void module_ifunc_targets(const struct loaded_module *loaded, uint64_t resolver,
                          address_vector *addresses)
{
    if (!add_chosen(loaded, resolver, addresses))
        add_candidates(loaded->module, resolver, resolver, HELPER_DEPTH, addresses);
}
