#include "probes/locations/prologue.h"

#include "disasm/effects.h"
#include "probes/dwarf/line_table.h"
#include "probes/module/contents.h"

enum { WORD = sizeof(uint64_t), WIDEST = 2 * WORD, INSTRUCTION_LIMIT = 256 };

static struct byte_source register_byte(struct arena *arena, int number, int64_t offset)
{
    const struct term *word = machine_register(arena, number, offset / WORD);
    return word ? (struct byte_source){SOURCE_WORD, word, offset % WORD} : (struct byte_source){0};
}

// What the byte holds after so many moves. One that none has touched is its own source.
static struct byte_source source_of(const struct prologue *prologue, size_t moves,
                                    struct byte_source byte)
{
    while (byte.kind != SOURCE_UNKNOWN && moves-- > 0)
        if (source_equals(prologue->moves.items[moves].to, byte))
            return prologue->moves.items[moves].from;
    return byte;
}

static struct byte_source byte_of(const struct prologue *prologue, struct effect_place place,
                                  int64_t index)
{
    struct arena *arena = prologue->body.arena;
    struct byte_source pointer[WORD];
    if (place.kind == PLACE_REGISTER)
        return register_byte(arena, place.number, place.offset + index);
    if (place.kind != PLACE_MEMORY)
        return (struct byte_source){0};
    const struct byte_source base = register_byte(arena, place.number, 0);
    for (int i = 0; i < WORD; i++)
        pointer[i] = source_of(prologue, prologue->moves.count, source_after(base, i));
    return source_after(source_at(sources_word(arena, pointer)), place.offset + index);
}

static void fetch(const struct prologue *prologue, struct effect_place place,
                  struct byte_source *bytes)
{
    const struct byte_source first = byte_of(prologue, place, 0);
    for (int i = 0; i < place.size && i < WIDEST; i++)
        bytes[i] = source_of(prologue, prologue->moves.count,
                             place.kind == PLACE_MEMORY ? source_after(first, i)
                                                        : byte_of(prologue, place, i));
}

static void spread(const struct term *word, struct byte_source *bytes)
{
    for (int i = 0; word && i < WORD; i++)
        bytes[i] = (struct byte_source){SOURCE_WORD, word, i};
}

static const struct term *address_of(const struct prologue *prologue, struct effect_place place)
{
    const struct byte_source first = byte_of(prologue, place, 0);
    return first.kind == SOURCE_MEMORY ? term_offset(prologue->body.arena, first.term, first.offset)
                                       : NULL;
}

static bool is_on_stack(struct byte_source byte)
{
    const struct term *base = byte.term;
    while (base && base->kind == TERM_BINARY)
        base = base->left;
    return byte.kind == SOURCE_MEMORY && machine_number_of(base) == NUMBER_STACK;
}

static void set_register(struct prologue *prologue, int number, const struct byte_source *bytes)
{
    for (int word = 0; word < WIDEST; word += WORD) {
        const struct byte_source first = register_byte(prologue->body.arena, number, word);
        for (int i = 0; first.term && i < WORD; i++)
            vector_push(&prologue->moves,
                        (struct byte_move){source_after(first, i), bytes[word + i], false});
    }
}

// Fails for memory outside the stack, which might be what an argument points to.
static bool store(struct prologue *prologue, struct effect_place place,
                  const struct byte_source *bytes, bool is_push)
{
    const struct byte_source first = byte_of(prologue, place, 0);
    for (int i = 0; i < place.size; i++)
        vector_push(&prologue->moves,
                    (struct byte_move){source_after(first, i),
                                       i < WIDEST ? bytes[i] : (struct byte_source){0}, is_push});
    return is_on_stack(first);
}

// Returns whether the moves still tell all that matters.
static bool apply(struct prologue *prologue, struct effect effect)
{
    struct arena *arena = prologue->body.arena;
    struct byte_source bytes[WIDEST] = {0};
    const struct byte_source nothing[WIDEST] = {0};
    const struct effect_place top = {PLACE_MEMORY, NUMBER_STACK, 0, WORD};
    if (effect.to.kind == PLACE_ANYWHERE)
        return false;
    if (effect.kind == EFFECT_PUSH) {
        const struct effect_place slot = {PLACE_MEMORY, top.number, -WORD, WORD};
        fetch(prologue, effect.from, bytes);
        if (!store(prologue, slot, bytes, true))
            return false;
        spread(address_of(prologue, slot), bytes);
        set_register(prologue, top.number, bytes);
        return true;
    }
    if (effect.kind == EFFECT_COPY && !(effect.to.kind == PLACE_REGISTER && effect.to.offset)) {
        effect.from.size = min_u64(effect.from.size, effect.to.size);
        fetch(prologue, effect.from, bytes);
    } else if (effect.kind == EFFECT_ADDRESS) {
        spread(address_of(prologue, effect.from), bytes);
    } else if (effect.kind == EFFECT_ALIGN && address_of(prologue, top)) {
        spread(term_binary(arena, address_of(prologue, top), OP_AND,
                           term_constant(arena, effect.from.offset), false),
               bytes);
    }
    if (effect.to.kind == PLACE_MEMORY && !store(prologue, effect.to, bytes, false))
        return false;
    for (int number = 0; number < REGISTER_NUMBERS; number++)
        if (effect.changes & register_bit(number))
            set_register(prologue, number,
                         effect.to.kind == PLACE_REGISTER && effect.to.number == number ? bytes
                                                                                        : nothing);
    return true;
}

