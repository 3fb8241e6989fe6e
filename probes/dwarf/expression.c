#include "probes/dwarf/expression.h"

#include "probes/dwarf/frame.h"
#include "probes/dwarf/scalars.h"

// An expression can double its term with each operation, so the work that it stands for is counted.
enum { STACK_LIMIT = 32, WEIGHT_LIMIT = 96, IMPLICIT_SIZE_LIMIT = 1024, WORD = sizeof(uint64_t) };

#define DAMAGED "has a damaged location"
#define TOO_HARD "is optimised into a computation that sonde cannot repeat"

struct operand_type {
    uint8_t size; // 0 for DWARF's untyped word
    bool is_signed, is_float;
};

struct slot {
    const struct term *term;
    unsigned weight;
    struct operand_type type;
};

// What the operations since the last piece describe.
enum result { RESULT_ADDRESS, RESULT_VALUE, RESULT_REGISTER, RESULT_BYTES };

struct evaluation {
    const struct site *site;
    struct arena *arena;
    Dwarf_Attribute *attribute;
    unsigned level; // 0 for a variable, 1 for its frame base, 2 for the frame address
    struct slot stack[STACK_LIMIT];
    size_t depth;
    enum result result;
    uint64_t number; // of the register
    Dwarf_Block bytes;
    const char *obstacle;
};

static void step(struct evaluation *evaluation, Dwarf_Op *operation);

int expression_register(const Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        return atom - DW_OP_reg0;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return atom - DW_OP_breg0;
    return atom == DW_OP_regx || atom == DW_OP_bregx ? (int)min_u64(operation->number, INT16_MAX)
                                                     : -1;
}

bool expression_is_register(const Dwarf_Op *operation)
{
    return (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31) ||
           operation->atom == DW_OP_regx;
}

static void give_up(struct evaluation *evaluation, const char *obstacle)
{
    if (!evaluation->obstacle)
        evaluation->obstacle = obstacle;
}

static void push_slot(struct evaluation *evaluation, struct slot slot)
{
    if (evaluation->depth == STACK_LIMIT || ++slot.weight > WEIGHT_LIMIT)
        give_up(evaluation, TOO_HARD);
    else
        evaluation->stack[evaluation->depth++] = slot;
}

static void push(struct evaluation *evaluation, const struct term *term, const char *if_null)
{
    if (term)
        push_slot(evaluation, (struct slot){.term = term});
    else
        give_up(evaluation, if_null);
}

static void push_constant(struct evaluation *evaluation, uint64_t value)
{
    push(evaluation, term_constant(evaluation->arena, value), NULL);
}

static struct slot peek(struct evaluation *evaluation, uint64_t below)
{
    if (below < evaluation->depth)
        return evaluation->stack[evaluation->depth - 1 - below];
    give_up(evaluation, DAMAGED);
    return (struct slot){.term = term_constant(evaluation->arena, 0)};
}

static struct slot pop(struct evaluation *evaluation)
{
    const struct slot top = peek(evaluation, 0);
    evaluation->depth -= evaluation->depth > 0;
    return top;
}

// Moves the top of the stack under the next `count`.
static void sink(struct evaluation *evaluation, size_t count)
{
    const struct slot top = peek(evaluation, 0);
    peek(evaluation, count);
    if (evaluation->obstacle)
        return;
    struct slot *place = &evaluation->stack[evaluation->depth - 1];
    for (; count > 0; count--, place--)
        place[0] = place[-1];
    *place = top;
}

static void push_typed(struct evaluation *evaluation, struct slot slot, struct operand_type type)
{
    slot.type = type;
    if (type.size && !type.is_float)
        slot.term = term_extend(evaluation->arena, slot.term, type.size, type.is_signed);
    push_slot(evaluation, slot);
}

