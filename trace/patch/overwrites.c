#include "trace/patch/overwrites.h"

#include "trace/images/images.h"
#include "trace/patch/replan.h"
#include "trace/patch/undo.h"
#include "trace/process/hold.h"

PRIVATE_DATA(process, size_t, patches_reviewed)

enum patch_health { PATCH_LEFT_ALONE, PATCH_OVERWRITTEN, PATCH_WIPED_OUT };

static enum patch_health examine(struct page_editor *editor, const struct image *image,
                                 const struct patch *patch)
{
    SCOPED_TEXT struct text entries = {0};
    struct journal_entry entry;
    journal_add_patch(&entries, image, patch);
    bool is_original = plans_have_in_place(&image->plans, patch) && !image->is_gone;
    bool has_changed = false, is_own = false; // only its island is left to show that of a pun
    for (size_t at = 0; journal_next(&entries, &at, &entry);) {
        is_original &= editor_matches(editor, entry.address, entry.original, entry.size);
        has_changed |= !editor_matches(editor, entry.address, entry.patched, entry.size);
        is_own |= undo_recognises(editor, &entry);
    }
    if (has_changed && is_own)
        return PATCH_OVERWRITTEN;
    return is_original ? PATCH_WIPED_OUT : PATCH_LEFT_ALONE;
}

static void tell_of_wiping(struct process *process, const struct image *image, bool mends)
{
    if (tracer_is_first_mention(process->tracer, (uintptr_t)image->module + mends))
        tracer_notify(process->tracer,
                      "process %d replaced code of %s with a fresh copy, so the probes there "
                      "missed their hits %s",
                      process->pid, module_name(image->module),
                      mends ? "until now" : "from then on");
}

static void write_again(struct process *process, struct image *image)
{
    struct page_editor editor = {.memory = process->memory};
    vector_each(patch, &image->plans.installed.patches)
        if (examine(&editor, image, patch) == PATCH_WIPED_OUT)
            plans_mark_wiped(&image->plans, patch);
    spec_invalidate(&image->spec);
    hold_begin(process); // first, so that no hit is missed once the user has been told
    tell_of_wiping(process, image, true);
}

static void give_up(struct process *process, struct image *image, const struct patch *patch)
{
    spec_bar_patch(&image->spec, patch,
                   "a kernel uprobe has been put there, and hits since then were missed");
    tail_calls_forget_all(process);
    hold_begin(process);
}

void overwrites_review(struct process *process)
{
    enum { PATCHES_AT_A_TIME = 512 };
    struct page_editor editor = {.memory = process->memory};
    size_t skipped = *patches_reviewed(process), left = PATCHES_AT_A_TIME;
    process_each_image(image, process) {
        const struct plan *plan = &image->plans.installed;
        for (size_t i = skipped; left && i < plan->patches.count; i++, left--) {
            const struct patch *patch = &plan->patches.items[i];
            const enum patch_health health = examine(&editor, image, patch);
            if (health == PATCH_OVERWRITTEN)
                give_up(process, image, patch);
            else if (health == PATCH_WIPED_OUT)
                write_again(process, image);
        }
        skipped -= min_u64(skipped, plan->patches.count);
    }
    *patches_reviewed(process) = left ? 0 : *patches_reviewed(process) + PATCHES_AT_A_TIME;
}

static bool differs_from_file(const struct image *image, uint64_t address, uint8_t byte)
{
    const uint8_t *original = module_bytes(image->module, address - image->bias, 1);
    return original && *original != byte;
}

// Code is replaced by the page, so one patch on each tells. Every child's exit waits for this, so a
// patch is examined only if its first byte leaves room for doubt.
static bool is_any_page_wiped(const struct process *process, const struct image *image)
{
    struct page_editor editor = {.memory = process->memory};
    uint64_t next_page = 0;
    vector_each(patch, &image->plans.installed.patches) {
        uint8_t byte;
        if (patch->site.start < next_page)
            continue;
        const uint64_t address = patch_address(patch);
        next_page = align_down(address, page_size()) + page_size();
        if ((patch->handler || !target_read(process->memory, address, &byte, 1) ||
             !differs_from_file(image, address, byte)) &&
            examine(&editor, image, patch) == PATCH_WIPED_OUT)
            return true;
    }
    return false;
}

void overwrites_review_last(struct process *process)
{
    process_each_image(image, process)
        if (process->has_written_patches && is_any_page_wiped(process, image))
            tell_of_wiping(process, image, false);
}
