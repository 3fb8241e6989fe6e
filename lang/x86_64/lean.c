// rsp stays at the block's `stub_return`, so it also finds the context. What is done with frames
// must agree with lang/runtime/frames.c and hooks.c.
#include "lang/x86_64/lean.h"

#include "lang/runtime/frames.h"
#include "lang/runtime/hooks.h"
#include "lang/x86_64/lean_parts.h"
#include "lang/x86_64/trampoline.h"

// Each probe may have clauses of its own. Past this much code, records and trees get no more.
enum { MOST_LEAN_SIZE = 1 << 20 };

enum frame_work {
    FRAMES_IGNORED,
    FRAMES_ABSENT, // gives up if the key has any
    FRAMES_OPEN,   // likewise, and then opens one
    FRAMES_CLOSE,  // gives up unless the key has just the probe's own
};

struct lean_code {
    const struct clause *clause; // with FRAMES_OPEN, the one to capture for, or NULL
    enum frame_work frames;
    bool returning;
    bool keeps_tree;
    bool fires_entry; // with FRAMES_OPEN: the clause is instead the entry probe's
};

static const enum reg working_registers[] = {RDX, R10, R11};

static struct operand saved(const struct generator *generator, unsigned value)
{
    return in_context(generator, offsetof(struct context, values) + value * sizeof(uint64_t));
}

// Uses rax.
static struct operand in_site(struct generator *generator, size_t offset)
{
    asm_load(generator->as, RAX, IN_BLOCK(generator, head.stub_return));
    return at_reg(RAX, SITE_OFFSET + (int64_t)offset);
}

struct operand lean_probe_id(struct generator *generator, size_t index)
{
    return in_site(generator, sizeof(struct site) + index * sizeof(uint32_t));
}

// Leaves clock_read() in rax. Changes rdx.
static void emit_clock(struct generator *generator)
{
    enum { SHIFT_LEFT_DOUBLE = 0x0fa4 };
    struct assembler *as = generator->as;
    const struct clock_scale *scale = &generator->linkage->world.settings.clock;
    generator->is_refused |= !scale->rate;
    asm_code(as, 0x0f, 0x31); // rdtsc
    emit_shift(as, SHIFT_LEFT, RDX, 32);
    emit_arithmetic(as, ALU_OR, RAX, in_reg(RDX));
    asm_constant(as, RDX, scale->ticks);
    emit_arithmetic(as, ALU_SUBTRACT, RAX, in_reg(RDX));
    // Above a gigahertz, the rate can be shifted instead of the product.
    const bool is_fast = scale->rate <= UINT32_MAX;
    asm_constant(as, RDX, is_fast ? scale->rate << 32 : scale->rate);
    emit_multiply_wide(as, RDX);
    if (!is_fast)
        asm_modrm_immediate(as, 8, SHIFT_LEFT_DOUBLE, RAX, in_reg(RDX), 32, 1);
    asm_constant(as, RAX, scale->nanoseconds);
    emit_arithmetic(as, ALU_ADD, RAX, in_reg(RDX));
}

// For the general path to use, if this code gives up.
static void emit_clock_and_keep(struct generator *generator)
{
    emit_clock(generator);
    asm_store(generator->as, IN_CONTEXT(generator, lean_time), RAX);
    generator->has_kept_time = true;
}

// Makes the time in rax the clause's, as builtin_timestamp() does.
static void emit_set_timestamp(struct generator *generator)
{
    asm_store(generator->as, IN_CONTEXT(generator, state.timestamp), RAX);
    if (generator->record_room)
        asm_store(generator->as, IN_BLOCK(generator, records.pending_time), RAX);
}

static void emit_timestamp(struct generator *generator)
{
    struct assembler *as = generator->as;
    asm_load(as, RAX, IN_CONTEXT(generator, state.timestamp));
    emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RAX), 0);
    const struct pending_jump is_known = asm_branch_forward(as, CC_NE);
    emit_clock_and_keep(generator);
    emit_set_timestamp(generator);
    asm_land(as, is_known);
}

static struct operand argument_place(struct generator *generator, unsigned place)
{
    if (place == VALUE_EXIT_OFFSET)
        return in_site(generator, offsetof(struct site, offset));
    if (place == RCX) {
        asm_load(generator->as, RAX, IN_BLOCK(generator, thread_stack));
        return at_reg(RAX, 0);
    }
    const bool is_untouched = place == RDI || place == RSI || place == R8 || place == R9;
    generator->is_refused |= !is_untouched && place != RAX && place != RDX;
    return is_untouched ? in_reg(place) : saved(generator, place);
}

