#include "probes/unwind/quirks.h"
#include "disasm/aarch64/encoding.h"

#include <dwarf.h>
#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    LENGTH = INSTRUCTION_MAX_LENGTH,
    LONGEST_START_CODE = 64,
    LARGEST_VDSO = 32 << 10
};

static struct register_rule saved_at(int64_t offset)
{
    return (struct register_rule){true, METHOD_AT_CFA, .value = offset};
}

// Where compilers describe an epilogue, they say what it restores.
void quirks_forget_popped(const struct frame_rules *before, struct frame_rules *after)
{
    (void)before, (void)after;
}

// glibc's code for binding a PLT entry leaves the pair that the PLT has pushed out of its frame,
// and so has the return address above the CFA. Its landing pad has no rule of its own.
static bool mend_binding(struct rule_set *set, struct range row, const struct frame_rules *rules)
{
    const uint32_t saves_arguments = 0xa9b327e8; // stp x8, x9, [sp, #-208]!
    const struct register_rule *cfa = &rules->columns[COLUMN_CFA],
                               *link = &rules->columns[COLUMN_RETURN_ADDRESS];
    if (cfa->method != METHOD_REGISTER || cfa->base != SP || rules->is_signal_frame)
        return false;
    const bool may_be_pad = !cfa->value && row.end - row.start == LENGTH;
    const uint8_t *next = may_be_pad ? elf_file_bytes(set->file, row.end, LENGTH) : NULL;
    if (!(link->method == METHOD_AT_CFA && link->value == WORD) &&
        !(next && word_in(next) == saves_arguments))
        return false;
    const int64_t depth = (int64_t)((uint64_t)cfa->value + WORD + WORD);
    struct frame_rules mended = rules_plain(SP, depth);
    if (depth)
        mended.columns[COLUMN_RETURN_ADDRESS] = saved_at(-WORD);
    rules_add(set, row.start, &mended);
    return true;
}

// What an instruction does with the stack pointer as its base. Distances are from the old value.
struct stack_access {
    int64_t move, offset;
    enum reg registers[2]; // the general ones that are loaded or stored there, or NO_REG
    bool loads;
};

static struct stack_access stack_access_of(uint32_t word)
{
    enum { AFTER = 1, BEFORE = 3 };
    struct stack_access access = {.registers = {NO_REG, NO_REG}, .loads = field(word, 22, 1)};
    const bool is_general = !moves_vector(word) && field(word, 31, 1);
    unsigned indexing = 0;
    if (is_add_immediate(word) && rd(word) == SP && !field(word, 29, 1)) {
        access.move = added_immediate(word);
    } else if (is_pair(word)) {
        indexing = field(word, 23, 2);
        access.offset = signed_field(word, 15, 7) *
                        (moves_vector(word) ? 4 << field(word, 30, 2) : 4 << field(word, 31, 1));
        access.registers[0] = is_general ? rd(word) : NO_REG;
        access.registers[1] = is_general ? ra(word) : NO_REG;
    } else if (is_single(word) && (has_unsigned_offset(word) || !field(word, 21, 1))) {
        indexing = has_unsigned_offset(word) ? 0 : field(word, 10, 2);
        access.offset = has_unsigned_offset(word)
                            ? (int64_t)field(word, 10, 12) << single_scale(word)
                            : signed_field(word, 12, 9);
        access.registers[0] =
            is_general && field(word, 30, 1) && !field(word, 23, 1) ? rd(word) : NO_REG;
    }
    if (indexing == AFTER || indexing == BEFORE)
        access.move = access.offset;
    if (indexing == AFTER)
        access.offset = 0;
    return access;
}

