#include "probes/unwind/quirks.h"

#include "disasm/idioms.h"

#include <dwarf.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), PLT_ENTRY = 16, LONGEST_START_CODE = 64 };

static bool is_based_on(const struct register_rule *cfa, unsigned base)
{
    return cfa->is_set && cfa->method == METHOD_REGISTER && cfa->base == base;
}

// As gcc has it in a function that realigns its stack.
static bool is_saved_where_it_points(const struct register_rule *rbp)
{
    return rbp->method == METHOD_AT_EXPRESSION && rbp->size == 2 &&
           rbp->expression[0] == DW_OP_breg6 && rbp->expression[1] == 0;
}

void quirks_forget_popped(const struct frame_rules *before, struct frame_rules *after)
{
    const struct register_rule *old = &before->columns[COLUMN_CFA],
                               *cfa = &after->columns[COLUMN_CFA];
    if (!is_based_on(cfa, RSP))
        return;
    const bool has_popped = is_based_on(old, RSP) && (uint64_t)old->value - cfa->value == WORD;
    const bool has_left = !is_based_on(old, RSP) && old->is_set && cfa->value == WORD;
    for (unsigned column = 0; (has_popped || has_left) && column < UNWIND_REGISTERS; column++) {
        struct register_rule *rule = &after->columns[column];
        if (UNWIND_PRESERVED >> column & 1 &&
            (has_left ||
             (rule->method == METHOD_AT_CFA && (uint64_t)rule->value + (uint64_t)old->value == 0)))
            *rule = (struct register_rule){0};
    }
}

// After `pop %rbp` or `leave`, and until `lea -8(%r10), %rsp`, gcc's rule for %rbp reads the
// caller's frame.
void quirks_split_row(struct rule_set *set, struct range row, const struct frame_rules *rules)
{
    enum { POP_RBP = 0x5d, LEAVE = 0xc9, LONGEST_EPILOGUE = 64 };
    if (rules->columns[COLUMN_CFA].method != METHOD_REGISTER ||
        !is_saved_where_it_points(&rules->columns[RBP]) || row.end - row.start > LONGEST_EPILOGUE)
        return;
    const uint8_t *code = elf_file_bytes(set->file, row.start, row.end - row.start);
    struct instruction next;
    for (uint64_t at = row.start; code && at < row.end; at += next.length, code += next.length) {
        if (!instruction_decode(code, row.end - at, at, &next))
            return;
        if (*code == POP_RBP || *code == LEAVE) {
            struct frame_rules after = *rules;
            after.columns[RBP] = (struct register_rule){0};
            rules_add(set, at + next.length, &after);
            return;
        }
    }
}

// A call is made by a second call, just after the retpoline, to its start.
static bool is_called(const struct elf_file *file, uint64_t start, uint64_t end)
{
    const uint8_t *code = elf_file_bytes(file, end, JUMP_LENGTH);
    struct instruction next;
    return code && instruction_decode(code, JUMP_LENGTH, end, &next) && next.flow == FLOW_CALL &&
           next.target == start;
}

uint64_t quirks_mend_retpoline(struct rule_set *set, struct range row,
                               const struct frame_rules *before, const struct frame_rules *rules)
{
    enum { TRAP_SIZE = 12, SHORTEST_END = 5 }; // the call and its loop; a mov and a ret
    const struct register_rule *cfa = &rules->columns[COLUMN_CFA];
    const uint64_t start = row.start - TRAP_SIZE;
    struct thunk thunk;
    if (!is_based_on(cfa, RSP) || cfa->value != WORD + WORD || row.end - row.start < SHORTEST_END ||
        !is_based_on(&before->columns[COLUMN_CFA], RSP) ||
        !idiom_thunk_at(elf_file_source, (void *)set->file, start, &thunk) ||
        thunk.last - row.start > SHORTEST_END || thunk.last >= row.end)
        return 0;
    struct frame_rules inside = *before;
    inside.columns[COLUMN_CFA].value +=
        is_called(set->file, start, thunk.last + 1) ? WORD + WORD : WORD;
    rules_add(set, row.start, &inside);
    if (thunk.flow == FLOW_RETURN)
        rules_add(set, thunk.last, before);
    return thunk.last + 1;
}

static void add_depth(struct rule_set *set, uint64_t address, int64_t depth)
{
    const struct frame_rules rules = rules_plain(RSP, depth);
    rules_add(set, address, &rules);
}

// An entry may push a number before it jumps, and so comes to the first with one word pushed.
static void add_plt(struct rule_set *set, const uint8_t *code, struct range range)
{
    struct instruction next;
    int64_t depth = WORD;
    for (uint64_t at = range.start; at < range.end; at += next.length, code += next.length) {
        if (!instruction_decode(code, range.end - at, at, &next)) {
            rules_add(set, at, NULL);
            return;
        }
        const bool pushes = idiom_is_push(&next);
        if ((at - range.start) % PLT_ENTRY == 0)
            depth = at == range.start && pushes ? 2 * WORD : WORD;
        add_depth(set, at, depth);
        depth += pushes ? WORD : 0;
    }
}

