// Reads of the target and short strings, in lean code. It reads only pages that the general path
// has found readable, and bails out if one has gone since. This must agree with strings.c, tuples.c
// and spaces.c in lang/runtime/, and with host_read() in the image.
#include "lang/abi/walk.h"
#include "lang/runtime/trees.h"
#include "lang/x86_64/fast/lean.h"

enum {
    WORD = sizeof(uint64_t),
    STRING_ROOM = 64, // for a string and its NUL; a longer one is left to the general path
    LOWEST_BIT = 0x0fbc,
    AND_INTO = ALU_AND << 3 | 1,
};

static const struct settings *settings_of(const struct generator *generator)
{
    return &generator->linkage->env.settings;
}

// Bails out unless `size` bytes at r10 are within one known page. The page of the last byte is
// looked for in the place of the first's, where it can be only if they are the same. Changes rax
// and rcx.
static void emit_expect_readable(struct generator *generator, size_t size)
{
    _Static_assert(PAGE_CACHE_ENTRIES == 256, "a page's low byte is its place");
    struct assembler *as = generator->as;
    const struct operand pages = in_context(generator, settings_of(generator)->pages.offset);
    lean_refuse_if(generator, !settings_of(generator)->pages.size);
    asm_load(as, RAX, in_reg(R10));
    emit_shift(as, SHIFT_RIGHT, RAX, __builtin_ctz(LEAST_PAGE_SIZE));
    emit_load_extended(as, RCX, in_reg(RAX), 1, false);
    asm_lea(as, RAX, at_reg(R10, (int64_t)size - 1));
    emit_shift(as, SHIFT_RIGHT, RAX, __builtin_ctz(LEAST_PAGE_SIZE));
    emit_arithmetic_immediate(as, 8, ALU_XOR, in_reg(RAX), -1);
    lean_expect(generator, RAX, CC_E, at_index(pages.base, RCX, WORD, pages.displacement));
}

void lean_emit_read(struct generator *generator, size_t size, bool is_signed)
{
    emit_expect_readable(generator, size);
    lean_note_risky_read(generator);
    emit_load_extended(generator->as, RAX, at_reg(R10, 0), size, is_signed);
}

void lean_emit_load(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const enum reg base = generator_register(generator, step->inputs[0], RAX);
    if (fits_immediate(step->operation.immediate)) {
        asm_lea(as, R10, at_reg(base, step->operation.immediate));
    } else {
        asm_constant(as, R10, step->operation.immediate);
        emit_arithmetic(as, ALU_ADD, R10, in_reg(base));
    }
    lean_emit_read(generator, step->operation.size, step->operation.is_signed);
}

// Copies words from r10 to r11, as far as the one with a NUL. Leaves that word's offset in rcx, and
// its word_find_zero() in rdx.
static void emit_copy(struct generator *generator)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    struct assembler *as = generator->as;
    asm_constant(as, RCX, 0);
    const uint64_t loop = asm_here(as);
    lean_note_risky_read(generator);
    asm_load(as, RAX, at_index(R10, RCX, 1, 0));
    asm_store(as, at_index(R11, RCX, 1, 0), RAX);
    asm_constant(as, RDX, -ones);
    emit_arithmetic(as, ALU_ADD, RDX, in_reg(RAX));
    emit_arithmetic_immediate(as, 8, ALU_XOR, in_reg(RAX), -1);
    emit_arithmetic(as, ALU_AND, RDX, in_reg(RAX));
    asm_constant(as, RAX, ones << 7);
    emit_arithmetic(as, ALU_AND, RDX, in_reg(RAX));
    const struct pending_jump has_ended = asm_branch_forward(as, CC_NE);
    asm_lea(as, RCX, at_reg(RCX, WORD));
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, in_reg(RCX), STRING_ROOM);
    emit_branch_to(as, CC_B, loop);
    generator_fail(generator, asm_jump_forward(as));
    asm_land(as, has_ended);
}

