#include "probes/elf/eh_frame.h"

#include "probes/elf/cpu.h"

#include <dwarf.h>

// What a common information entry (CIE) says about the entries that refer to it.
struct cie_info {
    uint8_t address_encoding, table_encoding;
    bool has_augmentation, is_signal_frame, is_understood;
    Dwarf_CIE common;
};

static struct cursor find_section(const struct elf_file *file)
{
    const struct section *section = elf_file_section(file, ".eh_frame");
    if (section)
        return cursor_at(file, section->header.sh_addr, section->header.sh_size);
    if (!file->eh_frame_header)
        return (struct cursor){.failed = true};
    struct cursor header = cursor_at(file, file->eh_frame_header, 16);
    const uint8_t encoding = cursor_unsigned(&header, 4) >> 8;
    const uint64_t address = cursor_encoded(&header, encoding);
    return header.failed ? header : cursor_at(file, address, SIZE_MAX);
}

static struct cie_info read_cie(const Dwarf_CIE *common)
{
    struct cie_info cie = {DW_EH_PE_absptr, DW_EH_PE_omit, common->augmentation[0] == 'z',
                           false,           false,         *common};
    struct cursor data = {common->augmentation_data, common->augmentation_data_size, 0, false};
    for (const char *letter = common->augmentation + cie.has_augmentation; *letter; letter++) {
        if (*letter == 'R')
            cie.address_encoding = cursor_unsigned(&data, 1);
        else if (*letter == 'L')
            cie.table_encoding = cursor_unsigned(&data, 1);
        else if (*letter == 'P')
            cursor_encoded(&data, cursor_unsigned(&data, 1));
        else if (*letter == 'S')
            cie.is_signal_frame = true;
        else
            data.failed = true;
    }
    cie.is_understood = !data.failed;
    return cie;
}

static bool read_program(struct cursor section, const struct map *cies, const Dwarf_FDE *raw,
                         struct unwind_program *program)
{
    const struct cie_info *cie = map_get(cies, raw->CIE_pointer);
    if (!cie || !cie->is_understood || raw->end < raw->start)
        return false;
    struct cursor cursor = {raw->start, raw->end - raw->start,
                            section.address + (raw->start - section.bytes), false};
    const uint64_t start = cursor_encoded(&cursor, cie->address_encoding);
    const uint64_t size = cursor_encoded(&cursor, cie->address_encoding & 0x0f);
    struct cursor extra = cursor_take(&cursor, cie->has_augmentation ? cursor_uleb128(&cursor) : 0);
    *program =
        (struct unwind_program){{{start, start + size}, .is_signal_frame = cie->is_signal_frame},
                                &cie->common,
                                cie->address_encoding,
                                cursor};
    if (extra.size && cie->table_encoding != DW_EH_PE_omit)
        program->entry.exception_table = cursor_encoded(&extra, cie->table_encoding);
    return !extra.failed;
}

static bool is_in_code(const struct elf_file *file, struct range range)
{
    const struct load_segment *segment = elf_file_segment_at(file, range.start);
    return segment && segment->executable && range.end > range.start &&
           range.end <= segment->range.end;
}

void unwind_each_program(const struct elf_file *file, const Elf_Data *debug_frame,
                         unwind_visitor *visit, void *context)
{
    const struct cursor section =
        debug_frame ? (struct cursor){debug_frame->d_buf, debug_frame->d_size, 0, false}
                    : find_section(file);
    SCOPED(map_deinit) struct map cies = {0}; // by offset in the section
    SCOPED(arena_deinit) struct arena arena = {0};
    Elf_Data data = {.d_buf = (void *)section.bytes, .d_size = section.size};
    const unsigned char *identity = (const unsigned char *)elf_getident(file->elf, NULL);
    for (Dwarf_Off at = 0, next = 0; identity && at < data.d_size; at = next) {
        Dwarf_CFI_Entry raw;
        struct unwind_program program;
        const int status = dwarf_next_cfi(identity, &data, !debug_frame, at, &next, &raw);
        if (status > 0 || next <= at)
            break;
        if (status == 0 && dwarf_cfi_cie_p(&raw)) {
            const struct cie_info cie = read_cie(&raw.cie);
            map_put(&cies, at, arena_copy(&arena, &cie, sizeof cie));
        } else if (status == 0 && read_program(section, &cies, &raw.fde, &program) &&
                   is_in_code(file, program.entry.range)) {
            visit(context, &program);
        }
    }
}

