// A call's frame, or its node in a call tree, in lean code. The usual call has nothing else on its
// key, is in its key's first bucket, and is not paused. In a tree it is on its thread's own stack,
// under the innermost call there, and its frame is deferred. This must agree with hooks.c, frames.c
// and trees.c of lang/runtime.
//
// Only the thread that is running on a stack touches its frames and nodes, and a program that moves
// a stack between threads orders that itself. So only a slot's key needs an ordering.
#include "lang/aarch64/lean.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/trees.h"

enum { WORD = sizeof(uint64_t), HALF = sizeof(uint32_t), MARK_BITS = 2 };

// x0 is for the time and for passing values, and RIGHT for what is compared.
#define HEIGHT X1 // which is also the key
#define SLOT X2
#define PARENT X2 // instead, in a tree; 0 for a root
#define HANDLE X3
#define NODE X4 // a struct frame or a struct open_call
#define PARENT_HANDLE X5
#define SPARES X16

struct sized_place {
    struct operand place;
    size_t size;
};

#define FIELD(reg, type, name)                                                                     \
    ((struct sized_place){at_reg(reg, offsetof(type, name)), sizeof(((type *)NULL)->name)})
#define OF_BLOCK(name) FIELD(SP, struct block, name)
#define OF_CONTEXT(name) FIELD(CONTEXT, struct context, name)
#define OF_SLOT(name) FIELD(SLOT, struct frame_slot, name)
#define OF_FRAME(name) FIELD(NODE, struct frame, name)
#define OF_CALL(name) FIELD(NODE, struct open_call, name)
#define OF_PARENT(name) FIELD(PARENT, struct open_call, name)

static void get(const struct lean_writer *lean, enum reg to, struct sized_place field)
{
    asm_load_sized(lean->writer.as, to, field.place, field.size, false);
}

static void put(const struct lean_writer *lean, struct sized_place field, enum reg from)
{
    writer_store(&lean->writer, field.place, from, field.size);
}

// Leaves the sum in RIGHT.
static void put_sum(const struct lean_writer *lean, struct sized_place to, struct sized_place from,
                    int amount)
{
    get(lean, RIGHT, from);
    asm_add(lean->writer.as, RIGHT, RIGHT, amount);
    put(lean, to, RIGHT);
}

// A field and those after it, as one word.
static struct sized_place word_from(struct sized_place field)
{
    return (struct sized_place){field.place, WORD};
}

static void bail_out_if(struct lean_writer *lean, uint32_t branch)
{
    vector_push(&lean->bail_outs, asm_branch_forward(lean->writer.as, branch));
}

// Each function that expects something bails out unless it is so.
static void expect(struct lean_writer *lean, enum reg left, enum condition condition,
                   struct sized_place right)
{
    get(lean, RIGHT, right);
    asm_compare(lean->writer.as, left, RIGHT);
    bail_out_if(lean, branch_if(condition ^ 1));
}

static void expect_zero(struct lean_writer *lean, struct sized_place field, bool is_zero)
{
    get(lean, RIGHT, field);
    bail_out_if(lean, branch_if_zero(RIGHT, !is_zero));
}

static void expect_room(struct lean_writer *lean, struct sized_place spare_count, unsigned most)
{
    asm_constant(lean->writer.as, LEFT, most);
    expect(lean, LEFT, CC_HI, spare_count);
    asm_add(lean->writer.as, SPARES, RIGHT, 1);
}

static void emit_height(const struct lean_writer *lean)
{
    const int64_t depth = convention_is_kernel(lean->work->convention) ? SYSTEM_CALL_DEPTH : 0;
    get(lean, HEIGHT, OF_BLOCK(thread_stack));
    asm_add(lean->writer.as, HEIGHT, HEIGHT, SAVED_SIZE - depth);
}

// Slots

// Points SLOT to the first slot of the key's first bucket. With `alone`, expects that the key can
// be in no other bucket.
static void emit_bucket(struct lean_writer *lean, bool alone)
{
    struct writer *writer = &lean->writer;
    struct assembler *as = writer->as;
    const uintptr_t arena = (uintptr_t)writer->linkage->env.arena;
    writer_literal(writer, RIGHT, HASH_MULTIPLIER);
    asm_move(as, X0, HEIGHT);
    writer_hash(writer, X0, RIGHT);
    asm_extract(as, X0, X0, 0, __builtin_ctz(FRAME_BUCKETS_SMALL), false);
    writer_literal(writer, SLOT, arena + offsetof(struct arena_head, slots));
    asm_alu_shifted(as, ALU_ADD, SLOT, SLOT, X0,
                    __builtin_ctz(FRAME_BUCKET_SLOTS * sizeof(struct frame_slot)));
    if (!alone)
        return;
    writer_literal(writer, LEFT, arena + offsetof(struct arena_head, overflowed));
    asm_word(as, 0x38606800 | X0 << 16 | LEFT << 5 | LEFT); // ldrb w, [x, x]
    bail_out_if(lean, branch_if_zero(LEFT, false));
}