// After emit_copy, leaves the string's length in rax.
static void emit_length(struct assembler *as)
{
    asm_code(as, 0xf3); // makes it tzcnt, which is faster, where there is one
    asm_modrm(as, 8, LOWEST_BIT, RAX, in_reg(RDX));
    emit_shift(as, SHIFT_RIGHT, RAX, 3);
    emit_arithmetic(as, ALU_ADD, RAX, in_reg(RCX));
}

// After emit_copy, zeroes what follows the NUL in its word. Changes rax.
static void emit_clear_tail(struct assembler *as)
{
    asm_lea(as, RAX, at_reg(RDX, -1));
    emit_arithmetic(as, ALU_XOR, RAX, in_reg(RDX));
    asm_modrm(as, 8, AND_INTO, RAX, at_index(R11, RCX, 1, 0));
}

// Points a register to a temporary that has room for any string, and whose place is a constant.
static void emit_place(struct generator *generator, enum reg to, struct step_input address)
{
    const struct settings *settings = settings_of(generator);
    const uint64_t offset = address.constant - space_address(SPACE_FRAME, 0);
    lean_refuse_if(generator, !address.is_constant || offset % WORD ||
                                  offset >= settings->frame.size ||
                                  settings->frame.size - offset <= settings->strsize);
    asm_lea(generator->as, to, in_context(generator, settings->frame.offset + (uint32_t)offset));
}

// Points r10 to a string, or bails out if that is not a temporary.
static void emit_source(struct generator *generator, struct step_input address)
{
    struct assembler *as = generator->as;
    const struct extent frame = settings_of(generator)->frame;
    const struct operand start = in_context(generator, frame.offset);
    if (address.is_constant || frame.size < STRING_ROOM) {
        emit_place(generator, R10, address);
        return;
    }
    asm_constant(as, R10, -space_address(SPACE_FRAME, 0));
    emit_arithmetic(as, ALU_ADD, R10, in_reg(generator_register(generator, address, RAX)));
    lean_expect_number(generator, 8, in_reg(R10), CC_BE, (int32_t)(frame.size - STRING_ROOM));
    asm_lea(as, R10, at_index(start.base, R10, 1, start.displacement));
}

static void emit_copy_in(struct generator *generator, const struct step *step)
{
    const struct step_input out = step->inputs[0], most = step->inputs[2];
    lean_refuse_if(generator, !most.is_constant || (uint64_t)most.constant < STRING_ROOM);
    generator_load(generator, R10, step->inputs[1]);
    emit_expect_readable(generator, STRING_ROOM);
    emit_place(generator, R11, out);
    emit_copy(generator);
    emit_clear_tail(generator->as);
    generator_load(generator, RAX, out);
}

// Copies rdx bytes, which are fewer than STRING_ROOM, from r10 to r11. It goes from the last word
// back, and fills that word with NULs.
static void emit_copy_counted(struct generator *generator)
{
    enum { SHIFT_BY_CL = 0xd3 };
    struct assembler *as = generator->as;
    asm_load(as, RCX, in_reg(RDX));
    emit_shift(as, SHIFT_LEFT, RCX, 3);
    asm_constant(as, RAX, 1);
    asm_modrm(as, 8, SHIFT_BY_CL, SHIFT_LEFT, in_reg(RAX));
    asm_lea(as, RAX, at_reg(RAX, -1));
    emit_arithmetic_immediate(as, 8, ALU_AND, in_reg(RDX), -WORD);
    const uint64_t loop = asm_here(as);
    lean_note_risky_read(generator);
    emit_arithmetic(as, ALU_AND, RAX, at_index(R10, RDX, 1, 0));
    asm_store(as, at_index(R11, RDX, 1, 0), RAX);
    asm_constant(as, RAX, UINT64_MAX);
    emit_arithmetic_immediate(as, 8, ALU_SUBTRACT, in_reg(RDX), WORD);
    emit_branch_to(as, CC_AE, loop);
}

