// The patterns that gcc, clang and Go emit for AArch64: jump tables, epilogues and system calls.
#include "disasm/idioms.h"

#include "disasm/aarch64/encoding.h"

enum { LENGTH = INSTRUCTION_MAX_LENGTH };

// Moves `at` back to the instruction that last set the register, looking through copies. Returns
// its word, or 0.
static uint32_t find_source(const struct instruction *run, size_t *at, enum reg reg)
{
    while (*at > 0) {
        const uint32_t word = word_of(&run[--*at]);
        const bool loads_signed =
            has_register_offset(word) && !moves_vector(word) && field(word, 23, 1);
        if (!(encoding_register_use(word).replaces >> reg & 1) &&
            !(loads_signed && rd(word) == reg))
            continue;
        if (!is_move_register(word))
            return word;
        reg = rm(word);
    }
    return 0;
}

// The fixed address that the register holds on reaching run[at], or 0.
static uint64_t address_in(const struct instruction *run, size_t at, enum reg reg)
{
    return find_source(run, &at, reg) && idiom_takes_address(&run[at]) ? run[at].target : 0;
}

// Whether a compiler may put it between a comparison and its branch.
static bool keeps_flags(uint32_t word)
{
    const bool is_arithmetic = is_add_immediate(word) || is_add_register(word);
    return is_arithmetic ? !field(word, 29, 1)
                         : is_load_or_store(word) || is_move_register(word) || is_move_wide(word) ||
                               is_adr(word) || is_adrp(word);
}

// The number of indexes that the last conditional branch lets through, or 0. The run may go on at
// the branch's target.
static uint64_t checked_count(const struct instruction *run, size_t count)
{
    enum { CC_HS = 2, CC_HI = 8 };
    while (count > 1 && run[count - 1].flow != FLOW_BRANCH)
        count--;
    if (count < 2)
        return 0;
    const uint32_t branch = word_of(&run[count - 1]);
    const bool is_taken = run[count].address == run[count - 1].target;
    const unsigned condition = is_b_cond(branch) ? field(branch, 0, 4) ^ is_taken : 0;
    while (count > 2 && keeps_flags(word_of(&run[count - 2])))
        count--;
    const uint32_t test = word_of(&run[count - 2]);
    const bool compares = is_add_immediate(test) && field(test, 29, 2) == 3;
    return compares && (condition == CC_HI || condition == CC_HS)
               ? -added_immediate(test) + (condition == CC_HI)
               : 0;
}

// `sum` adds an entry of a table, extended and shifted, to a label or to the table's own address.
static struct jump_shape shape_of_sum(const struct instruction *run, size_t at, uint32_t sum)
{
    const bool extends = field(sum, 21, 1);
    size_t loaded_at = at;
    const uint32_t load = find_source(run, &loaded_at, rm(sum));
    const uint64_t base = address_in(run, at, rn(sum));
    if (!has_register_offset(load) || !base)
        return (struct jump_shape){.form = JUMP_COMPUTED};
    return (struct jump_shape){JUMP_RELATIVE_TABLE,
                               address_in(run, loaded_at, rn(load)),
                               checked_count(run, loaded_at),
                               {1 << single_scale(load), field(sum, 10, extends ? 3 : 6),
                                field(load, 23, 1) || (extends && field(sum, 15, 1)), base}};
}

struct jump_shape idiom_jump_shape(const struct instruction *run, size_t count)
{
    size_t at = count - 1;
    const uint32_t source = find_source(run, &at, run[at].operand.base);
    if (has_register_offset(source) && single_scale(source) == 3 && field(source, 12, 1))
        return (struct jump_shape){JUMP_ABSOLUTE_TABLE, address_in(run, at, rn(source)),
                                   .count = checked_count(run, at)};
    if (is_add_register(source) && field(source, 29, 3) == 4)
        return shape_of_sum(run, at, source);
    const bool is_whole = !source || is_load_or_store(source) || idiom_takes_address(&run[at]);
    return (struct jump_shape){.form = is_whole ? JUMP_POINTER : JUMP_COMPUTED};
}