static struct operand_type type_named_by(struct evaluation *evaluation, Dwarf_Op *operation)
{
    Dwarf_Die die;
    if (dwarf_getlocation_die(evaluation->attribute, operation, &die) != 0) {
        give_up(evaluation, DAMAGED);
        return (struct operand_type){0};
    }
    const uint64_t size = die_number(&die, DW_AT_byte_size, 0);
    const uint64_t encoding = die_number(&die, DW_AT_encoding, 0);
    if (!scalar_integer(size, false)) {
        give_up(evaluation, TOO_HARD);
        return (struct operand_type){0};
    }
    return (struct operand_type){size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char,
                                 encoding == DW_ATE_float};
}

static void convert(struct evaluation *evaluation, Dwarf_Op *operation, bool keeps_bits)
{
    const struct slot slot = pop(evaluation);
    const struct operand_type type =
        operation->number ? type_named_by(evaluation, operation) : (struct operand_type){0};
    if (!keeps_bits && (slot.type.is_float || type.is_float))
        give_up(evaluation, TOO_HARD);
    push_typed(evaluation, slot, type);
}

static void load(struct evaluation *evaluation, uint64_t size, struct operand_type type)
{
    struct slot slot = pop(evaluation);
    if (!scalar_integer(size, false))
        give_up(evaluation, TOO_HARD);
    slot.term = term_load(evaluation->arena, slot.term, size);
    push_typed(evaluation, slot, type);
}

enum signedness { UNSIGNED, SIGNED, BY_TYPE, BY_TYPE_OR_SIGNED };

static const struct binary {
    uint8_t atom;
    enum opcode opcode;
    enum signedness signedness;
} binaries[] = {
    {DW_OP_plus, OP_ADD, UNSIGNED},
    {DW_OP_minus, OP_SUBTRACT, UNSIGNED},
    {DW_OP_mul, OP_MULTIPLY, UNSIGNED},
    {DW_OP_div, OP_DIVIDE, BY_TYPE_OR_SIGNED},
    {DW_OP_mod, OP_REMAINDER, BY_TYPE},
    {DW_OP_and, OP_AND, UNSIGNED},
    {DW_OP_or, OP_OR, UNSIGNED},
    {DW_OP_xor, OP_XOR, UNSIGNED},
    {DW_OP_shl, OP_SHIFT_LEFT, UNSIGNED},
    {DW_OP_shr, OP_SHIFT_RIGHT, UNSIGNED},
    {DW_OP_shra, OP_SHIFT_RIGHT, SIGNED},
    {DW_OP_eq, OP_EQUAL, UNSIGNED},
    {DW_OP_ne, OP_NOT_EQUAL, UNSIGNED},
    {DW_OP_lt, OP_LESS, BY_TYPE_OR_SIGNED},
    {DW_OP_le, OP_LESS_EQUAL, BY_TYPE_OR_SIGNED},
    {DW_OP_gt, OP_GREATER, BY_TYPE_OR_SIGNED},
    {DW_OP_ge, OP_GREATER_EQUAL, BY_TYPE_OR_SIGNED},
};

static void apply(struct evaluation *evaluation, const struct binary *binary)
{
    const struct slot right = pop(evaluation);
    struct slot left = pop(evaluation);
    const bool is_signed =
        binary->signedness >= BY_TYPE && left.type.size
            ? left.type.is_signed
            : binary->signedness == SIGNED || binary->signedness == BY_TYPE_OR_SIGNED;
    if (left.type.is_float || right.type.is_float)
        give_up(evaluation, TOO_HARD);
    if (binary->opcode == OP_SHIFT_RIGHT && left.type.size)
        left.term = term_extend(evaluation->arena, left.term, left.type.size, is_signed);
    left.term = term_binary(evaluation->arena, left.term, binary->opcode, right.term, is_signed);
    left.weight += right.weight;
    push_typed(evaluation, left, binary->opcode >= OP_EQUAL ? (struct operand_type){0} : left.type);
}

static void apply_constant(struct evaluation *evaluation, uint8_t atom, uint64_t value)
{
    push_constant(evaluation, value);
    step(evaluation, &(Dwarf_Op){.atom = atom});
}

