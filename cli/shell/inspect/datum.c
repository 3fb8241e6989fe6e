#include "cli/shell/inspect/datum.h"

#include "cli/output/field.h"
#include "cli/shell/inspect/machine.h"
#include "lang/engine/interpreter.h"

#include <string.h>

enum { LARGEST_DATUM = 1 << 20 };

struct datum datum_create(const struct type *type)
{
    const size_t size = min_u64(type->size, LARGEST_DATUM);
    uint8_t *bytes = memory_zeroed(2 * size + 1);
    return (struct datum){type, bytes, bytes + size, .size = size};
}

void datum_deinit(struct datum *datum)
{
    free(datum->bytes);
    *datum = (struct datum){0};
}

static void load(struct stage *stage, struct datum *datum, uint64_t offset, uint64_t address,
                 uint64_t size)
{
    const size_t got = stage_read(stage, address, datum->bytes + offset, size);
    memset(datum->gaps + offset, GAP_NONE, got);
    memset(datum->gaps + offset + got, GAP_UNREAD, size - got);
    if (got < size && !datum->unread)
        datum->unread = address + got;
}

struct datum datum_at(struct stage *stage, const struct type *type, uint64_t address)
{
    struct datum datum = datum_create(type);
    datum.address = address;
    load(stage, &datum, 0, address, datum.size);
    return datum;
}

static enum gap read_register(const struct stage *stage, const struct call_frame *frame,
                              const struct term *term, uint64_t *word)
{
    if (!frame)
        return GAP_NOT_SAVED;
    if (term->kind == TERM_THREAD) {
        *word = machine_thread_pointer(&frame->registers);
        return GAP_NONE;
    }
    const struct target_access *access = &stage->scene->access;
    if (term->kind == TERM_VECTOR)
        return frame->depth == 0 && access->vector_word &&
                       access->vector_word(access->context, term->value, word)
                   ? GAP_NONE
                   : GAP_NOT_SAVED;
    const struct named_register *which = machine_register_of((enum ureg)term->value);
    if (!which || !(frame->known & 1U << which->ureg))
        return GAP_NOT_SAVED;
    *word = machine_get(&frame->registers, which);
    return GAP_NONE;
}

static enum gap combine(struct stage *stage, const struct call_frame *frame,
                        const struct term *term, uint64_t left, uint64_t *word)
{
    const enum opcode opcode = (enum opcode)term->value;
    const enum gap gap = term_evaluate(stage, frame, term->right, word);
    if (gap)
        return gap;
    if (!*word && (opcode == OP_DIVIDE || opcode == OP_REMAINDER))
        return GAP_OPTIMISED_OUT;
    *word = interpreter_calculate(opcode, term->is_signed, left, *word);
    return GAP_NONE;
}

enum gap term_evaluate(struct stage *stage, const struct call_frame *frame, const struct term *term,
                       uint64_t *word)
{
    *word = term->value;
    if (term->kind == TERM_CONSTANT)
        return GAP_NONE;
    if (term->kind == TERM_REGISTER || term->kind == TERM_VECTOR || term->kind == TERM_THREAD)
        return read_register(stage, frame, term, word);
    const enum gap gap = term_evaluate(stage, frame, term->left, word);
    if (gap)
        return gap;
    if (term->kind == TERM_BINARY)
        return combine(stage, frame, term, *word, word);
    uint64_t value = *word;
    const size_t size = min_u64(term->size, sizeof value);
    if (term->kind == TERM_LOAD && stage_read(stage, *word, &value, size) != size)
        return GAP_UNREAD;
    *word = extend_word(value, size, term->is_signed);
    return GAP_NONE;
}

struct datum datum_of(struct stage *stage, const struct call_frame *frame,
                      const struct target_value *whole, uint64_t offset, const struct type *type)
{
    struct datum datum = datum_create(type);
    memset(datum.gaps, GAP_OPTIMISED_OUT, datum.size);
    uint64_t done = 0;
    for (size_t i = 0; i < whole->fragment_count && (done < datum.size || !i); i++) {
        const struct fragment *fragment = &whole->fragments[i];
        if (offset >= fragment->size && fragment->size) {
            offset -= fragment->size;
            continue;
        }
        const uint64_t size = min_u64(fragment->size - offset, datum.size - done);
        uint64_t word = 0;
        const enum gap gap = fragment->kind == FRAGMENT_MISSING
                                 ? GAP_OPTIMISED_OUT
                                 : term_evaluate(stage, frame, fragment->term, &word);
        memset(datum.gaps + done, gap, size);
        if (gap == GAP_UNREAD && !datum.unread)
            datum.unread = word;
        if (!gap && fragment->kind == FRAGMENT_IN_MEMORY) {
            load(stage, &datum, done, word + offset, size);
            datum.address = size == datum.size ? word + offset : 0;
        } else if (!gap && offset + size <= sizeof word) {
            memcpy(datum.bytes + done, (const uint8_t *)&word + offset, size);
        }
        done += size;
        offset = 0;
    }
    return datum;
}

enum gap datum_gap(const struct datum *datum, uint64_t offset, uint64_t size)
{
    for (uint64_t i = offset; i < offset + size; i++)
        if (i >= datum->size || datum->gaps[i])
            return i < datum->size ? (enum gap)datum->gaps[i] : GAP_UNREAD;
    return GAP_NONE;
}

uint64_t datum_word(const struct datum *datum)
{
    struct field field;
    return field_load(datum->type, datum->bytes, datum->size, &field) ? field.word : 0;
}

bool datum_type_is_bool(const struct type *type)
{
    const char *name = (type->origin ? type->origin : type)->name;
    return type->is_bool || (type->kind == TYPE_INTEGER && name &&
                             (strcmp(name, "_Bool") == 0 || strcmp(name, "bool") == 0));
}
