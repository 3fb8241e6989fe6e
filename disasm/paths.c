#include "disasm/paths.h"

#include "disasm/idioms.h"

#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    STACK_POINTER = NUMBER_STACK,
    MOST_STEPS = 2048,
    // The origins of what there was at the start are too low to be addresses of code.
    FIRST_REGISTER = 1,
    FIRST_SLOT = FIRST_REGISTER + REG_COUNT,
    SLOT_ORIGINS = 128,
};

static const int arguments[] = {ARGUMENT_NUMBERS};

static bool is_general(struct effect_place place)
{
    return place.kind == PLACE_REGISTER && place.number < REG_COUNT;
}

bool path_is_on_stack(struct path_word address)
{
    return address.origin == FIRST_REGISTER + STACK_POINTER;
}

struct path_word path_argument(const struct path *path, unsigned index)
{
    return path->registers[arguments[index]];
}

struct path_word path_first_argument(unsigned index)
{
    return (struct path_word){.origin = FIRST_REGISTER + arguments[index]};
}

struct operand path_argument_place(unsigned index)
{
    return in_reg(register_of_number(arguments[index]));
}

struct path_word path_address(const struct path *path, struct effect_place place)
{
    if (place.kind != PLACE_MEMORY || place.number >= REG_COUNT)
        return (struct path_word){0};
    struct path_word address = path->registers[place.number];
    address.offset += place.offset;
    return address;
}

static bool is_member(const struct path *path, struct effect_place place, int64_t member)
{
    const struct path_word address = path_address(path, place);
    return address.origin && !path_is_on_stack(address) && place.offset == member;
}

// A `size` of 0 stands for any.
static bool reads_member(const struct path *path, int64_t member, size_t size,
                         struct path_word *holder)
{
    struct effect parts[EFFECT_PARTS];
    const size_t count = effect_split(&path->effect, parts);
    for (const struct effect *part = parts; part < parts + count; part++) {
        if (part->kind != EFFECT_ADDRESS && is_member(path, part->memory, member) &&
            (!size || part->memory.size == size)) {
            *holder = path->registers[part->memory.number];
            return true;
        }
    }
    return false;
}

bool path_reads_member(const struct path *path, int64_t member, struct path_word *holder)
{
    return reads_member(path, member, 0, holder);
}

bool path_reads_word(const struct path *path, int64_t member, struct path_word *holder)
{
    return reads_member(path, member, WORD, holder);
}

bool path_writes_member(const struct path *path, int64_t member, struct path_word *word)
{
    struct effect parts[EFFECT_PARTS];
    const size_t count = effect_split(&path->effect, parts);
    for (const struct effect *part = parts; part < parts + count; part++) {
        if (part->kind == EFFECT_COPY && is_general(part->from) && part->from.size == WORD &&
            is_member(path, part->to, member)) {
            *word = path->registers[part->from.number];
            return true;
        }
    }
    return false;
}

int64_t path_stack_depth(const struct path *path)
{
    const struct path_word sp = path->registers[STACK_POINTER];
    return path_is_on_stack(sp) ? -sp.offset : -1;
}

static size_t slot_index(const struct path *path, int64_t offset)
{
    size_t index = 0;
    while (index < path->slot_count && path->slots[index].offset != offset)
        index++;
    return index;
}

static struct path_word load(const struct path *path, struct path_word address, uint64_t origin)
{
    const size_t index = slot_index(path, address.offset);
    if (path_is_on_stack(address) && index < path->slot_count)
        return path->slots[index].word;
    if (path_is_on_stack(address) && path->slot_count < PATH_SLOTS && address.offset % WORD == 0 &&
        (uint64_t)address.offset / WORD < SLOT_ORIGINS)
        return (struct path_word){.origin = FIRST_SLOT + address.offset / WORD};
    return (struct path_word){origin, 0, address.origin, address.offset};
}

struct path_word path_word_at(const struct path *path, struct operand place)
{
    unsigned number = 0;
    while (number + 1 < REG_COUNT && register_of_number(number) != place.base)
        number++;
    struct path_word word = path->registers[number];
    word.offset += place.displacement;
    return place.is_memory ? load(path, word, path->at->address) : word;
}

static void store(struct path *path, struct path_word address, struct path_word word)
{
    const int64_t offset = address.offset & -WORD;
    const size_t index = slot_index(path, offset);
    if (!path_is_on_stack(address) || index == PATH_SLOTS)
        return;
    path->slots[index].offset = offset;
    path->slots[index].word = word;
    path->slot_count += index == path->slot_count;
}

static struct path_word result_of(const struct path *path, uint64_t origin)
{
    const struct effect *effect = &path->effect;
    const bool takes_word =
        effect->from.size == WORD &&
        (effect->kind == EFFECT_PUSH || (effect->kind == EFFECT_COPY && effect->to.size == WORD));
    struct path_word result = {0};
    if (takes_word && is_general(effect->from)) {
        result = path->registers[effect->from.number];
    } else if (takes_word && effect->from.kind == PLACE_MEMORY) {
        result = load(path, path_address(path, effect->from), origin);
    } else if (effect->kind == EFFECT_ADDRESS) {
        result = path_address(path, effect->from);
    } else if (idiom_constant_added(path->at) && is_general(effect->to)) {
        result = path->registers[effect->to.number];
        result.offset += idiom_constant_added(path->at);
    }
    return result.origin ? result : (struct path_word){.origin = origin};
}

