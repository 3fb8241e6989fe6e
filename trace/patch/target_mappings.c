#include "trace/patch/target_mappings.h"

#include "trace/images/facts.h"
#include "trace/images/unwinding.h"
#include "trace/patch/blocks.h"
#include "trace/patch/code.h"
#include "trace/patch/growth.h"
#include "trace/patch/journal.h"
#include "trace/patch/replan.h"
#include "trace/patch/script_rules.h"
#include "trace/process/confinement.h"
#include "trace/process/doorbell.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { AMPLE_SIZE = 1 << 20 };

struct shared_globals {
    bool are_made;
    int file; // for further processes to map, or -1
};

PRIVATE_DATA(tracer, struct shared_globals, globals_of, if (data->are_made) release_fd(&data->file))
PRIVATE_DATA(process, struct engine_process *, engine_to_remove,
             if (*data) engine_remove_process(*data))

// Takes over the file.
static bool adopt_globals(struct tracer *tracer, int file, struct error *error)
{
    struct engine *engine = tracer->engine;
    struct engine_memory memory, own_arena;
    const bool has_globals = mapper_view(file, engine_globals_size(engine), &memory, error);
    if (!has_globals || !mapper_view(-1, engine_arena_size(engine, false), &own_arena, error)) {
        if (has_globals)
            munmap(memory.bytes, memory.size);
        release_fd(&file);
        return false;
    }
    *globals_of(tracer) = (struct shared_globals){true, file};
    return doorbell_open(tracer, engine_adopt_globals(engine, memory, own_arena), error);
}

