#include "trace/patch/resumers.h"

#include "trace/images/goroutines.h"
#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/linux/page_table.h"

enum {
    DEEPEST_HANDLER = 1 << 20, // bytes between a thread's stack pointer and a signal frame
    MOST_STACKS = 8,           // that one thread's nested handlers are spread over
    PREEMPTION_FRAMES = 2048,  // bytes that Go puts on a stack to preempt a goroutine
    MOST_MEMORY_SCANNED = 256 << 20,
};

// Where the signal frames that no thread is on may lead. Memory is searched for them once, and
// sonde sees each signal from then on. Most have long since returned.
struct interruptions {
    bool are_known;
    address_vector addresses;
};

PRIVATE_DATA(process, struct interruptions, interruptions_of, vector_deinit(&data->addresses))

void resumers_note_signal(const struct thread *thread)
{
    enum { MOST_KEPT = 4096 };
    struct interruptions *known = interruptions_of(thread->process);
    known->are_known &= known->addresses.count < MOST_KEPT;
    if (known->are_known &&
        !(known->addresses.count && vector_last(&known->addresses) == thread->context.cpu.pc))
        vector_push(&known->addresses, thread->context.cpu.pc);
}

static void scan_range(int memory, struct range range, interrupted_vector *frames)
{
    const size_t size = range.end - range.start;
    SCOPED_MEMORY uint64_t *words = memory_resize(NULL, size, 1);
    const size_t count = target_read(memory, range.start, words, size) / sizeof *words;
    struct interrupted frame;
    for (size_t i = 0; i + SIGNAL_FRAME_WORDS <= count; i++) {
        if (!signal_frame_parse(words + i, &frame))
            continue;
        frame.address = range.start + i * sizeof *words;
        vector_push(frames, frame);
    }
}

// Returns the range that it looked through.
static struct range scan_stack(int memory, const struct maps *maps, uint64_t sp,
                               interrupted_vector *frames)
{
    const struct mapping *mapping = maps_at(maps, sp);
    const uint64_t start = align_down(sp, sizeof sp);
    const size_t size = mapping ? min_u64(mapping->range.end - start, DEEPEST_HANDLER) : 0;
    scan_range(memory, (struct range){start, start + size}, frames);
    return (struct range){start, start + size};
}

// A handler on an alternate stack may have interrupted another on the ordinary one.
void resumers_signal_frames(const struct thread *thread, const struct maps *maps,
                            interrupted_vector *frames)
{
    const int memory = thread->process->memory;
    struct range scanned[MOST_STACKS];
    size_t next = frames->count, stacks = 0;
    scanned[stacks++] = scan_stack(memory, maps, context_sp(&thread->context), frames);
    for (; next < frames->count && stacks < MOST_STACKS; next++) {
        const uint64_t sp = frames->items[next].sp;
        bool is_new = true;
        for (size_t i = 0; i < stacks; i++)
            is_new &= !range_contains(scanned[i], sp);
        if (is_new)
            scanned[stacks++] = scan_stack(memory, maps, sp, frames);
    }
}

struct stack_switching {
    bool is_known, is_so;
};

PRIVATE_DATA(image, struct stack_switching, may_switch_stacks)

static bool switches_stacks(const struct image *image)
{
    uint64_t ignored;
    if (image_is_libc(image))
        return false;
    return image->is_loader && image->is_executable
               ? module_symbol(image->module, "makecontext", &ignored)
               : module_mentions(image->module, "makecontext");
}

// A handler that switches coroutines leaves its frame on a stack that no thread is using.
static bool may_preempt_coroutines(const struct process *process)
{
    const uint64_t harmless = signal_bit(SIGINT) | signal_bit(SIGTERM) | signal_bit(SIGHUP) |
                              signal_bit(SIGQUIT) | signal_bit(SIGCHLD) | signal_bit(SIGPIPE) |
                              signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGABRT) |
                              signal_bit(SIGFPE) | signal_bit(SIGILL) | signal_bit(SIGRTMIN - 1) |
                              signal_bit(SIGRTMIN - 2);
    struct proc_status status;
    if (!procfs_status(process_proc_id(process), &status) || !(status.caught & ~harmless))
        return false;
    process_each_image(image, process) {
        struct stack_switching *verdict = may_switch_stacks(image);
        if (!verdict->is_known)
            *verdict = (struct stack_switching){true, switches_stacks(image)};
        if (verdict->is_so && !image->is_gone)
            return true;
    }
    return false;
}

// Most of a thread's stack was never touched, and a frame is written whole.
static void scan_touched(int memory, struct page_table *table, struct range piece,
                         interrupted_vector *frames)
{
    for (struct range run; (run = page_table_next(table, piece, DEEPEST_HANDLER)).start < piece.end;
         piece.start = run.end)
        scan_range(memory, run, frames);
}

