// DWARF's stack machine is run here on terms in place of numbers, so the result says how to work
// the value out when a probe fires. libdw decodes expressions, but evaluates them only within its
// own unwinder. A location is a run of pieces, each with an expression for some bytes of the value.
#include "probes/locations/expression.h"

#include "probes/dwarf/line_table.h"
#include "probes/dwarf/types.h"

enum { EVALUATION_STACK_LIMIT = 32 };

#define DAMAGED "has a damaged location"
#define TOO_HARD "is optimised into a computation that sonde cannot repeat"
#define UNREADABLE_REGISTER "is in a register that probes cannot read"

struct operand_type {
    uint8_t size; // 0 for DWARF's untyped word
    bool is_signed, is_float;
};

struct stack_entry {
    const struct term *term;
    unsigned weight;
    struct operand_type type;
};

// What the operations since the last piece describe.
enum location_kind { LOCATION_ADDRESS, LOCATION_VALUE, LOCATION_REGISTER, LOCATION_BYTES };

struct evaluator {
    const struct site *site;
    struct arena *arena;
    Dwarf_Attribute *attribute;
    unsigned level; // 0 for a variable, 1 for its frame base, 2 for the frame address
    struct stack_entry stack[EVALUATION_STACK_LIMIT];
    size_t depth;
    enum location_kind kind;
    uint64_t number; // of the register
    Dwarf_Block bytes;
    const char *obstacle;
};

static void run(struct evaluator *evaluator, struct dwarf_expression *expression);

// How much of the frame exists

bool frame_is_in_prologue(const struct site *site)
{
    return site->function &&
           (site->address == site->start ||
            (site->address > site->start &&
             site->address < line_table_prologue_end(site->info, site->function, site->start)));
}

struct cfa_rule frame_cfa_rule(struct debug_info *info, uint64_t address)
{
    SCOPED_MEMORY Dwarf_Frame *frame = info_frame_at(info, address);
    Dwarf_Op *operations;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_bregx)
        return (struct cfa_rule){-1, 0};
    return (struct cfa_rule){expression_register(operations), (int64_t)operations->number2};
}

// A register is the base only in the function's body, which the unwind rules tell from its ends.
static bool holds_base(const struct site *site, int number)
{
    if (frame_is_in_prologue(site))
        return false;
    const struct cfa_rule here = frame_cfa_rule(site->info, site->address);
    if (here.number != NUMBER_STACK)
        return true;
    const struct cfa_rule body = frame_cfa_rule(
        site->info, line_table_prologue_end(site->info, site->function, site->start));
    return number == NUMBER_STACK && body.number == here.number && here.offset >= body.offset;
}

// Finds what DW_OP_fbreg is relative to. Returns why that is unknown or does not hold, or NULL.
static const char *frame_find_base(const struct site *site, struct dwarf_expression *base)
{
    if (!die_location(site->function, DW_AT_frame_base, &base->attribute) ||
        dwarf_getlocation_addr(&base->attribute, site->address, &base->operations, &base->count,
                               1) != 1 ||
        !base->count)
        return "is in a frame that is not described";
    return expression_is_register(base->operations) &&
                   !holds_base(site, expression_register(base->operations))
               ? FRAME_NOT_READY
               : NULL;
}

// The stack and arithmetic

// An expression can double its term with each operation, so the work that it stands for is counted.
enum { WEIGHT_LIMIT = 96 };

// Only the first obstacle is kept, and NULL is none.
static void give_up(struct evaluator *evaluator, const char *obstacle)
{
    if (!evaluator->obstacle)
        evaluator->obstacle = obstacle;
}

static void push(struct evaluator *evaluator, struct stack_entry entry)
{
    if (evaluator->depth == EVALUATION_STACK_LIMIT || ++entry.weight > WEIGHT_LIMIT)
        give_up(evaluator, TOO_HARD);
    else
        evaluator->stack[evaluator->depth++] = entry;
}

// Gives up with `if_null` if there is no term.
static void push_term(struct evaluator *evaluator, const struct term *term, const char *if_null)
{
    if (term)
        push(evaluator, (struct stack_entry){.term = term});
    else
        give_up(evaluator, if_null);
}