// Measures the copy, to bail out if a NUL is inside it.
static void emit_copy_text(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct step_input out = step->inputs[0], length = step->inputs[2];
    generator_load(generator, RDX, length);
    lean_expect_number(generator, 8, in_reg(RDX), CC_B, STRING_ROOM);
    generator_load(generator, R10, step->inputs[1]);
    emit_expect_readable(generator, STRING_ROOM);
    emit_place(generator, R11, out);
    emit_copy_counted(generator);
    asm_load(as, R10, in_reg(R11));
    emit_copy(generator);
    emit_length(as);
    lean_expect(generator, RAX, CC_E, in_reg(generator_register(generator, length, RCX)));
    generator_load(generator, RAX, out);
}

// Points r10 to the tag of the context's call that has a key. Adds the jumps that are taken if
// there is none.
static void emit_find_tag(struct generator *generator, struct step_input key,
                          struct pending_jump is_unset[2])
{
    struct assembler *as = generator->as;
    asm_load(as, RAX, IN_CONTEXT(generator, call));
    emit_load_half(as, RAX, at_reg(RAX, offsetof(struct open_call, tags)));
    is_unset[0] = lean_branch_if(generator, 4, in_reg(RAX), CC_E);
    generator_fail(generator, generator_resolve(generator, &generator->linkage->env.frames,
                                                sizeof(struct tag_set)));
    asm_lea(as, R10, at_reg(RAX, -(int64_t)sizeof(struct tag)));
    asm_lea(as, RDX, at_reg(R10, sizeof(struct tag_set)));
    generator_load(generator, RCX, key);
    const uint64_t loop = asm_here(as);
    lean_expect(generator, R10, CC_B, in_reg(RDX));
    asm_lea(as, R10, at_reg(R10, sizeof(struct tag)));
    asm_load(as, RAX, at_reg(R10, offsetof(struct tag, key)));
    is_unset[1] = lean_branch_if(generator, 8, in_reg(RAX), CC_E);
    emit_arithmetic(as, ALU_COMPARE, RAX, in_reg(RCX));
    emit_branch_to(as, CC_NE, loop);
}

static void emit_annotation(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const int64_t length = offsetof(struct tag, text) + sizeof(uint32_t); // its low 31 bits
    struct pending_jump is_unset[2];
    lean_refuse_if(generator, !work_is_member(lean_of(generator)->work));
    emit_place(generator, R11, step->inputs[0]);
    emit_find_tag(generator, step->inputs[1], is_unset);
    emit_load_half(as, RAX, at_reg(R10, offsetof(struct tag, text)));
    generator_fail(generator,
                   generator_resolve(generator, &generator->linkage->env.frames, STRING_ROOM));
    emit_load_half(as, RDX, at_reg(R10, length));
    emit_arithmetic_immediate(as, 4, ALU_AND, in_reg(RDX), INT32_MAX);
    lean_expect_number(generator, 4, in_reg(RDX), CC_B, STRING_ROOM);
    asm_load(as, R10, in_reg(RAX));
    emit_copy_counted(generator);
    const struct pending_jump is_done = asm_jump_forward(as);
    asm_land(as, is_unset[0]);
    asm_land(as, is_unset[1]);
    emit_store_immediate(as, at_reg(R11, 0), STRING_NULL_MARK << 8, 8);
    asm_land(as, is_done);
    generator_load(generator, RAX, step->inputs[0]);
}

