#include "trace/stops/breakpoint.h"

#include "trace/images/images.h"
#include "trace/patch/slots.h"
#include "trace/stops/detour.h"
#include "trace/stops/forced.h"
#include "trace/stops/halts.h"
#include "trace/stops/interpret.h"

#include <sys/syscall.h>
#include <unistd.h>

static void on_site(struct thread *thread, const struct patch *patch)
{
    thread->context.cpu.pc = patch->site.start;
    // With every slot in use, the thread is sent to hit the breakpoint again.
    const struct instruction instruction = patch_instruction(patch, 0);
    if (!slots_can_serve(thread->process, &instruction))
        return;
    if (!interpret_edge(thread, patch, EDGE_BEFORE) && !halts_take(thread, true))
        interpret_displaced(thread, patch);
}

static void on_slot_end(struct thread *thread)
{
    const struct displaced_slot *slot = thread->slot;
    const struct patch *patch = images_patch_at(thread->process, slot->instruction.address);
    slots_restore_register(thread);
    thread->context.cpu.pc = instruction_end(&slot->instruction);
    slots_release(thread);
    if (patch)
        interpret_edge(thread, patch, EDGE_AFTER);
}

bool breakpoint_on_signal(struct thread *thread, const siginfo_t *info)
{
    if (info->si_signo != SIGTRAP)
        return false;
    const uint64_t address = thread->context.cpu.pc - BREAKPOINT_ADVANCE;
    const struct patch *patch = images_patch_at(thread->process, address);
    const bool at_slot_end = thread->slot && address == thread->slot->code.trapping.end;
    const bool at_site =
        patch && patch->window.kind == WINDOW_BREAKPOINT && address == patch->site.start;
    // A SIGTRAP that was already pending absorbs the breakpoint's, and is owed to the thread still.
    const bool absorbed = info->si_code != BREAKPOINT_SIGNAL_CODE;
    if (!at_slot_end && (!at_site || (absorbed && thread->context.cpu.pc == patch->site.end)))
        return false;

    if (thread->pending == PENDING_NONE)
        forced_mend(thread, SIGTRAP);
    if (absorbed)
        syscall(SYS_tkill, thread->tid, SIGTRAP);
    if (at_slot_end)
        on_slot_end(thread);
    else
        on_site(thread, patch);
    if (thread->halt || halts_take(thread, false))
        return true;
    thread_store(thread);
    detour_resume(thread);
    return true;
}