static void add_entry(void *context, const struct unwind_program *program)
{
    struct unwind *unwind = context;
    struct unwind_entry entry = program->entry;
    entry.previous = unwind->entries.count ? vector_last(&unwind->entries).range.start : 0;
    vector_push(&unwind->entries, entry);
}

void unwind_read(struct unwind *unwind, const struct elf_file *file)
{
    unwind_each_program(file, NULL, add_entry, unwind);
    vector_sort(&unwind->entries, compare_by_address);
    unwind->rules = unwind->entries.count ? dwarf_getcfi_elf(file->elf) : NULL;
}

void unwind_deinit(struct unwind *unwind)
{
    vector_deinit(&unwind->entries);
    dwarf_cfi_end(unwind->rules);
}

// How many entries start below the address.
static size_t entries_below(const struct unwind *unwind, uint64_t address)
{
    return vector_count_leading(entry, &unwind->entries, entry->range.start < address);
}

const struct unwind_entry *unwind_entry_at(const struct unwind *unwind, uint64_t address)
{
    const size_t count = entries_below(unwind, address + 1);
    const struct unwind_entry *entry = count ? &unwind->entries.items[count - 1] : NULL;
    return entry && range_contains(entry->range, address) ? entry : NULL;
}

static enum frame_state state_of(const Dwarf_Op *rule, size_t length)
{
    if (length != 1 || rule->atom != DW_OP_bregx)
        return length ? FRAME_ELSEWHERE : FRAME_UNKNOWN;
    if (rule->number != NUMBER_STACK)
        return rule->number == NUMBER_FRAME ? FRAME_PRESENT : FRAME_ELSEWHERE;
    const int64_t size = (int64_t)rule->number2;
    return size == RETURN_SLOT_SIZE  ? FRAME_ABSENT
           : size > RETURN_SLOT_SIZE ? FRAME_PRESENT
                                     : FRAME_UNKNOWN;
}

enum frame_state unwind_frame_at(const struct unwind *unwind, uint64_t address)
{
    SCOPED_MEMORY Dwarf_Frame *frame = NULL;
    Dwarf_Op *rule;
    size_t length;
    if (!unwind->rules || !unwind_entry_at(unwind, address) ||
        dwarf_cfi_addrframe(unwind->rules, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &rule, &length) != 0)
        return FRAME_UNKNOWN;
    return state_of(rule, length);
}

// The format is that of the C++ runtime's language-specific data, which C and Rust share.
static bool read_landing_pads(const struct elf_file *file, const struct unwind_entry *entry,
                              address_vector *pads)
{
    enum { HEADER_LIMIT = 64 };
    struct cursor header = cursor_at(file, entry->exception_table, HEADER_LIMIT);
    const uint8_t base_encoding = cursor_unsigned(&header, 1);
    const uint64_t base = base_encoding == DW_EH_PE_omit ? entry->range.start
                                                         : cursor_encoded(&header, base_encoding);
    if (cursor_unsigned(&header, 1) != DW_EH_PE_omit)
        cursor_uleb128(&header); // where the types are
    const uint8_t encoding = cursor_unsigned(&header, 1);
    const uint64_t size = cursor_uleb128(&header);
    if (header.failed || size == 0)
        return !header.failed;
    struct cursor sites = cursor_at(file, header.address, size);
    while (sites.size && !sites.failed) {
        const uint64_t start = cursor_encoded(&sites, encoding);
        cursor_encoded(&sites, encoding); // the length of the calls covered
        const uint64_t pad = cursor_encoded(&sites, encoding);
        cursor_uleb128(&sites); // the action
        // The parts of a function that clang has split share a table, each from its own header on.
        if (start >= entry->range.end - entry->range.start && base_encoding != DW_EH_PE_omit)
            return true;
        if (pad && !sites.failed)
            vector_push(pads, base + pad);
    }
    return !sites.failed;
}

bool unwind_landing_pads(const struct unwind *unwind, const struct elf_file *file,
                         struct range range, address_vector *pads)
{
    bool is_sound = true;
    for (size_t i = entries_below(unwind, range.start); i < entries_below(unwind, range.end); i++)
        if (unwind->entries.items[i].exception_table)
            is_sound &= read_landing_pads(file, &unwind->entries.items[i], pads);
    return is_sound;
}
