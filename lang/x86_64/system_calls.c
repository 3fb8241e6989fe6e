#include "lang/native/backend.h"

#include "lang/abi/shared.h"
#include "lang/x86_64/general/instructions.h"

#define IN_CALL(field) at_gs(offsetof(struct block, system_call.field))

// While a case is being chosen, ecx has the call's number, ax has the flags, and the block has the
// rax that the case is to see.
struct dispatch {
    const struct native *native;
    struct assembler *as;
    const struct hook *hook;
    unsigned stack_shift;
    VECTOR(struct pending_jump) misses, ends;
};

static void emit_leave_dispatch(struct assembler *as)
{
    emit_flags_from_ax(as);
    asm_load(as, RAX, IN_CALL(shown));
}

static void emit_case(const struct dispatch *dispatch, const struct hook_case *chosen)
{
    if (dispatch->hook->kind == HOOK_CALL_ENTRY)
        emit_store_immediate(dispatch->as, IN_CALL(open), (int32_t)chosen->number + 1, 4);
    if (hook_has_work(&chosen->hook))
        native_emit_body(dispatch->native, dispatch->as, &chosen->hook, dispatch->stack_shift);
}

// A binary search. A table of jumps would leave an address of the stub in a register, where moving
// the thread to the twin would not change it.
static void emit_search(struct dispatch *dispatch, const struct hook_case *cases, size_t count)
{
    struct assembler *as = dispatch->as;
    const size_t half = count / 2;
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, in_reg(RCX), (int32_t)cases[half].number);
    if (half) {
        const struct pending_jump is_higher = asm_branch_forward(as, CC_AE);
        emit_search(dispatch, cases, half);
        asm_land(as, is_higher);
        emit_search(dispatch, cases + half, count - half);
        return;
    }
    vector_push(&dispatch->misses, asm_branch_forward(as, CC_NE));
    emit_leave_dispatch(as);
    emit_case(dispatch, cases);
    vector_push(&dispatch->ends, asm_jump_forward(as));
}

static void emit_dispatch(struct dispatch *dispatch)
{
    emit_search(dispatch, dispatch->hook->cases, dispatch->hook->case_count);
    vector_each(miss, &dispatch->misses)
        asm_land(dispatch->as, *miss);
    emit_leave_dispatch(dispatch->as);
    vector_each(end, &dispatch->ends)
        asm_land(dispatch->as, *end);
    vector_deinit(&dispatch->misses);
    vector_deinit(&dispatch->ends);
}

// The thread's rcx stands for errno. The kernel is about to overwrite it.
static void emit_entry(struct dispatch *dispatch)
{
    struct assembler *as = dispatch->as;
    emit_store_immediate(as, at_reg(RSP, 0), 0, 8);
    if (dispatch->hook->has_one_number) {
        emit_case(dispatch, dispatch->hook->cases);
        return;
    }
    asm_load(as, RCX, in_reg(RAX));
    asm_store(as, IN_CALL(shown), RAX);
    emit_flags_to_ax(as);
    emit_dispatch(dispatch);
}

// As context_show_call().
static void emit_show_result(struct assembler *as)
{
    enum { LAST_ERRNO = 4095, NEGATE = 3 };
    asm_load(as, RCX, at_reg(RSP, 0));
    asm_store(as, IN_CALL(lent), RCX);
    asm_store(as, IN_CALL(result), RAX);
    asm_store(as, IN_CALL(shown), RAX);
    asm_load(as, RCX, in_reg(RAX));
    emit_flags_to_ax(as);
    emit_store_immediate(as, at_reg(RSP, 0), 0, 8);
    emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RCX), -LAST_ERRNO);
    const struct pending_jump has_succeeded = asm_branch_forward(as, CC_B);
    asm_modrm(as, 8, 0xf7, NEGATE, in_reg(RCX));
    asm_store(as, at_reg(RSP, 0), RCX);
    emit_store_immediate(as, IN_CALL(shown), -1, 8);
    asm_land(as, has_succeeded);
}

static void emit_return(struct dispatch *dispatch)
{
    struct assembler *as = dispatch->as;
    const struct hook *hook = dispatch->hook;
    if (!hook_cases_have_work(hook)) {
        emit_store_immediate(as, IN_CALL(open), 0, 4);
        return;
    }
    emit_load_half(as, RCX, IN_CALL(open));
    const struct pending_jump is_none = asm_short_forward(as, OPCODE_JRCXZ);
    const struct pending_jump is_open = asm_short_forward(as, OPCODE_JMP_SHORT);
    asm_land(as, is_none);
    const struct pending_jump skip = asm_jump_forward(as);
    asm_land(as, is_open);
    emit_show_result(as);
    emit_load_half(as, RCX, IN_CALL(open));
    asm_lea(as, RCX, at_reg(RCX, -1));
    emit_store_immediate(as, IN_CALL(open), 0, 4);
    emit_dispatch(dispatch);
    asm_load(as, RAX, IN_CALL(result));
    asm_load(as, RCX, IN_CALL(lent));
    asm_store(as, at_reg(RSP, 0), RCX);
    asm_land(as, skip);
}

void backend_emit_system_call(const struct native *native, struct assembler *as,
                              const struct hook *hook, unsigned stack_shift)
{
    struct dispatch dispatch = {native, as, hook, .stack_shift = stack_shift};
    (hook->kind == HOOK_CALL_ENTRY ? emit_entry : emit_return)(&dispatch);
}