// The pieces overlap, so that each frame is whole in one of them.
static void scan_all_memory(const struct process *process, const struct maps *maps,
                            interrupted_vector *frames)
{
    _Static_assert(SIGNAL_FRAME_WORDS * sizeof(uint64_t) <= LEAST_PAGE_SIZE,
                   "they overlap by a page");
    SCOPED(page_table_close) struct page_table table;
    page_table_open(&table, process_proc_id(process));
    uint64_t budget = MOST_MEMORY_SCANNED;
    vector_each(mapping, &maps->mappings) {
        for (uint64_t at = mapping->range.start;
             mapping->writable && !mapping->shared && at < mapping->range.end && budget;
             at += DEEPEST_HANDLER - LEAST_PAGE_SIZE) {
            const struct range piece = {at, min_u64(at + DEEPEST_HANDLER, mapping->range.end)};
            scan_touched(process->memory, &table, piece, frames);
            budget -= min_u64(budget, piece.end - piece.start);
        }
    }
}

static bool is_in_new_window(const struct process *process, uint64_t address)
{
    const struct image *image = images_at(process, address);
    const struct patch *patch = image ? plan_patch_at(&image->plans.next, address) : NULL;
    return patch && !patch->is_installed && patch->window.count > 1;
}

static bool may_be_in_new_window(const struct process *process)
{
    const struct interruptions *known = interruptions_of(process);
    return !known->are_known ||
           vector_find(address, &known->addresses, is_in_new_window(process, *address));
}

// Returns false if it has left out some, which the next plans do not bear on.
static bool add_idle_frames(const struct process *process, const struct maps *maps,
                            interrupted_vector *frames)
{
    struct interruptions *known = interruptions_of(process);
    if (!may_be_in_new_window(process))
        return false;
    if (!may_preempt_coroutines(process))
        return true;
    scan_all_memory(process, maps, frames);
    known->are_known = true;
    known->addresses.count = 0;
    vector_each(frame, frames)
        vector_push(&known->addresses, frame->pc);
    addresses_sort(&known->addresses);
    return true;
}

// Go preempts by making the interrupted address look like a return address.
static void add_top_of_stack(int memory, uint64_t sp, address_vector *addresses)
{
    vector_reserve(addresses, addresses->count + PREEMPTION_FRAMES / sizeof sp);
    addresses->count +=
        target_read(memory, sp, addresses->items + addresses->count, PREEMPTION_FRAMES) / sizeof sp;
}

static void keep_code(const struct process *process, address_vector *addresses, size_t from)
{
    size_t kept = from;
    for (size_t i = from; i < addresses->count; i++)
        if (images_at(process, addresses->items[i]))
            addresses->items[kept++] = addresses->items[i];
    addresses->count = kept;
}

// Returns whether there are any.
static bool add_goroutines(const struct process *process, address_vector *addresses)
{
    enum { SAVED_SP_OFFSET = 56 }; // g.sched.sp, which Go's own assembly relies on
    SCOPED_VECTOR address_vector records = {0};
    goroutines_list(process, &records);
    vector_each(record, &records) {
        const size_t before = addresses->count;
        uint64_t sp;
        if (target_read_word(process->memory, *record + SAVED_SP_OFFSET, &sp))
            add_top_of_stack(process->memory, sp, addresses);
        keep_code(process, addresses, before);
    }
    return records.count;
}

void resumers_find(const struct process *process, struct resumers *resumers)
{
    if (resumers->are_found && (resumers->are_all || !may_be_in_new_window(process)))
        return;
    resumers_forget(resumers);
    resumers->are_found = true;
    address_vector *addresses = &resumers->addresses;
    SCOPED_MAPS struct maps maps = {0};
    SCOPED_VECTOR interrupted_vector frames = {0};
    maps_read(process_proc_id(process), &maps);
    const bool has_go = add_goroutines(process, addresses);
    process_each_thread(thread, process) {
        if (thread->state == THREAD_GONE)
            continue;
        resumers_signal_frames(thread, &maps, &frames);
        if (has_go)
            add_top_of_stack(process->memory, context_sp(&thread->context), addresses);
    }
    resumers->are_all = add_idle_frames(process, &maps, &frames);
    vector_each(frame, &frames) {
        vector_push(addresses, frame->pc);
        if (has_go)
            add_top_of_stack(process->memory, frame->sp, addresses);
    }
    addresses_sort(addresses);
}

void resumers_forget(struct resumers *resumers)
{
    vector_deinit(&resumers->addresses);
    *resumers = (struct resumers){0};
}
