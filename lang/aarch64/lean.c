#include "lang/aarch64/lean.h"

#include "base/unshare.h"
#include "lang/runtime/hooks.h"

enum { WORD = sizeof(uint64_t), HALF = sizeof(uint32_t), LENGTH = INSTRUCTION_MAX_LENGTH };

// Each probe may have clauses of its own, hence the limit on the whole. That on a clause keeps all
// of a hook's code within the reach of a conditional branch.
enum { MOST_LEAN_SIZE = 2 << 20, MOST_LEAN_STEPS = 120, HOME_REGISTERS = 3, ALIGNMENT = 16 };

// The first of each pair that is saved. The thread's own values are in the context's `values`.
static const enum reg saved_pairs[] = {X0, X2, X4, X25, X27};

static struct operand value_at(enum reg context, unsigned value)
{
    return at_reg(context, (int64_t)(offsetof(struct context, values) + (size_t)value * WORD));
}

#define IN_OWN_BLOCK(field) at_reg(SP, offsetof(struct block, field))

// Registers

static void emit_save(struct assembler *as, const struct linkage *linkage)
{
    asm_store(as, IN_BLOCK(head.stub_return), X30);
    asm_add(as, X15, X16, (int64_t)linkage->layout->block.context);
    for (const enum reg *reg = saved_pairs; reg < saved_pairs + COUNT_OF(saved_pairs); reg++)
        asm_store_pair(as, value_at(X15, *reg), *reg, *reg + 1, INDEX_OFFSET);
    asm_move(as, CONTEXT, X15);
    asm_read_flags(as, X0);
    asm_store(as, value_at(CONTEXT, VALUE_FLAGS), X0);
    asm_move(as, X0, SP);
    asm_store(as, IN_BLOCK(thread_stack), X0);
    asm_move(as, SP, X16);
}

// The context's register is in the last pair.
static void emit_restore(struct assembler *as)
{
    asm_move(as, X16, SP);
    asm_load(as, X0, IN_BLOCK(thread_stack));
    asm_move(as, SP, X0);
    asm_load(as, X0, value_at(CONTEXT, VALUE_FLAGS));
    asm_write_flags(as, X0);
    for (const enum reg *reg = saved_pairs; reg < saved_pairs + COUNT_OF(saved_pairs); reg++)
        asm_load_pair(as, *reg, *reg + 1, value_at(CONTEXT, *reg), INDEX_OFFSET);
    asm_load(as, X30, IN_BLOCK(head.stub_return));
}

// Calls call_aggregate(), and keeps the registers that lean code has not saved. It puts all of them
// in the context, since the trampoline restores them from there if the runtime faults.
static void emit_aggregating(struct assembler *as, const struct linkage *linkage)
{
    asm_load(as, X0, IN_OWN_BLOCK(thread_stack));
    asm_load(as, X15, at_reg(X0, SAVED_X15));
    for (enum reg reg = X6; reg <= X29; reg++)
        if (reg != X16 && reg != X17 && (reg < X25 || reg > X28))
            asm_store(as, value_at(CONTEXT, reg), reg);
    asm_move(as, X0, SP);
    asm_store(as, IN_CONTEXT(block), X0);
    asm_constant(as, X0, linkage->env_address);
    asm_store(as, IN_CONTEXT(env), X0);
    asm_store_pair(as, at_reg(SP, -STACK_GRAIN), X18, X30, INDEX_BEFORE);
    asm_move(as, X0, CONTEXT);
    asm_call(as, linkage->image + image_offset((enum image_export)CALL_AGGREGATE));
    asm_load_pair(as, X18, X30, at_reg(SP, STACK_GRAIN), INDEX_AFTER);
    for (enum reg reg = X6; reg <= X14; reg += 2)
        asm_load_pair(as, reg, reg + 1, value_at(CONTEXT, reg), INDEX_OFFSET);
    asm_return(as, X30);
}