static void push_constant(struct evaluator *evaluator, uint64_t value)
{
    push_term(evaluator, term_constant(evaluator->arena, value), NULL);
}

static struct stack_entry peek(struct evaluator *evaluator, uint64_t below)
{
    if (below < evaluator->depth)
        return evaluator->stack[evaluator->depth - 1 - below];
    give_up(evaluator, DAMAGED);
    return (struct stack_entry){.term = term_constant(evaluator->arena, 0)};
}

// From an empty stack, it gives up and returns a zero.
static struct stack_entry pop(struct evaluator *evaluator)
{
    const struct stack_entry top = peek(evaluator, 0);
    evaluator->depth -= evaluator->depth > 0;
    return top;
}

// Moves the top of the stack under the next `count`.
static void move_under(struct evaluator *evaluator, size_t count)
{
    const struct stack_entry top = peek(evaluator, 0);
    peek(evaluator, count);
    if (evaluator->obstacle)
        return;
    struct stack_entry *place = &evaluator->stack[evaluator->depth - 1];
    for (; count > 0; count--, place--)
        place[0] = place[-1];
    *place = top;
}

// Cuts an integer to the type.
static void push_typed(struct evaluator *evaluator, struct stack_entry entry,
                       struct operand_type type)
{
    entry.type = type;
    if (type.size && !type.is_float)
        entry.term = term_extend(evaluator->arena, entry.term, type.size, type.is_signed);
    push(evaluator, entry);
}

enum operand_signedness { UNSIGNED, SIGNED, BY_TYPE, BY_TYPE_OR_SIGNED };