void lean_emit_builtin(struct generator *generator, enum builtin builtin)
{
    if (builtin < BUILTIN_ARG0 + REGISTER_ARGUMENTS)
        asm_load(generator->as, RAX,
                 argument_place(generator, generator->argument_places[builtin - BUILTIN_ARG0]));
    else if (builtin == BUILTIN_TIMESTAMP)
        emit_timestamp(generator);
    else
        generator->is_refused = true;
}

// Typed arguments and results are read this way.
bool lean_emit_register(struct generator *generator, const struct step *step)
{
    static const struct {
        uint8_t ureg, place;
    } known[] = {{UREG_RDI, RDI}, {UREG_RSI, RSI}, {UREG_RDX, RDX}, {UREG_RCX, RCX},
                 {UREG_R8, R8},   {UREG_R9, R9},   {UREG_RAX, RAX}};
    for (size_t i = 0; step->inputs[0].is_constant && i < COUNT_OF(known); i++) {
        if ((uint64_t)step->inputs[0].constant == known[i].ureg) {
            asm_load(generator->as, RAX, argument_place(generator, known[i].place));
            return true;
        }
    }
    return false;
}

// Frames. Only the first slot of a key's first bucket is used.

#define IN_SLOT(field) at_reg(R10, offsetof(struct frame_slot, field))
#define IN_FRAME(field) at_reg(R11, offsetof(struct frame, field))

void lean_emit_height(struct generator *generator)
{
    asm_load(generator->as, RCX, IN_BLOCK(generator, thread_stack));
    asm_lea(generator->as, RCX, at_reg(RCX, LEAN_STACK_SHIFT));
}

// Leaves the key in rcx, the arena in rdx, and the number and address of the bucket in rax and r10.
static void emit_bucket(struct generator *generator)
{
    struct assembler *as = generator->as;
    lean_emit_height(generator);
    asm_load(as, RAX, in_reg(RCX));
    generator_hash(generator);
    emit_arithmetic_immediate(as, 4, ALU_AND, in_reg(RAX), FRAME_BUCKETS_SMALL - 1);
    asm_load(as, R10, in_reg(RAX));
    emit_shift(as, SHIFT_LEFT, R10, __builtin_ctz(FRAME_BUCKET_SLOTS * sizeof(struct frame_slot)));
    asm_constant(as, RDX, (uintptr_t)generator->linkage->world.arena);
    asm_lea(as, R10, at_index(RDX, R10, 1, offsetof(struct arena_head, slots)));
}

static void emit_expect_absent(struct generator *generator)
{
    struct assembler *as = generator->as;
    emit_bucket(generator);
    emit_load_extended(as, RAX, at_index(RDX, RAX, 1, offsetof(struct arena_head, overflowed)), 1,
                       false);
    for (size_t i = 0; i < FRAME_BUCKET_SLOTS; i++)
        emit_arithmetic(as, ALU_OR, RAX, at_reg(R10, (int64_t)(i * sizeof(struct frame_slot))));
    generator_fail_if(generator, CC_NE);
}

// Points r11 to the frame whose handle is there.
static void emit_frame_at(struct generator *generator, struct operand handle)
{
    const struct world *world = &generator->linkage->world;
    emit_load_half(generator->as, RAX, handle);
    const struct pending_jump is_none =
        generator_resolve(generator, &world->frames, world->settings.frame_size);
    generator_fail(generator, is_none);
    asm_load(generator->as, R11, in_reg(RAX));
}

static void emit_open(struct generator *generator, size_t probe_index)
{
    enum { COMPARE_EXCHANGE = 0x0fb1 };
    struct assembler *as = generator->as;
    emit_frame_at(generator, IN_BLOCK(generator, spare_frames));
    asm_constant(as, RAX, 0);
    asm_code(as, PREFIX_LOCK);
    asm_modrm(as, 8, COMPARE_EXCHANGE, RCX, IN_SLOT(key));
    generator_fail_if(generator, CC_NE);
    emit_move_half(as, IN_SLOT(open), IN_BLOCK(generator, spare_frames));
    emit_move_half(as, IN_BLOCK(generator, spare_frames), IN_FRAME(next));
    emit_arithmetic_immediate(as, 4, ALU_SUBTRACT, IN_BLOCK(generator, spare_frame_count), 1);
    emit_store_immediate(as, IN_FRAME(next), 0, 4);
    emit_move_half(as, IN_FRAME(probe), lean_probe_id(generator, probe_index));
}

