#include "trace/images/unwinding.h"

#include "lang/engine/engine.h"
#include "probes/interpreters/recognise.h"
#include "probes/unwind/table.h"
#include "trace/images/images.h"
#include "trace/linux/procfs.h"

#include <string.h>
#include <unistd.h>

struct unwind_tables {
    struct symbolizer *symbolizer;
    struct map tables; // by module
    uint64_t generation;
    struct unwind_map draft;
    struct unwind_cache cache;
};

struct process_unwinding {
    struct unwind_map *map; // NULL until a stack is wanted
    bool is_wanted;         // for call trees, though the program may not use stacks
    struct script_runtimes scripts;
    uint64_t scripts_identity;
};

PRIVATE_DATA(tracer, struct unwind_tables, tables_of)
PRIVATE_DATA(process, struct process_unwinding, unwinding_of, free(data->map))
PRIVATE_DATA(image, bool, has_no_interpreter)

struct symbolizer *unwinding_open(struct tracer *tracer)
{
    return tables_of(tracer)->symbolizer = symbolizer_create();
}

void unwinding_close(struct tracer *tracer)
{
    struct unwind_tables *unwinding = tables_of(tracer);
    symbolizer_destroy(unwinding->symbolizer);
    map_each(table, &unwinding->tables)
        free(table->value);
    map_deinit(&unwinding->tables);
}

static bool may_have_interpreter(const struct image *image)
{
    return !image->is_gone && !*has_no_interpreter(image);
}

// Changes whenever a module comes, or one with an interpreter goes.
static uint64_t identify_candidates(const struct process *process)
{
    uint64_t identity[3] = {0};
    process_each_image(image, process) {
        if (!may_have_interpreter(image))
            continue;
        identity[1] = (uintptr_t)image->module;
        identity[2] = image->bias;
        identity[0] = hash_bytes(identity, sizeof identity);
    }
    return identity[0];
}

const struct script_runtimes *scripts_of(struct process *process)
{
    if (identify_candidates(process) == unwinding_of(process)->scripts_identity)
        return &unwinding_of(process)->scripts;
    unwinding_of(process)->scripts = (struct script_runtimes){0};
    process_each_image(image, process) {
        SCOPED_TEXT struct text note = {0};
        if (may_have_interpreter(image))
            *has_no_interpreter(image) = !interpreters_recognise(
                image->module, image->bias, &unwinding_of(process)->scripts, &note);
        if (note.length && tracer_is_first_mention(process->tracer, hash_string(note.bytes)))
            tracer_notify(process->tracer, "%s", text_string(&note));
    }
    unwinding_of(process)->scripts_identity = identify_candidates(process);
    return &unwinding_of(process)->scripts;
}

static const struct unwind_table *table_of(struct unwind_tables *unwinding, struct module *module)
{
    struct unwind_table *table = map_get(&unwinding->tables, (uintptr_t)module);
    if (!table) {
        table = unwind_table_build(module);
        map_put(&unwinding->tables, (uintptr_t)module, table);
    }
    return table;
}

static uint32_t add_space(const struct process *process)
{
    enum { SLACK_SECONDS = 2 };
    struct proc_status status;
    struct timespec uptime;
    if (!procfs_status(process->pid, &status))
        return 0;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    const time_t after_boot =
        (time_t)procfs_stat_field(process->pid, STAT_START_TIME) / sysconf(_SC_CLK_TCK);
    const struct perf_map_owner owner = {status.own_pid, status.uid,
                                         time(NULL) - uptime.tv_sec + after_boot - SLACK_SECONDS};
    return symbolizer_add_space(tables_of(process->tracer)->symbolizer,
                                procfs_path(process_proc_id(process), "root/tmp").text, owner);
}

static int compare_modules(const void *a, const void *b)
{
    return compare_u64(((const struct unwind_module *)a)->start,
                       ((const struct unwind_module *)b)->start);
}

