// The one unwinder, which serves probe code, the interpreter and the shell. It walks a stack from
// any instruction, with the tables of lang/abi/unwind_table.h, and by frame pointers where there is
// none. It trusts neither the tables nor the stack. It stands in place of libdw's because it must
// run inside targets, with no library, lock or allocation.
#pragma once

#include "lang/abi/stack_value.h"
#include "lang/abi/unwind_table.h"

// What is known of one address. Most frames need no more than this.
struct unwind_memo {
    uint64_t key;  // from unwind_key()
    uint64_t word; // its frame word
    uint64_t rule; // the offset of its rule among the tables, or 0
    int32_t cfa_offset;
    int16_t frame_pointer_offset; // from the CFA to the caller's; 0 if that is still in place
    uint8_t shape;                // enum unwind_shape
};

enum unwind_shape {
    SHAPE_FROM_STACK_POINTER, // these two have the return address just below the CFA
    SHAPE_FROM_FRAME_POINTER,
    SHAPE_OUTERMOST,
    SHAPE_GENERAL, // only its rule can say
    SHAPE_UNKNOWN, // it has no rule
    SHAPE_NOT_CODE,
};

enum { UNWIND_MEMOS = 512 };

// Starts as zeros.
struct unwind_cache {
    uint64_t generation; // of the map that the memos came from
    struct unwind_memo memos[UNWIND_MEMOS];
};

// One address space, and a way to read it.
struct unwinder {
    const volatile struct unwind_map *map;
    uintptr_t tables; // what the map's offsets count from
    uint64_t tables_size;
    struct unwind_cache *cache;
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

// One frame of a walk.
struct unwind_cursor {
    const struct unwinder *unwinder;
    uint64_t pc, sp;
    uint64_t word; // its frame word
    bool returns;  // `pc` is a return address, and not where the frame was interrupted

    // The rest is the walk's own. A saved register is not read until it is asked for.
    struct unwind_memo memo;
    uint64_t registers[UNWIND_REGISTERS];
    uint32_t known, in_memory; // masks; `registers` has the addresses of those in memory
    bool is_at_edge, follows_chain;
    uint8_t switches;
};

// `registers` are the general ones, as struct registers has them. `is_at_edge` says that the return
// address is known to be on top of the stack, which helps where there is no table.
void unwind_begin(struct unwind_cursor *cursor, const struct unwinder *unwinder,
                  const uint64_t *registers, uint64_t pc, bool is_at_edge);
// Moves to the caller, whose `sp` is the CFA of the frame left. If there is none, `end` says why.
bool unwind_next(struct unwind_cursor *cursor, enum stack_end *end);
// A register's value in this frame. Past the first, only those that calls preserve are known.
bool unwind_register(const struct unwind_cursor *cursor, unsigned number, uint64_t *value);

// Empties the cache if it was filled from another map. unwind_begin() does this too.
void unwind_refresh(const struct unwinder *unwinder);
// Looks a key up in the tables, and keeps the answer in the cache.
const struct unwind_memo *unwind_learn(const struct unwinder *unwinder, uint64_t key);
// The frame word for any address, of code or of data.
uint64_t unwind_locate(const struct unwinder *unwinder, uint64_t address);

// These give NULL for what is not all among the tables.
const volatile void *unwind_bytes(const struct unwinder *unwinder, uint64_t offset, uint64_t size);
const volatile struct unwind_rule *unwind_rule_at(const struct unwinder *unwinder, uint64_t offset,
                                                  size_t *step_count);

// Evaluates a rule's DWARF expression. `cfa` starts on the stack, unless it is NULL. Fails at an
// operation that it does not know.
bool unwind_evaluate(const struct unwind_cursor *cursor, const volatile uint8_t *code, size_t size,
                     const uint64_t *cfa, uint64_t *result);

static inline bool unwind_may_be_code(uint64_t address)
{
    return address - LEAST_PAGE_SIZE < (UINT64_C(1) << FRAME_ADDRESS_BITS) - LEAST_PAGE_SIZE;
}

// Never 0, which an empty memo has.
static inline uint64_t unwind_key(uint64_t address, bool returns)
{
    return UINT64_C(1) << 63 | (returns ? FRAME_RETURNS : 0) | address % FRAME_RETURNS;
}

// A key may be in this place, or in the one after it.
static inline struct unwind_memo *unwind_memo_pair(struct unwind_cache *cache, uint64_t key)
{
    return &cache->memos[((uint32_t)key * UINT32_C(0x9e3779b1) >> 24) * 2 % UNWIND_MEMOS];
}

static inline const struct unwind_memo *unwind_recall(const struct unwinder *unwinder, uint64_t key)
{
    const struct unwind_memo *pair = unwind_memo_pair(unwinder->cache, key);
    if (__builtin_expect(pair[0].key == key, 1))
        return pair;
    return pair[1].key == key ? pair + 1 : unwind_learn(unwinder, key);
}