static bool uses_timestamp(const struct generator *generator)
{
    return roster_uses_builtin(generator->linkage->layout->roster, BUILTIN_TIMESTAMP);
}

// A call in a tree needs a frame only for its captures. Otherwise the runtime makes one if it has
// to.
static void emit_open_call(struct generator *generator, size_t probe_index)
{
    struct assembler *as = generator->as;
    if (generator->capturing)
        emit_open(generator, probe_index);
    lean_tree_open(generator);
    if (generator->capturing) {
        asm_load(as, R10, IN_CONTEXT(generator, frame));
        emit_store_sized(as, at_reg(R10, offsetof(struct frame, call)), RCX, 4);
        emit_store_immediate(as, IN_CALL(unframed), 0, 4);
    } else {
        emit_move_half(as, IN_CALL(unframed), lean_probe_id(generator, probe_index));
    }
    emit_clock(generator);
    asm_store(as, IN_CALL(start), RAX);
    if (generator->capturing)
        asm_store(as, at_reg(R10, offsetof(struct frame, start)), RAX);
    if (generator->record_room && !uses_timestamp(generator))
        emit_set_timestamp(generator);
}

static void emit_expect_own_frame(struct generator *generator)
{
    struct assembler *as = generator->as;
    emit_bucket(generator);
    emit_arithmetic(as, ALU_COMPARE, RCX, IN_SLOT(key));
    generator_fail_if(generator, CC_NE);
    emit_frame_at(generator, IN_SLOT(open));
    emit_load_half(as, RAX, lean_probe_id(generator, 0));
    emit_arithmetic_half(as, ALU_XOR, RAX, IN_FRAME(probe));
    emit_arithmetic_half(as, ALU_OR, RAX, IN_FRAME(next));
    emit_arithmetic_half(as, ALU_OR, RAX, IN_SLOT(waiting));
    generator_fail_if(generator, CC_NE);
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, IN_BLOCK(generator, spare_frame_count),
                              FRAMES_MOST_SPARES);
    generator_fail_if(generator, CC_AE);
    asm_store(as, IN_CONTEXT(generator, slot), R10);
    asm_store(as, IN_CONTEXT(generator, frame), R11);
}

static void emit_expect_timed_frame(struct generator *generator)
{
    emit_expect_own_frame(generator);
    emit_clock_and_keep(generator);
    emit_arithmetic(generator->as, ALU_SUBTRACT, RAX, IN_FRAME(start));
    generator_fail_if(generator, CC_B);
    asm_store(generator->as, IN_CONTEXT(generator, duration), RAX);
}

// A call's end is also its clause's timestamp. Nothing else can be on an unframed call's key.
static void emit_expect_own_call(struct generator *generator)
{
    struct assembler *as = generator->as;
    struct pending_jump is_unframed = {0};
    emit_clock_and_keep(generator);
    emit_set_timestamp(generator);
    lean_tree_expect(generator);
    if (!generator->capturing) {
        emit_load_half(as, RAX, lean_probe_id(generator, 0));
        emit_arithmetic_half(as, ALU_COMPARE, RAX, IN_CALL(unframed));
        is_unframed = asm_branch_forward(as, CC_E);
    }
    emit_expect_own_frame(generator);
    emit_load_half(as, RAX, IN_FRAME(call));
    emit_arithmetic_half(as, ALU_COMPARE, RAX, IN_BLOCK(generator, innermost_call));
    generator_fail_if(generator, CC_NE);
    if (!generator->capturing)
        asm_land(as, is_unframed);
}

static void emit_close(struct generator *generator)
{
    struct assembler *as = generator->as;
    asm_load(as, R10, IN_CONTEXT(generator, slot));
    asm_load(as, R11, IN_CONTEXT(generator, frame));
    emit_move_half(as, IN_FRAME(next), IN_BLOCK(generator, spare_frames));
    emit_move_half(as, IN_BLOCK(generator, spare_frames), IN_SLOT(open));
    emit_arithmetic_immediate(as, 4, ALU_ADD, IN_BLOCK(generator, spare_frame_count), 1);
    emit_store_immediate(as, IN_SLOT(open), 0, 4);
    emit_store_immediate(as, IN_SLOT(key), 0, 8);
}

