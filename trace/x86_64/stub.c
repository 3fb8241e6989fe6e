#include "trace/patch/stub_parts.h"

#include "disasm/x86_64/relocate.h"
#include "lang/x86_64/filter.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

// The words of block_head.reserved.
enum { WORD_RESUME, WORD_FIRST_MASK, WORD_LAST_MASK, WORD_MASKS_ADDRESS, WORD_SAVED };

static const enum reg parked_registers[] = {RAX, RCX, RDX, RSI, RDI, R10, R11};

static struct operand block_word(size_t word)
{
    return at_gs((int64_t)(offsetof(struct block_head, reserved) + word * sizeof(uint64_t)));
}

static int64_t red_zone(const struct hook *hook)
{
    return convention_has_go_stack(hook->convention) ? 0 : RED_ZONE;
}

static void move_stack(struct assembler *as, int64_t by)
{
    if (by)
        asm_lea(as, RSP, at_reg(RSP, by));
}

// Subtracts from ecx and branches if that leaves zero, without touching the flags.
static struct pending_jump branch_if_equal(struct assembler *as, int64_t value)
{
    asm_modrm(as, 4, 0x8d, RCX, at_reg(RCX, -value));
    return asm_short_forward(as, OPCODE_JRCXZ);
}

// Falls through for a call that the internal hook wants.
static struct pending_jump emit_internal_hook(struct assembler *as,
                                              const struct internal_hook *internal_hook,
                                              const struct hook *hook)
{
    struct pending_jump wanted[COUNT_OF(internal_hook->first_arguments)];
    if (!internal_hook || !internal_hook->count)
        return (struct pending_jump){0};
    for (size_t i = 0; i < internal_hook->count; i++) {
        asm_load(as, RCX, in_reg(hook->convention == CONVENTION_GO ? RAX : RDI));
        wanted[i] = branch_if_equal(as, internal_hook->first_arguments[i]);
    }
    const struct pending_jump unwanted = asm_short_forward(as, OPCODE_JMP_SHORT);
    for (size_t i = 0; i < internal_hook->count; i++)
        asm_land(as, wanted[i]);
    return unwanted;
}

static void emit_count_skipped(struct assembler *as)
{
    const struct operand skipped = at_gs(offsetof(struct block_head, skipped));
    asm_modrm(as, 4, 0x8b, RCX, skipped);
    asm_modrm(as, 4, 0x8d, RCX, at_reg(RCX, 1)); // lea leaves the flags alone
    asm_modrm(as, 4, 0x89, RCX, skipped);
}

static struct operand skips_call(void)
{
    return at_gs(offsetof(struct block_head, skips_call));
}

static struct pending_jump emit_skip_test(struct assembler *as)
{
    asm_load(as, RCX, skips_call());
    const struct pending_jump is_made = asm_short_forward(as, OPCODE_JRCXZ);
    const struct pending_jump is_skipped = asm_jump_forward(as);
    asm_land(as, is_made);
    return is_skipped;
}

static void emit_leave(struct assembler *as, struct stub_segment *segment)
{
    asm_pop(as, in_reg(RCX));
    segment->leave = asm_here(as);
    move_stack(as, red_zone(&segment->placed->hook));
}

// The guard writes nothing through GS until it knows that sonde is alive and GS is its own.
//
//     guard: step over the red zone
//     save:  push rcx
//            skip if the gate is closed
//     check: go to the body if GS has a live block, count and skip if it has a muted one
//            int3, for sonde to interpret the hook
//     body:  ...
struct pending_jump stub_emit_guarded(struct assembler *as,
                                      const struct stub_environment *environment,
                                      struct stub_segment *segment)
{
    const struct placed_hook *placed = segment->placed;
    const struct hook *hook = &placed->hook;
    segment->guard = asm_here(as);
    move_stack(as, -red_zone(hook));
    segment->save = asm_here(as);
    asm_push(as, in_reg(RCX));
    const struct pending_jump unwanted = emit_internal_hook(as, placed->internal_hook, hook);
    asm_constant(as, RCX, environment->gate);
    asm_modrm(as, 4, 0x8b, RCX, at_reg(RCX, 0));
    const struct pending_jump closed = branch_if_equal(as, GATE_CLOSED);
    segment->check = asm_here(as);
    asm_modrm(as, 4, 0x8b, RCX, at_gs(offsetof(struct block_head, mark)));
    const struct pending_jump live = branch_if_equal(as, BLOCK_LIVE);
    const struct pending_jump muted = branch_if_equal(as, BLOCK_MUTED - BLOCK_LIVE);
    const struct pending_jump foreign = asm_short_forward(as, OPCODE_JMP_SHORT);
    asm_land(as, muted);
    if (!hook->cases) // a muted thread's system calls are seen at its stops
        emit_count_skipped(as);
    const struct pending_jump counted = asm_short_forward(as, OPCODE_JMP_SHORT);
    asm_land(as, foreign);
    asm_code(as, OPCODE_INT3);
    asm_land(as, closed);
    if (placed->internal_hook && placed->internal_hook->count)
        asm_land(as, unwanted);
    asm_land(as, counted);
    const struct pending_jump skip = asm_jump_forward(as);
    asm_land(as, live);
    segment->body = asm_here(as);
    native_emit_body(environment->native, as, hook, red_zone(hook) + sizeof(uint64_t));
    const struct pending_jump is_skipped =
        hook_may_skip_call(hook) ? emit_skip_test(as) : (struct pending_jump){0};
    asm_land(as, skip);
    emit_leave(as, segment);
    return is_skipped;
}