static bool step_arithmetic(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        if (binaries[i].atom == operation->atom) {
            apply(evaluation, &binaries[i]);
            return true;
        }
    }
    switch (operation->atom) {
    case DW_OP_plus_uconst:
        apply_constant(evaluation, DW_OP_plus, operation->number);
        return true;
    case DW_OP_neg:
        apply_constant(evaluation, DW_OP_mul, UINT64_MAX);
        return true;
    case DW_OP_not:
        apply_constant(evaluation, DW_OP_xor, UINT64_MAX);
        return true;
    case DW_OP_abs: // x * (x >> 63 | 1)
        push_slot(evaluation, peek(evaluation, 0));
        apply_constant(evaluation, DW_OP_shra, 63);
        apply_constant(evaluation, DW_OP_or, 1);
        step(evaluation, &(Dwarf_Op){.atom = DW_OP_mul});
        return true;
    default:
        return false;
    }
}

static bool step_stack(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_dup:
    case DW_OP_over:
        push_slot(evaluation, peek(evaluation, operation->atom == DW_OP_over));
        return true;
    case DW_OP_pick:
        push_slot(evaluation, peek(evaluation, operation->number));
        return true;
    case DW_OP_drop:
        pop(evaluation);
        return true;
    case DW_OP_swap:
    case DW_OP_rot:
        sink(evaluation, operation->atom == DW_OP_swap ? 1 : 2);
        return true;
    default:
        return operation->atom == DW_OP_nop;
    }
}

static void push_indexed(struct evaluation *evaluation, Dwarf_Op *operation, uint64_t bias)
{
    Dwarf_Attribute entry;
    uint64_t value;
    if (dwarf_getlocation_attr(evaluation->attribute, operation, &entry) == 0 &&
        (dwarf_formaddr(&entry, &value) == 0 || dwarf_formudata(&entry, &value) == 0))
        push_constant(evaluation, value + bias);
    else
        give_up(evaluation, DAMAGED);
}

static void push_typed_constant(struct evaluation *evaluation, Dwarf_Op *operation)
{
    const struct operand_type type = type_named_by(evaluation, operation);
    SCOPED_VECTOR fragment_vector words = {0};
    Dwarf_Attribute constant;
    Dwarf_Block block;
    if (dwarf_getlocation_attr(evaluation->attribute, operation, &constant) == 0 &&
        dwarf_formblock(&constant, &block) == 0 && block.length == type.size)
        fragments_add_bytes(evaluation->arena, &words, block.data, block.length);
    if (words.count)
        push_typed(evaluation, (struct slot){.term = words.items[0].term}, type);
    else
        give_up(evaluation, TOO_HARD);
}

static bool step_constant(struct evaluation *evaluation, Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    const uint64_t bias = evaluation->site->scope->bias;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        push_constant(evaluation, atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        push_constant(evaluation, operation->number);
    else if (atom == DW_OP_addr && operation->number == 0) // the linker discarded it
        give_up(evaluation, OPTIMISED_OUT);
    else if (atom == DW_OP_addr)
        push_constant(evaluation, operation->number + bias);
    else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index)
        push_indexed(evaluation, operation, bias);
    else if (atom == DW_OP_constx || atom == DW_OP_GNU_const_index)
        push_indexed(evaluation, operation, 0);
    else if (atom == DW_OP_const_type || atom == DW_OP_GNU_const_type)
        push_typed_constant(evaluation, operation);
    else
        return false;
    return true;
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct term *term = machine_register(evaluation->arena, number, 0);
    push(evaluation, term ? term_offset(evaluation->arena, term, offset) : NULL,
         "is in a register that probes cannot read");
}

// Pushes the address or the register's value that another expression gives.
static void push_inner(struct evaluation *evaluation, struct expression *expression, unsigned level)
{
    struct evaluation inner = {.site = evaluation->site,
                               .arena = evaluation->arena,
                               .attribute = &expression->attribute,
                               .level = level};
    for (size_t i = 0; i < expression->count && !inner.obstacle; i++)
        step(&inner, &expression->operations[i]);
    if (inner.result == RESULT_REGISTER)
        push_register(&inner, inner.number, 0);
    push_slot(evaluation, pop(&inner));
    give_up(evaluation, inner.obstacle);
}

