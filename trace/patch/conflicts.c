#include "trace/patch/conflicts.h"

#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/patch/replan.h"
#include "trace/patch/stub.h"

static bool has_interior(const struct patch *patch)
{
    return !patch->is_installed && patch->window.count - (patch->window.lead != 0) > 1;
}

static bool lands_inside(const struct image *image, uint64_t address)
{
    const struct patch *patch = plan_patch_at(&image->plans.next, address);
    size_t index;
    return patch && has_interior(patch) && patch_find_instruction(patch, address, &index) &&
           index > 0;
}

bool conflicts_with_resumers(struct process *process, struct resumers *resumers, bool avoid)
{
    bool found = false;
    process_each_image(image, process)
        if (vector_find(patch, &image->plans.next.patches, has_interior(patch)))
            resumers_find(process, resumers);
    process_each_image(image, process) {
        vector_each(address, &resumers->addresses) {
            if (!lands_inside(image, *address))
                continue;
            found = true;
            if (avoid)
                spec_add_resume_point(&image->spec, *address - image->bias);
        }
    }
    return found;
}

bool conflicts_open_window(struct process *process, uint64_t address)
{
    struct image *image = images_at(process, address);
    const struct patch *patch = images_patch_at(process, address);
    if (!patch || patch->window.count < 2)
        return false;
    for (size_t i = 1; i < patch->window.count; i++)
        spec_add_resume_point(&image->spec, patch_instruction(patch, i).address - image->bias);
    return true;
}

struct file_comparison {
    const struct image *image;
    struct page_editor editor;
    address_vector patched; // the bytes that sonde itself has changed
};

static void list_patched_bytes(struct file_comparison *comparison)
{
    vector_each(patch, &comparison->image->plans.installed.patches) {
        uint8_t bytes[PATCH_MAX_LENGTH];
        for (size_t i = stub_site_bytes(patch, bytes); i-- > 0;)
            vector_push(&comparison->patched, patch_address(patch) + i);
        for (size_t i = stub_island_bytes(patch, bytes); i-- > 0;)
            vector_push(&comparison->patched, patch_island(patch) + i);
        for (size_t i = stub_hop_bytes(patch, bytes); i-- > 0;)
            vector_push(&comparison->patched, patch_hop(patch) + i);
    }
    addresses_sort(&comparison->patched);
}

static bool is_as_in_file(struct file_comparison *comparison, uint64_t address, size_t size)
{
    const struct image *image = comparison->image;
    const uint8_t *bytes = module_bytes(image->module, address - image->bias, size);
    if (!bytes || editor_matches(&comparison->editor, address, bytes, size))
        return bytes != NULL;
    if (!comparison->patched.count)
        list_patched_bytes(comparison);
    for (size_t i = 0; i < size; i++)
        if (!editor_matches(&comparison->editor, address + i, bytes + i, 1) &&
            !addresses_contain(&comparison->patched, address + i))
            return false;
    return true;
}

static bool holds_handler(struct file_comparison *comparison, const struct patch *swap)
{
    const uint64_t entry = swap->site.start;
    const struct patch *old = plan_patch_at(&comparison->image->plans.installed, entry);
    return editor_matches(&comparison->editor, entry, &swap->handler, sizeof entry) ||
           (old && editor_matches(&comparison->editor, entry, &old->stub.start, sizeof entry));
}

static bool is_untouched(struct file_comparison *comparison, const struct patch *patch)
{
    if (patch->handler)
        return holds_handler(comparison, patch);
    const size_t size = max_u64(patch->site.end - patch->site.start,
                                window_patch_size(&patch->window) + patch->window.is_punned);
    return is_as_in_file(comparison, patch->site.start, size) &&
           (!patch_island(patch) || is_as_in_file(comparison, patch_island(patch), JUMP_LENGTH)) &&
           (!patch_hop(patch) || is_as_in_file(comparison, patch_hop(patch), SHORT_JUMP_LENGTH));
}

bool conflicts_with_code(struct process *process)
{
    bool found = false;
    process_each_image(image, process) {
        struct file_comparison comparison = {.image = image, .editor.memory = process->memory};
        vector_each(patch, &image->plans.next.patches) {
            if (patch->is_installed || image->is_gone || is_untouched(&comparison, patch))
                continue;
            spec_bar_patch(
                &image->spec, patch,
                "the code there is not that of the file, so something else has patched it");
            tail_calls_forget_all(process);
            found = true;
        }
        vector_deinit(&comparison.patched);
    }
    return found;
}