// Returns whether the rules have changed.
static bool follow_access(struct frame_rules *rules, struct stack_access access)
{
    struct register_rule *cfa = &rules->columns[COLUMN_CFA];
    bool has_changed = false;
    for (size_t i = 0; i < COUNT_OF(access.registers); i++) {
        const enum reg reg = access.registers[i];
        const int64_t offset = access.offset + (int64_t)i * WORD;
        if (reg != X29 && reg != X30)
            continue;
        struct register_rule *rule = &rules->columns[reg == X30 ? COLUMN_RETURN_ADDRESS : X29];
        const bool is_saved = rule->is_set && rule->method == METHOD_AT_CFA;
        if (access.loads && is_saved && reg == X29 && cfa->base == X29)
            *cfa = rules_plain(SP, offset - rule->value).columns[COLUMN_CFA];
        else if (!access.loads && !is_saved && cfa->base == SP &&
                 (!rule->is_set || rule->method == METHOD_REGISTER))
            *rule = saved_at(offset - cfa->value);
        else
            continue;
        has_changed = true;
    }
    if (cfa->base != SP || !access.move)
        return has_changed;
    cfa->value -= access.move;
    const struct frame_rules plain = rules_plain(SP, 0);
    for (size_t i = 0; i < COUNT_OF(rules->columns); i++)
        if (rules->columns[i].method == METHOD_AT_CFA && rules->columns[i].value < -cfa->value)
            rules->columns[i] = plain.columns[i];
    return true;
}

// Before version 15, clang describes a prologue only at its end, and an epilogue not at all. Any
// other compiler starts a row after each of those steps, so this finds none within one.
static void follow_frame(struct rule_set *set, struct range row, const struct frame_rules *rules)
{
    const uint8_t *code = elf_file_bytes(set->file, row.start, row.end - row.start);
    const struct register_rule *cfa = &rules->columns[COLUMN_CFA];
    if (!code || cfa->method != METHOD_REGISTER || rules->is_signal_frame)
        return;
    struct frame_rules now;
    bool has_departed = false;
    for (uint64_t next = row.start + LENGTH; next < row.end; next += LENGTH, code += LENGTH) {
        const uint32_t word = word_in(code);
        const bool leaves =
            is_b_or_bl(word) ? !is_wide(word) : is_register_branch(word) && !field(word, 21, 1);
        if (leaves && has_departed) {
            rules_add(set, next, rules);
            has_departed = false;
        } else if (has_departed && is_add_immediate(word) && rd(word) == X29 && rn(word) == SP &&
                   now.columns[COLUMN_CFA].base == SP) {
            // The prologue may go on to align the stack pointer.
            now.columns[COLUMN_CFA].base = X29;
            now.columns[COLUMN_CFA].value -= added_immediate(word);
            rules_add(set, next, &now);
        } else if (rn(word) == SP) {
            const struct stack_access access = stack_access_of(word);
            if (!access.move && access.registers[0] != X29 && access.registers[0] != X30 &&
                access.registers[1] != X30)
                continue;
            if (!has_departed)
                now = *rules;
            if (follow_access(&now, access)) {
                rules_add(set, next, &now);
                has_departed = true;
            }
        }
    }
}

void quirks_split_row(struct rule_set *set, struct range row, const struct frame_rules *rules)
{
    if (!mend_binding(set, row, rules))
        follow_frame(set, row, rules);
}

// Compilers write none.
uint64_t quirks_mend_retpoline(struct rule_set *set, struct range row,
                               const struct frame_rules *before, const struct frame_rules *rules)
{
    (void)set, (void)row, (void)before, (void)rules;
    return 0;
}

// Such code at most pushes a pair that ends with the return address, which a PLT's first entry
// leaves to the loader to pop.
static void add_simple_code(struct rule_set *set, const uint8_t *code, struct range range)
{
    bool has_pushed = false;
    for (uint64_t at = range.start; at + LENGTH <= range.end; at += LENGTH, code += LENGTH) {
        const uint32_t word = word_in(code);
        struct frame_rules rules = rules_plain(SP, has_pushed ? 2 * WORD : 0);
        if (has_pushed)
            rules.columns[COLUMN_RETURN_ADDRESS] = saved_at(-WORD);
        rules_add(set, at, &rules);
        if (is_pair(word) && ra(word) == X30)
            has_pushed = !field(word, 22, 1);
        has_pushed &= !is_register_branch(word) || field(word, 21, 1);
    }
}

