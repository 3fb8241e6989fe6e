// Joins a module's file to the analysis of machine code, which knows nothing of ELF.
#include "probes/module/contents.h"

#include <string.h>

#include "disasm/idioms.h"

enum { STEP = 64 * 1024 };

static struct range code_span(const struct elf_file *file)
{
    struct range span = {UINT64_MAX, 0};
    vector_each(segment, &file->segments)
        if (segment->executable)
            span = (struct range){min_u64(span.start, segment->range.start), segment->range.end};
    return span;
}

static void scan_pointers(const uint8_t *bytes, size_t size, uint64_t address, struct range span,
                          struct address_set *places)
{
    uint64_t word;
    for (size_t at = align_up(address, sizeof word) - address; at + sizeof word <= size;
         at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (range_contains(span, word))
            address_set_add(places, word);
    }
}

struct branch_scan {
    const struct code *code;
    struct range span;
    struct address_set *places;
};

static void note_branch(void *context, uint64_t from, uint64_t to)
{
    const struct branch_scan *scan = context;
    if (!range_contains(scan->span, to) || address_set_has(scan->places, to))
        return;
    const struct piece *piece = code_piece_at(scan->code, from);
    if (!piece || !range_contains(piece->range, to))
        address_set_add(scan->places, to);
}

static bool scan_segment(const struct module *module, const struct load_segment *segment,
                         bool holds_pointers, struct address_set *places)
{
    enum { OVERLAP = LONG_REFERENCE_SIZE + sizeof(uint64_t) };
    const struct elf_file *file = &module->file;
    const struct range span = code_span(file);
    struct branch_scan branches = {&module->code, span, places};
    SCOPED_MEMORY uint8_t *buffer = memory_resize(NULL, STEP + OVERLAP, 1);
    for (uint64_t at = segment->range.start; at < segment->range.end; at += STEP) {
        const size_t size = min_u64(STEP + OVERLAP, segment->range.end - at);
        if (!elf_file_read(file, segment->file_offset + (at - segment->range.start), buffer, size))
            return false;
        if (segment->executable)
            idiom_scan_long(buffer, size, at, note_branch, &branches);
        if (holds_pointers)
            scan_pointers(buffer, size, at, span, places);
    }
    return true;
}

// Finds the places in the code that something in the module refers to, without decoding it: any
// bytes that could be a long branch or a pointer are taken for one.
static bool source_references(void *context, struct address_set *places)
{
    struct module *module = context;
    const struct elf_file *file = &module->file;
    const struct range span = code_span(file);
    const struct relocations *relocations = module_relocations(module);
    vector_each(piece, &module->code.pieces)
        address_set_add(places, piece->range.start);
    vector_each(symbol, &module->symbols.all)
        if (symbol->type != STT_TLS && range_contains(span, symbol->value))
            address_set_add(places, symbol->value);
    vector_each(relocation, &relocations->all)
        if (range_contains(span, relocation->r_addend))
            address_set_add(places, relocation->r_addend);
    vector_each(segment, &file->segments) {
        // In a position-independent file, only a word with a relocation can be a pointer.
        const bool holds_pointers =
            file->is_fixed || (relocations->has_packed && segment->writable);
        if ((segment->executable || holds_pointers) &&
            !scan_segment(module, segment, holds_pointers, places))
            return false;
    }
    return true;
}

static const uint8_t *source_bytes(void *context, uint64_t address, size_t size)
{
    return module_bytes(context, address, size);
}

static bool source_pointer(void *context, uint64_t address, uint64_t *value)
{
    struct module *module = context;
    return relocations_pointer_at(module_relocations(module), &module->file, address, value);
}

static enum frame_state source_frame_at(void *context, uint64_t address)
{
    const struct module *module = context;
    return unwind_frame_at(&module->unwind, address);
}

static bool source_landing_pads(void *context, struct range range, address_vector *pads)
{
    const struct module *module = context;
    return unwind_landing_pads(&module->unwind, &module->file, range, pads);
}

static bool source_is_stub(void *context, uint64_t address)
{
    return module_is_plt(context, address);
}