static const struct dwarf_binary {
    uint8_t atom;
    enum opcode opcode;
    enum operand_signedness signedness;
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

// Returns false if the operation is not one of those.
static bool apply(struct evaluator *evaluator, uint8_t atom)
{
    const struct dwarf_binary *binary = array_find(row, binaries, row->atom == atom);
    if (!binary)
        return false;
    const struct stack_entry right = pop(evaluator);
    struct stack_entry left = pop(evaluator);
    const bool is_signed =
        binary->signedness >= BY_TYPE && left.type.size
            ? left.type.is_signed
            : binary->signedness == SIGNED || binary->signedness == BY_TYPE_OR_SIGNED;
    if (left.type.is_float || right.type.is_float)
        give_up(evaluator, TOO_HARD);
    if (binary->opcode == OP_SHIFT_RIGHT && left.type.size)
        left.term = term_extend(evaluator->arena, left.term, left.type.size, is_signed);
    left.term = term_binary(evaluator->arena, left.term, binary->opcode, right.term, is_signed);
    left.weight += right.weight;
    push_typed(evaluator, left, binary->opcode >= OP_EQUAL ? (struct operand_type){0} : left.type);
    return true;
}

static void apply_constant(struct evaluator *evaluator, uint8_t atom, uint64_t value)
{
    push_constant(evaluator, value);
    apply(evaluator, atom);
}

// Constants, registers and memory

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

static struct operand_type type_named_by(struct evaluator *evaluator, Dwarf_Op *operation)
{
    Dwarf_Die die;
    if (dwarf_getlocation_die(evaluator->attribute, operation, &die) != 0) {
        give_up(evaluator, DAMAGED);
        return (struct operand_type){0};
    }
    const uint64_t size = die_number(&die, DW_AT_byte_size, 0);
    const uint64_t encoding = die_number(&die, DW_AT_encoding, 0);
    if (!scalar_integer(size, false)) {
        give_up(evaluator, TOO_HARD);
        return (struct operand_type){0};
    }
    return (struct operand_type){size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char,
                                 encoding == DW_ATE_float};
}

static void convert(struct evaluator *evaluator, Dwarf_Op *operation, bool keeps_bits)
{
    const struct stack_entry entry = pop(evaluator);
    const struct operand_type type =
        operation->number ? type_named_by(evaluator, operation) : (struct operand_type){0};
    if (!keeps_bits && (entry.type.is_float || type.is_float))
        give_up(evaluator, TOO_HARD);
    push_typed(evaluator, entry, type);
}

static void load(struct evaluator *evaluator, uint64_t size, struct operand_type type)
{
    struct stack_entry entry = pop(evaluator);
    if (!scalar_integer(size, false))
        give_up(evaluator, TOO_HARD);
    entry.term = term_load(evaluator->arena, entry.term, size);
    push_typed(evaluator, entry, type);
}

static void push_indexed(struct evaluator *evaluator, Dwarf_Op *operation, uint64_t bias)
{
    Dwarf_Attribute entry;
    uint64_t value;
    if (dwarf_getlocation_attr(evaluator->attribute, operation, &entry) == 0 &&
        (dwarf_formaddr(&entry, &value) == 0 || dwarf_formudata(&entry, &value) == 0))
        push_constant(evaluator, value + bias);
    else
        give_up(evaluator, DAMAGED);
}

static void push_typed_constant(struct evaluator *evaluator, Dwarf_Op *operation)
{
    const struct operand_type type = type_named_by(evaluator, operation);
    SCOPED_VECTOR fragment_vector words = {0};
    Dwarf_Attribute constant;
    Dwarf_Block block;
    if (dwarf_getlocation_attr(evaluator->attribute, operation, &constant) == 0 &&
        dwarf_formblock(&constant, &block) == 0 && block.length == type.size)
        fragments_add_bytes(evaluator->arena, &words, block.data, block.length);
    if (words.count)
        push_typed(evaluator, (struct stack_entry){.term = words.items[0].term}, type);
    else
        give_up(evaluator, TOO_HARD);
}

static bool step_constant(struct evaluator *evaluator, Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    const uint64_t bias = evaluator->site->loaded->bias;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        push_constant(evaluator, atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        push_constant(evaluator, operation->number);
    else if (atom == DW_OP_addr && operation->number == 0) // the linker discarded it
        give_up(evaluator, OPTIMISED_OUT);
    else if (atom == DW_OP_addr)
        push_constant(evaluator, operation->number + bias);
    else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index)
        push_indexed(evaluator, operation, bias);
    else if (atom == DW_OP_constx || atom == DW_OP_GNU_const_index)
        push_indexed(evaluator, operation, 0);
    else if (atom == DW_OP_const_type || atom == DW_OP_GNU_const_type)
        push_typed_constant(evaluator, operation);
    else
        return false;
    return true;
}

static void push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset)
{
    const struct term *term = machine_register(evaluator->arena, number, 0);
    push_term(evaluator, term ? term_offset(evaluator->arena, term, offset) : NULL,
              UNREADABLE_REGISTER);
}

// Pushes the address or the register's value that another expression gives.
static void push_inner(struct evaluator *evaluator, struct dwarf_expression *expression,
                       unsigned level)
{
    struct evaluator inner = {.site = evaluator->site,
                              .arena = evaluator->arena,
                              .attribute = &expression->attribute,
                              .level = level};
    run(&inner, expression);
    if (inner.kind == LOCATION_REGISTER)
        push_register(&inner, inner.number, 0);
    push(evaluator, pop(&inner));
    give_up(evaluator, inner.obstacle);
}

static void push_frame_address(struct evaluator *evaluator)
{
    const struct site *site = evaluator->site;
    if (site->address == site->start) {
        push_term(evaluator, machine_entry_frame(evaluator->arena), NULL);
        return;
    }
    SCOPED_MEMORY Dwarf_Frame *frame = info_frame_at(site->info, site->address);
    struct dwarf_expression rule = {.attribute = *evaluator->attribute};
    if (frame && dwarf_frame_cfa(frame, &rule.operations, &rule.count) == 0)
        push_inner(evaluator, &rule, 2);
    else
        give_up(evaluator, "is in a frame that no unwind table describes");
}

static void push_frame_base(struct evaluator *evaluator, uint64_t offset)
{
    struct dwarf_expression base;
    give_up(evaluator, frame_find_base(evaluator->site, &base));
    if (evaluator->obstacle)
        return;
    push_inner(evaluator, &base, 1);
    struct stack_entry entry = pop(evaluator);
    entry.term = term_offset(evaluator->arena, entry.term, offset);
    push(evaluator, entry);
}

