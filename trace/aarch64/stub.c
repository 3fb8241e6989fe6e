// The pieces of stubs, as lang/aarch64/hook.h lays a hook out.
//
// No jump can go through memory, so a twin's way out does not jump to the parking code. It calls
// that, with the guard's registers saved and its destination beside them, and then leaves as the
// stub would.
#include "disasm/aarch64/encoding.h"
#include "disasm/aarch64/relocate.h"
#include "lang/aarch64/finder.h"
#include "trace/patch/stub_parts.h"

#include <signal.h>
#include <sys/syscall.h>

enum { WORD = sizeof(uint64_t), LENGTH = INSTRUCTION_MAX_LENGTH };

// The words of block_head.reserved.
enum { WORD_FIRST_MASK, WORD_LAST_MASK, WORD_SAVED };

static const enum reg parked_registers[] = {X0, X1, X2, X3, X8};

static struct operand block_word(size_t word)
{
    return at_reg(X16, (int64_t)(offsetof(struct block_head, reserved) + word * WORD));
}

// Falls through for a call that the internal hook wants.
static struct pending_jump emit_internal_hook(struct assembler *as,
                                              const struct internal_hook *internal_hook)
{
    struct pending_jump wanted[COUNT_OF(internal_hook->first_arguments)];
    asm_load_sized(as, X16, in_reg(X0), sizeof(uint32_t), false);
    for (size_t i = 0; i < internal_hook->count; i++) {
        asm_constant(as, X17, internal_hook->first_arguments[i]);
        asm_alu(as, ALU_XOR, X17, X17, X16);
        wanted[i] = asm_branch_forward(as, branch_if_zero(X17, true));
    }
    const struct pending_jump unwanted = asm_jump_forward(as);
    for (size_t i = 0; i < internal_hook->count; i++)
        asm_land(as, wanted[i]);
    return unwanted;
}

static void emit_leave(struct assembler *as, struct stub_segment *segment)
{
    hook_emit_restore(as);
    segment->leave = asm_here(as) - LENGTH;
}

struct pending_jump stub_emit_guarded(struct assembler *as,
                                      const struct stub_environment *environment,
                                      struct stub_segment *segment)
{
    const struct placed_hook *placed = segment->placed;
    const bool is_choosy = placed->internal_hook && placed->internal_hook->count;
    struct pending_jump unwanted = {0}, is_skipped = {0};
    segment->guard = segment->save = asm_here(as);
    hook_emit_save(as);
    if (is_choosy)
        unwanted = emit_internal_hook(as, placed->internal_hook);
    // A muted thread's system calls are seen at its stops.
    asm_call_far(as, hook_finder(environment->native, !placed->hook.cases), X17);
    segment->check = asm_here(as);
    const struct pending_jump has_no_block = asm_branch_forward(as, branch_if_zero(X16, true));

    segment->body = asm_here(as);
    native_emit_body(environment->native, as, &placed->hook, SAVED_SIZE);
    if (hook_may_skip_call(&placed->hook)) {
        asm_load(as, X17, IN_BLOCK(head.skips_call));
        is_skipped = asm_branch_forward(as, branch_if_zero(X17, false));
    }
    asm_land(as, has_no_block);
    if (is_choosy)
        asm_land(as, unwanted);
    emit_leave(as, segment);
    return is_skipped;
}

void stub_emit_skipped(struct assembler *as, struct stub_segment *segment)
{
    asm_store(as, IN_BLOCK(head.skips_call), XZR);
    emit_leave(as, segment);
}

// A guard, or a filter, can find no room on the stack. A filter can also follow a bad pointer.
bool stub_unwind_guard(const struct stub_segment *segment, int signal, struct memory_reader memory,
                       struct registers *registers)
{
    const uint64_t pc = registers->pc;
    if (segment->kind != SEGMENT_HOOK || signal == SIGTRAP || pc > segment->save + LENGTH)
        return false;
    const uint64_t start = pc < segment->guard ? segment->range.start : segment->save;
    if (pc == start + LENGTH)
        registers->general[SP] += SAVED_SIZE;
    else if (pc != start)
        hook_restore(memory, registers);
    registers->pc = segment->placed->hook.address;
    return true;
}

void stub_emit_notice(struct assembler *as)
{
    asm_system_call(as, SYS_getpid);
    asm_word(as, WORD_NOP);
}

