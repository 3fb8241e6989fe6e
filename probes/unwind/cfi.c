// Runs the call frame instructions of .eh_frame and .debug_frame. libdw gives the rules only for
// one address at a time, running the function's instructions from the start for each. A table needs
// every row, so they are run here in one pass.
#include "probes/unwind/quirks.h"

#include <dwarf.h>

enum { MOST_REMEMBERED = 16, LONGEST_PREAMBLE = 1024, OPERAND_MASK = 0x3f };

// A row that starts within this many bytes of its function needs no look at the code.
enum { SHORT_PROLOGUE = 8 };

struct cfi_state {
    struct rule_set *set;
    const struct unwind_program *program;
    struct cursor code;
    uint64_t address;
    struct frame_rules now, initial, last_added;
    uint64_t popped; // a bit for each column whose rule the last row has left out
    size_t depth;
    struct frame_rules *remembered;
    struct register_rule ignored; // stands for the registers that unwinding does not follow
};

static unsigned column_of(const struct cfi_state *state, uint64_t number)
{
    if (number == state->program->common->return_address_register)
        return COLUMN_RETURN_ADDRESS;
    return number < UNWIND_REGISTERS ? register_of_number(number) : UNWIND_COLUMNS;
}

static struct register_rule *rule_of(struct cfi_state *state, uint64_t number)
{
    const unsigned column = column_of(state, number);
    return column < UNWIND_COLUMNS ? &state->now.columns[column] : &state->ignored;
}

static void restore(struct cfi_state *state, uint64_t number)
{
    const unsigned column = column_of(state, number);
    if (column < UNWIND_COLUMNS)
        state->now.columns[column] = state->initial.columns[column];
}

static int64_t read_factored(struct cfi_state *state, bool is_signed)
{
    const uint64_t factor =
        is_signed ? (uint64_t)cursor_sleb128(&state->code) : cursor_uleb128(&state->code);
    return (int64_t)(factor * (uint64_t)state->program->common->data_alignment_factor);
}

static struct register_rule read_expression(struct cfi_state *state, enum unwind_method method)
{
    const struct cursor bytes = cursor_take(&state->code, cursor_uleb128(&state->code));
    return (struct register_rule){true, method, .expression = bytes.bytes, .size = bytes.size};
}

// A register that unwinding does not follow gets a column whose value is never known, so a rule
// that is based on it fails when it is used.
static unsigned read_base(struct cfi_state *state)
{
    const uint64_t number = cursor_uleb128(&state->code);
    return number < UNWIND_REGISTERS ? register_of_number(number) : UNWIND_COLUMNS;
}

// A register stays popped only for the rest of its epilogue. For the code after that, clang brings
// back the frame and takes the old rules to hold still.
static struct frame_rules without_popped(struct cfi_state *state)
{
    const struct register_rule *old = &state->last_added.columns[COLUMN_CFA],
                               *cfa = &state->now.columns[COLUMN_CFA];
    const bool goes_on =
        cfa->method == old->method && cfa->base == old->base && cfa->value <= old->value;
    struct frame_rules rules = state->now;
    for (unsigned column = 0; goes_on && column < UNWIND_REGISTERS; column++)
        if (state->popped >> column & 1)
            rules.columns[column] = (struct register_rule){0};
    quirks_forget_popped(&state->last_added, &rules);
    state->popped = 0;
    for (unsigned column = 0; column < UNWIND_REGISTERS; column++)
        if (state->now.columns[column].is_set && !rules.columns[column].is_set)
            state->popped |= UINT64_C(1) << column;
    return rules;
}

static void move_to(struct cfi_state *state, uint64_t address)
{
    const uint64_t end = state->program->entry.range.end;
    state->code.failed |= address < state->address;
    if (state->code.failed || address == state->address)
        return;
    const uint64_t resumed =
        state->address - state->program->entry.range.start > SHORT_PROLOGUE
            ? quirks_mend_retpoline(state->set,
                                    (struct range){state->address, min_u64(address, end)},
                                    &state->last_added, &state->now)
            : 0;
    if (resumed) {
        state->now = state->last_added;
        state->address = resumed;
        if (resumed == address)
            return;
    }
    state->last_added = without_popped(state);
    rules_add(state->set, state->address, &state->last_added);
    quirks_split_row(state->set, (struct range){state->address, min_u64(address, end)},
                     &state->last_added);
    state->address = address;
}

