// The common aggregating functions without a call: on a block's totals, and on a row that exists
// and has a key of a few words. This must agree with lang/runtime/rows.c, which does all the rest.
#include "lang/aarch64/writer.h"
#include "lang/runtime/buckets.h"

enum { MOST_KEY_WORDS = 8, WORD = sizeof(uint64_t), HALF = sizeof(uint32_t), WORD_BITS = 3 };

// The order of CALL_AGGREGATE's arguments.
enum { MARK, ID, VALUE, WEIGHT };

// While a row is looked for.
#define PLACE X0
#define HEAD X1
#define TABLES X2
#define BUSY X3
#define INDEX X4
#define MASK X5
#define ROW X16

struct update {
    struct writer *writer;
    const struct step *step;
    const struct aggregation_code *code;
    struct step_input amount;
    size_t key_words;
    jump_vector misses;
};

void writer_hash(const struct writer *writer, enum reg word, enum reg multiplier)
{
    asm_alu(writer->as, ALU_MULTIPLY, LEFT, word, multiplier);
    asm_multiply_high(writer->as, word, word, multiplier);
    asm_alu(writer->as, ALU_XOR, word, word, LEFT);
}

static void fail_if_beyond(struct assembler *as, jump_vector *failures)
{
    asm_compare(as, LEFT, RIGHT);
    vector_push(failures, asm_branch_forward(as, branch_if(CC_HI)));
}

// As in zone_has(), the size that is mapped is acquired before the pages are touched.
void writer_pool_at(struct writer *writer, enum reg to, const struct pool *pool, enum reg handle,
                    uint64_t size, enum reg handles, jump_vector *failures)
{
    struct assembler *as = writer->as;
    vector_push(failures, asm_branch_forward(as, branch_if_zero(handle, true)));
    asm_alu_shifted(as, ALU_ADD, LEFT, XZR, handle, __builtin_ctz(POOL_UNIT));
    asm_add(as, LEFT, LEFT, (int64_t)size - POOL_UNIT);
    if (handles != NO_REG)
        asm_alu_shifted(as, ALU_ADD, LEFT, LEFT, handles, __builtin_ctz(HALF));
    writer_literal(writer, RIGHT, pool->zone.size);
    fail_if_beyond(as, failures);
    writer_literal(writer, RIGHT, (uintptr_t)pool->zone.mapped);
    asm_load_acquire(as, RIGHT, RIGHT, WORD);
    fail_if_beyond(as, failures);
    writer_literal(writer, RIGHT, (uintptr_t)pool->zone.start - POOL_UNIT);
    asm_alu_shifted(as, ALU_ADD, to, RIGHT, handle, __builtin_ctz(POOL_UNIT));
}

static bool is_quantize(const struct update *update)
{
    return update->code->shape.function == AGGREGATE_QUANTIZE;
}

// Leaves quantize_bucket_of() in x0.
static void emit_bucket(const struct update *update)
{
    struct assembler *as = update->writer->as;
    const enum reg value = writer_register(update->writer, update->step->inputs[VALUE], LEFT);
    asm_leading_zeros(as, X0, value);
    asm_constant(as, RIGHT, QUANTIZE_ZERO + 64);
    asm_alu(as, ALU_SUBTRACT, X0, RIGHT, X0);
    const struct pending_jump is_done = asm_branch_forward(as, branch_if_bit(value, 63, false));
    asm_alu(as, ALU_SUBTRACT, X0, XZR, value);
    asm_leading_zeros(as, X0, X0);
    const struct pending_jump is_least = asm_branch_forward(as, branch_if_zero(X0, true));
    asm_add(as, X0, X0, QUANTIZE_ZERO - 64);
    asm_land(as, is_done);
    asm_land(as, is_least);
}

static const struct step_input one = {.is_constant = true, .constant = 1};

static void emit_add(const struct writer *writer, struct operand word, struct step_input amount)
{
    asm_load(writer->as, RIGHT, word);
    if (amount.is_constant && amount.constant == 1)
        asm_add(writer->as, RIGHT, RIGHT, 1);
    else
        asm_alu(writer->as, ALU_ADD, RIGHT, RIGHT, writer_register(writer, amount, LEFT));
    writer_store(writer, word, RIGHT, WORD);
}

// Only this thread writes its totals, and sonde reads each word by itself. So they need no
// ordering.
static void emit_total(const struct update *update)
{
    const struct writer *writer = update->writer;
    const size_t updates = offsetof(struct block, totals) + (size_t)update->code->totals * WORD;
    struct operand total = writer_in_block(writer, updates + WORD);
    if (is_quantize(update)) {
        emit_bucket(update);
        asm_add(writer->as, X1, total.base, total.displacement);
        asm_alu_shifted(writer->as, ALU_ADD, X1, X1, X0, WORD_BITS);
        total = at_reg(X1, 0);
    }
    emit_add(writer, total, update->amount);
    if (!update->amount.is_constant || (int64_t)update->amount.constant <= 0)
        emit_add(writer, writer_in_block(writer, updates), one);
}

