// The copies that `snap` takes. They hold whole pages, and never read the process again: what a
// module cannot write comes from its file.
#include "probes/context/globals.h"
#include "probes/search/labels.h"
#include "shell/inspect/commands.h"
#include "shell/inspect/machine.h"
#include "shell/inspect/script_frames.h"
#include "values/shapes/shapes.h"
#include "values/value.h"

#include <string.h>

// man/sonde-shell.1 states the limits.
enum {
    MOST_STACK = 256 * 1024,
    STACK_STEP = 32 * 1024,
    MOST_READS = 192,           // of a page that a pointer leads to, whether or not it is there
    MOST_CONTAINER_READS = 256, // the same, for the pages of containers
    MOST_SCRIPT_READS = 1024,   // and for those of a script's frames and values
    MOST_WALKS = 256,
    MOST_DATA_PAGES = 64, // of one module's globals
    LARGEST_GLOBAL = 8 * 1024,
    MOST_POINTERS = 2048,
    DEEPEST_POINTER = 4,
    LEAST_OBJECT = 256, // since a pointer may be to an array, or to text
    LARGEST_OBJECT = 64 * 1024,
    FOLLOWED_ELEMENTS = 32,
    GUESSED_WORDS = 24,
    MOST_GUESSED_ARGUMENTS = 10,
    LOWEST_POINTER = 1 << 16,
    THREAD_BLOCK = 2048, // on each side of the thread pointer
};

struct copy {
    struct thread_snapshot snapshot;
    struct frame_context *frame_context;
    struct map pages; // by address
    struct arena arena;
    uint64_t vectors[MACHINE_VECTOR_WORDS];
    bool has_vectors;
};

// A pointer that is yet to be followed.
struct pending_pointer {
    uint64_t address;
    const struct type *type; // that it points to, or NULL if that is not known
    unsigned depth;
};

struct copier {
    struct copy *copy;
    struct memory_reader source;
    VECTOR(struct pending_pointer) pointers;
    struct map tried, followed; // pages, and the addresses of pointers
    struct map plans;           // by type, in `arena`
    struct arena arena;
    size_t reads_left, budget, container_reads_left, walks_left;
};

static size_t read_file(const struct copy *copy, uint64_t address, uint8_t *buffer, size_t size)
{
    const struct loaded_module *loaded =
        copy->frame_context ? module_map_at(&copy->frame_context->module_map, address) : NULL;
    size_t count = 0;
    const struct load_segment *segments = loaded ? module_segments(loaded->module, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const uint64_t linked = address - loaded->bias;
        if (segments[i].writable || !range_contains(segments[i].range, linked))
            continue;
        size = min_u64(size, segments[i].range.end - linked);
        const uint8_t *bytes = module_bytes(loaded->module, linked, size);
        if (bytes)
            memcpy(buffer, bytes, size);
        return bytes ? size : 0;
    }
    return 0;
}

static size_t read_copy(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct copy *copy = context;
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got) {
        const uint64_t at = address + done;
        const uint8_t *page = map_get(&copy->pages, align_down(at, LEAST_PAGE_SIZE));
        got = min_u64(size - done, LEAST_PAGE_SIZE - at % LEAST_PAGE_SIZE);
        if (page)
            memcpy((uint8_t *)buffer + done, page + at % LEAST_PAGE_SIZE, got);
        else
            got = read_file(copy, at, (uint8_t *)buffer + done, got);
    }
    return done;
}

static bool read_vector_word(void *context, unsigned word, uint64_t *value)
{
    const struct copy *copy = context;
    *value = word < MACHINE_VECTOR_WORDS ? copy->vectors[word] : 0;
    return copy->has_vectors && word < MACHINE_VECTOR_WORDS;
}

struct frame_context *copy_frame_context(const struct thread_snapshot *snapshot)
{
    return snapshot && snapshot->access.memory.read == read_copy
               ? ((struct copy *)snapshot->access.memory.context)->frame_context
               : NULL;
}

// Returns whether all the pages were there.
static bool take_pages(struct copier *copier, uint64_t start, size_t size)
{
    struct copy *copy = copier->copy;
    uint8_t *bytes = arena_allocate(&copy->arena, size);
    const size_t got = copier->source.read(copier->source.context, start, bytes, size);
    inspection_unpatch(copy->frame_context->session, copy->snapshot.pid, start, bytes, got);
    for (size_t offset = 0; offset + LEAST_PAGE_SIZE <= got; offset += LEAST_PAGE_SIZE)
        map_put(&copy->pages, start + offset, bytes + offset);
    return got == size;
}