bool target_mappings_ensure_globals(struct tracer *tracer, struct error *error)
{
    if (globals_of(tracer)->are_made)
        return true;
    int file = memfd_create("sonde", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(file, (off_t)engine_globals_size(tracer->engine)) ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        release_fd(&file);
    return adopt_globals(tracer, file, error);
}

// Chooses and journals addresses, of which only parts will be mapped.
static bool reserve(struct mapper *mapper, enum claim claim, size_t size)
{
    return mapper_find_claim(mapper, claim, size) && journal_update(mapper->process, mapper->error);
}

static void mark_muted_block(struct engine_memory arena)
{
    ((struct spare_page *)((uint8_t *)arena.bytes + JOURNAL_AREA_SIZE))->muted.mark = BLOCK_MUTED;
}

static bool map_arena(struct mapper *mapper, struct engine_memory *arena)
{
    const size_t size = engine_arena_size(mapper->process->tracer->engine, true);
    struct shared_file file;
    if (!mapper_create_file(mapper, size, &file))
        return false;
    bool mapped = mapper_view(file.ours, size, arena, mapper->error);
    if (mapped) {
        journal_share(mapper->process, arena->bytes);
        mark_muted_block(*arena);
        mapped = reserve(mapper, CLAIM_ARENA, size) && journal_map(mapper, file.theirs) &&
                 growth_map(mapper, false, file.theirs);
    }
    release_fd(&file.ours);
    mapper_close(mapper, file.theirs);
    return mapped;
}

// The first process makes the file itself, which takes fewer system calls than receiving it.
static bool map_globals(struct mapper *mapper)
{
    struct tracer *tracer = mapper->process->tracer;
    const size_t size = engine_globals_size(tracer->engine);
    struct shared_file file = {-1, globals_of(tracer)->file};
    bool mapped;
    if (mapper_of(mapper->process)->claims[CLAIM_GLOBALS].start)
        return true;
    if (globals_of(tracer)->are_made)
        mapped =
            mapper_send_file(mapper, file.ours, blocks_spare_page(mapper->process), &file.theirs);
    else if (mapper_create_file(mapper, size, &file))
        mapped = adopt_globals(tracer, file.ours, mapper->error);
    else
        return false;
    mapped =
        mapped && reserve(mapper, CLAIM_GLOBALS, size) && growth_map(mapper, true, file.theirs);
    mapper_close(mapper, file.theirs);
    return mapped;
}

static bool establish(struct process *process, struct engine_memory *arena, struct error *error)
{
    SCOPED(mapper_end) struct mapper mapper = {0};
    return growth_can_begin(process, error) && mapper_begin(&mapper, process, error) &&
           map_arena(&mapper, arena) && map_globals(&mapper) && code_map(&mapper);
}

static void catch_up(struct process *process, bool is_new)
{
    struct error reason;
    script_rules_prepare(process);
    if (code_of(process)->native && replan_may_jump(process) &&
        !growth_catch_up(process, is_new, &reason))
        replan_forbid_jumps(process, reason.text);
    // Where mremap is forbidden to probe code, sonde may soon lose it too, so the journal and the
    // shared code are given ample room now.
    if (replan_may_jump(process) && code_of(process)->native &&
        growth_of(process)->permit == PERMIT_NOTHING &&
        journal_extend(process, AMPLE_SIZE, &reason))
        code_extend_shared(
            process, mapper_of(process)->claims[CLAIM_SHARED_CODE].start + AMPLE_SIZE, &reason);
}

static void check_filters(struct process *process)
{
    struct error reason;
    if (replan_may_jump(process) && !confinement_check(process, &reason))
        replan_forbid_jumps(process, reason.text);
}

// Takes over the arena.
static void add_to_engine(struct process *process, struct engine_memory arena, bool is_ahead)
{
    if (!facts_of(process)->pid)
        facts_read(process);
    process->engine = *engine_to_remove(process) = engine_add_process(
        process->tracer->engine, arena,
        code_of(process)->native ? mapper_of(process)->claims[CLAIM_ARENA].start : 0,
        facts_of(process));
    catch_up(process, true);
    unwinding_update(process);
    process_each_held(thread, process)
        if (!is_ahead || block_finder_obstacle(thread) || block_finder_get(thread))
            blocks_give(thread);
}

bool target_mappings_ensure(struct process *process, bool is_ahead, struct error *error)
{
    struct tracer *tracer = process->tracer;
    struct engine_memory arena = {0};
    struct error reason;
    const bool has_new_filter = confinement_of(process)->verdict == FILTERS_UNCHECKED;
    check_filters(process);
    if (process->engine) {
        catch_up(process, has_new_filter);
        return true;
    }
    if (replan_may_jump(process) && !establish(process, &arena, &reason))
        replan_forbid_jumps(process, reason.text);
    if (!target_mappings_ensure_globals(tracer, error) ||
        (!journal_of(process)->shared &&
         !mapper_view(-1, engine_arena_size(tracer->engine, false), &arena, error)))
        return false;
    add_to_engine(process, arena, is_ahead);
    return true;
}

static bool is_part_of(struct range claim, const struct mapping *mapping)
{
    return range_contains(claim, mapping->range.start) && mapping->range.end <= claim.end &&
           string_starts_with(mapping->path, OWN_FILE_PREFIX) &&
           mapping->offset == mapping->range.start - claim.start;
}

// A parent can keep any mapping from its children, with madvise.
static bool has_inherited_mappings(const struct process *process, const struct maps *maps)
{
    const struct range arena = mapper_of(process)->claims[CLAIM_ARENA];
    const struct mapping *first = maps_at(maps, arena.start);
    return first && is_part_of(arena, first) &&
           !vector_find(code, &journal_of(process)->code,
                        code->start < code->end && !maps_at(maps, code->start));
}

// The first mapping has the journal's header and its current half. So wherever this is cut short,
// the child has a whole journal that lists what is in it.
static bool replace_arena(struct mapper *mapper, const struct maps *maps,
                          struct engine_memory *arena)
{
    const struct process *process = mapper->process;
    const size_t size = engine_arena_size(process->tracer->engine, true);
    struct shared_file file;
    if (!mapper_create_file(mapper, size, &file))
        return false;
    const bool has_view = journal_write_first(process, file.ours) &&
                          mapper_view(file.ours, size, arena, mapper->error);
    bool mapped = has_view;
    if (has_view)
        mark_muted_block(*arena);
    vector_each(mapping, &maps->mappings)
        if (mapped && is_part_of(mapper_of(process)->claims[CLAIM_ARENA], mapping))
            mapped = mapper_replace(mapper, mapping, file.theirs);
    if (has_view && !mapped)
        munmap(arena->bytes, arena->size);
    release_fd(&file.ours);
    mapper_close(mapper, file.theirs);
    return mapped;
}

bool target_mappings_separate(struct process *child)
{
    SCOPED_MAPS struct maps maps = {0};
    struct engine_memory arena;
    struct mapper mapper;
    struct error ignored; // starting afresh will fail in the same way
    if (!maps_read(child->pid, &maps) || !has_inherited_mappings(child, &maps))
        return false;
    journal_tell_front(child);
    const bool is_replaced =
        mapper_begin(&mapper, child, &ignored) && replace_arena(&mapper, &maps, &arena);
    mapper_end(&mapper);
    if (!is_replaced)
        return false;
    journal_take_over(child, arena.bytes);
    check_filters(child);
    add_to_engine(child, arena, false);
    return true;
}
