// Looks at each gap that direct control flow leaves: it is padding, a table, other data, or a block
// that is entered in some way that the instructions do not show.
#include "disasm/walk.h"

static bool listed(const address_vector *addresses, uint64_t address)
{
    vector_each(item, addresses)
        if (*item == address)
            return true;
    return false;
}

// An address that is read, or that is taken where nothing could jump to it.
static bool is_data(const struct walk *walk, uint64_t address)
{
    return address_set_has(&walk->code->landings, address) && listed(&walk->references, address) &&
           !(walk->indirect_jumps.count && listed(&walk->labels, address));
}

static bool is_plausible(const struct walk *walk, const struct instruction *instruction)
{
    const uint64_t target = instruction->target;
    if (!decoder_finds_plausible(walk->code->decoder, instruction))
        return false;
    if (instruction->flow != FLOW_CALL && !instruction_is_direct_jump(instruction))
        return !instruction->is_pinned || instruction->flow != FLOW_RETURN;
    const struct instruction *holder = walk_holder_of(walk, target);
    return holder ? holder->address == target
                  : walk->code->source->bytes(walk->code->context, target, 1) != NULL;
}

// The end of the unclaimed bytes from the address on, looking no further than `limit`.
static uint64_t gap_end(const struct part *part, uint64_t address, uint64_t limit)
{
    for (; address < min_u64(limit, part->range.end); address++) {
        const struct cell cell = part->cells[address - part->range.start];
        if (cell.holder || cell.is_data)
            break;
    }
    return address;
}

static bool decode_in_gap(const struct walk *walk, const struct part *part, uint64_t address,
                          struct instruction *instruction)
{
    return walk_decode(walk, part, address, instruction) &&
           gap_end(part, address, instruction_end(instruction)) == instruction_end(instruction);
}

static bool looks_like_code(const struct walk *walk, const struct part *part, uint64_t at)
{
    struct instruction next;
    bool ends_in_call = false;
    for (; at < part->range.end && !walk_instruction_at(walk, at); at += next.length) {
        if (!decode_in_gap(walk, part, at, &next) || !is_plausible(walk, &next))
            return false;
        if (!instruction_falls_through(&next))
            return true;
        if (!instruction_is_padding(&next))
            ends_in_call = instruction_is_call(&next);
    }
    return ends_in_call || at < part->range.end;
}

// Returns whether the gap starts with padding or a block, and if so takes that in.
static bool take_code(struct walk *walk, const struct part *part, uint64_t start)
{
    struct instruction first;
    if (is_data(walk, start) || !decode_in_gap(walk, part, start, &first))
        return false;
    if (instruction_is_padding(&first))
        return walk_claim(walk, &first);
    const bool is_own = !part->piece->is_guessed || walk->indirect_jumps.count;
    if (!is_own || !looks_like_code(walk, part, start))
        return false;
    walk_land(walk, start);
    return true;
}

// Accounts for at least the first byte of a gap.
static void sweep_gap(struct walk *walk, struct part *part, uint64_t start)
{
    const struct piece *inner = code_piece_at(walk->code, start);
    if (inner && inner->range.start > part->range.start) { // a function within this one's bounds
        part->swept = gap_end(part, start, inner->range.end);
        return;
    }
    if (listed(&walk->labels, start) &&
        tables_claim(walk, (struct range){start, gap_end(part, start, UINT64_MAX)}))
        return;
    if (take_code(walk, part, start))
        return;
    walk->has_unknown_bytes = true;
    part->swept = gap_end(part, start, UINT64_MAX);
}

bool gaps_sweep_next(struct walk *walk)
{
    vector_each(part, &walk->parts) {
        while (part->swept < part->range.end) {
            const uint64_t at = part->swept++;
            if (gap_end(part, at, at + 1) != at) {
                sweep_gap(walk, part, at);
                return true;
            }
        }
    }
    return false;
}