static void take(struct copier *copier, uint64_t address, uint64_t size)
{
    for (uint64_t page = align_down(address, LEAST_PAGE_SIZE); page < address + size;
         page += LEAST_PAGE_SIZE) {
        if (map_get(&copier->copy->pages, page) ||
            read_file(copier->copy, max_u64(page, address), &(uint8_t){0}, 1))
            continue;
        if (map_get(&copier->tried, page) || !copier->reads_left)
            return;
        copier->reads_left--;
        map_put(&copier->tried, page, copier);
        if (!take_pages(copier, page, LEAST_PAGE_SIZE))
            return;
    }
}

// A thread that the C library made has its control block at the top of its stack.
static void take_stack(struct copier *copier, const struct registers *registers)
{
    const uint64_t sp = machine_stack_pointer(registers), block = machine_thread_pointer(registers);
    const uint64_t start = align_down(sp, LEAST_PAGE_SIZE);
    const uint64_t end =
        block - sp < MOST_STACK ? align_up(block, LEAST_PAGE_SIZE) : start + MOST_STACK;
    for (uint64_t at = start; at < end; at += STACK_STEP)
        if (!take_pages(copier, at, min_u64(STACK_STEP, end - at)))
            break;
    take(copier, sp - RED_ZONE, RED_ZONE);
    take(copier, block - THREAD_BLOCK, 2 * (uint64_t)THREAD_BLOCK);
    take(copier, block + copier->copy->frame_context->module_map.facts.errno_offset, sizeof(int));
}

static void add_pointer(struct copier *copier, struct pending_pointer pointer)
{
    const bool is_plausible = pointer.address >= LOWEST_POINTER && pointer.address < SPACE_TAG &&
                              pointer.address >> FRAME_ADDRESS_BITS == 0;
    const uint64_t key = pointer.address ^ (uint64_t)(uintptr_t)pointer.type << 16;
    if (!is_plausible || pointer.depth > DEEPEST_POINTER ||
        copier->pointers.count == MOST_POINTERS || map_get(&copier->followed, key))
        return;
    map_put(&copier->followed, key, copier);
    vector_push(&copier->pointers, pointer);
}

static void find_pointers(struct copier *copier, const struct value *shown, const struct type *type,
                          uint64_t offset, unsigned depth)
{
    if (!copier->budget)
        return;
    copier->budget--;
    if (type->kind == TYPE_POINTER && !value_gap(shown, offset, sizeof(uint64_t))) {
        const struct type *element = type->element;
        struct pending_pointer pointer = {0, element->is_complete && element->size ? element : NULL,
                                          depth + 1};
        memcpy(&pointer.address, shown->bytes + offset, sizeof pointer.address);
        if (element->kind != TYPE_FUNCTION)
            add_pointer(copier, pointer);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        for (size_t i = 0; i < type->count; i++)
            find_pointers(copier, shown, type->members[i].type, offset + type->members[i].offset,
                          depth);
    } else if (type->kind == TYPE_ARRAY && type->element->size >= sizeof(uint64_t)) {
        for (size_t i = 0; i < min_u64(type->count, FOLLOWED_ELEMENTS); i++)
            find_pointers(copier, shown, type->element, offset + i * type->element->size, depth);
    }
}

static size_t take_and_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct copier *copier = context;
    take(copier, address, size);
    return read_copy(copier->copy, address, buffer, size);
}

// Takes the pages that showing a value of C++, Rust or Go will read, by walking it now.
static void take_containers(struct copier *copier, const struct value *shown)
{
    enum { LEVELS = 8, ELEMENTS = 200, TEXT = 4096, ROOM = 256 << 10 };
    const struct walk_rules rules = {
        .limits = {LEVELS, 2 * WALK_PROBE_NESTING, WALK_PROBE_STEPS, TEXT, ROOM},
        .members = UINT16_MAX,
        .array_elements = FOLLOWED_ELEMENTS,
        .elements = ELEMENTS,
        .table_size = WALK_USUAL_TABLE,
        .follows_pointer = true,
        .shape_of = shape_of,
    };
    struct value_memory memory = copier->copy->frame_context->memory;
    memory.reader = (struct memory_reader){take_and_read, copier};
    if (!copier->walks_left)
        return;
    const struct walk_plan *plan = map_get(&copier->plans, (uintptr_t)shown->type);
    if (!plan)
        plan = value_plan(&memory, shown->type, rules, &copier->arena);
    map_put(&copier->plans, (uintptr_t)shown->type, (void *)plan);
    if (!plan->has_shapes || plan->is_self_contained)
        return;
    SCOPED(arena_deinit) struct arena scratch = {0};
    const size_t reads_left = copier->reads_left;
    copier->walks_left--;
    copier->reads_left = copier->container_reads_left;
    value_decode(&memory, shown, plan, &scratch);
    copier->container_reads_left = copier->reads_left;
    copier->reads_left = reads_left;
}

