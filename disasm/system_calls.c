#include "disasm/system_calls.h"

#include "disasm/code.h"
#include "disasm/effects.h"
#include "disasm/idioms.h"

static void find_ways(const struct code *code, const struct flow *flow,
                      const struct instruction *to, incoming_edge_vector *ways)
{
    ways->count = 0;
    if (to > flow->instructions.items && instruction_falls_through(to - 1) &&
        instruction_end(to - 1) == to->address)
        vector_push(ways, {to[-1].address, EDGE_AFTER});
    if (!address_set_has(&code->branches, to->address))
        return;
    vector_each(each, &flow->instructions)
        if (instruction_is_direct_jump(each) && each->target == to->address)
            vector_push(ways, {each->address, EDGE_TAKEN});
}

enum { NO_BYTE = -1 };

// The number is followed backwards along every path, through copies, to the constants that it has.
struct number_search {
    struct code *code;
    struct effects *effects;
    const struct flow *flow;
    VECTOR(struct held_value {
        const struct instruction *before;
        int number;   // of the register
        int low_byte; // that later takes the place of its own, as in musl's assembly; or NO_BYTE
    })
    pending;
    struct map seen;
    int64_t found;
};

static void search_deinit(struct number_search *search)
{
    vector_deinit(&search->pending);
    map_deinit(&search->seen);
}

// Fails if the instruction leaves in the register something that is not known.
static bool step_back(struct number_search *search, const struct instruction *instruction,
                      struct held_value value)
{
    const struct effect effect = effects_of(search->effects, instruction);
    const bool writes_it = effect.to.kind == PLACE_REGISTER && effect.to.number == value.number &&
                           effect.to.offset == 0;
    const bool sets_it = writes_it && effect.to.size >= sizeof(uint32_t);
    uint32_t constant = 0;
    const bool is_constant = writes_it && idiom_sets_constant(instruction, &constant);
    if (sets_it && is_constant) {
        constant =
            value.low_byte == NO_BYTE ? constant : (constant & ~0xffU) | (uint32_t)value.low_byte;
        const bool agrees = search->found == ANY_SYSTEM_CALL || search->found == constant;
        search->found = constant;
        return agrees;
    }
    if (is_constant && effect.to.size == 1 && value.low_byte == NO_BYTE)
        value.low_byte = (uint8_t)constant;
    else if (sets_it && effect.kind == EFFECT_COPY && effect.from.kind == PLACE_REGISTER &&
             effect.from.size >= sizeof(uint32_t))
        value.number = effect.from.number;
    else if (effect.changes & ~idiom_kept_registers(instruction) & register_bit(value.number))
        return false;
    value.before = instruction;
    const uint64_t key = hash_bytes(&value, sizeof value);
    if (!map_get(&search->seen, key)) {
        map_put(&search->seen, key, search);
        vector_push(&search->pending, value);
    }
    return true;
}

static int64_t find_number(struct code *code, struct effects *effects, const struct flow *flow,
                           const struct instruction *call)
{
    enum { MOST_STEPS = 4096 };
    SCOPED(search_deinit)
    struct number_search search = {code, effects, flow, .found = ANY_SYSTEM_CALL};
    SCOPED_VECTOR incoming_edge_vector ways = {0};
    vector_push(&search.pending, {call, NUMBER_SYSTEM_CALL, NO_BYTE});
    while (search.pending.count) {
        const struct held_value value = search.pending.items[--search.pending.count];
        const uint64_t address = value.before->address;
        if (search.seen.count > MOST_STEPS || address_set_has(&code->landings, address) ||
            (value.before != call && address_set_has(&code->mentions, address)))
            return ANY_SYSTEM_CALL;
        find_ways(code, flow, value.before, &ways);
        vector_each(way, &ways)
            if (!step_back(&search, flow_instruction_at(flow, way->address), value))
                return ANY_SYSTEM_CALL;
    }
    return search.found;
}