static bool releases_stack(uint32_t word)
{
    const bool pops_pair = is_pair(word) && field(word, 22, 3) == 3;
    const bool pops_one = (word & 0x3b600c00) == 0x38400400;
    if (pops_pair || pops_one)
        return rn(word) == SP;
    return (is_add_immediate(word) || (is_add_register(word) && field(word, 21, 1))) &&
           field(word, 29, 3) == 4 && rd(word) == SP && rn(word) == SP;
}

bool idiom_leaves_frame(const struct instruction *run, size_t count)
{
    bool released = false;
    while (--count > 0 && run[count - 1].flow == FLOW_NEXT)
        released |= releases_stack(word_of(&run[count - 1]));
    return released;
}

bool idiom_offsets_address(const struct instruction *run, size_t count)
{
    const enum reg reg = rd(word_of(run));
    for (size_t i = 1; i < count; i++) {
        const uint32_t word = word_of(&run[i]);
        if (is_add_register(word) && (rn(word) == reg || rm(word) == reg))
            return true;
        if (encoding_register_use(word).replaces >> reg & 1)
            return false;
    }
    return false;
}

// Speculation is stopped with barriers here, and not with thunks.
bool idiom_thunk_at(byte_source *bytes, void *context, uint64_t address, struct thunk *thunk)
{
    (void)bytes, (void)context, (void)address, (void)thunk;
    return false;
}

bool idiom_may_start_thunk(const struct instruction *instruction)
{
    (void)instruction;
    return false;
}

bool idiom_loads(const struct instruction *instruction, struct operand operand)
{
    const uint32_t word = word_of(instruction);
    return instruction->relative_at && (word >> 22 == 0x3e5 || word >> 24 == 0x58) &&
           !operand.is_memory && rd(word) == operand.base;
}

bool idiom_takes_address(const struct instruction *instruction)
{
    return instruction->relative_at && is_immediate_data(word_of(instruction));
}

bool idiom_may_use_offset(const struct instruction *instruction, uint8_t offset)
{
    (void)offset;
    return is_load_or_store(word_of(instruction));
}

bool idiom_is_push(const struct instruction *instruction)
{
    const uint32_t word = word_of(instruction);
    return is_pair(word) && field(word, 22, 3) == 6 && rn(word) == SP;
}

// No instruction has room for an address.
size_t idiom_constants(const struct instruction *instruction, uint64_t constants[2])
{
    (void)instruction;
    constants[0] = 0;
    return 0;
}

void idiom_scan_long(const uint8_t *bytes, size_t size, uint64_t address,
                     void (*visit)(void *context, uint64_t from, uint64_t to), void *context)
{
    for (size_t at = -address % LENGTH; at + LENGTH <= size; at += LENGTH) {
        const uint32_t word = word_in(bytes + at);
        const uint64_t target = encoding_target(word, address + at);
        if (target && !is_adrp(word) && !is_literal_load(word))
            visit(context, address + at, target);
    }
}

void idiom_scan_short(const uint8_t *bytes, size_t size, uint64_t address,
                      struct address_set *targets)
{
    (void)bytes, (void)size, (void)address, (void)targets;
}

struct range idiom_unused_bytes(const struct instruction *instruction)
{
    return (struct range){instruction_end(instruction), instruction_end(instruction)};
}

bool idiom_is_signal_return(const uint8_t *bytes, size_t size)
{
    static const uint32_t code[] = {0xd2801168, WORD_SVC}; // mov x8, #139
    return size >= sizeof code && memcmp(bytes, code, sizeof code) == 0;
}

int64_t idiom_thread_member(const uint8_t *bytes)
{
    bytes += is_bti(word_in(bytes)) ? LENGTH : 0;
    const uint32_t sum = word_in(bytes + LENGTH);
    const bool matches = word_in(bytes) == WORD_READ_THREAD_POINTER && is_add_immediate(sum) &&
                         field(sum, 0, 10) == 0 && word_in(bytes + LENGTH + LENGTH) == WORD_RET;
    return matches ? added_immediate(sum) : 0;
}

// The bytes may start anywhere in an instruction, so this can find what is not one.
size_t idiom_find_system_call(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = memmem(bytes, size, &(uint32_t){WORD_SVC}, LENGTH);
    return found ? (size_t)(found - bytes) : size;
}

bool idiom_is_system_call(const struct instruction *instruction)
{
    return word_of(instruction) == WORD_SVC;
}

