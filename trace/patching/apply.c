#include "trace/patching/apply.h"

#include "base/clock.h"
#include "trace/control/events.h"
#include "trace/control/forced.h"
#include "trace/control/hold.h"
#include "trace/control/process.h"
#include "trace/patching/code.h"
#include "trace/patching/conflicts.h"
#include "trace/patching/facts.h"
#include "trace/patching/foothold.h"
#include "trace/patching/images.h"
#include "trace/patching/journal.h"
#include "trace/patching/plan.h"
#include "trace/patching/routes.h"
#include "trace/patching/slots.h"
#include "trace/patching/undo.h"

// The patches of an unloaded library went with it.
static void drop_gone_images(struct process *process)
{
    size_t kept = 0;
    vector_each(image, &process->images) {
        if (!(*image)->is_gone) {
            process->images.items[kept++] = *image;
            continue;
        }
        slots_forget_image(process, *image);
        routes_forget_all(process);
        image_destroy(*image);
    }
    process->images.count = kept;
}

static bool has_work_for_engine(const struct process *process)
{
    vector_each(image, &process->images)
        if ((*image)->next_plan.patches.count)
            return true;
    return process->engine != NULL;
}

// Changes the plans until they can be installed, and emits their code.
static bool make_installable(struct process *process, struct error *error)
{
    for (;;) {
        struct error reason;
        plan_process(process);
        if (has_work_for_engine(process) && !foothold_ensure(process, error))
            return false;
        plan_process(process);
        if (process->is_gone)
            return error_set(error, "process %d has exited", process->pid);
        if (conflicts_with_code(process) || conflicts_with_resumers(process, true))
            continue;
        if (process->why_no_jumps || code_emit(process, &reason))
            return slots_provide(process, error);
        plan_forbid_jumps(process, reason.text);
    }
}

// Takes out the patches that the next plan does not keep, and makes it the image's plan.
static void switch_plan(struct image *image, struct text *removed)
{
    vector_each(old, &image->plan.patches) {
        struct patch *kept = plan_patch_at(&image->next_plan, old->site.start);
        if (kept && kept->is_installed && kept->site.start == old->site.start) {
            kept->stub = old->stub;
            kept->twin = old->twin;
        } else {
            journal_add_patch(removed, image, old);
        }
    }
    plan_deinit(&image->plan);
    image->plan = image->next_plan;
    image->next_plan = (struct plan){0};
    image->has_next_plan = false;
}

// A stub works whether or not its jump is there yet, so this is safe if sonde dies next.
static void move_threads_out_of_windows(struct process *process)
{
    vector_each(each, &process->threads) {
        struct thread *thread = *each;
        uint64_t *pc = &thread->context.cpu.pc;
        const struct patch *patch =
            thread->state == THREAD_HELD ? images_patch_at(process, *pc) : NULL;
        if (patch && patch_is_jump(patch) && *pc != patch->site.start) {
            *pc = code_resume_address(process, patch, *pc, false);
            thread_store(thread);
        }
    }
}

// Every island is there before any short jump leads to one.
static bool write_patches(struct process *process)
{
    struct page_editor editor = {.memory = process->memory};
    uint8_t bytes[JUMP_LENGTH];
    vector_each(image, &process->images)
        vector_each(patch, &(*image)->plan.patches)
            if (!patch->is_installed)
                editor_write(&editor, patch_island(patch), bytes, stub_island_bytes(patch, bytes));
    editor_flush(&editor);
    vector_each(image, &process->images) {
        vector_each(patch, &(*image)->plan.patches) {
            if (!patch->is_installed && !editor.failed)
                editor_write(&editor, patch->site.start, bytes, stub_site_bytes(patch, bytes));
            patch->is_installed = true;
        }
    }
    return editor_flush(&editor);
}

static bool install(struct process *process, struct error *error)
{
    SCOPED_TEXT struct text removed = {0};
    vector_each(image, &process->images)
        if ((*image)->has_next_plan)
            switch_plan(*image, &removed);
    undo_bytes(process, &removed, JOURNAL_SITE);
    undo_bytes(process, &removed, JOURNAL_ISLAND);
    if (!journal_update(process, error))
        return false;
    move_threads_out_of_windows(process);
    return write_patches(process) ||
           error_set_errno(error, "cannot write to the code of process %d", process->pid);
}

// A handler or a preempted goroutine that is in the way will most likely be gone in a moment.
static bool hold_at_good_moment(struct process *process, struct error *error)
{
    enum { TRIES = 8 };
    for (int tries = 1; hold_process(process, error); tries++) {
        if (tries == TRIES || process->is_awaited || !conflicts_with_resumers(process, false))
            return true;
        hold_release(process);
        events_handle_for(process->session, MILLISECOND);
    }
    return false;
}

bool apply_plans(struct process *process, struct error *error)
{
    plan_process(process);
    if (!hold_at_good_moment(process, error))
        return false;
    const bool is_pending = plan_is_pending(process);
    drop_gone_images(process);
    routes_forget_passing(process);
    if (!make_installable(process, error) ||
        ((is_pending || plan_is_pending(process)) && !install(process, error)))
        return false;
    facts_read(process);
    forced_update(process);
    return true;
}
