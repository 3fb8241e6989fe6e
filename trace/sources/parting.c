#include "trace/sources/parting.h"

#include "base/clock.h"
#include "trace/images/images.h"
#include "trace/images/unwinding.h"
#include "trace/linux/activity.h"
#include "trace/patch/journal.h"
#include "trace/sources/sources.h"

#include <string.h>
#include <sys/syscall.h>

PRIVATE_DATA(tracer, struct parting_watcher, watcher_of)
PRIVATE_DATA(process, bool, was_seen)

void parting_watch(struct tracer *tracer, struct parting_watcher watcher)
{
    *watcher_of(tracer) = watcher;
}

static bool is_in_exec(pid_t tid)
{
    struct blockage blockage;
    return activity_read_blockage(tid, &blockage) &&
           (blockage.system_call == SYS_execve || blockage.system_call == SYS_execveat);
}

// At an exit the other threads have been killed, but may not have come to their last stops. Fails
// if this is the one that has killed them, by an exec.
static bool add_thread(struct parting *parting, const struct thread *thread, uint64_t deadline)
{
    const struct timespec moment = clock_timespec(100 * MICROSECOND);
    struct thread_context context = {0};
    vector_push(&parting->threads,
                {thread->tid, .thread_pointer = thread->context.cpu.thread_pointer});
    while (!context_load(thread->tid, &context)) {
        if (is_in_exec(thread->tid))
            return false;
        if (clock_now() >= deadline)
            return true;
        nanosleep(&moment, NULL);
    }
    struct parting_thread *added = &vector_last(&parting->threads);
    added->sp = context_sp(&context);
    added->thread_pointer = context.cpu.thread_pointer;
    memcpy(added->registers, context.cpu.general, sizeof context.cpu.general);
    for (unsigned i = 0; i < VECTOR_WORDS; i++)
        context_read_vector_word(thread->tid, i, &added->registers[REG_COUNT + i]);
    return true;
}

// To read a device's memory may change it.
static bool may_hold_data(const struct mapping *mapping)
{
    const char *path = mapping->path;
    const bool is_device = string_starts_with(path, "/dev/") &&
                           !string_starts_with(path, "/dev/zero") &&
                           !string_starts_with(path, "/dev/shm/");
    return mapping->readable && (mapping->writable || !mapping->inode) && !is_device &&
           !string_starts_with(path, "[v") && !string_starts_with(path, "anon_inode:");
}

// The kernel joins the end of a module's globals to any anonymous memory that follows.
static void add_regions(struct process *process, const struct maps *maps, struct parting *parting)
{
    const struct unwinder unwinder = unwinder_of(process, NULL);
    vector_each(mapping, &maps->mappings) {
        if (!may_hold_data(mapping) || journal_owns_mapping(process, mapping))
            continue;
        struct range rest = mapping->range;
        const struct image *image = images_at(process, rest.start);
        if (image) {
            const uint64_t end =
                module_next_stretch(image->module, rest.start - image->bias).end + image->bias;
            rest.start =
                min_u64(min_u64(end, align_up(image->extent.end, sizeof(uint64_t))), rest.end);
            vector_push(&parting->regions,
                        {{mapping->range.start, rest.start},
                         image_is_libc(image) ? REGION_LIBC_GLOBALS : REGION_GLOBALS,
                         unwind_locate(&unwinder, mapping->range.start)});
        }
        const bool is_break = strcmp(mapping->path, "[heap]") == 0 && !image;
        const enum region_kind kind = strcmp(mapping->path, "[stack]") == 0 ? REGION_MAIN_STACK
                                      : is_break                            ? REGION_BREAK
                                                                            : REGION_ANONYMOUS;
        struct region *last = parting->regions.count ? &vector_last(&parting->regions) : NULL;
        if (last && kind == REGION_BREAK && last->kind == kind && last->range.end == rest.start)
            last->range.end = rest.end;
        else if (rest.start < rest.end)
            vector_push(&parting->regions, {rest, .kind = kind});
    }
}

static void look(struct process *process, pid_t tid)
{
    const struct parting_watcher *watcher = watcher_of(process->tracer);
    if (!watcher->look || !process->engine || *was_seen(process))
        return;
    *was_seen(process) = true;
    const uint64_t deadline = clock_now() + SECOND / 5;
    struct parting parting = {process->pid, tid, process->memory, .engine = process->engine};
    SCOPED_MAPS struct maps maps = {0};
    bool is_ending = true;
    process_each_thread(thread, process)
        if (is_ending && thread->state != THREAD_GONE && !thread->is_guest)
            is_ending = add_thread(&parting, thread, deadline);
    if (is_ending) {
        maps_read(tid, &maps);
        add_regions(process, &maps, &parting);
        watcher->look(watcher->context, &parting);
    }
    vector_deinit(&parting.threads);
    vector_deinit(&parting.regions);
}

static void on_leave(struct process *process)
{
    look(process, process_proc_id(process));
}

// A thread that ends in any other way than by its own exit(2) takes the rest with it.
static void on_thread_exit(struct thread *thread, int status)
{
    (void)status;
    if (watcher_of(thread->process->tracer)->look && !thread->is_guest &&
        (thread->context.system_call != SYS_exit || thread_is_last(thread, false)))
        look(thread->process, thread->tid);
}

const struct event_source parting_source = {.on_leave = on_leave, .on_exit = on_thread_exit};