// Neither the vDSO nor musl describes the code that a handler returns to. A return address is
// looked up by the byte before it.
static void add_signal_returns(struct rule_set *set, const uint8_t *code, struct range range)
{
    enum { REGISTERS_AT = 312 };                             // in the kernel's frame
    static const uint32_t wanted[] = {0xd2801168, WORD_SVC}; // mov x8, #139
    struct frame_rules rules = rules_plain(SP, REGISTERS_AT);
    rules.is_signal_frame = true;
    for (unsigned column = 0; column < REG_COUNT; column++)
        rules.columns[column] = saved_at((int64_t)column * WORD);
    rules.columns[COLUMN_RETURN_ADDRESS] = saved_at((int64_t)REG_COUNT * WORD);
    const uint8_t *end = code + (range.end - range.start);
    for (const uint8_t *at = code; (at = memmem(at, end - at, wanted, sizeof wanted)); at++) {
        const uint64_t address = range.start + (at - code);
        // A thread that is making the call is past it, where the vDSO has nothing else.
        const bool is_last = at + sizeof wanted == end;
        rules_begin(set, (struct range){address - LENGTH, address + sizeof wanted + is_last});
        rules_add(set, address - LENGTH, &rules);
    }
}

// Adds the rules of a stretch of code that no branch leaves or enters, if it returns without ever
// having had a frame.
static void add_if_leaf(struct rule_set *set, const uint8_t *code, struct range range)
{
    bool returns = false;
    for (uint64_t at = range.start; at < range.end; at += LENGTH, code += LENGTH) {
        const uint32_t word = word_in(code);
        const bool moves_stack = is_add_immediate(word) && !field(word, 29, 1) && rd(word) == SP;
        if (moves_stack || (is_load_or_store(word) && !is_literal_load(word) && rn(word) == SP) ||
            (is_b_or_bl(word) && is_wide(word)) || (is_register_branch(word) && word != WORD_RET))
            return;
        returns |= word == WORD_RET;
    }
    const struct frame_rules rules = rules_plain(SP, 0);
    if (returns) {
        rules_begin(set, range);
        rules_add(set, range.start, &rules);
    }
}

// The vDSO has no unwind information. Its clocks make no frame, so the frame pointer would lead
// past their caller.
static void add_leaves(struct rule_set *set, const uint8_t *code, struct range range)
{
    const size_t count = (range.end - range.start) / LENGTH;
    // For each word: how many more branches pass over its end than over its start.
    SCOPED_MEMORY int *changes = memory_zeroed(count * sizeof *changes);
    for (size_t i = 0; i < count; i++) {
        const uint32_t word = word_in(code + i * LENGTH);
        const bool jumps =
            is_b_or_bl(word) ? !is_wide(word) : is_b_cond(word) || is_cbz(word) || is_tbz(word);
        const uint64_t target = encoding_target(word, i * LENGTH) / LENGTH;
        if (jumps && target < count) {
            changes[min_u64(i, target)]++;
            changes[max_u64(i, target)]--;
        }
    }
    int passing = 0;
    for (size_t first = 0, i = 0; i < count; i++) {
        const uint32_t word = word_in(code + i * LENGTH);
        passing += changes[i];
        if (passing || !(word == WORD_RET || (is_b_or_bl(word) && !is_wide(word))))
            continue;
        add_if_leaf(set, code + first * LENGTH,
                    (struct range){range.start + first * LENGTH, range.start + (i + 1) * LENGTH});
        first = i + 1;
    }
}

void quirks_add_section(struct rule_set *set, const struct section *section)
{
    const struct range range = section_range(section);
    const char *name = section->name;
    const bool is_plt = string_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0;
    const bool is_start_code = (strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0) &&
                               section->header.sh_size <= LONGEST_START_CODE;
    const uint8_t *code = section->header.sh_flags & SHF_EXECINSTR
                              ? elf_file_bytes(set->file, range.start, section->header.sh_size)
                              : NULL;
    uint64_t next = range.end;
    if (code && !is_plt && !is_start_code) {
        if (!set->file->eh_frame_header && !set->file->entry &&
            section->header.sh_size <= LARGEST_VDSO)
            add_leaves(set, code, range);
        add_signal_returns(set, code, range);
    } else if (code && !rules_cover(set, range.start, &next)) {
        rules_begin(set, range);
        add_simple_code(set, code, range);
    }
}

