#include "disasm/code.h"

#include "disasm/walk.h"

void code_init(struct code *code)
{
    code->decoder = decoder_create();
    struct piece *open = NULL;
    vector_each(piece, &code->pieces) {
        while (open && open->range.end <= piece->range.start)
            open = open->enclosing;
        piece->enclosing = open;
        open = piece;
    }
}

void code_deinit(struct code *code)
{
    vector_each(piece, &code->pieces) {
        if (!piece->flow)
            continue;
        vector_deinit(&piece->flow->parts);
        vector_deinit(&piece->flow->instructions);
        vector_deinit(&piece->flow->exits);
    }
    vector_deinit(&code->pieces);
    vector_deinit(&code->frozen);
    decoder_destroy(code->decoder);
    arena_deinit(&code->arena);
    address_set_deinit(&code->landings);
    address_set_deinit(&code->branches);
    address_set_deinit(&code->mentions);
    address_set_deinit(&code->padding);
}

bool code_decode(struct code *code, uint64_t address, struct instruction *instruction)
{
    for (size_t size = INSTRUCTION_MAX_LENGTH; size > 0; size--) {
        const uint8_t *bytes = code->source->bytes(code->context, address, size);
        if (bytes)
            return decoder_decode(code->decoder, bytes, size, address, instruction);
    }
    return false;
}

// The first address from `start` on that holds no padding, or else `limit`.
static uint64_t skip_padding(struct code *code, uint64_t start, uint64_t limit)
{
    struct instruction next;
    while (start < limit && code_decode(code, start, &next) && instruction_is_padding(&next) &&
           instruction_end(&next) <= limit)
        start = instruction_end(&next);
    return start;
}

const char *code_frozen_reason(const struct code *code, struct range range)
{
    vector_each(frozen, &code->frozen)
        if (ranges_overlap(range, frozen->range))
            return frozen->reason;
    return NULL;
}

const char *code_why_immovable(const struct code *code, const struct instruction *instruction)
{
    if (instruction->is_pinned)
        return "the instruction is a system call or a trap, which must run where it is";
    return code_frozen_reason(code,
                              (struct range){instruction->address, instruction_end(instruction)})
               ?: idiom_why_bound(code->source->bytes, code->context, instruction);
}

// How many pieces start at or before the address.
static size_t pieces_up_to(const struct code *code, uint64_t address)
{
    return vector_count_leading(piece, &code->pieces, piece->range.start <= address);
}

struct piece *code_piece_at(const struct code *code, uint64_t address)
{
    const size_t count = pieces_up_to(code, address);
    struct piece *piece = count ? &code->pieces.items[count - 1] : NULL;
    while (piece && !range_contains(piece->range, address))
        piece = piece->enclosing;
    return piece;
}

bool code_is_fragment(const struct code *code, const struct piece *piece)
{
    if (piece->is_named)
        return piece->is_cold;
    return code->source->frame_at(code->context, piece->range.start) >= FRAME_PRESENT;
}

struct piece *code_likely_owner(const struct code *code, const struct piece *part)
{
    if (part->namesake || !code_is_fragment(code, part))
        return part->namesake;
    struct piece *piece = part->predecessor;
    for (size_t i = 0; i < PART_COUNT_LIMIT && piece && code_is_fragment(code, piece); i++)
        piece = piece->predecessor;
    return piece;
}

bool code_is_thunk(const struct code *code, uint64_t address)
{
    struct thunk thunk;
    return idiom_thunk_at(code->source->bytes, code->context, address, &thunk);
}

const struct flow *code_flow(struct code *code, struct piece *piece)
{
    if (!piece->flow) {
        piece->flow = arena_new(&code->arena, struct flow);
        walk_function(code, piece, piece->flow);
    }
    return piece->flow;
}

static bool owns(struct code *code, struct piece *function, const struct piece *part)
{
    if (!function || function == part || code_is_fragment(code, function))
        return false;
    const struct flow *flow = code_flow(code, function);
    vector_each(range, &flow->parts)
        if (range->start == part->range.start)
            return true;
    return false;
}

