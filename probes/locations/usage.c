#include "probes/locations/usage.h"

#include "disasm/effects.h"
#include "disasm/idioms.h"
#include "probes/dwarf/reachable.h"
#include "probes/module/contents.h"

enum { STEP_LIMIT = 512, CALLER_LIMIT = 64, DEPTH_LIMIT = 3 };

struct call_index {
    struct module *module;
    // Bytes that may be a branch to a function, or take its address; by `to`.
    VECTOR(struct code_reference {
        uint64_t to;
        uint64_t from;
    })
    references;
};

static void note_reference(void *context, uint64_t from, uint64_t to)
{
    struct call_index *index = context;
    if (module_function_starting_at(index->module, to))
        vector_push(&index->references, (struct code_reference){to, from});
}

static int compare_references(const void *left, const void *right)
{
    const struct code_reference *a = left, *b = right;
    return a->to != b->to ? compare_u64(a->to, b->to) : compare_u64(a->from, b->from);
}

static void index_deinit(void *index)
{
    vector_deinit(&((struct call_index *)index)->references);
}

static const struct call_index *index_of(struct module *module)
{
    static const struct module_cache cache = {sizeof(struct call_index), index_deinit};
    struct call_index *index = module_cache(module, &cache);
    if (index->module)
        return index;
    index->module = module;
    vector_each(segment, &module->file.segments) {
        const size_t size = segment->range.end - segment->range.start;
        const uint8_t *bytes =
            segment->executable ? module_bytes(module, segment->range.start, size) : NULL;
        if (bytes)
            idiom_scan_long(bytes, size, segment->range.start, note_reference, index);
    }
    vector_sort(&index->references, compare_references);
    return index;
}

// The references to an address start here.
static size_t first_reference(const struct call_index *index, uint64_t to)
{
    return vector_count_leading(reference, &index->references, reference->to < to);
}

// A search for a use of one register.
struct use_search {
    struct module *module;
    uint64_t bit;
    size_t callers; // that have been looked at
};

static bool is_read_after_return(struct use_search *search, uint64_t function, unsigned depth);

// Whether some path from the address reads the register before changing it. A path that passes it
// to another function, or returns it, is followed there while `depth` lasts.
static bool is_read_from(struct use_search *search, uint64_t address, unsigned depth,
                         bool may_return)
{
    SCOPED_VECTOR address_vector pending = {0};
    SCOPED(map_deinit) struct map seen = {0};
    const struct flow *flow = module_flow_at(search->module, address);
    bool returns = false;
    vector_push(&pending, address);
    for (size_t i = 0; flow && i < pending.count && i < STEP_LIMIT; i++) {
        const struct instruction *each = flow_instruction_at(flow, pending.items[i]);
        if (!each || map_get(&seen, each->address))
            continue;
        map_put(&seen, each->address, (void *)each);
        const struct effect effect = module_effect_of(search->module, each);
        const bool leaves = each->flow == FLOW_CALL || (instruction_is_direct_jump(each) &&
                                                        !flow_contains(flow, each->target));
        if (effect.needs & search->bit ||
            (leaves && depth && is_read_from(search, each->target, 0, false)))
            return true;
        if (effect.changes & search->bit)
            continue;
        returns |= each->flow == FLOW_RETURN;
        reachable_next(each, &pending);
    }
    return returns && may_return && depth &&
           is_read_after_return(search, flow->parts.items->start, depth - 1);
}

static bool is_read_after_return(struct use_search *search, uint64_t function, unsigned depth)
{
    const struct call_index *index = index_of(search->module);
    for (size_t i = first_reference(index, function);
         i < index->references.count && index->references.items[i].to == function &&
         search->callers++ < CALLER_LIMIT;
         i++) {
        const uint64_t from = index->references.items[i].from;
        const struct flow *flow = module_flow_at(search->module, from);
        const struct instruction *call = flow ? flow_instruction_holding(flow, from) : NULL;
        if (!call || call->target != function)
            continue;
        if (call->flow == FLOW_CALL
                ? is_read_from(search, instruction_end(call), depth, true)
                : instruction_is_direct_jump(call) && depth &&
                      is_read_after_return(search, flow->parts.items->start, depth - 1))
            return true;
    }
    return false;
}

bool usage_is_read_by_function(const struct site *site, int number)
{
    struct use_search search = {site->loaded->module, register_bit(number), 0};
    return is_read_from(&search, site->start, 1, false);
}

// gcc lets a caller keep a value of its own in a register that the callee is known to leave alone.
bool usage_is_read_by_caller(const struct site *site, int number)
{
    struct use_search search = {site->loaded->module, register_bit(number), 0};
    const struct flow *flow = module_flow_at(site->loaded->module, site->start);
    bool is_set = !die_is_from_gcc(site->function);
    for (size_t i = 0; flow && !is_set && i < flow->instructions.count; i++) {
        const struct effect effect = module_effect_of(search.module, &flow->instructions.items[i]);
        is_set = effect.to.kind == PLACE_REGISTER && effect.to.number == number;
    }
    return is_set && is_read_after_return(&search, site->start, DEPTH_LIMIT);
}