// Go keeps the return address at the bottom of a frame, and the frame pointer just below that.
struct frame_rules quirks_go_rules(const struct go_function *function, int64_t frame_size)
{
    struct frame_rules rules = function->switches_stacks ? rules_plain(X29, frame_size + WORD)
                                                         : rules_plain(SP, frame_size);
    if (frame_size > 0) {
        rules.columns[COLUMN_RETURN_ADDRESS] = saved_at(-frame_size);
        rules.columns[X29] = saved_at(-frame_size - WORD);
    }
    return rules;
}

// In the runtime's `g`. Its own assembly and cgo depend on these, and they have not moved.
enum { G_THREAD = 48, G_SAVED_SP = 56, G_SAVED_PC = 64 };

// The address after the first instruction of a function that has those bits, or 0.
static uint64_t find_after(const struct elf_file *file, struct range range, uint32_t mask,
                           uint32_t bits)
{
    const uint8_t *code = elf_file_bytes(file, range.start, range.end - range.start);
    for (uint64_t at = range.start; code && at + LENGTH <= range.end; at += LENGTH, code += LENGTH)
        if ((word_in(code) & mask) == bits)
            return at + LENGTH;
    return 0;
}

// The offset of `m.curg` differs between versions. systemstack loads it into x6 from `m` in x4.
static uint16_t find_goroutine_offset(const struct elf_file *file, const struct go_table *table)
{
    vector_each(function, &table->functions) {
        const uint64_t after =
            strcmp(function->name, "runtime.systemstack") == 0
                ? find_after(file, function->range, 0xffc003ff, 0xf9400000 | X4 << 5 | X6)
                : 0;
        if (after)
            return field(word_in(elf_file_bytes(file, after - LENGTH, LENGTH)), 10, 12) * WORD;
    }
    return 0;
}

static void add_outermost(struct rule_set *set, uint64_t address)
{
    struct frame_rules rules = rules_plain(SP, 0);
    rules.columns[COLUMN_RETURN_ADDRESS].method = METHOD_UNDEFINED;
    rules_add(set, address, &rules);
}

// While a goroutine's stack is being grown it is still its thread's `curg`, and has saved where it
// was. The function that ran short has no frame yet, so the walk ends there.
static void add_morestack(struct rule_set *set, const struct go_table *table, struct range range)
{
    const uint64_t switched =
        find_after(set->file, range, 0xfffffc1f, 0x91000000 | SP); // mov sp, xN
    const uint16_t offset = find_goroutine_offset(set->file, table);
    if (!switched || !offset) {
        add_outermost(set, range.start);
        return;
    }
#define SAVED(field)                                                                               \
    {                                                                                              \
        DW_OP_breg28, G_THREAD, DW_OP_deref, DW_OP_const2u, offset & 0xff, offset >> 8,            \
            DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, field, DW_OP_deref                         \
    }
    const uint8_t sp[] = SAVED(G_SAVED_SP), pc[] = SAVED(G_SAVED_PC);
    struct frame_rules rules = rules_plain(SP, 0);
    rules_add(set, range.start, &rules);
    rules.may_be_outermost = true;
    rules.columns[COLUMN_CFA] =
        (struct register_rule){true, METHOD_EXPRESSION, .expression = sp, .size = sizeof sp};
    rules.columns[COLUMN_RETURN_ADDRESS] =
        (struct register_rule){true, METHOD_EXPRESSION, .expression = pc, .size = sizeof pc};
    rules.columns[X29] = (struct register_rule){.is_set = true, .method = METHOD_UNDEFINED};
    rules_add(set, switched, &rules);
}

bool quirks_add_go_switch(struct rule_set *set, const struct go_table *table,
                          const struct go_function *function)
{
    // What mcall calls is the scheduler's work, and never returns.
    if (strcmp(function->name, "runtime.mcall") == 0)
        add_outermost(set, function->range.start);
    else if (strcmp(function->name, "runtime.morestack") == 0)
        add_morestack(set, table, function->range);
    else
        return false;
    return true;
}