// Of pointers to pointers there are often several, as in argv.
static void follow(struct copier *copier, struct pending_pointer pointer)
{
    const struct type *type = pointer.type;
    const uint64_t least =
        pointer.depth == 1 && (!type || type->is_char) ? LEAST_PAGE_SIZE : LEAST_OBJECT;
    take(copier, pointer.address, min_u64(max_u64(type ? type->size : 0, least), LARGEST_OBJECT));
    if (type && type->kind != TYPE_POINTER) {
        if (!type_is_by_reference(type) || type->size > LARGEST_OBJECT)
            return;
        SCOPED_VALUE struct value shown =
            value_at(&copier->copy->frame_context->memory, type, pointer.address);
        take_containers(copier, &shown);
        find_pointers(copier, &shown, type, 0, pointer.depth);
        return;
    }
    uint64_t words[GUESSED_WORDS];
    const size_t wanted = !type && pointer.depth == 1 ? sizeof words : sizeof words / 3;
    const size_t count = read_copy(copier->copy, pointer.address, words, wanted) / sizeof *words;
    const struct type *element = type && type->element->size ? type->element : NULL;
    for (size_t i = 0; i < count && pointer.address % sizeof *words == 0; i++)
        add_pointer(copier, (struct pending_pointer){words[i], element, pointer.depth + 1});
}

// A value may itself be outside the stack, as a static variable is.
static void start_from(struct copier *copier, const struct call_frame *frame,
                       const struct target_value *value)
{
    struct frame_context *context = copier->copy->frame_context;
    for (size_t i = 0; i < value->fragment_count; i++) {
        const struct fragment *fragment = &value->fragments[i];
        uint64_t address;
        if (fragment->kind == FRAGMENT_IN_MEMORY &&
            !frame_evaluate_term(context, frame, fragment->term, &address))
            take(copier, address, min_u64(fragment->size, LARGEST_OBJECT));
    }
    if (!value->fragment_count || value->type->size > LARGEST_OBJECT)
        return;
    SCOPED_VALUE struct value shown = frame_fetch_value(context, frame, value, 0, value->type);
    if (value->type->kind == TYPE_INTEGER && shown.size == sizeof(uint64_t))
        add_pointer(copier, (struct pending_pointer){value_word(&shown), NULL, DEEPEST_POINTER});
    take_containers(copier, &shown);
    find_pointers(copier, &shown, value->type, 0, 0);
}

static void start_from_frame(struct copier *copier, const struct call_frame *frame)
{
    SCOPED_VECTOR local_vector locals = {0};
    struct frame_context *context = copier->copy->frame_context;
    const enum convention convention = frame_context_convention(context, frame);
    const bool is_returning = frame_context_is_returning(context, frame);
    if (frame->point.kind == POINT_RETURN) {
        const struct target_value result = variables_find_result(
            context, frame->loaded->bias + frame->point.function->range.start);
        start_from(copier, frame, &result);
    } else if (frame_context_locals(context, frame, &locals)) {
        vector_each(local, &locals)
            start_from(copier, frame, &local->value);
    }
    struct probe_context probe_context = frame_context_probe(context, frame);
    for (unsigned i = 0; i < MOST_GUESSED_ARGUMENTS; i++) {
        const struct named_register *which = machine_argument(convention, is_returning, i);
        const struct value_query query = {.kind = VALUE_ARGUMENT, .index = i};
        struct target_value value;
        struct error ignored;
        if (frame->point.usdt &&
            probe_context_resolver(&probe_context).find(&probe_context, &query, &value, &ignored) ==
                ANSWER_FOUND)
            start_from(copier, frame, &value);
        if (which && (!frame->is_described || convention == CONVENTION_KERNEL))
            add_pointer(copier,
                        (struct pending_pointer){machine_get(&frame->registers, which), NULL, 1});
    }
}

// Where it is all too much, the buffers that make it so are cut short.
static void take_data(struct copier *copier, const struct loaded_module *loaded, struct range data)
{
    SCOPED_VECTOR extent_vector globals = {0};
    if (data.end - data.start <= (MOST_DATA_PAGES - 1) * (uint64_t)LEAST_PAGE_SIZE) {
        take(copier, loaded->bias + data.start, data.end - data.start);
        return;
    }
    labels_list_extents(loaded->module, &globals);
    vector_each(global, &globals)
        if (range_contains(data, global->start) && global->end - global->start <= LARGEST_GLOBAL)
            take(copier, loaded->bias + global->start, global->end - global->start);
    vector_each(global, &globals)
        if (range_contains(data, global->start) && global->end - global->start > LARGEST_GLOBAL)
            take(copier, loaded->bias + global->start, LARGEST_GLOBAL);
}