// These loads lead to no other memory, so they need no ordering.
static void expect_no_slot(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    emit_bucket(lean, true);
    for (size_t i = 0; i < FRAME_BUCKET_SLOTS; i++) {
        asm_load(as, RIGHT, at_reg(SLOT, (int64_t)(i * sizeof(struct frame_slot))));
        asm_alu(as, ALU_XOR, RIGHT, RIGHT, HEIGHT);
        asm_alu_shifted(as, ALU_ADD, RIGHT, XZR, RIGHT, MARK_BITS);
        bail_out_if(lean, branch_if_zero(RIGHT, true));
    }
}

// Moves SLOT through the bucket, until `emit_try` takes the jump that it returns.
static void expect_some_slot(struct lean_writer *lean,
                             struct pending_jump (*emit_try)(struct assembler *))
{
    struct assembler *as = lean->writer.as;
    jump_vector successes = {0};
    for (size_t i = 0; i < FRAME_BUCKET_SLOTS; i++) {
        vector_push(&successes, emit_try(as));
        asm_add(as, SLOT, SLOT, sizeof(struct frame_slot));
    }
    vector_push(&lean->bail_outs, asm_jump_forward(as));
    writer_land(&lean->writer, &successes);
}

// The slot has the key, and no mark. The load acquires the lists that were released with the key.
static struct pending_jump emit_match(struct assembler *as)
{
    asm_load_acquire(as, RIGHT, SLOT, WORD);
    asm_compare(as, RIGHT, HEIGHT);
    return asm_branch_forward(as, branch_if(CC_EQ));
}

// The load acquires the empty lists that the slot's last user released. A store that fails for no
// reason only makes the thread try the next slot.
static struct pending_jump emit_claim(struct assembler *as)
{
    asm_word(as, 0xc85ffc00 | SLOT << 5 | RIGHT); // ldaxr
    const struct pending_jump is_taken = asm_branch_forward(as, branch_if_zero(RIGHT, false));
    asm_word(as, 0xc8007c00 | RIGHT << 16 | SLOT << 5 | HEIGHT); // stxr
    asm_land(as, is_taken);
    return asm_branch_forward(as, branch_if_zero(RIGHT, true));
}

// Times

// As pauses_read_clock(). A pause is added only while the thread is stopped, or by itself.
static void emit_start(struct lean_writer *lean, struct sized_place start,
                       struct sized_place paused)
{
    struct assembler *as = lean->writer.as;
    const uint64_t again = asm_here(as);
    get(lean, X1, OF_BLOCK(pauses.sum));
    lean_emit_clock(lean);
    get(lean, RIGHT, OF_BLOCK(pauses.sum));
    asm_compare(as, X1, RIGHT);
    asm_branch(as, branch_if(CC_NE), again);
    put(lean, paused, X1);
    put(lean, start, X0);
}

// Replaces the time in x0 by the call's duration.
static void expect_duration(struct lean_writer *lean, struct sized_place start,
                            struct sized_place paused)
{
    get(lean, LEFT, paused);
    expect(lean, LEFT, CC_EQ, OF_BLOCK(pauses.sum));
    expect(lean, X0, CC_HS, start);
    asm_alu(lean->writer.as, ALU_SUBTRACT, X0, X0, RIGHT);
    put(lean, OF_CONTEXT(duration), X0);
}

// Frames

static void expect_frame(struct lean_writer *lean, struct sized_place handle)
{
    const struct runtime_env *env = &lean->writer.linkage->env;
    get(lean, HANDLE, handle);
    writer_pool_at(&lean->writer, NODE, &env->frames, HANDLE, env->settings.frame_size, NO_REG,
                   &lean->bail_outs);
}

