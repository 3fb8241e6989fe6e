#include "trace/sources/call_coverage.h"

#include "base/clock.h"
#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"
#include "trace/match/enable.h"
#include "trace/patch/code.h"
#include "trace/patch/replan.h"

#include <inttypes.h>
#include <string.h>

#define LOOK_INTERVAL (250 * MILLISECOND)
#define STOPS "syscall probes stop process %d twice at every system call"

struct process_coverage {
    bool is_whole;
    uint64_t suspect; // a file's code that was in no image at the last look, or 0
};

struct lookout {
    uint64_t next_look;
    size_t looks; // at each process in turn
    bool has_told;
};

PRIVATE_DATA(process, struct process_coverage, coverage_of)
PRIVATE_DATA(tracer, struct lookout, lookout_of)

bool call_coverage_is_whole(const struct process *process)
{
    return coverage_of(process)->is_whole;
}

static bool hooks_every_site(const struct process *process)
{
    process_each_image(image, process) {
        const struct missed_call *missed = &image->spec.missed_call;
        if (!missed->reason || image->is_gone)
            continue;
        if (tracer_is_first_mention(process->tracer, (uintptr_t)image->module + missed->address))
            tracer_notify(
                process->tracer, STOPS ", since the one at %s`%#" PRIx64 " cannot be hooked: %s",
                process->pid, module_name(image->module), missed->address, missed->reason);
        return false;
    }
    return true;
}

// While the loader starts a program, it runs code of libraries that it has yet to announce.
void call_coverage_review(struct process *process)
{
    struct tracer *tracer = process->tracer;
    if (!tracer->hooked_calls)
        return;
    const char *why_no_jumps = replan_of(process)->why_no_jumps;
    if (why_no_jumps && tracer_is_first_mention(tracer, hash_string(why_no_jumps)))
        tracer_notify(tracer, STOPS ": %s", process->pid, why_no_jumps);
    coverage_of(process)->is_whole = !why_no_jumps && code_of(process)->native &&
                                     process->phase == PHASE_RUNNING &&
                                     !enable_is_pending(process) && hooks_every_site(process);
}

static bool is_known(const struct process *process, uint64_t address)
{
    return code_contains(process, address) || images_at(process, address);
}

// The kernel's own mappings have names in brackets.
static bool is_unscanned(const struct process *process, const struct mapping *mapping)
{
    const bool is_kernels = *mapping->path == '[' && !string_starts_with(mapping->path, "[anon") &&
                            strcmp(mapping->path, "[heap]") != 0;
    return mapping->executable && !is_kernels &&
           !(is_known(process, mapping->range.start) &&
             is_known(process, mapping->range.end - LEAST_PAGE_SIZE));
}

// A file may be a library that the loader is about to announce, so it must be seen twice.
static void look_at(struct process *process)
{
    struct process_coverage *coverage = coverage_of(process);
    SCOPED_MAPS struct maps maps = {0};
    if (process->is_gone || !coverage->is_whole || lookout_of(process->tracer)->has_told ||
        !maps_read(process_proc_id(process), &maps))
        return;
    const uint64_t suspect = coverage->suspect;
    coverage->suspect = 0;
    vector_each(mapping, &maps.mappings) {
        if (!is_unscanned(process, mapping))
            continue;
        if (mapping->inode && !mapping->shared && mapping->range.start != suspect) {
            coverage->suspect = coverage->suspect ?: mapping->range.start;
            continue;
        }
        lookout_of(process->tracer)->has_told = true;
        tracer_notify(process->tracer,
                      "process %d has code outside its modules, at %#" PRIx64
                      ", as a JIT does; any system call that this makes by itself, and not through "
                      "a library, is seen only with -x mode=breakpoint",
                      process->pid, mapping->range.start);
        return;
    }
}

uint64_t call_coverage_poll(struct tracer *tracer)
{
    if (!tracer->hooked_calls || !tracer->processes.count || lookout_of(tracer)->has_told)
        return NEVER;
    struct lookout *lookout = lookout_of(tracer);
    if (clock_now() >= lookout->next_look) {
        look_at(tracer->processes.items[lookout->looks++ % tracer->processes.count]);
        lookout->next_look = clock_now() + LOOK_INTERVAL;
    }
    return lookout->next_look;
}

static void look_last_at(struct process *process)
{
    coverage_of(process)->suspect = 0;
    look_at(process);
}

void call_coverage_on_exit(struct thread *thread)
{
    if (thread_is_last(thread, true))
        look_last_at(thread->process);
}

void call_coverage_finish(struct tracer *tracer)
{
    tracer_each_process(process, tracer)
        look_last_at(process);
}
