#include "lang/runtime/strings.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/host.h"
#include "lang/runtime/spaces.h"

#include <string.h>

// How much of a target's string is read before looking for its end.
enum { STRING_FIRST_PIECE = 64, STRING_LATER_PIECE = 1024 };

static struct string string_empty(void)
{
    return (struct string){(const uint8_t *)"", 0};
}

uint8_t *string_buffer(struct context *context, enum string_buffer buffer)
{
    const struct extent strings = context->env->settings.strings;
    return context_buffer(context, strings) + buffer * (strings.size / STRING_BUFFERS);
}

static void string_note_cut(struct context *context)
{
    if (context->cut_watch == CUT_COUNTED)
        context_lose(context, LOSS_STRING_CUT);
    else
        context->cut_watch = CUT_SEEN;
}

// Reads `needed` characters or up to a NUL, and then up to `wanted` if they are readable.
static struct string string_copy_in(struct context *context, uint64_t address, uint8_t *buffer,
                                    size_t needed, size_t wanted)
{
    size_t length = 0;
    while (length < wanted) {
        const uint64_t next = address + length;
        const size_t piece =
            min_u64(min_u64(wanted - length, length ? STRING_LATER_PIECE : STRING_FIRST_PIECE),
                    LEAST_PAGE_SIZE - next % LEAST_PAGE_SIZE);
        if (!host_read(context, next, buffer + length, piece)) {
            if (length >= needed)
                break;
            context_fault(context, FAULT_BADADDR, next);
            return string_empty();
        }
        const size_t found = strnlen((const char *)buffer + length, piece);
        length += found;
        if (found < piece)
            break;
    }
    return (struct string){buffer, length};
}

static __attribute__((noinline)) struct string string_fetch_most(struct context *context,
                                                                 uint64_t address,
                                                                 enum string_buffer buffer,
                                                                 uint64_t most)
{
    // One character past strsize tells whether the string is being cut.
    const size_t strsize = context->env->settings.strsize;
    const size_t wanted = min_u64(most, strsize + 1);
    const struct span rest = space_rest(context, address);
    struct string string = string_empty();
    if (rest.bytes)
        string = (struct string){rest.bytes,
                                 strnlen((const char *)rest.bytes, min_u64(rest.size, wanted))};
    else if (address < SPACE_TAG)
        string = string_copy_in(context, address, string_buffer(context, buffer),
                                min_u64(most, strsize), wanted);
    else
        context_fault(context, FAULT_BADADDR, address);
    if (string.length > strsize) {
        string_note_cut(context);
        string.length = strsize;
    }
    return string;
}

struct string string_fetch(struct context *context, uint64_t address, enum string_buffer buffer)
{
    return string_fetch_most(context, address, buffer, UINT64_MAX);
}

struct string string_fetch_or_empty(struct context *context, uint64_t address,
                                    enum string_buffer buffer)
{
    return address ? string_fetch(context, address, buffer) : string_empty();
}

struct string_writer string_begin(struct context *context, uint64_t out)
{
    struct string_writer writer = {.context = context, .address = out};
    if (!context->state.faulted)
        writer.bytes = space_writable(context, out, context->env->settings.strsize + 1);
    return writer;
}

void string_append(struct string_writer *writer, struct string string)
{
    if (!writer->bytes)
        return;
    const size_t room = writer->context->env->settings.strsize - writer->length;
    const size_t kept = min_u64(string.length, room);
    memmove(writer->bytes + writer->length, string.bytes, kept);
    writer->length += kept;
    writer->was_cut |= kept < string.length;
}

void string_append_byte(struct string_writer *writer, uint8_t byte)
{
    string_append(writer, (struct string){&byte, 1});
}

void string_append_number(struct string_writer *writer, uint64_t number, unsigned base)
{
    uint8_t digits[64];
    size_t start = sizeof digits;
    do {
        digits[--start] = "0123456789abcdefghijklmnopqrstuvwxyz"[number % base];
        number /= base;
    } while (number);
    string_append(writer, (struct string){digits + start, sizeof digits - start});
}

uint64_t string_finish(struct string_writer *writer)
{
    if (!writer->bytes)
        return 0;
    writer->bytes[writer->length] = 0;
    if (writer->length == 0)
        writer->bytes[1] = 0; // not STRING_NULL_MARK
    if (writer->was_cut)
        string_note_cut(writer->context);
    return writer->address;
}

__attribute__((noinline)) uint64_t string_return(struct context *context, uint64_t out,
                                                 struct string string)
{
    struct string_writer writer = string_begin(context, out);
    string_append(&writer, string);
    return string_finish(&writer);
}

uint64_t string_return_null(struct context *context, uint64_t out)
{
    uint8_t *bytes = space_writable(context, out, 2);
    if (bytes) {
        bytes[0] = 0;
        bytes[1] = STRING_NULL_MARK;
    }
    return out;
}