static void emit_open_frame(struct lean_writer *lean)
{
    expect_no_slot(lean);
    expect_frame(lean, OF_BLOCK(spare_frames));
    expect_some_slot(lean, emit_claim);
    put_sum(lean, OF_BLOCK(spare_frames), OF_FRAME(next), 0);
    put_sum(lean, OF_BLOCK(spare_frame_count), OF_BLOCK(spare_frame_count), -1);
    lean_emit_probe(lean, X0, lean->work->own_probe);
    put(lean, OF_FRAME(probe), X0);
    put(lean, OF_FRAME(next), XZR);
    put(lean, OF_SLOT(open), HANDLE);
}

static void emit_close_frame(struct lean_writer *lean)
{
    emit_bucket(lean, false);
    expect_some_slot(lean, emit_match);
    expect_zero(lean, OF_SLOT(waiting), true);
    expect_frame(lean, OF_SLOT(open));
    expect_zero(lean, OF_FRAME(next), true);
    lean_emit_probe(lean, X0, lean->work->own_probe);
    expect(lean, X0, CC_EQ, OF_FRAME(probe));
    expect_room(lean, OF_BLOCK(spare_frame_count), FRAMES_MOST_SPARES);
    lean_emit_clock(lean);
    expect_duration(lean, OF_FRAME(start), OF_FRAME(paused));

    put_sum(lean, OF_FRAME(next), OF_BLOCK(spare_frames), 0);
    put(lean, OF_BLOCK(spare_frames), HANDLE);
    put(lean, OF_BLOCK(spare_frame_count), SPARES);
    put(lean, OF_SLOT(open), XZR);
    // The next thread to claim the slot must find its lists empty.
    asm_store_release(lean->writer.as, SLOT, XZR, WORD);
}

// Trees

_Static_assert(offsetof(struct open_call, is_member) == offsetof(struct open_call, is_open) + 1 &&
                   offsetof(struct open_call, deferred_probe) ==
                       offsetof(struct open_call, is_open) + HALF,
               "the flags and the deferred probe are read and written as one word");

// Leaves in x0 that word of an open member whose frame is deferred, and which has no other flag.
static void emit_usual_flags(const struct lean_writer *lean)
{
    lean_emit_probe(lean, X0, lean->work->own_probe);
    asm_constant(lean->writer.as, LEFT, 0x0101);
    asm_alu_shifted(lean->writer.as, ALU_OR, X0, LEFT, X0, 8 * HALF);
}

static void expect_call(struct lean_writer *lean, enum reg to, enum reg handle)
{
    writer_pool_at(&lean->writer, to, &lean->writer.linkage->env.calls, handle,
                   sizeof(struct open_call), NO_REG, &lean->bail_outs);
}

static void expect_own_stack(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    expect(lean, HEIGHT, CC_HS, OF_BLOCK(own_stack.start));
    expect(lean, HEIGHT, CC_LO, OF_BLOCK(own_stack.end));
    get(lean, RIGHT, OF_BLOCK(side_stack.end));
    asm_compare(as, HEIGHT, RIGHT);
    const struct pending_jump is_above = asm_branch_forward(as, branch_if(CC_HS));
    expect(lean, HEIGHT, CC_LO, OF_BLOCK(side_stack.start));
    asm_land(as, is_above);
}

// Expects the call that the field names to be open and above this one, and leaves its height in
// RIGHT. Returns a jump that is taken if it names none.
static struct pending_jump expect_parent(struct lean_writer *lean, struct sized_place handle)
{
    struct assembler *as = lean->writer.as;
    get(lean, PARENT_HANDLE, handle);
    asm_constant(as, PARENT, 0);
    const struct pending_jump is_root = asm_branch_forward(as, branch_if_zero(PARENT_HANDLE, true));
    expect_call(lean, PARENT, PARENT_HANDLE);
    expect_zero(lean, OF_PARENT(is_open), false);
    expect(lean, HEIGHT, CC_LO, OF_PARENT(height));
    return is_root;
}

// Leaves a return address in x30, without its signature.
static void emit_unsigned(struct assembler *as, struct operand address)
{
    asm_load(as, X30, address);
    asm_word(as, 0xd50320ff); // xpaclri
}

static struct operand own_return_address(void)
{
    return at_reg(HEIGHT, SAVED_X30 - SAVED_SIZE);
}