static bool source_is_between_sections(void *context, struct range range)
{
    const struct module *module = context;
    return module->file.sections.count &&
           !vector_find(each, &module->file.sections,
                        each->header.sh_flags & SHF_ALLOC &&
                            range.start < section_range(each).end &&
                            section_range(each).start < range.end) &&
           module_bytes(module, range.start, range.end - range.start);
}

struct code *module_code(struct module *module)
{
    static const struct code_source source = {
        source_bytes,   source_pointer,    source_frame_at,           source_landing_pads,
        source_is_stub, source_references, source_is_between_sections};
    struct code *code = &module->code;
    if (module->has_code)
        return code;
    *code = (struct code){.source = &source,
                          .context = module,
                          .is_fixed = module->file.is_fixed,
                          .guards_branches = elf_file_guards_branches(&module->file)};
    unwind_read(&module->unwind, &module->file);
    module_lay_out(module);
    code_init(code);
    module->has_code = true;
    module_find_hazards(module);
    return code;
}

struct effects *module_effects(struct module *module)
{
    if (!module->effects)
        module->effects = effects_create();
    return module->effects;
}

struct effect module_effect_of(struct module *module, const struct instruction *instruction)
{
    return effects_of(module_effects(module), instruction);
}

static const struct function *function_of(const struct module *module, const struct piece *piece)
{
    return &module->functions.items[piece - module->code.pieces.items];
}

const struct function *module_function_starting_at(struct module *module, uint64_t address)
{
    const struct piece *piece = code_piece_at(module_code(module), address);
    return piece && piece->range.start == address ? function_of(module, piece) : NULL;
}

// For a cold part that has no unwind entry and never jumps back.
static const struct function *owner_by_name(struct module *module, const struct function *part)
{
    const size_t length = symbol_cold_stem(part->name);
    vector_each(symbol, &module->symbols.all) {
        if (strncmp(symbol->name, part->name, length) != 0 || symbol->name[length])
            continue;
        const struct function *function = module_function_starting_at(module, symbol->value);
        if (function && flow_contains(module_flow(module, function), part->range.start))
            return function;
    }
    return part;
}

const struct function *module_function_at(struct module *module, uint64_t address)
{
    struct piece *piece = code_piece_at(module_code(module), address);
    if (!piece || module_is_plt(module, address))
        return NULL;
    piece = code_owner(&module->code, piece);
    const struct function *function = function_of(module, piece);
    return piece->is_cold ? owner_by_name(module, function) : function;
}

const struct function *module_function_named(struct module *module, const char *name)
{
    uint64_t address;
    return module_symbol(module, name, &address) ? module_function_at(module, address) : NULL;
}

const struct flow *module_flow(struct module *module, const struct function *function)
{
    struct piece *piece = &module->code.pieces.items[function - module->functions.items];
    const struct flow *flow = code_flow(&module->code, piece);
    if (function->refusal)
        piece->flow->incomplete = function->refusal;
    return flow;
}

const struct flow *module_flow_at(struct module *module, uint64_t address)
{
    const struct function *function = module_function_at(module, address);
    return function ? module_flow(module, function) : NULL;
}

bool module_is_entered_midway(struct module *module, const struct function *function)
{
    enum { NEARBY = 64 };
    const struct range middle = {function->range.start + 1, function->range.end};
    for (const struct function *other = function;
         other != module->functions.items && other[-1].range.end + NEARBY > middle.start;) {
        other--;
        if (module_function_at(module, other->range.start) != other)
            continue;
        const struct flow *flow = module_flow(module, other);
        if (vector_find(exit, &flow->exits,
                        exit->kind == EXIT_TAIL && range_contains(middle, exit->target)))
            return true;
    }
    return false;
}

void module_choose_windows(struct module *module, const struct window_request *request,
                           window_vector *windows)
{
    windows_choose(module_code(module), request, windows);
}

bool module_edges_to_return(struct module *module, uint64_t address, incoming_edge_vector *ways)
{
    return edges_to_return(module_code(module), address, ways);
}