bool usage_is_never_called_directly(const struct site *site)
{
    struct module *module = site->loaded->module;
    const struct call_index *index = index_of(module);
    for (size_t i = first_reference(index, site->start);
         i < index->references.count && index->references.items[i].to == site->start; i++) {
        const uint64_t from = index->references.items[i].from;
        const struct flow *flow = module_flow_at(module, from);
        const struct instruction *each = flow ? flow_instruction_holding(flow, from) : NULL;
        if (!each || each->flow != FLOW_NEXT)
            return false;
    }
    // The scan does not see short jumps.
    const uint64_t first = site->start - min_u64(site->start, SHORT_BRANCH_REACH);
    const struct flow *last = NULL;
    for (uint64_t at = first; at <= site->start + SHORT_BRANCH_REACH; at++) {
        const struct flow *flow = module_flow_at(module, at);
        if (flow && flow != last &&
            vector_find(each, &flow->exits, each->kind == EXIT_TAIL && each->target == site->start))
            return false;
        last = flow;
    }
    return true;
}

// Looks at the straight run of instructions that ends with the return.
static bool is_computed_before(struct use_search *search, const struct flow *flow,
                               const struct instruction *end, bool is_optimised)
{
    for (const struct instruction *each = end; each-- > flow->instructions.items &&
                                               each->flow == FLOW_NEXT &&
                                               instruction_end(each) == each[1].address;) {
        const struct effect effect = module_effect_of(search->module, each);
        const bool is_loaded = effect.kind == EFFECT_COPY && !is_optimised;
        if (effect.changes & search->bit)
            return effect.changes == search->bit && (effect.is_arithmetic || is_loaded);
        // What is left may use the value or the flags in a way that `needs` does not show.
        if (effect.needs & search->bit || effect.kind == EFFECT_PUSH ||
            (effect.kind == EFFECT_OTHER && effect.to.kind != PLACE_NONE &&
             !(effect.changes & register_bit(NUMBER_STACK))))
            return false;
    }
    return false;
}

bool usage_is_computed(const struct site *site, int number, bool is_optimised)
{
    struct use_search search = {site->loaded->module, register_bit(number), 0};
    const struct flow *flow = module_flow_at(site->loaded->module, site->start);
    return flow && vector_find(each, &flow->instructions,
                               each->flow == FLOW_RETURN &&
                                   is_computed_before(&search, flow, each, is_optimised));
}

// Memory that the caller provides

// Places that hold an address are bits of a set: the registers, and then slots of the
// frame. The last bit says that control gets there at all.
enum { SLOT_LIMIT = REGISTER_BITS < 48 ? 16 : 63 - REGISTER_BITS };
#define REACHED (UINT64_C(1) << 63)

struct frame_slots {
    struct effect_place items[SLOT_LIMIT];
    size_t count;
};

static uint64_t slot_bit(size_t index)
{
    return UINT64_C(1) << (REGISTER_BITS + index);
}

static uint64_t place_bit(struct frame_slots *slots, struct effect_place place, bool may_add)
{
    if (place.size != sizeof(uint64_t) || place.kind != PLACE_MEMORY)
        return place.size == sizeof(uint64_t) && place.kind == PLACE_REGISTER
                   ? register_bit(place.number)
                   : 0;
    size_t i = 0;
    while (i < slots->count &&
           (slots->items[i].number != place.number || slots->items[i].offset != place.offset))
        i++;
    if (i == slots->count && i < SLOT_LIMIT && may_add && register_is_preserved(place.number))
        slots->items[slots->count++] = place;
    return i < slots->count ? slot_bit(i) : 0;
}

static uint64_t holders_after(uint64_t holders, struct frame_slots *slots,
                              const struct instruction *instruction, struct effect effect)
{
    const bool copies =
        effect.kind == EFFECT_COPY && holders & place_bit(slots, effect.from, false);
    uint64_t lost = 0;
    for (int number = 0; number < REGISTER_NUMBERS; number++)
        if (!instruction_is_call(instruction) || !register_is_preserved(number))
            lost |= effect.changes & register_bit(number);
    for (size_t i = 0; i < slots->count; i++) {
        const struct effect_place *slot = &slots->items[i], *to = &effect.to;
        if (lost & register_bit(slot->number) ||
            (to->kind == PLACE_MEMORY && to->number == slot->number &&
             to->offset < slot->offset + slot->size && slot->offset < to->offset + to->size))
            lost |= slot_bit(i);
    }
    return (holders & ~lost) | (copies ? place_bit(slots, effect.to, true) : 0);
}

// Returns whether that has changed what is known there.
static bool arrive(uint64_t *there, uint64_t coming)
{
    const uint64_t before = *there;
    *there = before ? before & coming : coming;
    return *there != before;
}

