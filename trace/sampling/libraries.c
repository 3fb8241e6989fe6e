#include "trace/sampling/libraries.h"

#include "base/clock.h"
#include "trace/patching/images.h"

// Reading the mappings holds up the target's mmap, and compiled code suggests it at every sample.
// So looks that find nothing get only this part of the time.
enum { TIME_SHARE = 200 };
#define LONGEST_TRUST (250 * MILLISECOND)

// Nothing in them was patched. Left to the plans, they would have every thread stopped.
static size_t drop_gone_images(struct process *process)
{
    const size_t before = process->images.count;
    process->images.count = 0;
    for (size_t i = 0; i < before; i++) {
        struct image *image = process->images.items[i];
        if (image->is_gone)
            image_destroy(image);
        else
            process->images.items[process->images.count++] = image;
    }
    return before - process->images.count;
}

bool libraries_look(struct process *process)
{
    const uint64_t start = clock_now();
    const size_t before = process->images.count;
    if (process->session->needs_processes || process->is_holding || process->is_gone ||
        process->journal.length || start < process->libraries.earliest_look)
        return false;
    images_scan(process);
    const bool has_grown = process->images.count > before;
    const bool has_changed = drop_gone_images(process) || has_grown;
    const uint64_t end = clock_now();
    const uint64_t rest = has_changed ? 0 : min_u64((end - start) * TIME_SHARE, SECOND);
    process->libraries.earliest_look = end + rest;
    process->libraries.latest_look = end + LONGEST_TRUST;
    return has_changed;
}

void libraries_note_change(struct process *process)
{
    process->libraries.latest_look = 0;
}

void libraries_refresh(struct process *process)
{
    if (clock_now() >= process->libraries.latest_look)
        libraries_look(process);
}
