#include "trace/patching/foothold.h"

#include "trace/control/doorbell.h"
#include "trace/control/process.h"
#include "trace/patching/code.h"
#include "trace/patching/confinement.h"
#include "trace/patching/facts.h"
#include "trace/patching/journal.h"
#include "trace/patching/mapper.h"
#include "trace/patching/nesting.h"
#include "trace/patching/plan.h"
#include "trace/unwinding.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include <unistd.h>

enum { SHARED_CODE_SIZE = 32 << 20 };

// The rest of the arena's reserved part, after the journal.
struct spare_page {
    uint8_t scratch[PAGE_BYTES / 2]; // for injected calls
    struct block_head muted;
    struct block_head trapping; // for a thread that the arena had no room for
};

static uint64_t spare_page(const struct foothold *foothold)
{
    return foothold->arena.start + JOURNAL_AREA_SIZE;
}

uint64_t foothold_muted_block(const struct foothold *foothold)
{
    return spare_page(foothold) + offsetof(struct spare_page, muted);
}

// A file of -1 gives memory that no target will share.
static bool view(int file, size_t size, struct engine_memory *memory, struct error *error)
{
    const int flags = MAP_NORESERVE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    *memory =
        (struct engine_memory){mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0), size};
    return memory->bytes != MAP_FAILED ||
           error_set_errno(error, "cannot reserve %zu MB for buffers; lower the size options",
                           size >> 20);
}

// Takes over the file.
static bool adopt_globals(struct session *session, int file, struct error *error)
{
    struct engine *engine = session->engine;
    struct engine_memory memory;
    if (!view(file, engine_globals_size(engine), &memory, error)) {
        release_fd(&file);
        return false;
    }
    session->globals_file = file;
    session->signals = engine_adopt_globals(engine, memory);
    session->doorbell = doorbell_create(session->signals, error);
    return session->doorbell != NULL;
}