static const struct flow *flow_of(const struct site *site)
{
    static const struct flow none = {0};
    const struct flow *flow = module_flow_at(site->info->module, site->start);
    return flow ? flow : &none;
}

// Returns what is sure to hold the address before each instruction, for the caller to free.
// Paths through jump tables and exception handlers are not followed, and so show nothing.
static uint64_t *track(const struct site *site, uint64_t start, int number)
{
    SCOPED_VECTOR address_vector pending = {0};
    struct frame_slots slots = {0};
    const struct flow *flow = flow_of(site);
    const struct instruction *all = flow->instructions.items;
    const struct instruction *first = flow_instruction_at(flow, start);
    uint64_t *holders = memory_zeroed((flow->instructions.count + 1) * sizeof *holders);
    if (first && arrive(&holders[first - all], REACHED | register_bit(number)))
        vector_push(&pending, first - all);
    while (all && pending.count) {
        const struct instruction *each = &all[pending.items[--pending.count]];
        const uint64_t after = holders_after(holders[each - all], &slots, each,
                                             module_effect_of(site->info->module, each));
        SCOPED_VECTOR address_vector successors = {0};
        reachable_next(each, &successors);
        vector_each(address, &successors) {
            const struct instruction *next = flow_instruction_at(flow, *address);
            if (next && arrive(&holders[next - all], after))
                vector_push(&pending, next - all);
        }
    }
    return holders;
}

bool indirect_is_returned(const struct site *site, int number)
{
    SCOPED_MEMORY uint64_t *holders = track(site, site->start, NUMBER_RESULT_ADDRESS);
    const struct flow *flow = flow_of(site);
    bool returns = false;
    vector_each(each, &flow->exits) {
        const struct instruction *last = flow_instruction_at(flow, each->address);
        if (!last || each->kind == EXIT_TAIL || each->kind == EXIT_INDIRECT ||
            (each->kind == EXIT_RETURN &&
             !(holders[last - flow->instructions.items] & register_bit(number))))
            return false;
        returns |= each->kind == EXIT_RETURN;
    }
    return returns && !flow->incomplete;
}

static bool hands_on(const struct site *site, struct effect effect, uint64_t holders)
{
    const struct byte_source to = {SOURCE_WORD, machine_register(site->arena, effect.to.number, 0),
                                   0};
    return effect.kind == EFFECT_COPY && effect.from.kind == PLACE_REGISTER &&
           holders & register_bit(effect.from.number) && effect.to.kind == PLACE_REGISTER &&
           machine_may_bring_argument(to);
}

// The register has the address from `start` on. Code may also read through the address of a part.
// NOLINTNEXTLINE(misc-no-recursion): once.
static void mark_read(const struct site *site, uint64_t start, int number, bool *is_read,
                      size_t count)
{
    enum { MOST_PARTS = 8 };
    size_t parts = start == site->start ? 0 : MOST_PARTS;
    SCOPED_MEMORY uint64_t *holders = track(site, start, number);
    const struct flow *flow = flow_of(site);
    for (size_t i = 0; i < flow->instructions.count; i++) {
        const struct effect effect =
            module_effect_of(site->info->module, &flow->instructions.items[i]);
        const struct effect_place read = effect.memory;
        const bool loads = read.kind == PLACE_MEMORY && effect.kind != EFFECT_ADDRESS &&
                           holders[i] & register_bit(read.number);
        const bool is_all = start == site->start && hands_on(site, effect, holders[i]);
        struct effect steps[EFFECT_PARTS];
        const size_t step_count = effect_split(&effect, steps);
        const struct effect *part = items_find(
            step, steps, step_count,
            step->kind == EFFECT_ADDRESS && step->to.kind == PLACE_REGISTER &&
                step->from.kind == PLACE_MEMORY && holders[i] & register_bit(step->from.number) &&
                (uint64_t)step->from.offset < count);
        if (part && parts++ < MOST_PARTS)
            mark_read(site, instruction_end(&flow->instructions.items[i]), part->to.number,
                      is_read + part->from.offset, count - part->from.offset);
        for (int64_t at = 0; at < (int64_t)count; at++)
            is_read[at] |= is_all || (loads && at >= read.offset && at < read.offset + read.size);
    }
}

void indirect_mark_read(const struct site *site, int number, bool *is_read, size_t count)
{
    mark_read(site, site->start, number, is_read, count);
}

bool indirect_is_stack_read(const struct site *site, struct range bytes)
{
    const struct flow *flow = flow_of(site);
    vector_each(each, &flow->instructions) {
        const struct effect_place read = module_effect_of(site->info->module, each).memory;
        if (read.kind == PLACE_NONE || !register_is_preserved(read.number))
            continue;
        const struct cfa_rule rule = frame_cfa_rule(site->info, each->address);
        if (rule.number == read.number && range_contains(bytes, read.offset - rule.offset))
            return true;
    }
    return false;
}