static void emit_close_call(struct generator *generator)
{
    struct assembler *as = generator->as;
    lean_tree_close(generator);
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, IN_CALL(unframed), 0);
    const struct pending_jump is_unframed = asm_branch_forward(as, CC_NE);
    emit_close(generator);
    asm_land(as, is_unframed);
}

// Captures. They are saved in the spare frame that is about to be opened, which changes nothing.

static struct operand in_capture(const struct generator *generator, uint64_t offset)
{
    return at_reg(R11,
                  (int64_t)(sizeof(struct frame) + generator->capturing->capture_offset + offset));
}

static bool is_within(struct input offset, uint64_t size, struct extent extent)
{
    const uint64_t start = offset.constant - extent.offset;
    return offset.is_constant && start <= extent.size && size <= extent.size - start;
}

bool lean_emit_capture(struct generator *generator, const struct step *step)
{
    const struct extent frame = generator->linkage->world.settings.frame;
    const struct input offset = step->inputs[0], temporary = step->inputs[1];
    const uint64_t size = step->inputs[2].is_constant ? step->inputs[2].constant : 0;
    if (!generator->capturing || step->result_is_used || __builtin_popcountll(size) != 1 ||
        size > sizeof(uint64_t) ||
        !is_within(offset, size, (struct extent){0, generator->capturing->capture_size}) ||
        !is_within(temporary, size, (struct extent){space_address(SPACE_FRAME, 0), frame.size}))
        return false;
    const struct operand kept = in_capture(generator, sizeof(struct capture) + offset.constant);
    const struct operand place = in_context(generator, frame.offset + (uint32_t)temporary.constant);
    const bool saves = step_is_call(step, CALL_CAPTURE_SAVE);
    asm_load(generator->as, R11, IN_CONTEXT(generator, frame));
    emit_load_extended(generator->as, RAX, saves ? place : kept, size, false);
    emit_store_sized(generator->as, saves ? kept : place, RAX, size);
    return true;
}

static void emit_begin_capture(struct generator *generator)
{
    emit_frame_at(generator, IN_BLOCK(generator, spare_frames));
    asm_store(generator->as, IN_CONTEXT(generator, frame), R11);
    emit_store_immediate(generator->as, in_capture(generator, offsetof(struct capture, fault)), 0,
                         4);
}

// r11 must point to the frame.
static void emit_expect_captured(struct generator *generator)
{
    emit_arithmetic_immediate(generator->as, 4, ALU_COMPARE,
                              in_capture(generator, offsetof(struct capture, fault)), 0);
    generator_fail_if(generator, CC_NE);
}

// The whole

static void emit_save(struct generator *generator)
{
    struct assembler *as = generator->as;
    asm_store(as, saved(generator, RAX), RAX);
    emit_flags_to_ax(as);
    asm_store(as, saved(generator, VALUE_FLAGS), RAX);
    for (size_t i = 0; i < COUNT_OF(working_registers); i++)
        asm_store(as, saved(generator, working_registers[i]), working_registers[i]);
    for (size_t i = 0; i < generator->homes_in_registers; i++)
        asm_store(as, saved(generator, home_register(i)), home_register(i));
}

static void emit_restore(struct generator *generator)
{
    struct assembler *as = generator->as;
    if (generator->record_room)
        emit_store_immediate(as, IN_BLOCK(generator, records.pending_time), 0, 8);
    for (size_t i = 0; i < generator->homes_in_registers; i++)
        asm_load(as, home_register(i), saved(generator, home_register(i)));
    for (size_t i = 0; i < COUNT_OF(working_registers); i++)
        asm_load(as, working_registers[i], saved(generator, working_registers[i]));
    asm_load(as, RAX, saved(generator, VALUE_FLAGS));
    emit_flags_from_ax(as);
    asm_load(as, RAX, saved(generator, RAX));
}

static void emit_routine(struct generator *generator, const struct step *steps, size_t count)
{
    if (count && generator->tree != TREE_CLOSE &&
        (generator->record_room || uses_timestamp(generator)))
        emit_store_immediate(generator->as, IN_CONTEXT(generator, state.timestamp), 0, 8);
    if (generator->record_room)
        emit_store_immediate(generator->as, IN_CONTEXT(generator, state.record_size), 0, 4);
    generator_emit_steps(generator, steps, count);
}