uint64_t call_string_is_null(struct context *context, uint64_t string)
{
    const struct span rest = space_rest(context, string);
    return !string || (rest.size >= 2 && !rest.bytes[0] && rest.bytes[1] == STRING_NULL_MARK);
}

static bool string_store_short(struct context *context, uint64_t to, uint64_t string)
{
    const uint64_t size = context->env->settings.strsize + 1;
    const struct span from = space_rest(context, string), place = space_rest(context, to);
    return to - string >= size && string - to >= size && place.size >= size &&
           space_is_writable(to) &&
           string_copy_words(place.bytes, from.bytes, min_u64(from.size, size)) > 0;
}

HOT uint64_t call_string_store(struct context *context, uint64_t to, uint64_t string)
{
    if (string_store_short(context, to, string))
        return to;
    if (call_string_is_null(context, string))
        return string_return_null(context, to);
    return string_return(context, to, string_fetch(context, string, BUFFER_FIRST));
}

uint64_t call_string_compare(struct context *context, uint64_t first, uint64_t second)
{
    const struct string a = string_fetch_or_empty(context, first, BUFFER_FIRST);
    const struct string b = string_fetch_or_empty(context, second, BUFFER_SECOND);
    const int order = memcmp(a.bytes, b.bytes, min_u64(a.length, b.length));
    return (int64_t)(order ? (order > 0) - (order < 0) : compare_u64(a.length, b.length));
}

static bool string_copy_in_short(struct context *context, uint64_t out, uint64_t address,
                                 uint64_t most)
{
    uint8_t piece[STRING_FIRST_PIECE];
    const struct span to = space_rest(context, out);
    return min_u64(most, context->env->settings.strsize) >= sizeof piece &&
           to.size >= sizeof piece && space_is_writable(out) && address < SPACE_TAG &&
           address % LEAST_PAGE_SIZE <= LEAST_PAGE_SIZE - sizeof piece &&
           host_read(context, address, piece, sizeof piece) &&
           string_copy_words(to.bytes, piece, sizeof piece) >= 0;
}

HOT uint64_t call_copyinstr(struct context *context, uint64_t out, uint64_t address, uint64_t most)
{
    if (string_copy_in_short(context, out, address, most))
        return out;
    return string_return(context, out, string_fetch_most(context, address, BUFFER_FIRST, most));
}

// Gives up to STRING_FIRST_PIECE bytes of a text, or faults and gives none.
static struct string piece_at(struct context *context, uint64_t address, uint64_t length,
                              uint8_t *buffer)
{
    const struct span rest = space_rest(context, address);
    length = min_u64(length, STRING_FIRST_PIECE);
    if (rest.bytes && rest.size >= length)
        return (struct string){rest.bytes, length};
    if (address < SPACE_TAG && host_read(context, address, buffer, length))
        return (struct string){buffer, length};
    context_fault(context, FAULT_BADADDR, address);
    return string_empty();
}

void string_mark_cut(struct string_writer *writer, uint64_t hash)
{
    enum { DIGITS = 12 };
    for (size_t i = 0; i < min_u64(DIGITS + sizeof "...#" - 1, writer->length); i++, hash >>= 4)
        writer->bytes[writer->length - 1 - i] =
            i < DIGITS ? "0123456789abcdef"[hash % 16] : "#..."[i - DIGITS];
}

static void mark_cut(struct string_writer *writer, uint64_t address, uint64_t length)
{
    enum { MOST_HASHED = 64 << 10 };
    uint8_t buffer[STRING_FIRST_PIECE];
    uint64_t hash = length;
    for (uint64_t done = 0; done < min_u64(length, MOST_HASHED) && !writer->context->state.faulted;
         done += sizeof buffer) {
        const struct string piece =
            piece_at(writer->context, address + done, length - done, buffer);
        for (size_t i = 0; i < piece.length; i++)
            hash = hash_word(hash + piece.bytes[i]);
    }
    string_mark_cut(writer, hash);
}

void string_append_escaping_nul(struct string_writer *writer, struct string piece)
{
    for (size_t run; (run = strnlen((const char *)piece.bytes, piece.length)) < piece.length;
         piece = string_slice(piece, run + 1, piece.length)) {
        string_append(writer, string_slice(piece, 0, run));
        string_append(writer, (struct string){(const uint8_t *)"\\0", 2});
    }
    string_append(writer, piece);
}

uint64_t call_copy_text(struct context *context, uint64_t out, uint64_t address, uint64_t length,
                        uint64_t marks_cut)
{
    uint8_t buffer[STRING_FIRST_PIECE];
    struct string_writer writer = string_begin(context, out);
    for (uint64_t done = 0; done < length && !writer.was_cut && !context->state.faulted;
         done += sizeof buffer)
        string_append_escaping_nul(&writer,
                                   piece_at(context, address + done, length - done, buffer));
    if (writer.was_cut && marks_cut)
        mark_cut(&writer, address, length);
    return string_finish(&writer);
}