static struct piece *find_owner(struct code *code, struct piece *piece)
{
    if (piece->is_named && !piece->is_cold)
        return piece;
    struct piece *likely = code_likely_owner(code, piece);
    if (owns(code, likely, piece))
        return likely;
    if (owns(code, piece->predecessor, piece))
        return piece->predecessor;
    if (!code_is_fragment(code, piece))
        return piece;
    const struct flow *flow = code_flow(code, piece);
    vector_each(instruction, &flow->instructions) {
        struct piece *target = instruction_is_direct_jump(instruction)
                                   ? code_piece_at(code, instruction->target)
                                   : NULL;
        if (owns(code, target, piece))
            return target;
    }
    return piece;
}

struct piece *code_owner(struct code *code, struct piece *piece)
{
    if (!piece->owner)
        piece->owner = find_owner(code, piece);
    return piece->owner;
}

static void scan_short(struct code *code, uint64_t start, uint64_t end)
{
    // Near the edge of a segment, only some of the bytes are there.
    for (uint64_t at = start; at + SHORT_JUMP_LENGTH <= end; at++) {
        const uint8_t *bytes = code->source->bytes(code->context, at, SHORT_JUMP_LENGTH);
        if (bytes)
            idiom_scan_short(bytes, SHORT_JUMP_LENGTH, at, &code->landings);
    }
}

void code_scan_undecoded(struct code *code, struct range range)
{
    const uint64_t edge = min_u64(range.end - range.start, SHORT_BRANCH_REACH + SHORT_JUMP_LENGTH);
    scan_short(code, range.start, range.start + edge);
    scan_short(code, range.end - edge, range.end);
}

// Whether control cannot run on from the byte before the address.
static bool is_dead_end(const struct code *code, const struct flow *flow, uint64_t address)
{
    const struct instruction *last = flow_instruction_holding(flow, address - 1);
    if (last)
        return !instruction_falls_through(last) && instruction_end(last) == address;
    return address_set_has(&code->padding, address - 1);
}

// What lies between pieces is padding, or else data or code that nothing describes.
static void analyse_gap(struct code *code, const struct flow *before, struct range gap)
{
    uint64_t end = skip_padding(code, gap.start, min_u64(gap.end, gap.start + CODE_PAGE_SIZE));
    if (end != gap.end &&
        code->source->is_between_sections(code->context, (struct range){end, gap.end}))
        end = gap.end;
    if (end != gap.end) {
        // Whatever follows may itself start with bytes that look like padding.
        const uint64_t aligned = align_up(gap.start, FUNCTION_ALIGNMENT);
        end = skip_padding(code, gap.start, aligned) == aligned ? aligned : gap.start;
        end = min_u64(end, gap.end);
        code_scan_undecoded(code, (struct range){end, gap.end});
    }
    if (is_dead_end(code, before, gap.start))
        address_set_add_range(&code->padding, (struct range){gap.start, end});
}

static void analyse_piece(struct code *code, struct piece *piece)
{
    for (; piece && !piece->is_analysed; piece = piece->enclosing) {
        piece->is_analysed = true;
        const struct flow *flow = code_flow(code, code_owner(code, piece));
        const uint64_t end = piece->range.end;
        const size_t next = pieces_up_to(code, end);
        if (piece == code->pieces.items)
            code_scan_undecoded(code, (struct range){0, piece->range.start});
        if (code_piece_at(code, end))
            continue;
        analyse_gap(code, flow,
                    (struct range){end, next < code->pieces.count
                                            ? code->pieces.items[next].range.start
                                            : end + CODE_PAGE_SIZE});
    }
}

bool code_analyse(struct code *code, struct range range)
{
    if (!code->is_scanned)
        code->scan_failed = !code->source->references(code->context, &code->mentions);
    code->is_scanned = true;
    const uint64_t reach = SHORT_BRANCH_REACH + INSTRUCTION_MAX_LENGTH;
    const size_t before = pieces_up_to(code, range.start - min_u64(range.start, reach));
    for (size_t i = before ? before - 1 : 0;
         i < code->pieces.count && code->pieces.items[i].range.start < range.end + reach; i++)
        analyse_piece(code, &code->pieces.items[i]);
    return !code->scan_failed;
}