void stub_emit_skipped(struct assembler *as, struct stub_segment *segment)
{
    asm_store_constant(as, skips_call(), false);
    emit_leave(as, segment);
}

bool stub_unwind_guard(const struct stub_segment *segment, int signal, struct memory_reader memory,
                       struct registers *registers)
{
    const uint64_t pc = registers->pc;
    const bool trapped = signal == SIGTRAP && pc == segment->body - JUMP_LENGTH;
    const bool faulted =
        signal != SIGTRAP && (pc < segment->guard || pc == segment->save || pc == segment->check);
    if (segment->kind != SEGMENT_HOOK || !(trapped || faulted))
        return false;
    if (pc > segment->save) {
        memory.read(memory.context, registers->general[RSP], &registers->general[RCX],
                    sizeof(uint64_t));
        registers->general[RSP] += sizeof(uint64_t);
    }
    if (pc >= segment->guard)
        registers->general[RSP] += red_zone(&segment->placed->hook);
    else if (pc >= segment->loads)
        filter_unwind(&segment->placed->hook.filter, memory, registers);
    registers->pc = segment->placed->hook.address;
    return true;
}

void stub_emit_notice(struct assembler *as)
{
    asm_constant(as, RAX, SYS_getpid);
    asm_code(as, 0x0f, 0x05); // syscall
    asm_code(as, 0x90);       // nop
}

void stub_emit_exit(struct assembler *as, uint64_t park, uint64_t destination)
{
    if (park)
        asm_store_constant(as, block_word(WORD_RESUME), destination);
    asm_jump(as, park ? park : destination);
}

static void park_through(struct assembler *as, uint64_t park, struct operand destination)
{
    asm_store(as, block_word(WORD_SAVED), RAX);
    asm_load(as, RAX, destination);
    asm_store(as, block_word(WORD_RESUME), RAX);
    asm_load(as, RAX, block_word(WORD_SAVED));
    asm_jump(as, park);
}

static void park_at_caller(struct assembler *as, uint64_t park, int64_t extra)
{
    asm_pop(as, block_word(WORD_RESUME));
    move_stack(as, extra);
    asm_jump(as, park);
}

void stub_emit_return(struct assembler *as, uint64_t park)
{
    if (park)
        park_at_caller(as, park, 0);
    else
        asm_code(as, OPCODE_RET);
}

void stub_emit_instruction(struct assembler *as, uint64_t park,
                           const struct instruction *instruction)
{
    if (instruction_is_call(instruction))
        relocate_call_frame(as, instruction);
    else if (park && instruction->flow == FLOW_JUMP_INDIRECT)
        park_through(as, park, instruction->operand);
    else if (park && instruction->flow == FLOW_RETURN)
        park_at_caller(as, park, relocate_return_extra(instruction));
    else
        relocate(as, instruction);
}

void stub_emit_call_exit(struct assembler *as, uint64_t park, const struct instruction *call)
{
    (void)call;
    if (park)
        park_through(as, park, relocated_callee());
    else
        asm_jump_indirect(as, relocated_callee());
}

void stub_emit_rewind(struct assembler *as, const struct window *window)
{
    move_stack(as, window_lead_depth(window) + window->is_call * (int64_t)sizeof(uint64_t));
}

