// A thread's registers as an x86-64 core file has them.
#include "trace/core/notes.h"
#include "trace/x86_64/context.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

const uint16_t core_machine = EM_X86_64;

void core_general_registers(const struct thread_context *context, elf_gregset_t registers)
{
    const struct user_regs_struct saved = context_saved_registers(context);
    memcpy(registers, &saved, sizeof saved);
}

enum {
    XSAVE_LEAF = 0xd,
    FEATURES_AT = 464, // where the kernel notes which parts there are
    IN_USE_AT = 512,
    FIXED_SIZE = 576,
    LARGEST_AREA = 16 << 10,
};

// CPUs lay out the XSAVE area as they please, and debuggers expect these offsets, which are
// Intel's.
static const struct {
    unsigned feature, offset, size;
} parts[] = {{2, 576, 256}, {5, 1088, 64}, {6, 1152, 512}, {7, 1664, 1024}, {9, 2688, 8}};

static void keep_features(uint8_t *area, size_t at, uint64_t kept)
{
    uint64_t features;
    memcpy(&features, area + at, sizeof features);
    features &= kept;
    memcpy(area + at, &features, sizeof features);
}

static void append_extended_state(pid_t tid, struct text *notes)
{
    uint8_t own[LARGEST_AREA], usual[LARGEST_AREA / 4] = {0};
    struct iovec got = {own, sizeof own};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &got) != 0 || got.iov_len < FIXED_SIZE)
        return;
    uint64_t features, kept = 0x3; // x87 and SSE
    size_t size = FIXED_SIZE;
    memcpy(&features, own + FEATURES_AT, sizeof features);
    memcpy(usual, own, FIXED_SIZE);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        unsigned own_size, own_offset, flags, unused;
        if (!(features >> parts[i].feature & 1) ||
            !__get_cpuid_count(XSAVE_LEAF, parts[i].feature, &own_size, &own_offset, &flags,
                               &unused) ||
            own_offset + parts[i].size > got.iov_len)
            continue;
        memcpy(usual + parts[i].offset, own + own_offset, parts[i].size);
        kept |= UINT64_C(1) << parts[i].feature;
        size = parts[i].offset + parts[i].size;
    }
    keep_features(usual, FEATURES_AT, kept);
    keep_features(usual, IN_USE_AT, kept);
    note_append(notes, "LINUX", NT_X86_XSTATE, usual, size);
}

void core_append_other_registers(pid_t tid, struct text *notes)
{
    struct user_fpregs_struct floating;
    if (ptrace(PTRACE_GETFPREGS, tid, NULL, &floating) == 0)
        note_append(notes, "CORE", NT_FPREGSET, &floating, sizeof floating);
    append_extended_state(tid, notes);
}
