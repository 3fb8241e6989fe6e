#include "trace/patch/growth.h"

#include "trace/patch/code.h"
#include "trace/patch/journal.h"
#include "trace/patch/replan.h"
#include "trace/process/confinement.h"
#include "trace/process/hold.h"

#include <linux/capability.h>
#include <sys/syscall.h>

enum {
    // Of the address space that RLIMIT_AS leaves, sonde takes at most 1/SHARE, and starts only if
    // its least mappings take at most 1/SHARE_AT_FIRST.
    SHARE = 16,
    SHARE_AT_FIRST = 4,
    SPARE_BLOCKS = 3,
    AMPLE_THREADS = 4096,
};

READABLE_DATA(process, struct zone_growth, growth_of, own_growth)

static struct zone_needs needs_of(const struct process *process, enum zone_id id, size_t threads)
{
    return engine_zone_needs(process->tracer->engine, id, threads);
}

static uint64_t zone_start(const struct process *process, struct zone_needs needs)
{
    return mapper_of(process)->claims[needs.is_global ? CLAIM_GLOBALS : CLAIM_ARENA].start +
           needs.offset;
}

// What the limit leaves, if the zones are not counted.
static uint64_t room_left(const struct process *process, const struct proc_status *status)
{
    const uint64_t limit = procfs_soft_limit(process_proc_id(process), "Max address space");
    const uint64_t ours = process->engine ? engine_mapped_size(process->engine) : 0;
    const uint64_t theirs = status->mapped_bytes - min_u64(ours, status->mapped_bytes);
    return limit - min_u64(theirs, limit);
}

bool growth_can_begin(const struct process *process, struct error *error)
{
    struct proc_status status;
    uint64_t needed = 0;
    procfs_status(process_proc_id(process), &status);
    for (enum zone_id id = 0; id < ZONE_COUNT; id++)
        needed += needs_of(process, id, process->threads.count + SPARE_BLOCKS).least;
    return needed <= room_left(process, &status) / SHARE_AT_FIRST ||
           error_set(error, "it is close to its limit on address space; raise that (prlimit --as)");
}

bool growth_map(struct mapper *mapper, bool are_global, int descriptor)
{
    struct process *process = mapper->process;
    if (!are_global)
        own_growth(process)->permit = PERMIT_UNLOCK_AND_REMAP; // filters can only lower it
    for (enum zone_id id = 0; id < ZONE_COUNT; id++) {
        const struct zone_needs needs =
            needs_of(process, id, process->threads.count + SPARE_BLOCKS);
        const uint64_t start = zone_start(process, needs);
        if (needs.is_global != are_global || !needs.least)
            continue;
        if (!mapper_map(mapper, (struct range){start, start + needs.least}, descriptor,
                        needs.offset))
            return false;
        own_growth(process)->mapped[id] = needs.least;
    }
    return true;
}

void growth_inherit(struct process *child, const struct process *parent)
{
    own_growth(child)->permit = own_growth(parent)->permit;
}

// Probe code may have extended a zone, or the parent's may have, and only the kernel can be trusted
// to say how far.
static void measure_zones(struct process *process)
{
    SCOPED_MAPS struct maps maps = {0};
    maps_read(process_proc_id(process), &maps);
    for (enum zone_id id = 0; id < ZONE_COUNT; id++) {
        const struct zone_needs needs = needs_of(process, id, 0);
        const uint64_t start = zone_start(process, needs);
        const struct mapping *mapping = maps_at(&maps, start);
        const bool is_ours = mapping && string_starts_with(mapping->path, OWN_FILE_PREFIX);
        own_growth(process)->mapped[id] =
            is_ours ? min_u64(mapping->range.end - start, needs.size) : 0;
        engine_set_mapped(process->engine, id, own_growth(process)->mapped[id]);
    }
}

static enum growth_permit permit_under(const struct process *process, const struct filter *filters)
{
    if (!confinement_would_allow(process, filters, SYS_mremap))
        return PERMIT_NOTHING;
    return confinement_would_allow(process, filters, SYS_munlock) ? PERMIT_UNLOCK_AND_REMAP
                                                                  : PERMIT_REMAP;
}

// Lowers the permit to what every thread may do. Guests do not count, since they run no probe code.
static void settle_permit(struct process *process)
{
    struct zone_growth *growth = own_growth(process);
    const struct filter *judged = NULL;
    process_each_held(thread, process) {
        if (thread->is_guest || confinement_of_thread(thread)->newest == judged)
            continue;
        judged = confinement_of_thread(thread)->newest;
        growth->permit = min_u64(growth->permit, permit_under(process, judged));
    }
}

void growth_review(struct process *process, const struct proc_status *status)
{
    struct zone_growth *growth = own_growth(process);
    if (!code_of(process)->native || !process->engine)
        return;
    // Under a filter that sonde cannot read, munlock is not risked unless some memory is locked.
    const bool spares_unlock =
        process->tracer->settings.trust_seccomp && status->seccomp_mode && !status->locked_bytes;
    growth->allowance = room_left(process, status) / SHARE;
    growth->is_out_of_blocks = false;
    engine_set_growth(process->engine,
                      spares_unlock ? min_u64(growth->permit, PERMIT_REMAP) : growth->permit,
                      growth->allowance);
}

static void review_now(struct process *process)
{
    struct proc_status status;
    if (procfs_status(process_proc_id(process), &status))
        growth_review(process, &status);
}