static struct operand key_word(const struct update *update, size_t index)
{
    const uint64_t tuples = update->writer->linkage->env.settings.tuples.offset;
    return in_context(tuples + update->step->inputs[MARK].constant + index * WORD);
}

// Sets HEAD, and leaves the row's tuple_hash() in PLACE.
static void emit_name(const struct update *update)
{
    struct writer *writer = update->writer;
    struct assembler *as = writer->as;
    const uint64_t head = row_head(update->step->inputs[ID].constant, update->key_words, 0);
    asm_constant(as, HEAD, head);
    writer_literal(writer, X2, HASH_MULTIPLIER);
    if (is_quantize(update)) {
        emit_bucket(update);
        asm_alu_shifted(as, ALU_OR, HEAD, HEAD, X0, __builtin_ctzll(row_head(0, 0, 1)));
        asm_move(as, PLACE, HEAD);
        writer_hash(writer, PLACE, X2);
    } else {
        writer_literal(writer, PLACE, hash_word(head));
    }
    for (size_t i = 0; i < update->key_words; i++) {
        asm_load(as, LEFT, key_word(update, i));
        asm_alu(as, ALU_XOR, PLACE, PLACE, LEFT);
        writer_hash(writer, PLACE, X2);
    }
}

// Makes the thread busy, and finds the index of its active table.
//
// sonde must see that the thread is busy before the thread sees which half is active. A load that
// acquires cannot pass a store that releases, so the two are sequentially consistent. The load also
// acquires what sonde wrote when it emptied that half.
static void emit_become_busy(struct update *update)
{
    _Static_assert(offsetof(struct row_tables, busy) == 0, "TABLES is its address");
    _Static_assert(sizeof(struct row_table) == (size_t)3 * WORD, "halves are indexed in threes");
    struct writer *writer = update->writer;
    struct assembler *as = writer->as;
    const struct operand tables = writer_in_block(writer, offsetof(struct block, rows));
    asm_add(as, TABLES, tables.base, tables.displacement);
    asm_load_sized(as, BUSY, at_reg(TABLES, 0), HALF, false);
    asm_word(as, 0x32000000 | BUSY << 5 | BUSY); // orr #1
    asm_store_release(as, TABLES, BUSY, HALF);
    asm_add(as, LEFT, TABLES, offsetof(struct row_tables, active));
    asm_load_acquire(as, LEFT, LEFT, HALF);
    asm_extract(as, LEFT, LEFT, 0, 1, false);
    asm_alu_shifted(as, ALU_ADD, LEFT, LEFT, LEFT, 1);
    asm_alu_shifted(as, ALU_ADD, LEFT, TABLES, LEFT, WORD_BITS);
    asm_load_sized(as, INDEX, at_reg(LEFT, offsetof(struct row_tables, halves[0].index)), HALF,
                   false);
    asm_load_sized(as, MASK, at_reg(LEFT, offsetof(struct row_tables, halves[0].index_mask)), HALF,
                   false);
    writer_pool_at(writer, INDEX, &writer->linkage->env.rows, INDEX, HALF, MASK, &update->misses);
}

// This releases the row to sonde, which reads it once `busy` has moved.
static void emit_become_idle(struct assembler *as)
{
    asm_add(as, BUSY, BUSY, 1);
    asm_store_release(as, TABLES, BUSY, HALF);
}

// Points ROW to the row. A search that would wrap round the index is a miss, which bounds it.
static void emit_search(struct update *update)
{
    struct writer *writer = update->writer;
    struct assembler *as = writer->as;
    asm_alu(as, ALU_AND, PLACE, PLACE, MASK);
    const struct pending_jump is_first = asm_jump_forward(as);
    const uint64_t next = asm_here(as);
    asm_add(as, PLACE, PLACE, 1);
    asm_compare(as, PLACE, MASK);
    vector_push(&update->misses, asm_branch_forward(as, branch_if(CC_HI)));
    asm_land(as, is_first);
    asm_word(as, 0xb8607800 | PLACE << 16 | INDEX << 5 | ROW); // ldr w, [x, x, lsl #2]
    writer_pool_at(writer, ROW, &writer->linkage->env.rows, ROW,
                   (1 + update->key_words + update->code->row_words) * WORD, NO_REG,
                   &update->misses);
    for (size_t i = 0; i <= update->key_words; i++) {
        asm_load(as, LEFT, at_reg(ROW, (int64_t)i * WORD));
        if (i)
            asm_load(as, RIGHT, key_word(update, i - 1));
        asm_compare(as, LEFT, i ? RIGHT : HEAD);
        asm_branch(as, branch_if(CC_NE), next);
    }
}