static void emit_mark(struct generator *generator, const struct clause *clause)
{
    emit_store_true(generator->as,
                    in_block(generator, layout_mark_of(generator->linkage->layout, clause)));
}

static void emit_opening(struct generator *generator, const struct lean_code *code,
                         const struct step *steps, size_t count)
{
    if (generator->tree)
        lean_tree_prepare(generator);
    if (code->fires_entry)
        emit_mark(generator, code->clause);
    if (generator->capturing)
        emit_begin_capture(generator);
    emit_routine(generator, steps, count);
    generator->is_refused |= generator->has_effects;
    emit_expect_absent(generator);
    // The clock is read last, to leave the probe's own work out of the duration.
    if (generator->tree) {
        emit_open_call(generator, code->fires_entry);
        return;
    }
    emit_open(generator, 0);
    emit_clock(generator);
    asm_store(generator->as, IN_FRAME(start), RAX);
}

static void emit_firing(struct generator *generator, const struct lean_code *code,
                        const struct step *steps)
{
    if (generator->tree)
        emit_expect_own_call(generator);
    else if (code->frames == FRAMES_CLOSE)
        emit_expect_timed_frame(generator);
    else if (code->frames == FRAMES_ABSENT)
        emit_expect_absent(generator);
    if (generator->capturing)
        emit_expect_captured(generator);
    emit_mark(generator, code->clause);
    emit_routine(generator, steps, code->clause->body->length);
    if (generator->tree)
        emit_close_call(generator);
    else if (code->frames == FRAMES_CLOSE)
        emit_close(generator);
}

static const struct routine *routine_of(const struct lean_code *code)
{
    static const struct routine nothing = {0};
    if (code->frames != FRAMES_OPEN || code->fires_entry)
        return code->clause->body;
    return code->clause ? code->clause->capture : &nothing;
}

static void emit_work(struct generator *generator, const struct lean_code *code, bool records)
{
    // Below the block, with room for all of them.
    const int64_t stack_homes = -RETURN_SLOT - BYTECODE_MAX_REGISTERS * (int64_t)sizeof(uint64_t);
    const struct routine *routine = routine_of(code);
    SCOPED_MEMORY struct step *steps = steps_prepare(routine);
    if (code->clause && code->clause->capture)
        generator->capturing =
            &generator->linkage->layout->roster->clause_codes[code->clause->index];
    if (records)
        generator->record_room =
            lean_record_room(&generator->linkage->world.settings, steps, routine->length);
    if (code->keeps_tree)
        generator->tree = code->returning ? TREE_CLOSE : TREE_OPEN;
    generator_assign_homes(generator, steps, routine->length, stack_homes);
    emit_save(generator);
    if (code->frames == FRAMES_OPEN)
        emit_opening(generator, code, steps, routine->length);
    else
        emit_firing(generator, code, steps);
    if (generator->record_room)
        lean_record_publish(generator, code->clause);
    if (generator->has_kept_time)
        emit_store_immediate(generator->as, IN_CONTEXT(generator, lean_time), 0, 8);
}

// Returns the entry; or 0, having emitted nothing.
static uint64_t emit_code(struct lean *lean, struct assembler *as, const struct linkage *linkage,
                          const struct lean_code *code, bool records, uint64_t trampoline)
{
    enum { CACHE_LINE = 64 };
    const size_t start = as->bytes.count;
    struct generator generator = {
        .as = as,
        .linkage = linkage,
        .context = at_reg(RSP, (int64_t)linkage->layout->block.context - RETURN_SLOT),
        .argument_places = machine_argument_places(CONVENTION_SYSV, code->returning),
    };
    asm_align(as, CACHE_LINE);
    const uint64_t entry = asm_here(as);
    emit_work(&generator, code, records);
    emit_restore(&generator);
    asm_code(as, OPCODE_RET);
    vector_each(failure, &generator.failures)
        asm_land(as, failure->jump);
    for (size_t i = 0; !generator.is_refused && i < generator.risky_reads.count; i++)
        map_put(&lean->escapes, generator.risky_reads.items[i], (void *)(uintptr_t)asm_here(as));
    emit_restore(&generator);
    asm_jump(as, trampoline);
    generator_deinit(&generator);
    if (generator.is_refused)
        as->bytes.count = start;
    lean->size += as->bytes.count - start;
    return generator.is_refused ? 0 : entry;
}