// Bailing out skips the trampoline's store of `stub_return`, which sonde may have just changed.
void lean_emit_shared(struct lean_paths *paths, struct assembler *as, const struct linkage *linkage)
{
    paths->shared.start = paths->leave = asm_here(as);
    emit_restore(as);
    paths->last_return = asm_here(as);
    asm_return(as, X30);
    paths->bail_out = asm_here(as);
    emit_restore(as);
    asm_jump(as, linkage->trampoline + LENGTH);
    paths->aggregate = asm_here(as);
    emit_aggregating(as, linkage);
    paths->shared.end = asm_here(as);
}

// Steps

static void refuse(struct lean_writer *lean, const char *obstacle)
{
    lean->obstacle = lean->obstacle ?: obstacle;
}

// The barrier keeps the counter from being read before the instructions that come first.
void lean_emit_clock(struct lean_writer *lean)
{
    struct writer *writer = &lean->writer;
    struct assembler *as = writer->as;
    const struct clock_scale *scale = &writer->linkage->env.settings.clock;
    if (!scale->rate)
        refuse(lean, "the processor's clock cannot be used here");
    asm_word(as, 0xd5033fdf);      // isb
    asm_word(as, 0xd53be040 | X0); // mrs cntvct_el0
    writer_literal(writer, LEFT, scale->ticks);
    asm_alu(as, ALU_SUBTRACT, X0, X0, LEFT);
    writer_literal(writer, RIGHT, scale->rate);
    asm_alu(as, ALU_MULTIPLY, LEFT, X0, RIGHT);
    asm_multiply_high(as, X0, X0, RIGHT);
    asm_word(as, 0x93c08000 | LEFT << 16 | X0 << 5 | X0); // extr #32
    writer_literal(writer, LEFT, scale->nanoseconds);
    asm_alu(as, ALU_ADD, X0, X0, LEFT);
}

// The site follows the jump that the body's call returns to.
static void emit_from_site(struct assembler *as, enum reg to, size_t offset, size_t size)
{
    asm_load(as, to, IN_OWN_BLOCK(head.stub_return));
    asm_load_sized(as, to, at_reg(to, (int64_t)(LENGTH + offset)), size, false);
}

void lean_emit_probe(const struct lean_writer *lean, enum reg to, uint32_t index)
{
    emit_from_site(lean->writer.as, to, sizeof(struct site) + (size_t)index * HALF, HALF);
}

static void emit_timestamp(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    if (!lean->keeps_timestamp) {
        lean_emit_clock(lean);
        return;
    }
    asm_load(as, X0, IN_CONTEXT(state.timestamp));
    const struct pending_jump is_known = asm_branch_forward(as, branch_if_zero(X0, false));
    lean_emit_clock(lean);
    asm_store(as, IN_CONTEXT(state.timestamp), X0);
    asm_land(as, is_known);
}

// `value` is an index of a context's `values`.
static bool emit_value(struct assembler *as, uint64_t value)
{
    if (value <= X5 || value == VALUE_CALL_ERRNO)
        asm_load(as, X0, value_at(CONTEXT, value));
    else if (value <= X14)
        asm_move(as, X0, value);
    else if (value == VALUE_EXIT_OFFSET)
        emit_from_site(as, X0, offsetof(struct site, offset), WORD);
    else if (value == VALUE_ZERO)
        asm_constant(as, X0, 0);
    else
        return false;
    return true;
}

static bool emit_builtin(struct lean_writer *lean, int64_t builtin)
{
    struct assembler *as = lean->writer.as;
    const struct hook_work *work = lean->work;
    const uint8_t *places = machine_argument_places(work->convention, work->is_returning);
    if (builtin <= BUILTIN_ARG9)
        return emit_value(as, places[builtin - BUILTIN_ARG0]);
    if (builtin == BUILTIN_ERRNO && convention_is_kernel(work->convention))
        return emit_value(as, VALUE_CALL_ERRNO);
    if (builtin == BUILTIN_TIMESTAMP)
        emit_timestamp(lean);
    else if (builtin == BUILTIN_TID)
        asm_load_sized(as, X0, IN_OWN_BLOCK(tid), HALF, false);
    else if (builtin == BUILTIN_ID || builtin == BUILTIN_FUNCTION_KEY)
        lean_emit_probe(lean, X0, lean->run->probe);
    else
        return false;
    if (builtin == BUILTIN_FUNCTION_KEY) {
        asm_constant(as, LEFT, ROW_FUNCTION_KEY);
        asm_alu(as, ALU_OR, X0, X0, LEFT);
    }
    return true;
}

