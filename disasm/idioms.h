// The habits of compilers and linkers that the portable analysis relies on, for one machine.
#pragma once

#include "base/address_set.h"
#include "disasm/instruction.h"

enum {
    CODE_PAGE_SIZE = LEAST_PAGE_SIZE,
    FUNCTION_ALIGNMENT = 16,
};

enum jump_form {
    JUMP_POINTER,        // to an address that was stored whole
    JUMP_ABSOLUTE_TABLE, // through an array of addresses
    JUMP_RELATIVE_TABLE, // to a base plus an item of an array of 32-bit offsets
    JUMP_COMPUTED,       // to the result of some other arithmetic
};

struct jump_shape {
    enum jump_form form;
    uint64_t table; // or 0 if it is not loaded nearby
    uint64_t count; // of its entries, or 0 if the index is not checked nearby
    // Of a relative table, unless it has signed 32-bit offsets from itself.
    struct table_encoding {
        uint8_t size, shift;
        bool is_signed;
        uint64_t base;
    } encoding;
};

// A run is a straight line of instructions. In the next two, the jump in question is the last.
struct jump_shape idiom_jump_shape(const struct instruction *run, size_t count);
// Whether an epilogue comes just before the jump.
bool idiom_leaves_frame(const struct instruction *run, size_t count);
// Whether the address that the first instruction takes is then added to something.
bool idiom_offsets_address(const struct instruction *run, size_t count);

// Code that does the work of a ret, or of a jump through a register, without that instruction, so
// that the processor cannot be led to guess where it goes.
struct thunk {
    enum flow_kind flow; // FLOW_RETURN or FLOW_JUMP_INDIRECT
    struct operand operand;
    uint64_t last; // the address of the instruction that really leaves
};

typedef const uint8_t *byte_source(void *context, uint64_t address, size_t size);

// Whether a thunk starts at the address.
bool idiom_thunk_at(byte_source *bytes, void *context, uint64_t address, struct thunk *thunk);
// Whether the instruction could be the first of one. It saves reading further.
bool idiom_may_start_thunk(const struct instruction *instruction);
// Whether it loads the word at its pc-relative `target` into the register operand.
bool idiom_loads(const struct instruction *instruction, struct operand operand);

// Whether it computes its pc-relative `target`, as opposed to reading or writing there.
bool idiom_takes_address(const struct instruction *instruction);
bool idiom_is_push(const struct instruction *instruction);
// Whether it could use memory at that offset from a register. It saves taking most apart.
bool idiom_may_use_offset(const struct instruction *instruction, uint8_t offset);
// The constants in it that are wide enough to be addresses. Returns how many.
size_t idiom_constants(const struct instruction *instruction, uint64_t constants[2]);

// These take every byte for the possible start of an instruction, and give the places that it would
// branch to or take the address of.
void idiom_scan_long(const uint8_t *bytes, size_t size, uint64_t address,
                     void (*visit)(void *context, uint64_t from, uint64_t to), void *context);
void idiom_scan_short(const uint8_t *bytes, size_t size, uint64_t address,
                      struct address_set *targets);

// The last bytes of a long nop, which is as long and does as little whatever they hold.
struct range idiom_unused_bytes(const struct instruction *instruction);
// Whether the bytes are those by which unwinders recognise the return from a signal handler.
bool idiom_is_signal_return(const uint8_t *bytes, size_t size);
// Given THREAD_MEMBER_CODE_SIZE bytes of a function that only returns the thread pointer plus a
// small number: that number. Otherwise 0.
int64_t idiom_thread_member(const uint8_t *bytes);

// The offset of the first bytes that look like a system call, or else `size`.
size_t idiom_find_system_call(const uint8_t *bytes, size_t size);
bool idiom_is_system_call(const struct instruction *instruction);
// Whether it gives its destination a constant, and the low half of that.
bool idiom_sets_constant(const struct instruction *instruction, uint32_t *constant);
// For a call or a system call: a bit for each register that it keeps, numbered as in DWARF.
uint64_t idiom_kept_registers(const struct instruction *instruction);
// Whether the bytes just before the address look like the loading of a system call's number.
bool idiom_number_before(byte_source *source, void *context, uint64_t address, uint32_t *number);

// Why the instructions around it need it to run where it is, or NULL.
const char *idiom_why_bound(byte_source *source, void *context,
                            const struct instruction *instruction);
// What an instruction adds to its destination, if that is all that it does and effects_of() does
// not say so; or 0.
int64_t idiom_constant_added(const struct instruction *instruction);

enum flag_use { FLAGS_LEFT, FLAGS_SET, FLAGS_MAY_BE_READ };

// For a FLOW_NEXT.
enum flag_use idiom_flag_use(const struct instruction *instruction);

// In Go: whether it only prepares a temporary for the next instruction. A goroutine that is
// preempted between the two runs both again.
bool idiom_may_run_twice(const struct instruction *instruction);

// Whether the bytes add one register to both the stack pointer and the frame pointer.
bool idiom_shifts_stack(const uint8_t *bytes, size_t size);

// Whether it is a linker's jump to one instruction of its own function, which then jumps back.
bool idiom_is_detour(byte_source *source, void *context, const struct instruction *instruction);