// The probes' clause, if they have just one.
static const struct clause *only_clause(struct probe_list probes)
{
    if (probes.count != 1 || probes.items[0]->clause_count != 1)
        return NULL;
    return probes.items[0]->clauses[0];
}

static unsigned needs_of(struct probe_list probes)
{
    unsigned needs = 0;
    for (size_t i = 0; i < probes.count; i++)
        for (size_t j = 0; j < probes.items[i]->clause_count; j++)
            needs |= probes.items[i]->clauses[j]->needs;
    return needs;
}

// An entry runs at most one routine: its own probe's clause, or its return probe's captures.
static bool describe_tree(struct lean_code *code, const struct hook *hook)
{
    const unsigned needs = needs_of(hook->returns);
    code->keeps_tree = true;
    code->frames = code->returning ? FRAMES_CLOSE : FRAMES_OPEN;
    code->fires_entry = hook->fired.count > 0;
    if (hook->kind == HOOK_POINT || hook->returns.count != 1 ||
        !(needs & (NEEDS_ENTRY | NEEDS_TREE)))
        return false;
    if (code->fires_entry)
        return !code->returning && !(needs & NEEDS_CAPTURE) && code->clause &&
               !(code->clause->needs & NEEDS_ENTRY);
    const bool runs_routine = code->returning || needs & NEEDS_CAPTURE;
    code->clause = runs_routine ? only_clause(hook->returns) : NULL;
    return code->clause || !runs_routine;
}

// Fails if the hook is not one of those that lean code can do.
static bool describe(struct lean_code *code, const struct linkage *linkage, const struct hook *hook)
{
    const bool returning = hook->kind == HOOK_RETURN, entering = hook->kind == HOOK_ENTRY;
    const struct clause *clause = only_clause(returning ? hook->returns : hook->fired);
    *code = (struct lean_code){.clause = clause, .returning = returning};
    if (hook->convention != CONVENTION_SYSV || !(returning || entering || hook->kind == HOOK_POINT))
        return false;
    if (linkage->world.settings.uses_trees && hook->framed)
        return describe_tree(code, hook);
    if (hook->kind != HOOK_POINT && (hook->framed || (entering && hook->may_loop)))
        code->frames = FRAMES_ABSENT;
    const unsigned needs = (needs_of(hook->fired) | needs_of(hook->returns)) & NEEDS_ENTRY;
    if (!needs)
        return clause && !(returning && hook->fired.count);
    code->frames = returning ? FRAMES_CLOSE : FRAMES_OPEN;
    const bool runs_routine = returning || needs & NEEDS_CAPTURE;
    code->clause = runs_routine ? only_clause(hook->returns) : NULL;
    return !linkage->world.settings.uses_selftime && hook->framed && hook->fired.count == 0 &&
           hook->returns.count == 1 && (returning || entering) && (code->clause || !runs_routine);
}

static uint64_t key_of(const struct lean_code *code)
{
    const uint64_t clause = code->clause ? code->clause->index + UINT64_C(1) : 0;
    return clause << 16 | code->frames << 8 | code->fires_entry << 2 | code->keeps_tree << 1 |
           code->returning;
}

// Where no code could be lean, the entry is the trampoline's.
void lean_prepare(struct lean *lean, struct assembler *as, const struct linkage *linkage,
                  const struct hook *hook, uint64_t trampoline)
{
    struct lean_code code;
    if (!describe(&code, linkage, hook) || map_get(&lean->entries, key_of(&code)))
        return;
    // Giving up at its first record may let a clause's predicate be lean, when the rest cannot.
    const bool has_room = lean->size < MOST_LEAN_SIZE;
    uint64_t entry = has_room ? emit_code(lean, as, linkage, &code, true, trampoline) : 0;
    if (!entry && (has_room || !code.keeps_tree))
        entry = emit_code(lean, as, linkage, &code, false, trampoline);
    map_put(&lean->entries, key_of(&code), (void *)(uintptr_t)(entry ? entry : trampoline));
}

uint64_t lean_entry(const struct lean *lean, const struct linkage *linkage, const struct hook *hook)
{
    struct lean_code code;
    return describe(&code, linkage, hook) ? (uintptr_t)map_get(&lean->entries, key_of(&code)) : 0;
}

uint64_t lean_escape(const struct lean *lean, uint64_t pc)
{
    return (uintptr_t)map_get(&lean->escapes, pc);
}

void lean_deinit(struct lean *lean)
{
    map_deinit(&lean->escapes);
    map_deinit(&lean->entries);
}