// _init and _fini keep the stack aligned from their first instruction to their last.
static void add_start_code(struct rule_set *set, const uint8_t *code, struct range range)
{
    static const uint8_t opening[] = {0x48, 0x83, 0xec, WORD},
                         closing[] = {0x48, 0x83, 0xc4, WORD, 0xc3};
    const size_t size = range.end - range.start;
    const uint8_t *opened = memmem(code, size, opening, sizeof opening);
    if (!opened || size < sizeof closing ||
        memcmp(code + size - sizeof closing, closing, sizeof closing) != 0)
        return;
    add_depth(set, range.start, WORD);
    add_depth(set, range.start + (opened - code) + sizeof opening, WORD + WORD);
    add_depth(set, range.end - 1, WORD);
}

void quirks_add_section(struct rule_set *set, const struct section *section)
{
    const struct range range = section_range(section);
    const char *name = section->name;
    const bool is_plt = string_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0;
    const bool is_start_code = (strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0) &&
                               section->header.sh_size <= LONGEST_START_CODE;
    uint64_t next = range.end;
    if ((!is_plt && !is_start_code) || rules_cover(set, range.start, &next))
        return;
    const uint8_t *code = elf_file_bytes(set->file, range.start, section->header.sh_size);
    if (!code)
        return;
    rules_begin(set, range);
    (is_plt ? add_plt : add_start_code)(set, code, range);
}

// Go

// In the runtime's `g`. Its own assembly and cgo depend on these, and they have not moved.
enum { G_THREAD = 48, G_SAVED_SP = 56, G_SAVED_PC = 64 };

// The address after the first such bytes of a function, or 0.
static uint64_t find_after(const struct elf_file *file, struct range range, const char *bytes)
{
    const size_t size = range.end - range.start;
    const uint8_t *code = elf_file_bytes(file, range.start, size);
    const uint8_t *found = code ? memmem(code, size, bytes, strlen(bytes)) : NULL;
    return found ? range.start + (found - code) + strlen(bytes) : 0;
}

// The offset of `m.curg` differs between versions. systemstack compares that field with `g`.
static const uint8_t *find_goroutine_offset(const struct elf_file *file,
                                            const struct go_table *table)
{
    vector_each(function, &table->functions) {
        if (strcmp(function->name, "runtime.systemstack") != 0)
            continue;
        const uint64_t at = find_after(file, function->range, "\x48\x3b\x83"); // cmp rax, [rbx + N]
        if (at)
            return elf_file_bytes(file, at, sizeof(uint32_t));
    }
    return NULL;
}

static void add_outermost(struct rule_set *set, uint64_t address)
{
    struct frame_rules rules = rules_plain(RSP, 0);
    rules.columns[COLUMN_RETURN_ADDRESS].method = METHOD_UNDEFINED;
    rules_add(set, address, &rules);
}

// While a goroutine's stack is being grown it is still its thread's `curg`, and has saved where it
// was. If it is preempted instead, that field is cleared and the thread goes on to the scheduler.
static void add_morestack(struct rule_set *set, const struct go_table *table, struct range range)
{
    const uint64_t switched =
        find_after(set->file, range, "\x48\x8b\x63\x38"); // mov rsp, [rbx + 56]
    const uint8_t *offset = find_goroutine_offset(set->file, table);
    if (!switched || !offset) {
        add_outermost(set, range.start);
        return;
    }
#define SAVED(field)                                                                               \
    {                                                                                              \
        DW_OP_breg14, G_THREAD, DW_OP_deref, DW_OP_const4u, offset[0], offset[1], offset[2],       \
            offset[3], DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, field, DW_OP_deref              \
    }
    const uint8_t sp[] = SAVED(G_SAVED_SP), pc[] = SAVED(G_SAVED_PC);
    struct frame_rules rules = rules_plain(RSP, sizeof(uint64_t));
    rules_add(set, range.start, &rules);
    rules.may_be_outermost = true;
    rules.columns[COLUMN_CFA] =
        (struct register_rule){true, METHOD_EXPRESSION, .expression = sp, .size = sizeof sp};
    rules.columns[COLUMN_RETURN_ADDRESS] =
        (struct register_rule){true, METHOD_EXPRESSION, .expression = pc, .size = sizeof pc};
    rules.columns[RBP] = (struct register_rule){.is_set = true, .method = METHOD_UNDEFINED};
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

struct frame_rules quirks_go_rules(const struct go_function *function, int64_t frame_size)
{
    const int64_t word = sizeof(uint64_t);
    struct frame_rules rules = function->switches_stacks
                                   ? rules_plain(UNWIND_FRAME_POINTER, 2 * word)
                                   : rules_plain(UNWIND_STACK_POINTER, word + frame_size);
    if (frame_size > 0)
        rules.columns[UNWIND_FRAME_POINTER] =
            (struct register_rule){true, METHOD_AT_CFA, .value = -2 * word};
    return rules;
}