bool lean_emit_step(struct writer *writer, const struct step *step)
{
    struct lean_writer *lean = writer->lean;
    const struct step_input first = step->inputs[0];
    const enum space space = step->operation.space;
    lean->step = step;
    if (step->tuple_depth == DEPTH_UNKNOWN)
        refuse(lean, "a key is not a number");
    if (step_is_variable(step) && (space == SPACE_CONSTANTS || space == SPACE_SCRATCH))
        refuse(lean, "a clause uses a string or a structure");
    if (step_is_call(step, CALL_TREE_FACT))
        return first.is_constant && lean_emit_tree_fact(lean, first.constant);
    // Typed arguments and results are read this way.
    if (step_is_call(step, CALL_UREG))
        return first.is_constant && first.constant <= X14 && emit_value(writer->as, first.constant);
    return step->operation.opcode == OP_BUILTIN && emit_builtin(lean, step->operation.immediate);
}

// Lean code does not keep the depth of the tuple stack, which each step knows.
void lean_call_runtime(struct writer *writer, enum image_export function)
{
    struct lean_writer *lean = writer->lean;
    if (function != (enum image_export)CALL_AGGREGATE) {
        refuse(lean, step_obstacle(lean->step));
        return;
    }
    asm_constant(writer->as, LEFT, lean->step->tuple_depth);
    writer_store(writer, IN_CONTEXT(state.tuples_used), LEFT, HALF);
    asm_call(writer->as, lean->paths->aggregate);
}

// Work

static void assign_homes(struct lean_writer *lean, const struct step *steps, size_t count)
{
    uint8_t busiest[BYTECODE_MAX_REGISTERS];
    const size_t used = steps_rank_registers(steps, count, busiest);
    if (used > HOME_REGISTERS + CONTEXT_SPILLS || count > MOST_LEAN_STEPS)
        refuse(lean, "a clause is too long");
    for (size_t i = 0; i < used; i++)
        lean->writer.homes[busiest[i]] =
            i < HOME_REGISTERS
                ? in_reg(FIRST_HOME - i)
                : in_context(offsetof(struct context, spills) + (i - HOME_REGISTERS) * WORD);
}

static void emit_run(struct lean_writer *lean, const struct clause_run *run)
{
    struct writer *writer = &lean->writer;
    const struct routine *routine = run->clause->body;
    SCOPED_MEMORY struct step *steps = steps_prepare(routine);
    lean->run = run;
    assign_homes(lean, steps, routine->length);
    asm_constant(writer->as, LEFT, true);
    writer_store(writer,
                 writer_in_block(writer, layout_mark_of(writer->linkage->layout, run->clause)),
                 LEFT, 1);
    writer_emit_steps(writer, steps, routine->length);
}

static size_t count_timestamps(const struct hook_work *work)
{
    size_t count = 0;
    for (size_t i = 0; i < work->run_count; i++) {
        const struct routine *routine = work->runs[i].clause->body;
        for (size_t j = 0; j < routine->length; j++)
            count += routine->operations[j].opcode == OP_BUILTIN &&
                     routine->operations[j].immediate == BUILTIN_TIMESTAMP;
    }
    return count;
}

// The end of a call in a tree is also the hit's timestamp.
static void emit_work(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    const struct hook_work *work = lean->work;
    const bool has_end_time = work_is_member(work) && work->is_returning;
    lean->keeps_timestamp = count_timestamps(work) > !has_end_time;
    emit_save(as, lean->writer.linkage);
    if (lean->keeps_timestamp && !has_end_time)
        asm_store(as, IN_CONTEXT(state.timestamp), XZR);
    lean_begin_frames(lean);
    for (size_t i = 0; i < work->run_count; i++)
        emit_run(lean, &work->runs[i]);
    lean_end_frames(lean);
    asm_jump(as, lean->paths->leave);
    writer_land(&lean->writer, &lean->bail_outs);
    asm_jump(as, lean->paths->bail_out);
    writer_finish(&lean->writer);
}