// The loader fills the holes of what it maps itself.
static void draft_image(struct unwind_tables *unwinding, const struct image *image)
{
    struct unwind_map *draft = &unwinding->draft;
    const uint64_t origin = image->bias + unwind_table_origin(image->module);
    const uint64_t end = min_u64(image->extent.end, origin + (UINT64_C(1) << FRAME_OFFSET_BITS));
    const uint32_t id = symbolizer_add_module(unwinding->symbolizer, image->module);
    for (uint64_t at = origin; id && at < end && draft->count < UNWIND_MOST_MODULES;) {
        struct range part = {at - image->bias, end - image->bias};
        if (image->is_loader || image->is_executable)
            part = module_next_stretch(image->module, part.start);
        const uint64_t start = max_u64(at, part.start + image->bias);
        at = min_u64(end, part.end + image->bias);
        if (at <= start)
            break;
        draft->modules[draft->count++] = (struct unwind_module){
            start, at, (uintptr_t)table_of(unwinding, image->module), id, start - origin};
    }
}

static void draft_map(struct unwind_tables *unwinding, const struct process *process)
{
    struct unwind_map *draft = &unwinding->draft;
    draft->count = 0;
    process_each_image(image, process)
        if (!image->is_gone)
            draft_image(unwinding, image);
    qsort(draft->modules, draft->count, sizeof *draft->modules, compare_modules);
}

// Its tables are given by their addresses in sonde.
static const struct unwind_map *map_of(struct process *process)
{
    struct unwind_tables *unwinding = tables_of(process->tracer);
    const struct unwind_map *draft = &unwinding->draft;
    if (!unwinding_of(process)->map) {
        unwinding_of(process)->map = memory_zeroed(sizeof *unwinding_of(process)->map);
        unwinding_of(process)->map->space = add_space(process);
    }
    struct unwind_map *map = unwinding_of(process)->map;
    draft_map(unwinding, process);
    const size_t size = draft->count * sizeof *draft->modules;
    if (!map->generation || map->count != draft->count ||
        memcmp(map->modules, draft->modules, size) != 0) {
        map->generation = ++unwinding->generation;
        map->count = draft->count;
        map->scripts = *scripts_of(process);
        memcpy(map->modules, draft->modules, size);
    }
    return map;
}

void unwinding_update(struct process *process)
{
    struct tracer *tracer = process->tracer;
    if (!tracer->engine || !(tracer->program->uses_stacks || unwinding_of(process)->is_wanted) ||
        process->is_leaving || process->is_gone)
        return;
    const struct unwind_map *map = map_of(process);
    if (process->pid == tracer->first_target)
        engine_set_first_unwind_map(tracer->engine, map);
    process_each_thread(thread, process)
        if (thread->guest_engine)
            engine_set_unwind_map(thread->guest_engine, map);
    if (!process->engine || engine_set_unwind_map(process->engine, map) ||
        !tracer_is_first_mention(tracer, (uintptr_t)tables_of(tracer)))
        return;
    tracer_notify(tracer,
                  "the unwind tables of process %d do not all fit in it, so some stacks may be "
                  "incomplete; -x mode=breakpoint has no such limit",
                  process->pid);
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    const struct memory_reader *memory = context;
    return memory->read(memory->context, address, word, sizeof *word) == sizeof *word;
}

struct unwinder unwinder_of(struct process *process, struct memory_reader *memory)
{
    return (struct unwinder){.map = map_of(process),
                             .tables_size = UINT64_MAX,
                             .cache = &tables_of(process->tracer)->cache,
                             .read = read_word,
                             .context = memory};
}

static struct stack_frame frame_at(const struct unwind_cursor *cursor)
{
    struct stack_frame frame = {cursor->word, cursor->pc, cursor->sp, .returns = cursor->returns};
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        frame.known |= (uint32_t)unwind_register(cursor, number, &frame.general[number]) << number;
    return frame;
}

enum stack_end unwinding_walk(struct tracer *tracer, pid_t pid, const struct registers *registers,
                              struct memory_reader memory, size_t most, stack_frame_vector *frames)
{
    struct process *process = process_find(tracer, pid);
    if (!process)
        return STACK_BROKEN;
    const struct unwinder unwinder = unwinder_of(process, &memory);
    struct unwind_cursor cursor;
    enum stack_end end;
    unwind_begin(&cursor, &unwinder, registers->general, registers->pc, false);
    for (size_t count = 0; count < most; count++) {
        vector_push(frames, frame_at(&cursor));
        if (!unwind_next(&cursor, &end))
            return end;
        vector_last(frames).cfa = cursor.sp;
    }
    return STACK_CUT;
}

void unwinding_want_map(struct process *process)
{
    unwinding_of(process)->is_wanted = true;
    unwinding_update(process);
}
