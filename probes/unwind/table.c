#include "probes/unwind/table.h"

#include "probes/elf/cpu.h"
#include "probes/elf/sections.h"
#include "probes/module/contents.h"
#include "probes/unwind/quirks.h"

uint64_t unwind_table_origin(const struct module *module)
{
    return module->file.segments.items[0].range.start;
}

// A function that switches stacks can be left only by its frame pointer.
static void add_go_row(struct rule_set *set, const struct go_function *function, uint64_t address,
                       int64_t frame_size)
{
    struct frame_rules rules = quirks_go_rules(function, frame_size);
    if (function->is_outermost)
        rules.columns[COLUMN_RETURN_ADDRESS].method = METHOD_UNDEFINED;
    const bool is_lost = function->switches_stacks && !function->is_outermost && !frame_size;
    rules_add(set, address, is_lost || frame_size < 0 ? NULL : &rules);
}

// Go's own table is there even when the program is stripped. It is a run of pairs: the change in
// the frame's size, with its sign in the lowest bit, and how many bytes of code have the new size.
static void add_go_function(struct rule_set *set, const struct go_table *table,
                            const struct go_function *function)
{
    enum { LONGEST_TABLE = 1 << 16 };
    struct cursor pairs = cursor_at(set->file, function->frame_sizes, LONGEST_TABLE);
    uint64_t address = function->range.start;
    uint32_t size = UINT32_MAX;
    rules_begin(set, function->range);
    if (quirks_add_go_switch(set, table, function))
        return;
    while (address < function->range.end) {
        const uint32_t change = cursor_uleb128(&pairs), length = cursor_uleb128(&pairs);
        if (!change || !length)
            break;
        size += change & 1 ? ~(change >> 1) : change >> 1;
        add_go_row(set, function, address, (int32_t)size);
        address += (uint64_t)length * GO_CODE_UNIT;
    }
    rules_add(set, address, NULL);
}

static void add_debug_frame(struct rule_set *set, struct arena *arena)
{
    Elf *elf = set->file->elf;
    Elf_Scn *section = section_named(elf, ".debug_frame");
    const Elf_Data *data = section ? section_contents(elf, section, arena) : NULL;
    if (data && data->d_buf)
        unwind_each_program(set->file, data, cfi_add_function, set);
}

// The loader's entry point has no description, and nothing called it.
static void add_entry_point(struct rule_set *set, const struct module *module)
{
    enum { LONGEST_ENTRY_CODE = 96 };
    const uint64_t entry = set->file->entry;
    if (!entry || !elf_file_is_code(set->file, entry))
        return;
    uint64_t end = UINT64_MAX;
    // A library's entry point is often just the start of its code.
    const char *name = module_soname(module);
    if (!name || !string_starts_with(name, "ld-") || rules_cover(set, entry, &end))
        return;
    struct frame_rules rules = rules_plain(UNWIND_STACK_POINTER, 0);
    rules.columns[COLUMN_RETURN_ADDRESS].method = METHOD_UNDEFINED;
    rules_begin(set, (struct range){entry, min_u64(end, entry + LONGEST_ENTRY_CODE)});
    rules_add(set, entry, &rules);
}

struct unwind_table *unwind_table_build(struct module *module)
{
    struct rule_set set = {&module->file, .origin = unwind_table_origin(module)};
    unwind_each_program(set.file, NULL, cfi_add_function, &set);
    if (module_is_go(module) && module_symbols(module))
        vector_each(function, &module->go.functions)
            add_go_function(&set, &module->go, function);
    if (!module->go.functions.count)
        add_debug_frame(&set, &module->arena);
    vector_each(section, &module->file.sections)
        if (section->header.sh_flags & SHF_EXECINSTR)
            quirks_add_section(&set, section);
    add_entry_point(&set, module);
    return rules_finish(&set);
}