static struct operand value_word(const struct update *update, size_t index)
{
    return at_reg(ROW, (int64_t)(1 + update->key_words + index) * WORD);
}

// Stores the amount in a word of the row, unless it compares so with that.
static void emit_bound(const struct update *update, size_t index, enum condition keeps)
{
    struct assembler *as = update->writer->as;
    const enum reg amount = writer_register(update->writer, update->amount, LEFT);
    asm_load(as, RIGHT, value_word(update, index));
    asm_compare(as, amount, RIGHT);
    const struct pending_jump is_kept = asm_branch_forward(as, branch_if(keeps));
    asm_store(as, value_word(update, index), amount);
    asm_land(as, is_kept);
}

static void emit_change(const struct update *update)
{
    const struct writer *writer = update->writer;
    switch (update->code->shape.function) {
    case AGGREGATE_MIN:
        emit_bound(update, 0, CC_GE);
        break;
    case AGGREGATE_MAX:
        emit_bound(update, 0, CC_LE);
        break;
    case AGGREGATE_AVG:
        emit_add(writer, value_word(update, 0), one);
        emit_add(writer, value_word(update, 1), update->amount);
        break;
    case AGGREGATE_TIMING:
        emit_add(writer, value_word(update, TIMING_COUNT), one);
        emit_add(writer, value_word(update, TIMING_TOTAL), update->amount);
        emit_add(writer, value_word(update, TIMING_SELF), update->step->inputs[WEIGHT]);
        emit_bound(update, TIMING_MIN, CC_GE);
        emit_bound(update, TIMING_MAX, CC_LE);
        break;
    default:
        emit_add(writer, value_word(update, 0), update->amount);
    }
}

static void emit_row(struct update *update)
{
    struct writer *writer = update->writer;
    struct assembler *as = writer->as;
    emit_name(update);
    emit_become_busy(update);
    emit_search(update);
    emit_change(update);
    emit_become_idle(as);
    if (!writer->lean) {
        asm_constant(as, LEFT, update->step->inputs[MARK].constant);
        writer_store(writer, IN_CONTEXT(state.tuples_used), LEFT, HALF);
    }
    const struct pending_jump is_done = asm_jump_forward(as);
    writer_land(writer, &update->misses);
    emit_become_idle(as);
    writer_call(writer, update->step);
    asm_land(as, is_done);
}

// Fails if the update is not one of those that are done here.
static bool describe_update(struct update *update)
{
    const struct step *step = update->step;
    if (step->result_is_used || !step->inputs[ID].is_constant || !step->inputs[MARK].is_constant ||
        step->tuple_depth == DEPTH_UNKNOWN)
        return false;
    update->code = &update->writer->linkage->layout->clause_table
                        ->aggregation_codes[step->inputs[ID].constant];
    const enum aggregate_function function = update->code->shape.function;
    update->amount =
        function == AGGREGATE_COUNT ? one : step->inputs[is_quantize(update) ? WEIGHT : VALUE];
    update->key_words = ((uint64_t)step->tuple_depth - step->inputs[MARK].constant) / WORD;
    if (update->code->totals != NO_TOTALS)
        return !update->key_words && (function <= AGGREGATE_SUM || is_quantize(update));
    return function <= AGGREGATE_QUANTIZE && function != AGGREGATE_STDDEV &&
           update->key_words <= MOST_KEY_WORDS;
}

void aggregate_emit(struct writer *writer, const struct step *step)
{
    struct update update = {.writer = writer, .step = step};
    if (!describe_update(&update))
        writer_call(writer, step);
    else if (update.code->totals != NO_TOTALS)
        emit_total(&update);
    else
        emit_row(&update);
}

// As band_of().
void aggregate_emit_band(const struct writer *writer, const struct step *step)
{
    struct assembler *as = writer->as;
    const enum reg value = writer_register(writer, step->inputs[0], LEFT);
    asm_constant(as, X1, 1 << BAND_BITS);
    asm_alu(as, ALU_OR, X1, X1, value);
    asm_leading_zeros(as, X1, X1);
    asm_constant(as, X0, 63 - BAND_BITS);
    asm_alu(as, ALU_SUBTRACT, X1, X0, X1);
    asm_alu(as, ALU_SHIFT_RIGHT, X0, value, X1);
    asm_alu_shifted(as, ALU_ADD, X0, X0, X1, BAND_BITS);
}