// What a register held at the function's entry is at hand only while that is where we are.
// Elsewhere, only a user that can unwind to the caller knows it.
static void push_entry_value(struct evaluator *evaluator, Dwarf_Op *operation)
{
    const struct site *site = evaluator->site;
    const struct entry_values source = site->entry_values;
    struct dwarf_expression inner;
    uint64_t value;
    const bool is_read =
        dwarf_getlocation_attr(evaluator->attribute, operation, &inner.attribute) == 0 &&
        dwarf_getlocation(&inner.attribute, &inner.operations, &inner.count) == 0;
    if (is_read && site->address == site->start)
        push_inner(evaluator, &inner, 2);
    else if (is_read && source.find && inner.count == 1 &&
             expression_is_register(inner.operations) &&
             source.find(source.context, expression_register(inner.operations), &value))
        push_constant(evaluator, value);
    else
        give_up(evaluator, site->address == site->start ? DAMAGED : OPTIMISED_OUT);
}

static bool step_frame(struct evaluator *evaluator, Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    const int number = expression_register(operation);
    if (!evaluator->site->function)
        return false;
    if (expression_is_register(operation)) {
        evaluator->kind = LOCATION_REGISTER;
        evaluator->number = number;
    } else if (number >= 0) {
        push_register(evaluator, number,
                      atom == DW_OP_bregx ? operation->number2 : operation->number);
    } else if (atom == DW_OP_regval_type || atom == DW_OP_GNU_regval_type) {
        push_register(evaluator, operation->number, 0);
        push_typed(evaluator, pop(evaluator), type_named_by(evaluator, operation));
    } else if (atom == DW_OP_fbreg && evaluator->level == 0) {
        push_frame_base(evaluator, operation->number);
    } else if (atom == DW_OP_call_frame_cfa && evaluator->level < 2) {
        push_frame_address(evaluator);
    } else if ((atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) && !evaluator->level) {
        push_entry_value(evaluator, operation);
    } else {
        return false;
    }
    return true;
}

static void push_thread_variable(struct evaluator *evaluator)
{
    const struct term *offset = pop(evaluator).term;
    if (offset->kind != TERM_CONSTANT)
        give_up(evaluator, DAMAGED);
    push_term(evaluator,
              machine_thread_variable(evaluator->arena, evaluator->site->loaded, offset->value),
              NO_THREAD_BLOCK);
}