// Follows expect_parent(), and is as machine_keeps_return_address(). If the parent has been
// unwound, its frame may no longer be readable.
static void expect_intact(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    jump_vector successes = {0};
    asm_add(as, LEFT, HEIGHT, RETURN_ADDRESS_REACH);
    asm_compare(as, RIGHT, LEFT);
    vector_push(&successes, asm_branch_forward(as, branch_if(CC_HI)));
    get(lean, X0, OF_PARENT(return_address));
    asm_move(as, LEFT, HEIGHT);
    emit_unsigned(as, own_return_address());
    const uint64_t again = asm_here(as);
    asm_compare(as, X30, X0);
    vector_push(&successes, asm_branch_forward(as, branch_if(CC_EQ)));
    asm_compare(as, LEFT, RIGHT);
    bail_out_if(lean, branch_if(CC_HS));
    lean->stack_read = asm_here(as);
    emit_unsigned(as, at_reg(LEFT, 0));
    asm_add(as, LEFT, LEFT, WORD);
    asm_jump(as, again);
    writer_land(&lean->writer, &successes);
}

// Describes the call in a spare node, as far as that does not depend on its parent. The node stays
// a spare one.
static void emit_describe_call(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    const struct sized_place zeroed[] = {
        OF_CALL(child),
        OF_CALL(goroutine),
        OF_CALL(start),
        OF_CALL(callee_time),
        OF_CALL(lost_height),
        word_from(OF_CALL(withheld.first)),
        word_from(OF_CALL(withheld.size)),
    };
    get(lean, HANDLE, OF_BLOCK(spare_calls));
    expect_call(lean, NODE, HANDLE);
    expect_zero(lean, OF_CALL(is_open), true);
    for (size_t i = 0; i < COUNT_OF(zeroed); i++)
        put(lean, zeroed[i], XZR);
    put(lean, OF_CALL(height), HEIGHT);
    emit_unsigned(as, own_return_address());
    put(lean, OF_CALL(return_address), X30);
    put_sum(lean, OF_CALL(tid), OF_BLOCK(tid), 0);
    get(lean, X16, OF_BLOCK(owner));
    asm_constant(as, X0, THREAD_STACK);
    asm_alu(as, ALU_OR, X0, X0, X16);
    put(lean, OF_CALL(stack_id), X0);
}

static void emit_inherit(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    expect_zero(lean, OF_PARENT(lost_height), true);
    get(lean, X0, OF_CALL(stack_id));
    expect(lean, X0, CC_EQ, OF_PARENT(stack_id));
    put_sum(lean, OF_CALL(tags), OF_PARENT(tags), 0);
    put_sum(lean, OF_CALL(parent_id), OF_PARENT(id), 0);
    put_sum(lean, OF_CALL(depth), OF_PARENT(depth), 1);
    put(lean, OF_PARENT(child), HANDLE);
    get(lean, X0, OF_PARENT(root));
    const struct pending_jump has_root = asm_branch_forward(as, branch_if_zero(X0, false));
    asm_move(as, X0, HANDLE);
    asm_land(as, has_root);
    put(lean, OF_CALL(root), X0);
}

static void emit_be_root(const struct lean_writer *lean)
{
    put(lean, OF_CALL(tags), XZR);
    put(lean, OF_CALL(parent_id), XZR);
    asm_constant(lean->writer.as, X0, 1);
    put(lean, OF_CALL(depth), X0);
    put(lean, OF_CALL(root), HANDLE);
}

static void emit_open_call(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    expect_no_slot(lean);
    expect_own_stack(lean);
    emit_describe_call(lean);
    const struct pending_jump is_root = expect_parent(lean, OF_BLOCK(innermost_call));
    expect_intact(lean);
    emit_inherit(lean);
    const struct pending_jump is_described = asm_jump_forward(as);
    asm_land(as, is_root);
    emit_be_root(lean);
    asm_land(as, is_described);

    put_sum(lean, OF_BLOCK(calls_made), OF_BLOCK(calls_made), 1);
    asm_alu_shifted(as, ALU_OR, RIGHT, RIGHT, X16, CALL_SERIAL_BITS); // which still has the owner
    put(lean, OF_CALL(id), RIGHT);
    put_sum(lean, OF_BLOCK(spare_calls), OF_CALL(parent), 0);
    put_sum(lean, OF_BLOCK(spare_call_count), OF_BLOCK(spare_call_count), -1);
    put(lean, OF_CALL(parent), PARENT_HANDLE);
    emit_usual_flags(lean);
    put(lean, word_from(OF_CALL(is_open)), X0);
    put(lean, OF_BLOCK(innermost_call), HANDLE);
}