bool foothold_ensure_globals(struct session *session, struct error *error)
{
    if (session->signals)
        return true;
    int file = memfd_create("sonde", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(file, (off_t)engine_globals_size(session->engine)) ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        release_fd(&file);
    return adopt_globals(session, file, error);
}

// `place` is in the foothold, and so in the journal from before the mapping is made.
static bool map_journaled(struct mapper *mapper, struct range *place, size_t size,
                          struct range near, int descriptor)
{
    if (mapper_find_room(mapper, size, near, place) &&
        journal_update(mapper->process, mapper->error) && mapper_map(mapper, *place, descriptor))
        return true;
    if (!mapper->locks_memory) // else its first page may be there
        *place = (struct range){0, 0};
    return false;
}

static bool map_arena(struct mapper *mapper, struct engine_memory *arena)
{
    struct foothold *foothold = &mapper->process->foothold;
    const size_t size = engine_arena_size(mapper->process->session->engine);
    struct shared_file file;
    if (!mapper_create_file(mapper, size, &file))
        return false;
    bool mapped = view(file.ours, size, arena, mapper->error);
    if (mapped) {
        foothold->reserved = arena->bytes;
        ((struct spare_page *)(foothold->reserved + JOURNAL_AREA_SIZE))->muted.mark = BLOCK_MUTED;
        mapped = map_journaled(mapper, &foothold->arena, size, (struct range){0, 0}, file.theirs);
    }
    release_fd(&file.ours);
    mapper_close(mapper, file.theirs);
    return mapped;
}

// The first process makes the file itself, which takes fewer system calls than receiving it.
static bool map_globals(struct mapper *mapper)
{
    struct session *session = mapper->process->session;
    struct foothold *foothold = &mapper->process->foothold;
    const size_t size = engine_globals_size(session->engine);
    struct shared_file file = {-1, session->globals_file};
    bool mapped;
    if (foothold->globals.start)
        return true;
    if (session->signals)
        mapped = mapper_send_file(mapper, file.ours, spare_page(foothold), &file.theirs);
    else if (mapper_create_file(mapper, size, &file))
        mapped = adopt_globals(session, file.ours, mapper->error);
    else
        return false;
    mapped = mapped &&
             map_journaled(mapper, &foothold->globals, size, (struct range){0, 0}, file.theirs);
    mapper_close(mapper, file.theirs);
    return mapped;
}

static struct region *map_region(struct mapper *mapper, struct range near, size_t size)
{
    struct region *region = memory_zeroed(sizeof *region);
    vector_push(&mapper->process->foothold.regions, region);
    if (!map_journaled(mapper, &region->range, size, near, -1)) {
        region->promised = size;
        return NULL;
    }
    region->unwritten.origin = region->range.start;
    return region;
}

struct region *foothold_add_region(struct process *process, struct range near, size_t size,
                                   struct error *error)
{
    struct mapper mapper;
    if (!mapper_begin(&mapper, process, error))
        return NULL;
    struct region *region = map_region(&mapper, near, size);
    mapper_end(&mapper);
    return region;
}

static bool map_shared_code(struct mapper *mapper)
{
    struct foothold *foothold = &mapper->process->foothold;
    foothold->shared = map_region(mapper, (struct range){0, 0}, SHARED_CODE_SIZE);
    if (!foothold->shared)
        return false;
    park_emit(&foothold->shared->unwritten);
    foothold->park =
        (struct range){foothold->shared->range.start, asm_here(&foothold->shared->unwritten)};
    foothold->native = native_create(mapper->process->session->engine, foothold->globals.start,
                                     foothold->arena.start);
    return true;
}

static bool map_room_for_stubs(struct mapper *mapper)
{
    vector_each(image, &mapper->process->images) {
        const size_t size = code_room_lacking(mapper->process, *image);
        if (size && !map_region(mapper, (*image)->extent, size))
            return false;
    }
    return true;
}

// Taking most of what is left under a limit would make the target's own allocations fail.
static bool has_address_space(const struct process *process, struct error *error)
{
    const struct engine *engine = process->session->engine;
    const uint64_t needed =
        engine_arena_size(engine) + engine_globals_size(engine) + SHARED_CODE_SIZE;
    const pid_t tid = process_proc_id(process);
    struct proc_status status;
    procfs_status(tid, &status);
    return status.mapped_bytes + 2 * needed <= procfs_address_space_limit(tid) ||
           error_set(error, "it is close to its limit on address space; raise that (prlimit --as)");
}

static bool establish(struct process *process, struct engine_memory *arena, struct error *error)
{
    struct mapper mapper;
    if (!has_address_space(process, error) || !mapper_begin(&mapper, process, error))
        return false;
    const bool done = map_arena(&mapper, arena) && map_globals(&mapper) &&
                      map_shared_code(&mapper) && map_room_for_stubs(&mapper);
    mapper_end(&mapper);
    return done;
}

bool foothold_ensure(struct process *process, struct error *error)
{
    struct session *session = process->session;
    struct engine_memory arena = {0};
    struct error reason;
    if (plan_may_jump(process))
        confinement_check(process);
    if (process->engine)
        return true;
    if (plan_may_jump(process) && !establish(process, &arena, &reason))
        plan_forbid_jumps(process, reason.text);
    if (!foothold_ensure_globals(session, error) ||
        (!process->foothold.reserved &&
         !view(-1, engine_arena_size(session->engine), &arena, error)))
        return false;
    if (!process->facts.pid)
        facts_read(process);
    process->engine = engine_add_process(
        session->engine, arena, process->foothold.native ? process->foothold.arena.start : 0,
        &process->facts);
    unwinding_update(process);
    vector_each(thread, &process->threads)
        if ((*thread)->state == THREAD_HELD)
            foothold_give_block(*thread);
    return true;
}

void foothold_deinit(struct foothold *foothold)
{
    vector_each(region, &foothold->regions) {
        asm_deinit(&(*region)->unwritten);
        vector_deinit(&(*region)->stubs);
        free(*region);
    }
    vector_deinit(&foothold->regions);
    if (foothold->native)
        native_destroy(foothold->native);
}

struct engine_thread *foothold_guest_block(struct thread *guest)
{
    struct engine *engine = guest->process->session->engine;
    struct process_facts facts = guest->process->facts;
    struct engine_memory arena;
    struct error error;
    if (guest->guest_engine || !view(-1, engine_arena_size(engine), &arena, &error))
        return guest->guest_block;
    memmove(facts.ancestors + 1, facts.ancestors, sizeof facts.ancestors - sizeof *facts.ancestors);
    facts.ancestors[0] = facts.pid;
    facts.pid = guest->tid;
    guest->guest_engine = engine_add_process(engine, arena, 0, &facts);
    unwinding_update(guest->process);
    return guest->guest_block = engine_add_thread(guest->guest_engine, guest->tid, false);
}

void foothold_give_block(struct thread *thread)
{
    struct process *process = thread->process;
    const struct foothold *foothold = &process->foothold;
    const uint64_t present = context_block(&thread->context);
    if (process->engine && !thread->block) {
        thread->block = engine_add_thread(process->engine, thread->tid, thread->is_guest);
        nesting_locate_stack(thread);
    }
    if (present && !range_contains(foothold->arena, present)) {
        if (!process->is_leaving && !process->journal_is_inherited)
            plan_forbid_jumps(process,
                              "it uses the " BLOCK_REGISTER_NAME " register, which jumps need");
        return;
    }
    if (!foothold->native || !thread->block)
        return;
    const uint64_t address = engine_thread_address(thread->block);
    const uint64_t wanted =
        address ? address : spare_page(foothold) + offsetof(struct spare_page, trapping);
    if (present != wanted)
        thread_point_at_block(thread, wanted);
}