static void push_frame_address(struct evaluation *evaluation)
{
    const struct site *site = evaluation->site;
    if (site->address == site->start) {
        push(evaluation, machine_entry_frame(evaluation->arena), NULL);
        return;
    }
    SCOPED_MEMORY Dwarf_Frame *frame = info_frame_at(site->info, site->address);
    struct expression rule = {.attribute = *evaluation->attribute};
    if (frame && dwarf_frame_cfa(frame, &rule.operations, &rule.count) == 0)
        push_inner(evaluation, &rule, 2);
    else
        give_up(evaluation, "is in a frame that no unwind table describes");
}

static void push_frame_base(struct evaluation *evaluation, uint64_t offset)
{
    struct expression base;
    give_up(evaluation, frame_find_base(evaluation->site, &base));
    if (evaluation->obstacle)
        return;
    push_inner(evaluation, &base, 1);
    struct slot slot = pop(evaluation);
    slot.term = term_offset(evaluation->arena, slot.term, offset);
    push_slot(evaluation, slot);
}

static void push_passed_value(struct evaluation *evaluation, Dwarf_Op *operation)
{
    const struct entry_values source = evaluation->site->entry_values;
    struct expression inner;
    uint64_t value;
    if (source.find &&
        dwarf_getlocation_attr(evaluation->attribute, operation, &inner.attribute) == 0 &&
        dwarf_getlocation(&inner.attribute, &inner.operations, &inner.count) == 0 &&
        inner.count == 1 && expression_is_register(inner.operations) &&
        source.find(source.context, expression_register(inner.operations), &value))
        push_constant(evaluation, value);
    else
        give_up(evaluation, OPTIMISED_OUT);
}

// What a register held at the function's entry is at hand only while that is where we are.
static void push_entry_value(struct evaluation *evaluation, Dwarf_Op *operation)
{
    struct expression inner;
    if (evaluation->site->address != evaluation->site->start)
        push_passed_value(evaluation, operation);
    else if (dwarf_getlocation_attr(evaluation->attribute, operation, &inner.attribute) == 0 &&
             dwarf_getlocation(&inner.attribute, &inner.operations, &inner.count) == 0)
        push_inner(evaluation, &inner, 2);
    else
        give_up(evaluation, DAMAGED);
}

static bool step_frame(struct evaluation *evaluation, Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    const int number = expression_register(operation);
    if (!evaluation->site->function)
        return false;
    if (expression_is_register(operation)) {
        evaluation->result = RESULT_REGISTER;
        evaluation->number = number;
    } else if (number >= 0) {
        push_register(evaluation, number,
                      atom == DW_OP_bregx ? operation->number2 : operation->number);
    } else if (atom == DW_OP_regval_type || atom == DW_OP_GNU_regval_type) {
        push_register(evaluation, operation->number, 0);
        push_typed(evaluation, pop(evaluation), type_named_by(evaluation, operation));
    } else if (atom == DW_OP_fbreg && evaluation->level == 0) {
        push_frame_base(evaluation, operation->number);
    } else if (atom == DW_OP_call_frame_cfa && evaluation->level < 2) {
        push_frame_address(evaluation);
    } else if ((atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) && !evaluation->level) {
        push_entry_value(evaluation, operation);
    } else {
        return false;
    }
    return true;
}

static void push_thread_variable(struct evaluation *evaluation)
{
    const struct term *offset = pop(evaluation).term;
    if (offset->kind != TERM_CONSTANT)
        give_up(evaluation, DAMAGED);
    push(evaluation,
         machine_thread_variable(evaluation->arena, evaluation->site->scope, offset->value),
         NO_THREAD_BLOCK);
}