static const char *describe(struct hook_work *work, const struct linkage *linkage,
                            const struct hook *hook)
{
    const char *obstacle = work_describe(work, &linkage->env.settings, hook);
    for (size_t i = 0; !obstacle && i < work->run_count; i++)
        if (work->runs[i].clause->capture)
            return "a clause uses entry()";
    if (obstacle || work->kind == WORK_FIRE)
        return obstacle;
    if (work->kind == WORK_TAIL)
        return "it follows a tail call";
    if (convention_has_go_stack(work->convention))
        return "it follows a call on a goroutine's stack";
    return work->in_tree && convention_is_kernel(work->convention)
               ? "it puts a system call in a call tree"
               : NULL;
}

void lean_prepare(struct lean_paths *paths, struct assembler *as, const struct linkage *linkage,
                  const struct hook *hook)
{
    struct hook_work work;
    if (describe(&work, linkage, hook))
        return;
    const uint64_t key = work_hash(&work);
    if (map_get(&paths->entries, key) || map_get(&paths->obstacles, key))
        return;
    const struct assembler before = *as;
    struct lean_writer lean = {{as, linkage, .lean = &lean}, paths, .work = &work};
    asm_align(as, ALIGNMENT);
    const uint64_t entry = asm_here(as);
    if (paths->size < MOST_LEAN_SIZE)
        emit_work(&lean);
    else
        refuse(&lean, "the script and its probes have too much lean code");
    if (lean.obstacle) {
        as->bytes.count = before.bytes.count;
        as->out_of_reach = before.out_of_reach;
        map_put(&paths->obstacles, key, (void *)lean.obstacle);
        return;
    }
    map_put(&paths->entries, key, (void *)(uintptr_t)entry);
    if (lean.stack_read)
        map_put(&paths->stack_reads, lean.stack_read, (void *)(uintptr_t)paths->bail_out);
    vector_push(&paths->code, {entry, asm_here(as)});
    paths->size += asm_here(as) - entry;
}

uint64_t lean_entry(const struct lean_paths *paths, const struct linkage *linkage,
                    const struct hook *hook)
{
    struct hook_work work;
    return describe(&work, linkage, hook) ? 0
                                          : (uintptr_t)map_get(&paths->entries, work_hash(&work));
}

struct tier_choice lean_tier(const struct lean_paths *paths, const struct linkage *linkage,
                             const struct hook *hook)
{
    struct hook_work work;
    const char *obstacle = describe(&work, linkage, hook);
    obstacle = obstacle ?: map_get(&paths->obstacles, work_hash(&work));
    return (struct tier_choice){obstacle ? TIER_GENERAL : TIER_LEAN, obstacle};
}

// Threads

static const struct range *code_at(const struct lean_paths *paths, uint64_t pc)
{
    vector_each(code, &paths->code)
        if (range_contains(*code, pc))
            return code;
    return NULL;
}

bool lean_is_linked(const struct lean_paths *paths, uint64_t pc)
{
    const struct range *code = code_at(paths, pc);
    return code ? pc == code->start : pc == paths->last_return;
}

bool lean_abandon(const struct lean_paths *paths, const struct linkage *linkage, uint64_t block,
                  struct registers *registers)
{
    if (!code_at(paths, registers->pc) && !range_contains(paths->shared, registers->pc))
        return false;
    registers->general[SP] = block;
    registers->general[CONTEXT] = block + linkage->layout->block.context;
    registers->pc = paths->leave;
    return true;
}

void lean_unshare(struct lean_paths *paths)
{
    map_unshare(&paths->entries);
    map_unshare(&paths->obstacles);
    map_unshare(&paths->stack_reads);
    vector_unshare(&paths->code);
}

void lean_deinit(struct lean_paths *paths)
{
    map_deinit(&paths->entries);
    map_deinit(&paths->obstacles);
    map_deinit(&paths->stack_reads);
    vector_deinit(&paths->code);
}