// Points a register to the string that a step saves or loads, in the context's frame.
static void emit_captured_place(struct generator *generator, enum reg to, const struct step *step)
{
    const struct clause *clause = lean_of(generator)->run->clause;
    const struct clause_code *code =
        &generator->linkage->layout->clause_table->clause_codes[clause->index];
    const struct step_input offset = step->inputs[0];
    lean_refuse_if(generator, !clause->capture || !offset.is_constant ||
                                  offset.constant + STRING_ROOM > code->capture_size);
    asm_load(generator->as, to, IN_CONTEXT(generator, frame));
    asm_lea(generator->as, to,
            at_reg(to, (int64_t)(sizeof(struct frame) + code->capture_offset +
                                 sizeof(struct capture) + (uint32_t)offset.constant)));
}

// Pushes the string at r10. Only the running code knows where it ends, so the routine tracks its
// tuples.
static void emit_push_from(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct extent tuples = settings_of(generator)->tuples;
    const struct operand used = IN_CONTEXT(generator, state.tuples_used);
    const struct operand start = in_context(generator, tuples.offset + WORD);
    const int64_t deepest = (int64_t)tuples.size - WORD - STRING_ROOM;
    lean_refuse_if(generator, step->tuple_depth > deepest || deepest < 0);
    if (step->tuple_depth == DEPTH_UNKNOWN) {
        emit_load_half(as, R11, used);
        lean_expect_number(generator, 4, in_reg(R11), CC_BE, (int32_t)deepest);
        asm_lea(as, R11, at_index(start.base, R11, 1, start.displacement));
    } else {
        asm_lea(as, R11, at_reg(start.base, start.displacement + step->tuple_depth));
    }
    emit_copy(generator);
    emit_clear_tail(as);
    emit_length(as);
    asm_store(as, at_reg(R11, -WORD), RAX);
    asm_lea(as, RAX, at_reg(RAX, 2 * WORD - 1));
    emit_arithmetic_immediate(as, 4, ALU_AND, in_reg(RAX), -WORD);
    emit_arithmetic_half(as, ALU_ADD, RAX, used);
    emit_store_sized(as, used, RAX, 4);
    asm_constant(as, RAX, 0);
}

static void emit_push(struct generator *generator, const struct step *step)
{
    emit_source(generator, step->inputs[0]);
    emit_push_from(generator, step);
}

static void emit_save_from(struct generator *generator, const struct step *step)
{
    emit_captured_place(generator, R11, step);
    emit_copy(generator);
    asm_constant(generator->as, RAX, 0);
}

static void emit_save(struct generator *generator, const struct step *step)
{
    emit_place(generator, R10, step->inputs[1]);
    emit_save_from(generator, step);
}

// Copies the string at r10 to a temporary; or if only the next step reads that, does that step with
// it instead. The first word is copied as it is, since it may have the mark of NULL.
static void emit_copy_to(struct generator *generator, const struct step *step,
                         struct step_input temporary)
{
    struct assembler *as = generator->as;
    const struct step *reader = step + step->to_sole_reader;
    emit_place(generator, R11, temporary);
    if (reader != step) {
        (step_is_call(reader, CALL_PUSH_STRING) ? emit_push_from : emit_save_from)(generator,
                                                                                   reader);
        lean_of(generator)->done_early = reader;
        return;
    }
    asm_load(as, RAX, in_reg(R11));
    emit_arithmetic(as, ALU_SUBTRACT, RAX, in_reg(R10));
    // Or it would overwrite what it has yet to read.
    lean_expect_number(generator, 8, in_reg(RAX), CC_AE, STRING_ROOM);
    emit_copy(generator);
    generator_load(generator, RAX, temporary);
}

static void emit_store(struct generator *generator, const struct step *step)
{
    emit_source(generator, step->inputs[1]);
    emit_copy_to(generator, step, step->inputs[0]);
}

static void emit_load_captured(struct generator *generator, const struct step *step)
{
    emit_captured_place(generator, R10, step);
    emit_copy_to(generator, step, step->inputs[1]);
}

