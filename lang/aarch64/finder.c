#include "lang/aarch64/finder.h"

#include "disasm/aarch64/encoding.h"

#include <sys/syscall.h>

enum { WORD = sizeof(uint64_t) };

static uint64_t emit_word(struct assembler *as, uint64_t word)
{
    asm_align(as, WORD);
    asm_integer(as, word, WORD);
    return asm_here(as) - WORD;
}

struct finder_data finder_emit_data(struct assembler *as, uint64_t table)
{
    const uint64_t multiplier = emit_word(as, HASH_MULTIPLIER);
    return (struct finder_data){multiplier,
                                emit_word(as, table + offsetof(struct block_table, slots))};
}

// Looks for the key in x15. A thread's own slots change only while it is stopped, but for a block's
// becoming 0, and either value will then do. So the loads need no ordering.
static void emit_lookup(struct assembler *as, struct finder_data data)
{
    asm_load_literal(as, X17, data.multiplier);
    asm_alu(as, ALU_MULTIPLY, X17, X17, X15);
    asm_extract(as, X17, X17, 64 - BLOCK_TABLE_BITS, BLOCK_TABLE_BITS, false);
    asm_load_literal(as, X16, data.slots);
    asm_alu_shifted(as, ALU_ADD, X16, X16, X17, __builtin_ctz(sizeof(struct block_slot)));
    const uint64_t next = asm_here(as);
    asm_word(as,
             0xf8400400 | sizeof(struct block_slot) << 12 | X16 << 5 | X17); // ldr x17, [x16], #16
    const struct pending_jump is_empty = asm_branch_forward(as, branch_if_zero(X17, true));
    asm_alu(as, ALU_XOR, X17, X17, X15);
    asm_branch(as, branch_if_zero(X17, false), next);
    asm_load(as, X17, at_reg(X16, -WORD));
    asm_land(as, is_empty);
    asm_move(as, X16, X17);
}

void finder_emit_search(struct assembler *as, struct finder_data data)
{
    const int64_t last_miss = (int64_t)offsetof(struct block_table, last_miss) -
                              (int64_t)offsetof(struct block_table, slots);
    asm_word(as, WORD_READ_THREAD_POINTER | X15);
    emit_lookup(as, data);
    const struct pending_jump is_found = asm_branch_forward(as, branch_if_zero(X16, false));
    asm_move(as, X16, X0);
    asm_move(as, X17, X8);
    asm_system_call(as, SYS_gettid);
    asm_constant(as, X15, KEY_OF_ID);
    asm_alu(as, ALU_OR, X15, X15, X0);
    asm_move(as, X0, X16);
    asm_move(as, X8, X17);
    asm_load_literal(as, X16, data.slots);
    asm_store(as, at_reg(X16, last_miss), X15);
    emit_lookup(as, data);
    asm_land(as, is_found);
}

static void emit_count_skipped(struct assembler *as)
{
    asm_load_sized(as, X17, IN_BLOCK(head.skipped), sizeof(uint32_t), false);
    asm_add(as, X17, X17, 1);
    asm_store_sized(as, IN_BLOCK(head.skipped), X17, sizeof(uint32_t), NO_REG);
}

uint64_t finder_emit(struct assembler *as, const struct native *native, bool counts)
{
    const struct finder_data data = finder_emit_data(as, native_block_table(native));
    const uint64_t gate = emit_word(as, (uintptr_t)native->linkage.env.globals +
                                            offsetof(struct globals_head, signals.gate));
    const uint64_t live = emit_word(as, BLOCK_LIVE), start = asm_here(as);
    asm_load_literal(as, X16, gate);
    asm_load_sized(as, X16, at_reg(X16, 0), sizeof(uint32_t), false);
    const struct pending_jump is_closed =
        asm_branch_forward(as, branch_if_bit(X16, __builtin_ctz(GATE_CLOSED), true));
    finder_emit_search(as, data);
    const struct pending_jump is_unknown = asm_branch_forward(as, branch_if_zero(X16, true));
    asm_load_sized(as, X17, IN_BLOCK(head.mark), sizeof(uint32_t), false);
    asm_load_literal(as, X15, live);
    asm_alu(as, ALU_SUBTRACT, X17, X17, X15);
    const struct pending_jump is_other = asm_branch_forward(as, branch_if_zero(X17, false));
    asm_return(as, X30);

    asm_land(as, is_other);
    asm_add(as, X17, X17, BLOCK_LIVE - BLOCK_MUTED);
    const struct pending_jump is_muted = asm_branch_forward(as, branch_if_zero(X17, true));
    // The arena has been overwritten, and a fault tells sonde so.
    asm_constant(as, X16, 0);
    asm_load(as, X16, at_reg(X16, 0));
    asm_land(as, is_muted);
    if (counts)
        emit_count_skipped(as);
    asm_land(as, is_closed);
    asm_land(as, is_unknown);
    asm_constant(as, X16, 0);
    asm_return(as, X30);
    return start;
}