bool growth_minds_filters(struct thread *thread, const struct filter *filters)
{
    struct zone_growth *growth = own_growth(thread->process);
    const enum growth_permit permit = permit_under(thread->process, filters);
    if (thread->is_guest || permit >= growth->permit)
        return false;
    growth->permit = permit;
    review_now(thread->process);
    return growth->has_new_permit = true;
}

// `own` is begun only if it is needed.
static bool extend_zone(struct process *process, struct mapper *own, enum zone_id id, uint64_t size,
                        struct error *error)
{
    uint64_t *mapped = &own_growth(process)->mapped[id];
    const uint64_t start = zone_start(process, needs_of(process, id, 0));
    if (size <= *mapped)
        return true;
    if ((!own->process && !mapper_begin(own, process, error)) ||
        !mapper_extend(own, (struct range){start, start + *mapped}, start + size))
        return false;
    engine_set_mapped(process->engine, id, *mapped = size);
    return true;
}

// Where probe code may not extend the zones, sonde maps all that they may come to need. Its own
// calls may be forbidden from now on too, so that includes blocks for many more threads.
static void provide_amply(struct process *process, struct mapper *own)
{
    const struct zone_growth *growth = own_growth(process);
    const size_t threads = max_u64(
        growth->mapped[ZONE_BLOCKS] / needs_of(process, ZONE_BLOCKS, 1).least, AMPLE_THREADS);
    const uint64_t most = align_down(growth->allowance / ZONE_COUNT, LARGEST_PAGE_SIZE);
    struct error ignored; // probe code counts what it has to do without
    for (enum zone_id id = 0; growth->permit == PERMIT_NOTHING && id < ZONE_COUNT; id++)
        extend_zone(process, own, id, min_u64(needs_of(process, id, threads).ample, most),
                    &ignored);
}

bool growth_catch_up(struct process *process, bool is_new, struct error *error)
{
    SCOPED(mapper_end) struct mapper own = {0};
    if (is_new || own_growth(process)->has_new_permit) {
        own_growth(process)->has_new_permit = false;
        measure_zones(process);
        settle_permit(process);
        review_now(process);
        provide_amply(process, &own);
    }
    for (enum zone_id id = 0; id < ZONE_COUNT; id++) {
        const struct zone_needs needs = needs_of(process, id, 0);
        const uint64_t roomy = align_up(needs.least + needs.least / 2, LARGEST_PAGE_SIZE);
        if (needs.least > own_growth(process)->mapped[id] &&
            !extend_zone(process, &own, id, min_u64(roomy, needs.size), error))
            return false;
    }
    return true;
}

// The kernel compares the limit with all that is mapped, whether or not that is in memory.
bool growth_prevents_locking(const struct thread *thread)
{
    const uint64_t limit = procfs_soft_limit(thread->tid, "Max locked memory");
    SCOPED_MAPS struct maps maps = {0};
    struct proc_status status;
    if (!procfs_status(thread->tid, &status) || status.capabilities >> CAP_IPC_LOCK & 1 ||
        status.mapped_bytes <= limit || !maps_read(thread->tid, &maps))
        return false;
    uint64_t own = 0;
    vector_each(mapping, &maps.mappings)
        if (string_starts_with(mapping->path, OWN_FILE_PREFIX))
            own += mapping->range.end - mapping->range.start;
    vector_each(range, &journal_of(thread->process)->code) {
        const struct mapping *code = maps_at(&maps, range->start);
        own += code ? code->range.end - code->range.start : 0;
    }
    return status.mapped_bytes - min_u64(own, status.mapped_bytes) <= limit;
}

bool growth_holds_for_block(struct thread *thread)
{
    struct process *process = thread->process;
    struct zone_growth *growth = own_growth(process);
    if (thread->block || !process->engine || !code_of(process)->native ||
        growth->is_out_of_blocks || replan_of(process)->why_no_jumps || process->is_leaving ||
        engine_has_spare_block(process->engine))
        return false;
    growth->wants_blocks = true;
    thread_want_pause(thread, true);
    thread_hold(thread);
    return true;
}

static void extend_blocks(struct process *process)
{
    struct zone_growth *growth = own_growth(process);
    SCOPED(mapper_end) struct mapper own = {0};
    struct error ignored; // the hits of threads with no block are counted
    review_now(process);
    const size_t count = engine_block_count(process->engine);
    const uint64_t wanted = needs_of(process, ZONE_BLOCKS, count + count / 2 + SPARE_BLOCKS).least;
    const uint64_t others = engine_mapped_size(process->engine) - growth->mapped[ZONE_BLOCKS];
    const uint64_t allowed = growth->allowance - min_u64(others, growth->allowance);
    extend_zone(process, &own, ZONE_BLOCKS, min_u64(wanted, align_down(allowed, LARGEST_PAGE_SIZE)),
                &ignored);
    provide_amply(process, &own);
    growth->is_out_of_blocks = !engine_has_spare_block(process->engine);
}

static bool is_held_for_block(const struct thread *thread)
{
    return thread->state == THREAD_HELD && !thread->block && !thread->halt;
}

// The end of a hold releases such threads too, and they ask again.
void growth_provide_blocks(struct process *process)
{
    if (!own_growth(process)->wants_blocks || process->is_gone || hold_of(process)->is_on)
        return;
    bool is_awaited = false;
    process_each_thread(thread, process)
        is_awaited |= is_held_for_block(thread);
    if (is_awaited && !engine_has_spare_block(process->engine))
        extend_blocks(process);
    own_growth(process)->wants_blocks = false;
    process_each_thread(thread, process)
        if (is_held_for_block(thread))
            thread_release(thread);
}