static bool sets_constant(uint32_t word, uint32_t *constant)
{
    const uint32_t wide = (uint32_t)((uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2));
    if (is_move_wide(word) && !is_movk(word))
        *constant = field(word, 30, 1) ? wide : ~wide;
    else if (is_logical_immediate(word) && field(word, 29, 2) == 1 && rn(word) == XZR)
        *constant = (uint32_t)encoding_bit_mask(word);
    else if (is_move_register(word) && rm(word) == XZR)
        *constant = 0;
    else
        return false;
    return true;
}

bool idiom_sets_constant(const struct instruction *instruction, uint32_t *constant)
{
    return sets_constant(word_of(instruction), constant);
}

uint64_t idiom_kept_registers(const struct instruction *instruction)
{
    if (idiom_is_system_call(instruction))
        return ~register_bit(NUMBER_X0);
    return instruction_is_call(instruction) ? PRESERVED_REGISTERS : 0;
}

bool idiom_number_before(byte_source *source, void *context, uint64_t address, uint32_t *number)
{
    const uint8_t *bytes = source(context, address - LENGTH, LENGTH);
    return bytes && rd(word_in(bytes)) == X8 && sets_constant(word_in(bytes), number);
}

// Any store between an exclusive load and its store may make that fail, and the loop go on for
// ever. The architecture promises progress only to loops as short as this.
const char *idiom_why_bound(byte_source *source, void *context,
                            const struct instruction *instruction)
{
    enum { LONGEST_LOOP = 32, AROUND = 2 * LONGEST_LOOP }; // in instructions
    const uint64_t first = instruction->address - (uint64_t)LONGEST_LOOP * LENGTH;
    // A bit for each instruction that it may lead to with no exclusive load on the way.
    for (uint64_t reached = UINT64_C(1) << LONGEST_LOOP, seen = 0; reached & ~seen;) {
        const uint64_t index = __builtin_ctzll(reached & ~seen), address = first + index * LENGTH;
        const uint8_t *bytes = source(context, address, LENGTH);
        const uint32_t word = bytes ? word_in(bytes) : 0;
        seen |= UINT64_C(1) << index;
        if (is_exclusive(word) && !field(word, 22, 1))
            return "it lies between an exclusive load and its store, which a probe could make fail "
                   "for ever";
        if (!word || is_exclusive(word) || is_register_branch(word) || is_exception(word) ||
            (is_b_or_bl(word) && is_wide(word)))
            continue;
        const uint64_t target = (encoding_target(word, address) - first) / LENGTH;
        if ((is_b_or_bl(word) || is_b_cond(word) || is_cbz(word) || is_tbz(word)) &&
            target < AROUND)
            reached |= UINT64_C(1) << target;
        if (!is_b_or_bl(word))
            reached |= UINT64_C(2) << index;
    }
    return NULL;
}

int64_t idiom_constant_added(const struct instruction *instruction)
{
    (void)instruction;
    return 0;
}

// Probe code keeps the flags at no cost, so nothing depends on knowing.
enum flag_use idiom_flag_use(const struct instruction *instruction)
{
    (void)instruction;
    return FLAGS_MAY_BE_READ;
}

bool idiom_may_run_twice(const struct instruction *instruction)
{
    const uint32_t word = word_of(instruction);
    return rd(word) == X27 &&
           (is_immediate_data(word) || (is_literal_load(word) && !moves_vector(word)));
}

bool idiom_shifts_stack(const uint8_t *bytes, size_t size)
{
    const uint32_t first = size >= 2 * (size_t)LENGTH ? word_in(bytes) : 0;
    return (first & 0xffe0ffff) == 0x8b2063ff &&
           word_in(bytes + LENGTH) == (0x8b0003bd | rm(first) << 16);
}

// That is how errata 843419 and 835769 are avoided.
bool idiom_is_detour(byte_source *source, void *context, const struct instruction *instruction)
{
    const uint8_t *bytes = instruction->flow == FLOW_JUMP
                               ? source(context, instruction->target, 2 * (size_t)LENGTH)
                               : NULL;
    struct instruction back;
    return bytes && (is_load_or_store(word_in(bytes)) || word_in(bytes) >> 24 == 0x9b) &&
           instruction_decode(bytes + LENGTH, LENGTH, instruction->target + LENGTH, &back) &&
           back.flow == FLOW_JUMP && back.target == instruction_end(instruction);
}