void stub_rewind(const struct patch *patch, struct registers *registers)
{
    registers->general[RSP] += window_lead_depth(&patch->window);
    registers->pc = patch->site.start;
}

static size_t jump_bytes(uint64_t from, uint64_t to, uint8_t bytes[JUMP_LENGTH])
{
    const uint32_t displacement = to - (from + JUMP_LENGTH);
    bytes[0] = OPCODE_JMP;
    memcpy(bytes + 1, &displacement, sizeof displacement);
    return JUMP_LENGTH;
}

// Prefixes that change nothing make it that long.
static void call_bytes(uint64_t from, size_t size, uint64_t to, uint8_t *bytes)
{
    enum { PREFIX_CS = 0x2e, OPCODE_CALL = 0xe8 };
    const size_t padding = size - JUMP_LENGTH;
    memset(bytes, PREFIX_CS, padding);
    jump_bytes(from + padding, to, bytes + padding);
    bytes[padding] = OPCODE_CALL;
}

static size_t short_jump_bytes(uint64_t from, uint64_t to, uint8_t bytes[SHORT_JUMP_LENGTH])
{
    bytes[0] = OPCODE_JMP_SHORT;
    bytes[1] = to - (from + SHORT_JUMP_LENGTH);
    return SHORT_JUMP_LENGTH;
}

size_t stub_site_bytes(const struct patch *patch, uint8_t bytes[PATCH_MAX_LENGTH])
{
    const struct window *window = &patch->window;
    uint64_t start = patch_address(patch);
    if (window->prefix) {
        *bytes++ = window->prefix;
        start++;
    }
    if (window->is_call) {
        call_bytes(start, patch->site.end - start, patch->stub.start, bytes);
    } else if (window->kind == WINDOW_JUMP) {
        jump_bytes(start, patch->stub.start, bytes);
    } else if (window->kind == WINDOW_SHORT_JUMP) {
        short_jump_bytes(start, patch_hop(patch) ? patch_hop(patch) : patch_island(patch), bytes);
    } else {
        bytes[0] = OPCODE_INT3;
    }
    return window_patch_size(window) - window->lead;
}

size_t stub_island_bytes(const struct patch *patch, uint8_t bytes[JUMP_LENGTH])
{
    const uint64_t island = patch_island(patch);
    return island ? jump_bytes(island, patch->stub.start, bytes) : 0;
}

size_t stub_hop_bytes(const struct patch *patch, uint8_t bytes[SHORT_JUMP_LENGTH])
{
    return patch_hop(patch) ? short_jump_bytes(patch_hop(patch), patch_island(patch), bytes) : 0;
}

static void emit_set_mask(struct assembler *as, size_t which)
{
    asm_constant(as, RAX, SYS_rt_sigprocmask);
    asm_load(as, RSI, block_word(WORD_MASKS_ADDRESS));
    asm_lea(as, RSI, at_reg(RSI, (int64_t)(which * sizeof(uint64_t))));
    asm_code(as, 0x0f, 0x05); // syscall
}

void park_emit(struct assembler *as, const struct native *native)
{
    (void)native;
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        asm_store(as, block_word(WORD_SAVED + i), parked_registers[i]);
    asm_constant(as, RDI, SIG_SETMASK);
    asm_constant(as, RDX, 0);
    asm_constant(as, R10, sizeof(uint64_t));
    emit_set_mask(as, 0);
    emit_set_mask(as, 1);
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        asm_load(as, parked_registers[i], block_word(WORD_SAVED + i));
    asm_jump_indirect(as, block_word(WORD_RESUME));
}

void park_set_masks(struct engine_thread *thread, uint64_t first, uint64_t last)
{
    uint64_t *words = engine_thread_head(thread)->reserved;
    words[WORD_FIRST_MASK] = first;
    words[WORD_LAST_MASK] = last;
    words[WORD_MASKS_ADDRESS] =
        engine_thread_address(thread) + block_word(WORD_FIRST_MASK).displacement;
}

void park_finish(const struct engine_thread *thread, struct memory_reader memory,
                 struct registers *registers)
{
    (void)memory;
    const uint64_t *words = engine_thread_head(thread)->reserved;
    for (size_t i = 0; i < COUNT_OF(parked_registers); i++)
        registers->general[parked_registers[i]] = words[WORD_SAVED + i];
    registers->pc = words[WORD_RESUME];
}