static void step(struct evaluator *evaluator, Dwarf_Op *operation)
{
    if (step_constant(evaluator, operation) || step_frame(evaluator, operation) ||
        apply(evaluator, operation->atom))
        return;
    switch (operation->atom) {
    case DW_OP_nop:
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(evaluator, peek(evaluator, operation->atom == DW_OP_over));
        break;
    case DW_OP_pick:
        push(evaluator, peek(evaluator, operation->number));
        break;
    case DW_OP_drop:
        pop(evaluator);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        move_under(evaluator, operation->atom == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_plus_uconst:
        apply_constant(evaluator, DW_OP_plus, operation->number);
        break;
    case DW_OP_neg:
        apply_constant(evaluator, DW_OP_mul, UINT64_MAX);
        break;
    case DW_OP_not:
        apply_constant(evaluator, DW_OP_xor, UINT64_MAX);
        break;
    case DW_OP_abs: // x * (x >> 63 | 1)
        push(evaluator, peek(evaluator, 0));
        apply_constant(evaluator, DW_OP_shra, 63);
        apply_constant(evaluator, DW_OP_or, 1);
        apply(evaluator, DW_OP_mul);
        break;
    case DW_OP_deref:
        load(evaluator, sizeof(uint64_t), (struct operand_type){0});
        break;
    case DW_OP_deref_size:
        load(evaluator, operation->number, (struct operand_type){0});
        break;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        load(evaluator, operation->number, type_named_by(evaluator, operation));
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        convert(evaluator, operation, false);
        break;
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        convert(evaluator, operation, true);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_thread_variable(evaluator);
        break;
    case DW_OP_stack_value:
        evaluator->kind = LOCATION_VALUE;
        break;
    case DW_OP_implicit_value:
        evaluator->kind = LOCATION_BYTES;
        if (dwarf_getlocation_implicit_value(evaluator->attribute, operation, &evaluator->bytes))
            give_up(evaluator, DAMAGED);
        break;
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
    case DW_OP_GNU_parameter_ref:
    case DW_OP_GNU_uninit:
        give_up(evaluator, OPTIMISED_OUT);
        break;
    default:
        give_up(evaluator, TOO_HARD);
    }
}

// Runs operations until one meets an obstacle.
static void run(struct evaluator *evaluator, struct dwarf_expression *expression)
{
    for (size_t i = 0; i < expression->count && !evaluator->obstacle; i++)
        step(evaluator, &expression->operations[i]);
}

// Pieces

enum { IMPLICIT_SIZE_LIMIT = 1024, WORD = sizeof(uint64_t) };

// Returns how many of the piece's bytes it could supply.
static uint64_t add_known(struct evaluator *evaluator, uint64_t size, fragment_vector *fragments)
{
    uint64_t done = 0;
    switch (evaluator->kind) {
    case LOCATION_REGISTER:
        for (const struct term *word;
             done < size &&
             (word = machine_register(evaluator->arena, evaluator->number, done / WORD));
             done += vector_last(fragments).size)
            vector_push(fragments,
                        (struct fragment){FRAGMENT_COMPUTED, min_u64(size - done, WORD), word});
        if (!done)
            give_up(evaluator, UNREADABLE_REGISTER);
        return done;
    case LOCATION_BYTES:
        done = min_u64(min_u64(size, evaluator->bytes.length), IMPLICIT_SIZE_LIMIT);
        fragments_add_bytes(evaluator->arena, fragments, evaluator->bytes.data, done);
        return done;
    default:
        if (!evaluator->depth)
            return 0;
        const bool is_address = evaluator->kind == LOCATION_ADDRESS;
        done = is_address ? size : min_u64(size, WORD);
        vector_push(fragments,
                    (struct fragment){is_address ? FRAGMENT_IN_MEMORY : FRAGMENT_COMPUTED, done,
                                      pop(evaluator).term});
        return done;
    }
}

// Returns why the piece is missing, if it is.
static const char *add_piece(const struct site *site, struct dwarf_expression piece, uint64_t size,
                             fragment_vector *fragments)
{
    struct evaluator evaluator = {
        .site = site, .arena = site->arena, .attribute = &piece.attribute};
    run(&evaluator, &piece);
    const uint64_t known = evaluator.obstacle ? 0 : add_known(&evaluator, size, fragments);
    if (known < size)
        vector_push(fragments, (struct fragment){FRAGMENT_MISSING, size - known, NULL});
    return evaluator.obstacle;
}

const char *expression_locate(const struct site *site, struct dwarf_expression *expression,
                              uint64_t size, fragment_vector *fragments)
{
    const Dwarf_Op *end = expression->operations + expression->count;
    const char *obstacle = NULL;
    struct dwarf_expression piece = {expression->attribute, expression->operations, 0};
    for (Dwarf_Op *at = piece.operations; at < end && size > 0; at++) {
        if (at->atom != DW_OP_piece && at->atom != DW_OP_bit_piece) {
            piece.count++;
            continue;
        }
        const bool in_bits = at->atom == DW_OP_bit_piece;
        if (in_bits && (at->number % 8 || at->number2))
            return TOO_HARD;
        const uint64_t length = min_u64(in_bits ? at->number / 8 : at->number, size);
        const char *failure = length ? add_piece(site, piece, length, fragments) : NULL;
        obstacle = obstacle ? obstacle : failure;
        size -= length;
        piece = (struct dwarf_expression){expression->attribute, at + 1, 0};
    }
    if (size > 0 || piece.count > 0) {
        const char *failure = add_piece(site, piece, size, fragments);
        obstacle = obstacle ? obstacle : failure;
    }
    if (vector_find(each, fragments, each->kind != FRAGMENT_MISSING))
        return NULL;
    return obstacle ? obstacle : OPTIMISED_OUT;
}