static bool apply_all(struct prologue *prologue, const struct instruction *instruction)
{
    const struct effect effect = module_effect_of(prologue->body.loaded->module, instruction);
    struct effect parts[EFFECT_PARTS];
    const size_t count = effect_split(&effect, parts);
    return !items_find(part, parts, count, !apply(prologue, *part));
}

// An optimiser may put off making the frame until after a branch.
static bool makes_frame_later(const struct prologue *prologue, const struct flow *flow)
{
    const struct byte_source top = register_byte(prologue->body.arena, NUMBER_STACK, 0);
    if (die_is_from_gcc(prologue->body.function) ||
        !source_equals(source_of(prologue, prologue->moves_before_body, top), top))
        return false;
    struct module *module = prologue->body.loaded->module;
    return vector_find(each, &flow->instructions,
                       each->flow != FLOW_RETURN &&
                           module_effect_of(module, each).changes & register_bit(NUMBER_STACK));
}

void prologue_follow(struct prologue *prologue, const struct site *site)
{
    const struct flow *flow = module_flow_at(site->loaded->module, site->start);
    const struct instruction *next = flow ? flow_instruction_at(flow, site->start) : NULL;
    *prologue = (struct prologue){.body = *site};
    if (!next)
        return;
    // At the first byte itself, no frame is taken to be ready.
    prologue->body.address = max_u64(
        line_table_prologue_end(site->info, site->function, site->start), instruction_end(next));
    prologue->body.is_entry = false;
    for (int count = 0; next && count < INSTRUCTION_LIMIT; count++) {
        if (instruction_end(next) == prologue->body.address && next->address == site->start &&
            next->flow != FLOW_NEXT && !instruction_is_call(next))
            prologue->is_followed = true;
        if (next->flow != FLOW_NEXT || !apply_all(prologue, next))
            break;
        if (instruction_end(next) == prologue->body.address) {
            prologue->is_followed = true;
            prologue->moves_before_body = prologue->moves.count;
        }
        next = flow_instruction_at(flow, instruction_end(next));
    }
    prologue->is_followed = prologue->is_followed && !makes_frame_later(prologue, flow);
}

static const struct term *trace_word(const struct prologue *prologue, const struct term *word)
{
    struct byte_source bytes[WORD];
    for (unsigned i = 0; i < WORD; i++)
        bytes[i] = prologue_trace_back(prologue, source_in_word(word, i));
    return sources_word(prologue->body.arena, bytes);
}

static struct byte_source slot_of(const struct prologue *prologue, struct byte_source source)
{
    return source_after(source_at(trace_word(prologue, source.term)), source.offset);
}

bool prologue_is_callers(const struct prologue *prologue, struct byte_source source)
{
    return source.kind == SOURCE_MEMORY && machine_may_bring_argument(slot_of(prologue, source));
}

struct byte_source prologue_trace_back(const struct prologue *prologue, struct byte_source source)
{
    if (!prologue->is_followed || source.kind == SOURCE_UNKNOWN ||
        (source.kind == SOURCE_WORD && machine_number_of(source.term) == NO_NUMBER))
        return (struct byte_source){0};
    if (source.kind == SOURCE_WORD)
        return source_of(prologue, prologue->moves_before_body, source);
    source = slot_of(prologue, source);
    // The first thing that is stored in a parameter's slot is its argument. But the caller's part
    // of the stack may have that already, so that a store in the body is an assignment.
    const size_t count =
        machine_may_bring_argument(source) ? prologue->moves_before_body : prologue->moves.count;
    for (size_t i = 0; i < count; i++)
        if (!prologue->moves.items[i].is_push && source_equals(prologue->moves.items[i].to, source))
            return prologue->moves.items[i].from;
    return source;
}
