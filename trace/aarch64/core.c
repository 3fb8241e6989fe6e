// A thread's registers as an AArch64 core file has them.
#include "trace/aarch64/context.h"
#include "trace/core/notes.h"

#include <elf.h>
#include <string.h>

const uint16_t core_machine = EM_AARCH64;

void core_general_registers(const struct thread_context *context, elf_gregset_t registers)
{
    const struct user_regs_struct saved = context_saved_registers(context);
    memcpy(registers, &saved, sizeof saved);
}

// A debugger needs the masks to strip the signatures of return addresses.
void core_append_other_registers(pid_t tid, struct text *notes)
{
    static const struct {
        const char *owner;
        unsigned set;
        size_t size;
    } sets[] = {{"CORE", NT_FPREGSET, sizeof(struct user_fpsimd_struct)},
                {"LINUX", NT_ARM_TLS, sizeof(uint64_t)},
                {"LINUX", NT_ARM_PAC_MASK, 2 * sizeof(uint64_t)}};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        struct user_fpsimd_struct room;
        if (context_read_set(tid, sets[i].set, &room, sets[i].size))
            note_append(notes, sets[i].owner, sets[i].set, &room, sets[i].size);
    }
    SCOPED_TEXT struct text scalable = {0};
    context_save_volatile(tid, &scalable);
    if (scalable.length)
        note_append(notes, "LINUX", NT_ARM_SVE, scalable.bytes, scalable.length);
}
