// The code that a jump leads to: the window's instructions, moved, with their hooks between them.
//
//     site:  jmp stub          stub:  guard, body      one for each hook before the instruction
//                                     instruction      relocated
//                                     ...
//                                     exit             jmp site + length, or wherever it branches
//
// Of a hook with a filter, only that is in line. The rest is a second segment, after the last exit.
// So is the way out of an entry whose call a clause may override.
//
// The stub of a swap has only its hooks, and an exit to the handler.
//
// A stub's twin is the same but for its exits, which note where they were going and park.
// Parking restores the signal mask with a system call, which gives sonde a stop at which the
// thread has finished with the window. If sonde has died, the thread goes on by itself.
#pragma once

#include "disasm/cpu.h"
#include "lang/native/native.h"
#include "trace/plan/patch.h"

#define HIGHEST_ADDRESS (UINT64_C(1) << ADDRESS_BITS)

// SEGMENT_REWIND undoes the window's lead, and the push of a patch that is a call. But for that
// push, a thread there is as it would be at the patch.
enum segment_kind { SEGMENT_REWIND, SEGMENT_HOOK, SEGMENT_INSTRUCTION, SEGMENT_EXIT };

// A stub and its twin have the same segments, and the same bytes in each but an exit.
struct stub_segment {
    enum segment_kind kind;
    struct range range;
    size_t instruction;               // which of the window's it belongs to
    const struct placed_hook *placed; // SEGMENT_HOOK
    uint64_t loads, guard;            // SEGMENT_HOOK: its filter's loads are between these
    uint64_t save, check, body;       // SEGMENT_HOOK: see the processor's stub.c
    uint64_t leave;                   // SEGMENT_HOOK: it gives the stack back
    uint64_t resume;                  // SEGMENT_HOOK: what follows the hook
};

typedef VECTOR(struct stub_segment) stub_layout;

struct stub_environment {
    const struct native *native; // NULL if there is no program yet
    uint64_t gate;
    uint64_t park; // 0 for a stub, and the parking code's address for a twin
};

// `layout` may be NULL.
void stub_emit(struct assembler *as, const struct stub_environment *environment,
               const struct patch *patch, stub_layout *layout);
// How much longer than its stub a twin can be.
size_t stub_twin_excess(const struct patch *patch);

// For a thread that faulted or trapped in a hook's guard: gives it the registers that it had at the
// site. Returns false if the guard did not cause that signal.
bool stub_unwind_guard(const struct stub_segment *segment, int signal, struct memory_reader memory,
                       struct registers *registers);

// For a thread that has run a window's lead and is about to jump: puts it back at the site.
void stub_rewind(const struct patch *patch, struct registers *registers);

// What is written at patch_address, and over the island and the hop if any. Returns their length.
size_t stub_site_bytes(const struct patch *patch, uint8_t bytes[PATCH_MAX_LENGTH]);
size_t stub_island_bytes(const struct patch *patch, uint8_t bytes[JUMP_LENGTH]);
size_t stub_hop_bytes(const struct patch *patch, uint8_t bytes[SHORT_JUMP_LENGTH]);

// The parking code sets the mask twice, so that sonde can let one signal through first.
void park_emit(struct assembler *as, const struct native *native);
void park_set_masks(struct engine_thread *thread, uint64_t first, uint64_t last);
// For a thread in one of its system calls: the registers with which it would leave.
void park_finish(const struct engine_thread *thread, struct memory_reader memory,
                 struct registers *registers);