static void take_effect(struct path *path, uint64_t origin)
{
    const struct effect *effect = &path->effect;
    const bool is_call = instruction_is_call(path->at);
    const struct path_word result = result_of(path, origin);
    if (effect->kind == EFFECT_PUSH) {
        path->registers[STACK_POINTER].offset -= WORD;
        store(path, path->registers[STACK_POINTER], result);
        return;
    }
    for (unsigned done = 0; effect->to.kind == PLACE_MEMORY && done < effect->to.size;
         done += WORD) {
        struct path_word address = path_address(path, effect->to);
        address.offset += done;
        store(path, address, result);
    }
    for (int number = 0; number < REG_COUNT; number++)
        if (effect->changes & register_bit(number) && !(is_call && register_is_preserved(number)))
            path->registers[number] = (struct path_word){0};
    if (is_general(effect->to))
        path->registers[effect->to.number] = result;
}

static void step(struct path *path)
{
    struct effect parts[EFFECT_PARTS];
    const size_t count = effect_split(&path->effect, parts);
    path->calls += instruction_is_call(path->at);
    path->branches += path->at->flow == FLOW_BRANCH;
    for (size_t i = 0; i < count; i++) {
        path->effect = parts[i];
        take_effect(path, path->at->address + i);
    }
}

typedef VECTOR(struct path) path_vector;

static void go_to(const struct path_search *search, const struct path *path, uint64_t address,
                  path_vector *queue)
{
    const struct instruction *next = flow_instruction_at(search->flow, address);
    if (!next || queue->count >= MOST_STEPS || vector_find(seen, queue, seen->at == next))
        return;
    vector_push(queue, *path);
    vector_last(queue).at = next;
}

bool path_find(const struct path_search *search, uint64_t start, struct path *found)
{
    SCOPED_VECTOR path_vector queue = {0};
    struct effects *effects = effects_create();
    struct path path = {0};
    enum path_verdict verdict = PATH_GIVE_UP;
    for (int number = 0; number < REG_COUNT; number++)
        path.registers[number].origin = FIRST_REGISTER + number;
    go_to(search, &path, start, &queue);
    for (size_t i = 0; i < queue.count && verdict != PATH_FOUND; i++) {
        path = queue.items[i];
        path.effect = effects_of(effects, path.at);
        verdict = search->judge(search->context, &path);
        if (verdict != PATH_GO_ON)
            continue;
        step(&path);
        if (instruction_falls_through(path.at))
            go_to(search, &path, instruction_end(path.at), &queue);
        if (instruction_is_direct_jump(path.at))
            go_to(search, &path, path.at->target, &queue);
    }
    effects_destroy(effects);
    *found = path;
    return verdict == PATH_FOUND;
}

static struct operand register_plus(int number, int64_t offset)
{
    struct operand place = in_reg(register_of_number(number));
    place.displacement = offset;
    return place;
}

bool path_source_of(struct path_word word, struct operand *place)
{
    if (word.origin >= FIRST_REGISTER && word.origin < FIRST_SLOT)
        *place = register_plus((int)(word.origin - FIRST_REGISTER), word.offset);
    else if (word.origin >= FIRST_SLOT && word.origin < FIRST_SLOT + SLOT_ORIGINS && !word.offset)
        *place = at_reg(REG_STACK, (int64_t)(word.origin - FIRST_SLOT) * WORD);
    else
        return false;
    return true;
}

bool path_locate(const struct path *path, struct path_word word, bool is_kept,
                 struct operand *place)
{
    bool is_found = false;
    for (int number = 0; word.origin && number < REG_COUNT; number++) {
        const struct path_word held = path->registers[number];
        if (held.origin != word.origin || (is_kept && !register_is_preserved(number)))
            continue;
        if (!is_found || held.offset == word.offset)
            *place = register_plus(number, word.offset - held.offset);
        is_found = true;
    }
    if (is_found)
        return true;
    const int64_t depth = path_stack_depth(path);
    for (size_t i = 0; word.origin && depth >= 0 && i < path->slot_count; i++) {
        if (path->slots[i].word.origin == word.origin &&
            path->slots[i].word.offset == word.offset) {
            *place = at_reg(REG_STACK, path->slots[i].offset + depth);
            return true;
        }
    }
    // It may still be in the slot that it came from.
    if (!path_source_of(word, place) || !place->is_memory || depth < 0 ||
        slot_index(path, place->displacement) < path->slot_count)
        return false;
    place->displacement += depth;
    return true;
}

bool path_find_member(const struct path *path, struct path_word holder, int64_t member,
                      struct path_word *word)
{
    for (size_t i = 0; i < REG_COUNT + path->slot_count; i++) {
        *word = i < REG_COUNT ? path->registers[i] : path->slots[i - REG_COUNT].word;
        if (holder.origin && word->holder == holder.origin &&
            word->member == holder.offset + member && !word->offset &&
            (i >= REG_COUNT || register_is_preserved((int)i)))
            return true;
    }
    return false;
}

bool path_flags_are_dead(const struct flow *flow, const struct instruction *instruction)
{
    enum { MOST_INSTRUCTIONS = 64 };
    for (int i = 0; instruction && i < MOST_INSTRUCTIONS; i++) {
        if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_JUMP)
            return instruction->flow != FLOW_BRANCH;
        if (instruction->flow == FLOW_NEXT && idiom_flag_use(instruction) != FLAGS_LEFT)
            return idiom_flag_use(instruction) == FLAGS_SET;
        instruction = flow_instruction_at(flow, instruction->flow == FLOW_JUMP
                                                    ? instruction->target
                                                    : instruction_end(instruction));
    }
    return false;
}