static void step(struct evaluation *evaluation, Dwarf_Op *operation)
{
    if (step_constant(evaluation, operation) || step_frame(evaluation, operation) ||
        step_stack(evaluation, operation) || step_arithmetic(evaluation, operation))
        return;
    switch (operation->atom) {
    case DW_OP_deref:
        load(evaluation, WORD, (struct operand_type){0});
        break;
    case DW_OP_deref_size:
        load(evaluation, operation->number, (struct operand_type){0});
        break;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        load(evaluation, operation->number, type_named_by(evaluation, operation));
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        convert(evaluation, operation, false);
        break;
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        convert(evaluation, operation, true);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_thread_variable(evaluation);
        break;
    case DW_OP_stack_value:
        evaluation->result = RESULT_VALUE;
        break;
    case DW_OP_implicit_value:
        evaluation->result = RESULT_BYTES;
        if (dwarf_getlocation_implicit_value(evaluation->attribute, operation, &evaluation->bytes))
            give_up(evaluation, DAMAGED);
        break;
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
    case DW_OP_GNU_parameter_ref:
    case DW_OP_GNU_uninit:
        give_up(evaluation, OPTIMISED_OUT);
        break;
    default:
        give_up(evaluation, TOO_HARD);
    }
}

// Returns how many of the piece's bytes it could supply.
static uint64_t add_known(struct evaluation *evaluation, uint64_t size, fragment_vector *fragments)
{
    uint64_t done = 0;
    switch (evaluation->result) {
    case RESULT_REGISTER:
        for (const struct term *word;
             done < size &&
             (word = machine_register(evaluation->arena, evaluation->number, done / WORD));
             done += vector_last(fragments).size)
            vector_push(fragments,
                        (struct fragment){FRAGMENT_COMPUTED, min_u64(size - done, WORD), word});
        if (!done)
            give_up(evaluation, "is in a register that probes cannot read");
        return done;
    case RESULT_BYTES:
        done = min_u64(min_u64(size, evaluation->bytes.length), IMPLICIT_SIZE_LIMIT);
        fragments_add_bytes(evaluation->arena, fragments, evaluation->bytes.data, done);
        return done;
    default:
        if (!evaluation->depth)
            return 0;
        const bool is_address = evaluation->result == RESULT_ADDRESS;
        done = is_address ? size : min_u64(size, WORD);
        vector_push(fragments,
                    (struct fragment){is_address ? FRAGMENT_IN_MEMORY : FRAGMENT_COMPUTED, done,
                                      pop(evaluation).term});
        return done;
    }
}

static bool is_piece(const Dwarf_Op *operation)
{
    return operation->atom == DW_OP_piece || operation->atom == DW_OP_bit_piece;
}

// Returns why the piece is missing, if it is.
static const char *add_piece(const struct site *site, struct expression piece, uint64_t size,
                             fragment_vector *fragments)
{
    struct evaluation evaluation = {
        .site = site, .arena = site->arena, .attribute = &piece.attribute};
    for (size_t i = 0; i < piece.count && !evaluation.obstacle; i++)
        step(&evaluation, &piece.operations[i]);
    const uint64_t known = evaluation.obstacle ? 0 : add_known(&evaluation, size, fragments);
    if (known < size)
        vector_push(fragments, (struct fragment){FRAGMENT_MISSING, size - known, NULL});
    return evaluation.obstacle;
}

const char *expression_locate(const struct site *site, struct expression *expression, uint64_t size,
                              fragment_vector *fragments)
{
    const Dwarf_Op *end = expression->operations + expression->count;
    const char *obstacle = NULL;
    struct expression piece = {expression->attribute, expression->operations, 0};
    for (Dwarf_Op *at = piece.operations; at < end && size > 0; at++) {
        if (!is_piece(at)) {
            piece.count++;
            continue;
        }
        const bool in_bits = at->atom == DW_OP_bit_piece;
        if (in_bits && (at->number % 8 || at->number2))
            return TOO_HARD;
        const uint64_t length = min_u64(in_bits ? at->number / 8 : at->number, size);
        const char *trouble = length ? add_piece(site, piece, length, fragments) : NULL;
        obstacle = obstacle ? obstacle : trouble;
        size -= length;
        piece = (struct expression){expression->attribute, at + 1, 0};
    }
    if (size > 0 || piece.count > 0) {
        const char *trouble = add_piece(site, piece, size, fragments);
        obstacle = obstacle ? obstacle : trouble;
    }
    vector_each(fragment, fragments)
        if (fragment->kind != FRAGMENT_MISSING)
            return NULL;
    return obstacle ? obstacle : OPTIMISED_OUT;
}