static void advance(struct cfi_state *state, uint64_t steps)
{
    move_to(state, state->address + steps * state->program->common->code_alignment_factor);
}

// An instruction that gives only a base or a distance keeps the other, even across an expression.
static bool run_cfa_instruction(struct cfi_state *state, uint8_t opcode)
{
    struct register_rule *cfa = &state->now.columns[COLUMN_CFA];
    if (opcode == DW_CFA_def_cfa_expression) {
        const struct register_rule old = *cfa;
        *cfa = read_expression(state, METHOD_EXPRESSION);
        cfa->base = old.base;
        cfa->value = old.value;
        return true;
    }
    const bool has_both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
    if (has_both || opcode == DW_CFA_def_cfa_register)
        *cfa = (struct register_rule){true, METHOD_REGISTER, read_base(state), .value = cfa->value};
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->value = (int64_t)cursor_uleb128(&state->code);
    else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        cfa->value = read_factored(state, true);
    else
        return opcode == DW_CFA_def_cfa_register;
    return true;
}

static struct register_rule read_rule(struct cfi_state *state, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct register_rule){
            true, METHOD_AT_CFA, .value = read_factored(state, opcode != DW_CFA_offset_extended)};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct register_rule){true, METHOD_CFA,
                                      .value = read_factored(state, opcode != DW_CFA_val_offset)};
    case DW_CFA_register:
        return (struct register_rule){true, METHOD_REGISTER, .base = read_base(state)};
    case DW_CFA_expression:
        return read_expression(state, METHOD_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(state, METHOD_EXPRESSION);
    case DW_CFA_undefined:
        return (struct register_rule){true, .method = METHOD_UNDEFINED};
    default:
        state->code.failed |= opcode != DW_CFA_same_value;
        return (struct register_rule){0};
    }
}

static void run_state_instruction(struct cfi_state *state, bool remembers)
{
    if (state->depth == (remembers ? MOST_REMEMBERED : 0)) {
        state->code.failed = true;
    } else if (remembers) {
        state->remembered[state->depth++] = state->now;
    } else {
        state->now = state->remembered[--state->depth];
        state->last_added = state->now;
        state->popped = 0;
    }
}

static void run_extended_instruction(struct cfi_state *state, uint8_t opcode)
{
    struct cursor *code = &state->code;
    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_set_loc:
        move_to(state, cursor_encoded(code, state->program->address_encoding));
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(state, cursor_unsigned(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_restore_extended:
        restore(state, cursor_uleb128(code));
        break;
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
        run_state_instruction(state, opcode == DW_CFA_remember_state);
        break;
    case DW_CFA_GNU_window_save: // on AArch64: the return address is now signed, or is no longer
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        break;
    default:
        if (!run_cfa_instruction(state, opcode)) {
            struct register_rule *rule = rule_of(state, cursor_uleb128(code));
            *rule = read_rule(state, opcode);
        }
    }
}

static bool run(struct cfi_state *state, struct cursor code)
{
    state->code = code;
    while (state->code.size && !state->code.failed) {
        const uint8_t byte = cursor_unsigned(&state->code, 1);
        const uint8_t operand = byte & OPERAND_MASK, opcode = byte - operand;
        if (opcode == DW_CFA_advance_loc)
            advance(state, operand);
        else if (opcode == DW_CFA_offset)
            *rule_of(state, operand) = read_rule(state, DW_CFA_offset_extended);
        else if (opcode == DW_CFA_restore)
            restore(state, operand);
        else
            run_extended_instruction(state, byte);
    }
    return !state->code.failed;
}

void cfi_add_function(void *set, const struct unwind_program *program)
{
    const Dwarf_CIE *common = program->common;
    const struct range range = program->entry.range;
    const size_t preamble_size = common->initial_instructions_end - common->initial_instructions;
    const struct cursor preamble = {common->initial_instructions, preamble_size, 0,
                                    preamble_size > LONGEST_PREAMBLE};
    struct frame_rules remembered[MOST_REMEMBERED];
    struct cfi_state state = {set, program, .address = range.start, .remembered = remembered};
    state.now.is_signal_frame = program->entry.is_signal_frame;
    rules_begin(set, range);
    const bool has_preamble = run(&state, preamble);
    state.initial = state.now;
    if (has_preamble && run(&state, program->instructions))
        move_to(&state, max_u64(range.end, state.address));
    else
        rules_add(set, state.address, NULL);
}
