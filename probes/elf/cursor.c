#include "probes/elf/cursor.h"

#include <dwarf.h>
#include <string.h>

struct cursor cursor_at(const struct elf_file *file, uint64_t address, size_t limit)
{
    const struct load_segment *segment = elf_file_segment_at(file, address);
    const size_t size = segment ? min_u64(limit, segment->range.end - address) : 0;
    const uint8_t *bytes = elf_file_bytes(file, address, size);
    return (struct cursor){bytes, bytes ? size : 0, address, !bytes};
}

uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    const struct cursor number = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < number.size; i++)
        value |= (uint64_t)number.bytes[i] << 8 * i;
    return value;
}

struct cursor cursor_take(struct cursor *cursor, size_t size)
{
    cursor->failed |= size > cursor->size;
    if (cursor->failed)
        return (struct cursor){.failed = true};
    const struct cursor taken = {cursor->bytes, size, cursor->address, false};
    *cursor =
        (struct cursor){cursor->bytes + size, cursor->size - size, cursor->address + size, false};
    return taken;
}

const char *cursor_string(struct cursor *cursor)
{
    const size_t length = cursor->failed ? 0 : strnlen((const char *)cursor->bytes, cursor->size);
    const struct cursor string = cursor_take(cursor, length + 1);
    return string.failed ? "" : (const char *)string.bytes;
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
    const uint64_t sign = UINT64_C(1) << (min_u64(bits, 64) - 1);
    return (value ^ sign) - sign;
}

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned bits = 0; bits < 64; bits += 7) {
        const uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << bits;
        if (!(byte & 0x80))
            return is_signed ? extend_sign(value, bits + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
    return read_leb128(cursor, false);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)read_leb128(cursor, true);
}

uint64_t cursor_encoded(struct cursor *cursor, uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    const unsigned format = encoding & 0x07, base = encoding & 0x70;
    const bool is_signed = encoding & DW_EH_PE_signed;
    const uint64_t here = cursor->address;
    uint64_t value = 0;
    if (format == DW_EH_PE_uleb128)
        value = read_leb128(cursor, is_signed);
    else if (sizes[format])
        value = cursor_unsigned(cursor, sizes[format]);
    else
        cursor->failed = true;
    if (is_signed && sizes[format])
        value = extend_sign(value, 8 * sizes[format]);
    cursor->failed |= base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel;
    if (cursor->failed)
        return 0;
    return value && base == DW_EH_PE_pcrel ? here + value : value;
}
