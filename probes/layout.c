// Cuts a module's code into pieces: first by its symbols, and where it has none by its unwind
// entries. A symbol without a size ends with its unwind entry, or else at whatever comes next.
#include "probes/contents.h"

struct start {
    uint64_t address;
    const struct symbol *symbol;
};

typedef VECTOR(struct start) start_vector;

bool module_is_code_symbol(const struct module *module, const struct symbol *symbol)
{
    const bool is_label = symbol->type == STT_NOTYPE && symbol->binding != STB_LOCAL;
    return (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || is_label) &&
           elf_file_is_code(&module->file, symbol->value);
}

static int compare_starts(const void *a, const void *b)
{
    return compare_u64(((const struct start *)a)->address, ((const struct start *)b)->address);
}

// Where the executable section that holds the address ends; the address itself if there is none.
static uint64_t section_end(const struct elf_file *file, uint64_t address)
{
    const uint64_t segment_end = elf_file_segment_at(file, address)->range.end;
    vector_each(section, &file->sections)
        if (section->header.sh_flags & SHF_EXECINSTR &&
            range_contains(section_range(section), address))
            return min_u64(section_range(section).end, segment_end);
    return file->sections.count ? address : segment_end;
}

struct builder {
    struct module *module;
    uint64_t covered; // the furthest end of a piece so far
};

static void add_piece(struct builder *builder, struct piece piece, const char *name)
{
    struct module *module = builder->module;
    if (piece.range.end <= piece.range.start)
        return;
    if (module->code.pieces.count && vector_last(&module->code.pieces).is_guessed) {
        struct range *last = &vector_last(&module->code.pieces).range;
        last->end = min_u64(last->end, piece.range.start);
        vector_last(&module->functions).range = *last;
    }
    if (!piece.is_guessed)
        builder->covered = max_u64(builder->covered, piece.range.end);
    vector_push(&module->code.pieces, piece);
    vector_push(&module->functions,
                (struct function){.name = name,
                                  .range = piece.range,
                                  .is_go = go_function_at(&module->go, piece.range.start) != NULL});
}

// Adds the piece for the aliases that share the first start, and returns the start after them.
static const struct start *add_named(struct builder *builder, const struct start *start,
                                     const struct start *end)
{
    const struct module *module = builder->module;
    const uint64_t address = start->address;
    const struct symbol *best = start->symbol;
    uint64_t size = 0;
    bool is_function = false;
    for (; start < end && start->address == address; start++) {
        size = max_u64(size, start->symbol->size);
        is_function |= start->symbol->type != STT_NOTYPE;
        if (start->symbol != best && symbol_compare_aliases(start->symbol, best) < 0)
            best = start->symbol;
    }
    if (!is_function && address < builder->covered)
        return start;
    struct piece piece = {.range = {address, section_end(&module->file, address)},
                          .is_named = true};
    piece.is_cold = symbol_cold_stem(best->name) && !go_function_at(&module->go, address);
    const struct unwind_entry *entry = size ? NULL : unwind_entry_at(&module->unwind, address);
    if (size)
        piece.range.end = address + min_u64(size, piece.range.end - address);
    else if (entry)
        piece.range.end = entry->range.end;
    else if (address < builder->covered)
        piece.range.end = builder->covered;
    else
        piece.is_guessed = true;
    add_piece(builder, piece, best->name);
    return start;
}

static void add_unnamed(struct builder *builder, const struct unwind_entry *entry)
{
    const struct code *code = &builder->module->code;
    const bool is_taken =
        code->pieces.count && vector_last(&code->pieces).range.start == entry->range.start;
    // The entry of a signal trampoline starts a byte early, in the middle of some padding.
    if (entry->range.start >= builder->covered && !is_taken && !entry->is_signal_frame)
        add_piece(builder, (struct piece){.range = entry->range}, NULL);
}

static void link_predecessors(struct module *module)
{
    vector_each(entry, &module->unwind.entries) {
        struct piece *piece = code_piece_at(&module->code, entry->range.start);
        if (piece && piece->range.start == entry->range.start &&
            (!piece->is_named || piece->is_cold))
            piece->predecessor = code_piece_at(&module->code, entry->previous);
    }
}

void module_lay_out(struct module *module)
{
    const struct symbols *symbols = module_symbols(module);
    SCOPED_VECTOR start_vector starts = {0};
    vector_reserve(&starts, symbols->all.count);
    vector_each(symbol, &symbols->all)
        if (module_is_code_symbol(module, symbol))
            vector_push(&starts, (struct start){symbol->value, symbol});
    vector_sort(&starts, compare_starts);

    struct builder builder = {.module = module};
    const struct start *next = starts.items, *end = next + starts.count;
    vector_each(entry, &module->unwind.entries) {
        while (next < end && next->address <= entry->range.start)
            next = add_named(&builder, next, end);
        add_unnamed(&builder, entry);
    }
    while (next < end)
        next = add_named(&builder, next, end);
    link_predecessors(module);
}