// A mention of the instruction itself is taken for chance: no compiler branches to a system call
// from another function.
static const char *obstacle_to(const struct code *code, const struct flow *flow,
                               const struct system_call_site *site)
{
    if (code->scan_failed)
        return "the file cannot be read in full";
    if (address_set_has(&code->landings, site->instruction.start) || !site->way_count)
        return "control may arrive at it in ways that are not known";
    for (size_t i = 0; i < site->way_count; i++) {
        const struct instruction *way = flow_instruction_at(flow, site->ways[i].address);
        if (instruction_is_call(way) || code_why_immovable(code, way))
            return "the instruction before it cannot be moved";
    }
    return NULL;
}

// The function that has an instruction with a byte at the address, or NULL.
static const struct flow *flow_holding(struct code *code, uint64_t address)
{
    for (struct piece *piece = code_piece_at(code, address); piece; piece = piece->enclosing) {
        const struct flow *flow = code_flow(code, code_owner(code, piece));
        if (flow_instruction_holding(flow, address))
            return flow;
    }
    return NULL;
}

static void describe(struct code *code, struct effects *effects, const struct flow *flow,
                     const struct instruction *call, struct system_call_site *site)
{
    SCOPED_VECTOR incoming_edge_vector ways = {0};
    vector_each(part, &flow->parts)
        code_analyse(code, *part);
    find_ways(code, flow, call, &ways);
    *site = (struct system_call_site){
        .instruction = {call->address, instruction_end(call)},
        .number = find_number(code, effects, flow, call),
        .ways = arena_copy(&code->arena, ways.items, ways.count * vector_item_size(&ways)),
        .way_count = ways.count,
        .is_followed = flow_holding(code, instruction_end(call)) != NULL,
    };
    site->obstacle = obstacle_to(code, flow, site);
}

// Whether decoding from `start` on leads to the address, with nothing on the way that is not code.
static bool decodes_up_to(struct code *code, uint64_t start, uint64_t address)
{
    struct instruction next;
    for (; start < address; start += next.length)
        if (!code_decode(code, start, &next) || !decoder_finds_plausible(code->decoder, &next))
            return false;
    return start == address;
}

// Where the bytes start that no function accounts for, but no further back than `limit`.
static uint64_t start_of_gap(struct code *code, uint64_t address, uint64_t limit)
{
    while (address > limit && !flow_holding(code, address - 1))
        address--;
    return address;
}

// Outside the known functions there is both code and data. Data seldom decodes for long, and code
// soon falls into step wherever its decoding starts.
static bool describe_stray(struct code *code, uint64_t address, struct system_call_site *site)
{
    enum { CONVINCING = 512 };
    const uint64_t limit = address - min_u64(address, CONVINCING);
    const uint64_t start = start_of_gap(code, address, limit);
    struct instruction call;
    uint32_t number;
    if (!code_decode(code, address, &call))
        return false;
    const bool has_number =
        idiom_number_before(code->source->bytes, code->context, address, &number);
    bool is_code = has_number || decodes_up_to(code, start, address);
    for (uint64_t skew = 1; start == limit && !is_code && skew < INSTRUCTION_MAX_LENGTH; skew++)
        is_code = decodes_up_to(code, start + skew, address);
    *site = (struct system_call_site){{address, instruction_end(&call)},
                                      has_number ? (int64_t)number : ANY_SYSTEM_CALL,
                                      .obstacle = "the function that holds it is not known"};
    return is_code;
}

bool system_call_site_at(struct code *code, struct effects *effects, uint64_t address,
                         struct system_call_site *site)
{
    const struct flow *flow = flow_holding(code, address);
    if (!flow)
        return describe_stray(code, address, site);
    const struct instruction *holder = flow_instruction_holding(flow, address);
    if (!idiom_is_system_call(holder))
        return false;
    describe(code, effects, flow, holder, site);
    return true;
}
