// Reads the few instructions by which code goes through a word that the loader fills: those of a
// PLT entry, and of __errno_location.
#include "probes/module/contents.h"

#include "base/text.h"
#include "disasm/idioms.h"
#include "probes/elf/cpu.h"

#include <string.h>

static void release_decoder(void *decoder)
{
    decoder_destroy(*(struct decoder **)decoder);
}

// A decoder can need to have seen the instructions before.
static struct decoder *decoder_of(struct module *module)
{
    static const struct module_cache key = {sizeof(struct decoder *), release_decoder};
    struct decoder **decoder = module_cache(module, &key);
    return *decoder = *decoder ?: decoder_create();
}

// Decodes without the cost of laying out the whole module.
static bool decode_at(struct module *module, uint64_t address, struct instruction *instruction)
{
    const struct load_segment *segment = elf_file_segment_at(&module->file, address);
    if (!segment || !segment->executable)
        return false;
    const size_t size = min_u64(INSTRUCTION_MAX_LENGTH, segment->range.end - address);
    const uint8_t *bytes = module_bytes(module, address, size);
    return bytes && decoder_decode(decoder_of(module), bytes, size, address, instruction);
}

enum { STUB_LIMIT = 8 }; // instructions

uint64_t module_errno_slot(struct module *module)
{
    uint64_t at;
    struct instruction next;
    if (!module_symbol(module, "__errno_location", &at))
        return 0;
    for (size_t i = 0; i < STUB_LIMIT && decode_at(module, at, &next) && next.flow == FLOW_NEXT;
         i++) {
        if (next.relative_at && relocations_type_at(module_relocations(module), next.target) ==
                                    RELOCATION_THREAD_OFFSET)
            return next.target;
        at += next.length;
    }
    return 0;
}

// Static glibc has errno among the executable's thread-local variables. musl
// has it in the structure that the thread pointer points to.
int64_t module_errno_offset(struct module *module)
{
    GElf_Phdr segment;
    uint64_t at;
    if (module_symbol(module, "__libc_errno", &at) && !module_soname(module) &&
        elf_file_thread_segment(&module->file, &segment)) {
        return (int64_t)(machine_thread_block_offset(&segment) + at);
    }
    const uint8_t *code = module_symbol(module, "__errno_location", &at)
                              ? module_bytes(module, at, THREAD_MEMBER_CODE_SIZE)
                              : NULL;
    return code ? idiom_thread_member(code) : 0;
}

// With retpolines, an entry loads its word into a register and goes on to a thunk.
static bool follow_stub(struct module *module, uint64_t address, uint64_t *slot, bool *pushes)
{
    struct instruction next, load = {0};
    struct thunk thunk;
    *pushes = false;
    for (size_t i = 0; i < STUB_LIMIT && decode_at(module, address, &next); i++) {
        if (next.flow == FLOW_JUMP_INDIRECT && next.relative_at) {
            *slot = next.target;
            return true;
        }
        if (next.flow == FLOW_JUMP_INDIRECT) {
            *slot = load.target;
            return idiom_loads(&load, next.operand);
        }
        if (load.length && idiom_thunk_at(elf_file_source, &module->file, address, &thunk)) {
            *slot = load.target;
            return thunk.flow == FLOW_JUMP_INDIRECT && idiom_loads(&load, thunk.operand);
        }
        if (next.flow == FLOW_NEXT && next.relative_at && !idiom_takes_address(&next))
            load = next;
        if (next.flow != FLOW_NEXT && next.flow != FLOW_JUMP)
            return false;
        *pushes |= idiom_is_push(&next);
        address = next.flow == FLOW_JUMP ? next.target : instruction_end(&next);
    }
    return false;
}

// With no sections to go by, a PLT entry is nameless code that starts by pushing or by jumping
// through a word, and leaves through one that the loader fills with a function.
static bool looks_like_plt(struct module *module, uint64_t address)
{
    uint64_t slot;
    bool pushes;
    struct instruction first;
    const struct piece *piece = code_piece_at(module_code(module), address);
    if ((piece && piece->is_named) || !follow_stub(module, address, &slot, &pushes))
        return false;
    if (pushes)
        return slot == elf_file_dynamic(&module->file, DT_PLTGOT) + 2 * sizeof(uint64_t);
    if (!decode_at(module, address, &first) ||
        (first.flow != FLOW_JUMP_INDIRECT && !first.is_filler && RETURN_SLOT_SIZE != 0))
        return false;
    const unsigned type = relocations_type_at(module_relocations(module), slot);
    return type == RELOCATION_FUNCTION || type == RELOCATION_GLOBAL || type == RELOCATION_IFUNC;
}

bool module_is_plt(struct module *module, uint64_t address)
{
    const struct section *section = elf_file_code_section(&module->file, address);
    if (section)
        return string_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
    return !module->file.sections.count && looks_like_plt(module, address);
}

bool module_plt_slot(struct module *module, uint64_t address, uint64_t *slot, bool *binds)
{
    return module_is_plt(module, address) && follow_stub(module, address, slot, binds);
}