// The thread must not be held up, so texts that agree for too long are a fault.
uint64_t call_text_compare(struct context *context, uint64_t first, uint64_t first_length,
                           uint64_t second, uint64_t second_length)
{
    enum { MOST_COMPARED = 1 << 20 };
    uint8_t buffers[2][STRING_FIRST_PIECE];
    const uint64_t length = min_u64(first_length, second_length);
    for (uint64_t done = 0; done < length; done += STRING_FIRST_PIECE) {
        if (done == MOST_COMPARED)
            return context_fault(context, FAULT_BADSIZE, length);
        const struct string a = piece_at(context, first + done, length - done, buffers[0]);
        const struct string b = piece_at(context, second + done, length - done, buffers[1]);
        const int order = memcmp(a.bytes, b.bytes, min_u64(a.length, b.length));
        if (order || context->state.faulted)
            return (int64_t)((order > 0) - (order < 0));
    }
    return (int64_t)compare_u64(first_length, second_length);
}

uint64_t call_strerror(struct context *context, uint64_t out, uint64_t number, uint64_t table)
{
    static const char unknown[] = "Unknown error ";
    const struct span lines = space_rest(context, table);
    struct string_writer writer = string_begin(context, out);
    uint64_t line = 0;
    for (size_t i = 0; i < lines.size && lines.bytes[i] && line <= number; i++) {
        if (lines.bytes[i] == '\n')
            line++;
        else if (line == number)
            string_append_byte(&writer, lines.bytes[i]);
    }
    if (line <= number) {
        const bool is_negative = (int64_t)number < 0;
        string_append(&writer, (struct string){(const uint8_t *)unknown, sizeof unknown - 1});
        if (is_negative)
            string_append_byte(&writer, '-');
        string_append_number(&writer, is_negative ? -number : number, 10);
    }
    return string_finish(&writer);
}

uint64_t call_strlen(struct context *context, uint64_t string)
{
    return string_fetch(context, string, BUFFER_FIRST).length;
}

uint64_t call_strjoin(struct context *context, uint64_t out, uint64_t first, uint64_t second)
{
    const struct string a = string_fetch(context, first, BUFFER_FIRST);
    const struct string b = string_fetch(context, second, BUFFER_SECOND);
    struct string_writer writer = string_begin(context, out);
    string_append(&writer, a);
    string_append(&writer, b);
    return string_finish(&writer);
}

uint64_t call_substr(struct context *context, uint64_t out, uint64_t string, uint64_t index,
                     uint64_t length)
{
    const struct string whole = string_fetch(context, string, BUFFER_FIRST);
    const __int128 size = whole.length, count = (int64_t)length;
    __int128 start = (int64_t)index < 0 ? size + (int64_t)index : (int64_t)index;
    __int128 end = count >= 0 ? start + count : start >= 0 ? size + count : 0;
    start = start < 0 ? 0 : start;
    end = end > size ? size : end;
    return string_return(context, out,
                         start < end ? string_slice(whole, start, end) : string_empty());
}

// Changes the case of the 26 letters that start at `first`.
static uint64_t string_change_case(struct context *context, uint64_t out, uint64_t string,
                                   uint8_t first)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    struct string_writer writer = string_begin(context, out);
    string_append(&writer, text);
    for (size_t i = 0; i < writer.length; i++)
        if (writer.bytes[i] >= first && writer.bytes[i] <= first + ('z' - 'a'))
            writer.bytes[i] ^= 'a' ^ 'A';
    return string_finish(&writer);
}

uint64_t call_toupper(struct context *context, uint64_t out, uint64_t string)
{
    return string_change_case(context, out, string, 'a');
}

uint64_t call_tolower(struct context *context, uint64_t out, uint64_t string)
{
    return string_change_case(context, out, string, 'A');
}

const uint8_t *string_keep(struct context *context, struct string text, enum string_buffer which)
{
    uint8_t *kept = string_buffer(context, which);
    memcpy(kept, text.bytes, text.length);
    kept[text.length] = 0;
    return kept;
}

// A struct is compared and dumped as bytes, so nothing of an older string may stay in it.
uint64_t call_string_pad(struct context *context, uint64_t string)
{
    const uint64_t size = context->env->settings.strsize + 1;
    uint8_t *bytes = space_writable(context, string, size);
    if (!bytes)
        return 0;
    const bool is_null = !bytes[0] && bytes[1] == STRING_NULL_MARK;
    const size_t used = is_null ? 2 : strnlen((const char *)bytes, size);
    memset(bytes + used, 0, size - used);
    return 0;
}