// The destination is in a register, or with NO_REG is the address.
static void emit_parking(struct assembler *as, uint64_t park, enum reg reg, uint64_t address)
{
    if (!park)
        return;
    hook_emit_save(as);
    if (reg == NO_REG)
        asm_constant(as, reg = X17, address);
    asm_store(as, at_reg(SP, SAVED_SPARE), reg);
    asm_call_far(as, park, X17);
    hook_emit_restore(as);
}

void stub_emit_exit(struct assembler *as, uint64_t park, uint64_t destination)
{
    emit_parking(as, park, NO_REG, destination);
    asm_jump(as, destination);
}

void stub_emit_call_exit(struct assembler *as, uint64_t park, const struct instruction *call)
{
    emit_parking(as, park, relocated_callee(call), 0);
    relocate_call_jump(as, call);
}

void stub_emit_return(struct assembler *as, uint64_t park)
{
    emit_parking(as, park, X30, 0);
    asm_return(as, X30);
}

void stub_emit_instruction(struct assembler *as, uint64_t park,
                           const struct instruction *instruction)
{
    if (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_JUMP_INDIRECT)
        emit_parking(as, park, instruction->operand.base, 0);
    relocate(as, instruction);
}

void stub_emit_rewind(struct assembler *as, const struct window *window)
{
    const uint32_t lead = word_of(window->instructions);
    asm_word(as, signs_return(lead) ? lead | AUTHENTICATES : WORD_NOP);
}

void stub_rewind(const struct patch *patch, struct registers *registers)
{
    if (signs_return(word_of(patch->window.instructions)))
        registers->general[X30] = address_unsigned(registers->general[X30]);
    registers->pc = patch->site.start;
}

size_t stub_site_bytes(const struct patch *patch, uint8_t bytes[PATCH_MAX_LENGTH])
{
    const uint32_t jump =
        0x14000000 | field((patch->stub.start - patch_address(patch)) / LENGTH, 0, 26);
    const uint32_t word = patch_is_jump(patch) ? jump : BREAKPOINT_CODE;
    memcpy(bytes, &word, sizeof word);
    return sizeof word;
}

// NOLINTBEGIN(readability-non-const-parameter): another processor has something to write.
size_t stub_island_bytes(const struct patch *patch, uint8_t bytes[JUMP_LENGTH])
{
    (void)patch, (void)bytes;
    return 0;
}

size_t stub_hop_bytes(const struct patch *patch, uint8_t bytes[SHORT_JUMP_LENGTH])
{
    (void)patch, (void)bytes;
    return 0;
}
// NOLINTEND(readability-non-const-parameter)

static void emit_set_mask(struct assembler *as, size_t which)
{
    asm_constant(as, X0, SIG_SETMASK);
    asm_add(as, X1, X16, block_word(which).displacement);
    asm_system_call(as, SYS_rt_sigprocmask);
}

void park_emit(struct assembler *as, const struct native *native)
{
    const struct pending_jump past = asm_jump_forward(as);
    const struct finder_data data = finder_emit_data(as, native_block_table(native));
    asm_land(as, past);
    finder_emit_search(as, data);
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        asm_store(as, block_word(WORD_SAVED + i), parked_registers[i]);
    asm_constant(as, X2, 0);
    asm_constant(as, X3, WORD);
    emit_set_mask(as, WORD_FIRST_MASK);
    emit_set_mask(as, WORD_LAST_MASK);
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        asm_load(as, parked_registers[i], block_word(WORD_SAVED + i));
    asm_return(as, X30);
}

void park_set_masks(struct engine_thread *thread, uint64_t first, uint64_t last)
{
    uint64_t *words = engine_thread_head(thread)->reserved;
    words[WORD_FIRST_MASK] = first;
    words[WORD_LAST_MASK] = last;
}

void park_finish(const struct engine_thread *thread, struct memory_reader memory,
                 struct registers *registers)
{
    const uint64_t *words = engine_thread_head(thread)->reserved;
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        registers->general[parked_registers[i]] = words[WORD_SAVED + i];
    operand_evaluate(at_reg(SP, SAVED_SPARE), registers, memory, &registers->pc);
    registers->pc = address_unsigned(registers->pc);
    hook_restore(memory, registers);
}