// Whether the walk with that table is only of a C string, and would take all of a short one.
static bool walks_a_string(struct generator *generator, struct step_input address)
{
    const struct routine *routine = run_routine(lean_of(generator)->run);
    const uint64_t offset = address.constant - space_address(SPACE_CONSTANTS, 0);
    if (!address.is_constant || offset >= routine->constants_size)
        return false;
    const struct walk_table *table = (const void *)(routine->constants + offset);
    const struct walk_limits *limits = &table->limits;
    return walk_table_root(table)->kind == WALK_STRING && limits->steps && limits->nesting &&
           limits->text >= STRING_ROOM && limits->room >= sizeof(struct walk_item) + STRING_ROOM;
}

// The stream is its size, one struct walk_item, and the text.
bool lean_emit_string_walk(struct generator *generator, const struct step *step)
{
    enum { TABLE, FRAGMENTS, COUNT, END, HEAD = WORD + sizeof(struct walk_item) };
    struct assembler *as = generator->as;
    const struct settings *settings = settings_of(generator);
    const struct step_input *inputs = step->inputs;
    const struct operand used = IN_CONTEXT(generator, state.tuples_used);
    const struct operand start = in_context(generator, settings->tuples.offset + HEAD);
    const uint64_t fragment = inputs[FRAGMENTS].constant - space_address(SPACE_FRAME, 0);
    const uint64_t end = min_u64(inputs[END].constant, settings->tuples.size);
    if (!walks_a_string(generator, inputs[TABLE]) || !inputs[FRAGMENTS].is_constant ||
        fragment >= settings->frame.size || !inputs[COUNT].is_constant ||
        inputs[COUNT].constant != 1 || !inputs[END].is_constant || end < HEAD + STRING_ROOM ||
        !generator->tracks_tuples)
        return false;
    const struct operand pointer = in_context(generator, settings->frame.offset + fragment);
    asm_constant(as, RAX, (uint64_t)WALK_IN_WORD << 32 | WORD);
    lean_expect(generator, RAX, CC_E, at_reg(pointer.base, pointer.displacement + WORD));
    asm_load(as, R10, pointer);
    emit_expect_readable(generator, STRING_ROOM);
    emit_load_half(as, R11, used);
    lean_expect_number(generator, 4, in_reg(R11), CC_BE, (int32_t)(end - HEAD - STRING_ROOM));
    asm_lea(as, R11, at_index(start.base, R11, 1, start.displacement));
    emit_copy(generator);
    emit_clear_tail(as);
    emit_length(as);
    asm_store(as, at_reg(R11, -WORD), R10);
    asm_lea(as, RCX, at_reg(RAX, sizeof(struct walk_item) + WORD - 1));
    emit_arithmetic_immediate(as, 4, ALU_AND, in_reg(RCX), -WORD);
    asm_store(as, at_reg(R11, -HEAD), RCX);
    emit_shift(as, SHIFT_LEFT, RAX, 8 * offsetof(struct walk_item, count));
    asm_store(as, at_reg(R11, -(int64_t)sizeof(struct walk_item)), RAX);
    asm_lea(as, RCX, at_reg(RCX, WORD));
    emit_arithmetic_half(as, ALU_ADD, RCX, used);
    emit_store_sized(as, used, RCX, 4);
    asm_constant(as, RAX, 0);
    return true;
}

bool lean_emit_string(struct generator *generator, const struct step *step)
{
    static void (*const emitters[CALL_COUNT])(struct generator *, const struct step *) = {
        [CALL_COPYINSTR] = emit_copy_in,        [CALL_COPY_TEXT] = emit_copy_text,
        [CALL_STRING_STORE] = emit_store,       [CALL_PUSH_STRING] = emit_push,
        [CALL_CAPTURE_SAVE_STRING] = emit_save, [CALL_CAPTURE_LOAD_STRING] = emit_load_captured,
        [CALL_ANNOTATION] = emit_annotation,
    };
    if (settings_of(generator)->strsize < STRING_ROOM || !emitters[step->operation.immediate])
        return false;
    emitters[step->operation.immediate](generator, step);
    return true;
}