static void take_globals(struct copier *copier, const struct loaded_module *loaded)
{
    size_t count;
    const struct load_segment *segments = module_segments(loaded->module, &count);
    copier->reads_left = MOST_DATA_PAGES;
    // The last has the variables, and any before it only what the loader has filled in.
    for (size_t i = count; i-- > 0;)
        if (segments[i].writable)
            take_data(copier, loaded,
                      (struct range){segments[i].range.start, segments[i].memory_end});
}

static void take_global_containers(void *visitor, const struct type *type, uint64_t address)
{
    struct copier *copier = visitor;
    if (type->size > LARGEST_GLOBAL)
        return;
    SCOPED_VALUE struct value shown = value_at(&copier->copy->frame_context->memory, type, address);
    take_containers(copier, &shown);
}

static void take_native_values(struct copier *copier)
{
    struct frame_context *context = copier->copy->frame_context;
    vector_each(frame, &context->frames)
        start_from_frame(copier, frame);
    for (size_t i = 0; i < copier->pointers.count && copier->reads_left; i++)
        follow(copier, copier->pointers.items[i]);
    vector_each(loaded, &context->module_map.modules)
        if (loaded->is_executable || loaded == context->frames.items->loaded)
            take_globals(copier, loaded);
    const struct probe_context hit = frame_context_probe(context, context->frames.items);
    if (hit.point && hit.point->function)
        globals_each_in_unit(&hit, take_global_containers, copier);
}

// The nearest memory comes first, so it is the farthest that the limits leave out.
static void take_all(struct copy *copy, const struct thread_snapshot *held)
{
    struct copier copier = {copy,
                            held->access.memory,
                            .reads_left = MOST_READS,
                            .budget = 16 * (size_t)MOST_POINTERS,
                            .container_reads_left = MOST_CONTAINER_READS,
                            .walks_left = MOST_WALKS};
    copy->has_vectors = held->access.vector_word != NULL;
    for (unsigned i = 0; copy->has_vectors && i < MACHINE_VECTOR_WORDS; i++)
        copy->has_vectors = held->access.vector_word(held->access.context, i, &copy->vectors[i]);
    take_stack(&copier, &held->registers);
    if (!held->script.is_set)
        take_native_values(&copier);
    copier.reads_left = MOST_SCRIPT_READS;
    script_frames_touch(copy->frame_context->session, &copy->snapshot,
                        (struct memory_reader){take_and_read, &copier});
    vector_deinit(&copier.pointers);
    map_deinit(&copier.tried);
    map_deinit(&copier.followed);
    map_deinit(&copier.plans);
    arena_deinit(&copier.arena);
}

struct thread_snapshot *inspector_copy(struct inspector *inspector,
                                       const struct thread_snapshot *held)
{
    struct copy *copy = memory_zeroed(sizeof *copy);
    copy->snapshot = (struct thread_snapshot){
        .pid = held->pid,
        .tid = held->tid,
        .probe = held->probe,
        .script = held->script,
        .registers = held->registers,
        .access = {.memory = {read_copy, copy}, .vector_word = read_vector_word, .context = copy},
    };
    copy->frame_context = frame_context_create(inspector->session, inspector->program,
                                               &inspector->point_cache, &copy->snapshot);
    copy->frame_context->memory.is_copy = true;
    take_all(copy, held);
    return &copy->snapshot;
}

void inspector_finish_copy(struct thread_snapshot *copy)
{
    struct frame_context *context = copy_frame_context(copy);
    frame_context_unwind(context);
    script_frames_of(context);
}

void inspector_destroy_copy(struct thread_snapshot *snapshot)
{
    if (!snapshot)
        return;
    struct copy *copy = snapshot->access.context;
    frame_context_destroy(copy->frame_context);
    map_deinit(&copy->pages);
    arena_deinit(&copy->arena);
    free(copy);
}

// A copy of a thread that has no memory reads the same debug information as the real one will.
void inspector_prepare_copy(struct inspector *inspector, const struct probe *probe)
{
    enum { MOST_POINTS = 16 };
    struct frame_context *context =
        frame_context_create(inspector->session, inspector->program, &inspector->point_cache, NULL);
    session_prepare_scripts(inspector->session, (pid_t)context->module_map.facts.pid);
    const struct placed_point *placed =
        point_cache_find(&inspector->point_cache, &context->module_map, probe);
    for (size_t i = 0; placed && i < MOST_POINTS; placed = placed->next, i++) {
        vector_each(loaded, &context->module_map.modules) {
            if (loaded->module != placed->module)
                continue;
            struct copy nothing = {.frame_context = context};
            const struct thread_snapshot snapshot = {.pid = (pid_t)loaded->pid,
                                                     .probe = probe,
                                                     .registers.pc =
                                                         loaded->bias + placed->point.address,
                                                     .access.memory = {read_copy, &nothing}};
            inspector_destroy_copy(inspector_copy(inspector, &snapshot));
        }
    }
    frame_context_destroy(context);
}