// Nothing else is on the key of a deferred frame.
static void emit_close_call(struct lean_writer *lean)
{
    struct assembler *as = lean->writer.as;
    get(lean, HANDLE, OF_BLOCK(innermost_call));
    expect_call(lean, NODE, HANDLE);
    expect(lean, HEIGHT, CC_EQ, OF_CALL(height));
    emit_usual_flags(lean);
    expect(lean, X0, CC_EQ, word_from(OF_CALL(is_open)));
    expect_zero(lean, OF_CALL(child), true);
    expect_zero(lean, OF_CALL(withheld.first), true);
    expect_zero(lean, OF_CALL(withheld.lost), true);
    expect_room(lean, OF_BLOCK(spare_call_count), MOST_SPARE_CALLS);
    asm_land(as, expect_parent(lean, OF_CALL(parent)));
    lean_emit_clock(lean);
    if (lean->keeps_timestamp)
        put(lean, OF_CONTEXT(state.timestamp), X0);
    expect_duration(lean, OF_CALL(start), OF_CALL(paused));
    expect(lean, X0, CC_HS, OF_CALL(callee_time));
    asm_alu(as, ALU_SUBTRACT, RIGHT, X0, RIGHT);
    put(lean, OF_CONTEXT(selftime), RIGHT);

    const struct pending_jump is_root = asm_branch_forward(as, branch_if_zero(PARENT, true));
    get(lean, RIGHT, OF_PARENT(callee_time));
    asm_alu(as, ALU_ADD, RIGHT, RIGHT, X0);
    put(lean, OF_PARENT(callee_time), RIGHT);
    put(lean, OF_PARENT(child), XZR);
    asm_land(as, is_root);
    put(lean, OF_BLOCK(innermost_call), PARENT_HANDLE);
    put(lean, OF_CALL(is_open), XZR);
    put_sum(lean, OF_CALL(parent), OF_BLOCK(spare_calls), 0);
    put(lean, OF_BLOCK(spare_calls), HANDLE);
    put(lean, OF_BLOCK(spare_call_count), SPARES);
}

// For a call that has no frame: no other waits on its key, and it shows none to have ended.
static void expect_nothing_to_do(struct lean_writer *lean)
{
    expect_no_slot(lean);
    if (!lean->work->in_tree)
        return;
    expect_own_stack(lean);
    const struct pending_jump is_root = expect_parent(lean, OF_BLOCK(innermost_call));
    if (lean->work->kind == WORK_ENTER)
        expect_intact(lean);
    asm_land(lean->writer.as, is_root);
}

// Where the node waits while the clauses run. One that has been closed still describes its call.
static struct sized_place kept_node(const struct hook_work *work)
{
    return (struct sized_place){work->in_tree ? IN_CONTEXT(call) : IN_CONTEXT(frame), WORD};
}

void lean_begin_frames(struct lean_writer *lean)
{
    const struct hook_work *work = lean->work;
    if (work->kind == WORK_FIRE)
        return;
    emit_height(lean);
    if (!work->has_frame)
        expect_nothing_to_do(lean);
    else if (work->kind == WORK_RETURN)
        (work->in_tree ? emit_close_call : emit_close_frame)(lean);
    else
        (work->in_tree ? emit_open_call : emit_open_frame)(lean);
    if (work->has_frame && work->run_count && (work->in_tree || work->kind == WORK_ENTER))
        put(lean, kept_node(work), NODE);
}

// Lean code sees a call end only by returning.
bool lean_emit_tree_fact(const struct lean_writer *lean, uint64_t fact)
{
    const struct sized_place fields[] = {
        [FACT_ID] = OF_CALL(id),
        [FACT_DEPTH] = OF_CALL(depth),
        [FACT_TAIL] = OF_CALL(is_tail),
        [FACT_START] = OF_CALL(start),
    };
    if (!work_is_member(lean->work))
        return false;
    if (fact == FACT_OUTCOME && lean->work->is_returning) {
        asm_constant(lean->writer.as, X0, CALL_OUTCOME_RETURNED);
        return true;
    }
    if (fact >= COUNT_OF(fields) || !fields[fact].size)
        return false;
    get(lean, NODE, kept_node(lean->work));
    get(lean, X0, fields[fact]);
    return true;
}

// The clock is read last, to leave the probe's own work out of the duration.
void lean_end_frames(struct lean_writer *lean)
{
    const struct hook_work *work = lean->work;
    if (work->kind != WORK_ENTER || !work->has_frame)
        return;
    if (work->run_count)
        get(lean, NODE, kept_node(work));
    if (work->in_tree)
        emit_start(lean, OF_CALL(start), OF_CALL(paused));
    else
        emit_start(lean, OF_FRAME(start), OF_FRAME(paused));
}
