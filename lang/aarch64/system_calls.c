// The bodies of the hooks around a system call. A clause finds errno in its context, and no
// register stands for it.
#include "lang/aarch64/hook.h"

enum { HALF = sizeof(uint32_t), WORD = sizeof(uint64_t) };

#define IN_CALL(field) IN_BLOCK(system_call.field)

struct call_dispatch {
    const struct native *native;
    struct assembler *as;
    const struct hook *hook;
    VECTOR(struct pending_jump) ends;
};

static void emit_case(const struct call_dispatch *dispatch, const struct hook_case *chosen)
{
    if (dispatch->hook->kind == HOOK_CALL_ENTRY) {
        asm_constant(dispatch->as, X17, chosen->number + 1);
        asm_store_sized(dispatch->as, IN_CALL(open), X17, HALF, NO_REG);
    }
    if (hook_has_work(&chosen->hook))
        native_emit_body(dispatch->native, dispatch->as, &chosen->hook, SAVED_SIZE);
}

// A binary search for the number in x15, by the signs of differences, which leaves the flags alone.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the cases.
static void emit_search(struct call_dispatch *dispatch, const struct hook_case *cases, size_t count)
{
    struct assembler *as = dispatch->as;
    const size_t half = count / 2;
    asm_add(as, X17, X15, -(int64_t)cases[half].number);
    if (half) {
        asm_extract(as, X17, X17, 63, 1, false);
        const struct pending_jump is_higher = asm_branch_forward(as, branch_if_zero(X17, true));
        emit_search(dispatch, cases, half);
        asm_land(as, is_higher);
        emit_search(dispatch, cases + half, count - half);
        return;
    }
    vector_push(&dispatch->ends, asm_branch_forward(as, branch_if_zero(X17, false)));
    emit_case(dispatch, cases);
    vector_push(&dispatch->ends, asm_jump_forward(as));
}

static void emit_dispatch(struct call_dispatch *dispatch)
{
    emit_search(dispatch, dispatch->hook->cases, dispatch->hook->case_count);
    vector_each(end, &dispatch->ends)
        asm_land(dispatch->as, *end);
    vector_deinit(&dispatch->ends);
}

static void emit_set_errno(const struct call_dispatch *dispatch, enum reg from)
{
    const uint64_t offset = dispatch->native->linkage.layout->block.context +
                            offsetof(struct context, values[VALUE_CALL_ERRNO]);
    asm_store_sized(dispatch->as, at_reg(X16, (int64_t)offset), from, WORD, X30);
}

static void emit_entry(struct call_dispatch *dispatch)
{
    emit_set_errno(dispatch, XZR);
    if (dispatch->hook->has_one_number) {
        emit_case(dispatch, dispatch->hook->cases);
        return;
    }
    asm_load_sized(dispatch->as, X15, in_reg(X8), HALF, false);
    emit_dispatch(dispatch);
}

// As context_show_call(). A failure is from -4095 to -1.
static void emit_show_result(const struct call_dispatch *dispatch)
{
    enum { ERRNO_BITS = 12 };
    struct assembler *as = dispatch->as;
    asm_store(as, IN_CALL(result), X0);
    emit_set_errno(dispatch, XZR);
    asm_alu(as, ALU_SUBTRACT, X17, XZR, X0);
    asm_extract(as, X30, X17, ERRNO_BITS, 64 - ERRNO_BITS, false);
    const struct pending_jump has_succeeded = asm_branch_forward(as, branch_if_zero(X30, false));
    const struct pending_jump is_zero = asm_branch_forward(as, branch_if_zero(X0, true));
    emit_set_errno(dispatch, X17);
    asm_constant(as, X0, UINT64_MAX);
    asm_land(as, has_succeeded);
    asm_land(as, is_zero);
}

static void emit_return(struct call_dispatch *dispatch)
{
    struct assembler *as = dispatch->as;
    asm_load_sized(as, X15, IN_CALL(open), HALF, false);
    asm_store_sized(as, IN_CALL(open), XZR, HALF, NO_REG);
    if (!hook_cases_have_work(dispatch->hook))
        return;
    const struct pending_jump is_none = asm_branch_forward(as, branch_if_zero(X15, true));
    asm_add(as, X15, X15, -1);
    emit_show_result(dispatch);
    emit_dispatch(dispatch);
    asm_load(as, X0, IN_CALL(result));
    asm_land(as, is_none);
}

void backend_emit_system_call(const struct native *native, struct assembler *as,
                              const struct hook *hook, unsigned stack_shift)
{
    (void)stack_shift;
    struct call_dispatch dispatch = {native, as, .hook = hook};
    (hook->kind == HOOK_CALL_ENTRY ? emit_entry : emit_return)(&dispatch);
}
