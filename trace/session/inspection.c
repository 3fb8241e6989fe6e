#include "trace/session/inspection.h"

#include "trace/images/facts.h"
#include "trace/images/images.h"
#include "trace/images/probe_contexts.h"
#include "trace/patch/journal.h"
#include "trace/session/private.h"

#include <string.h>

void module_map_init(struct module_map *module_map, struct session *session, pid_t pid,
                     struct memory_reader memory)
{
    struct process *process =
        pid ? process_find(&session->tracer, pid) : process_first(&session->tracer);
    *module_map = (struct module_map){.facts.pid = pid};
    if (!process)
        return;
    SCOPED_VECTOR struct process_modules modules;
    process_modules_init(&modules, process);
    module_map->facts = *facts_of(process);
    module_map->facts.pid = process->pid;
    module_map->root = modules.root;
    for (size_t i = 0; i < modules.items.count; i++) {
        struct loaded_module loaded = modules.items.items[i];
        loaded.root = module_map->root.text;
        loaded.memory = memory;
        vector_push(&module_map->modules, loaded);
        vector_push(&module_map->extents, process->images.items[i]->extent);
    }
}

void module_map_deinit(struct module_map *module_map)
{
    vector_deinit(&module_map->modules);
    vector_deinit(&module_map->extents);
}

// Zeroed data may lie past the pages that the file has.
static bool holds(const struct loaded_module *loaded, struct range extent, uint64_t address)
{
    size_t count;
    const struct load_segment *segments = module_segments(loaded->module, &count);
    if (count)
        extent.end = max_u64(extent.end, loaded->bias + segments[count - 1].memory_end);
    return range_contains(extent, address) && module_holds(loaded->module, address - loaded->bias);
}

const struct loaded_module *module_map_at(const struct module_map *module_map, uint64_t address)
{
    for (size_t i = 0; i < module_map->modules.count; i++)
        if (holds(&module_map->modules.items[i], module_map->extents.items[i], address))
            return &module_map->modules.items[i];
    return NULL;
}

size_t inspection_read(struct session *session, pid_t pid, uint64_t address, void *buffer,
                       size_t size)
{
    const struct process *process = process_find(&session->tracer, pid);
    return process ? target_load(process_proc_id(process), address, buffer, size) : 0;
}

bool inspection_write(struct session *session, pid_t pid, uint64_t address, const void *bytes,
                      size_t size)
{
    const struct process *process = process_find(&session->tracer, pid);
    return process && target_store(process_proc_id(process), address, bytes, size);
}

static const struct image *image_meeting(const struct process *process, struct range range)
{
    for (size_t i = 0; process && i < process->images.count; i++) {
        const struct image *image = process->images.items[i];
        if (ranges_overlap(range, image->extent))
            return image;
    }
    return NULL;
}

void inspection_unpatch(struct session *session, pid_t pid, uint64_t address, void *buffer,
                        size_t size)
{
    const struct process *process = process_find(&session->tracer, pid);
    if (!image_meeting(process, (struct range){address, address + size}))
        return;
    struct journal_entry entry;
    for (size_t at = 0; journal_next(&journal_of(process)->entries, &at, &entry);) {
        const uint64_t start = max_u64(address, entry.address);
        const uint64_t end = min_u64(address + size, entry.address + entry.size);
        if (!journal_is_mapping(entry.kind) && start < end)
            memcpy((uint8_t *)buffer + (start - address), entry.original + (start - entry.address),
                   end - start);
    }
}

static void add_probes(armed_probe_vector *probes, struct probe_list list)
{
    for (size_t i = 0; i < list.count; i++)
        vector_push(probes, list.items[i]);
}

void inspection_probes_at(struct session *session, pid_t pid, uint64_t address,
                          armed_probe_vector *probes)
{
    const struct image *image =
        image_meeting(process_find(&session->tracer, pid), (struct range){address, address + 1});
    const struct patch *patch = image ? plan_patch_at(&image->plans.installed, address) : NULL;
    for (size_t i = 0; patch && patch->is_installed && i < patch->hook_count; i++) {
        const struct hook *hook = &patch->hooks[i].hook;
        if (hook->address != address)
            continue;
        add_probes(probes, hook->fired);
        if (hook->kind != HOOK_ENTRY)
            add_probes(probes, hook->returns);
    }
}

bool inspection_evaluate(struct session *session, const struct compiled_expression *compiled,
                         struct expression_setting setting, void *result,
                         struct fault_report *fault)
{
    const struct thread *thread = map_get(&session->tracer.threads, setting.tid);
    setting.thread = thread && thread->state != THREAD_GONE ? thread->block : NULL;
    return expression_evaluate(session->tracer.engine, compiled, &setting, result, fault);
}

struct point_search {
    point_callback *found;
    void *context;
    bool has_any;
};

static void note_point(void *context, const struct point *point)
{
    struct point_search *search = context;
    search->has_any = true;
    search->found(search->context, point);
}

bool session_each_point(struct session *session, const struct description *description,
                        point_callback *found, void *context, struct error *error)
{
    struct point_search search = {found, context, false};
    SCOPED_VECTOR struct process_modules modules;
    process_modules_init(&modules, process_first(&session->tracer));
    if (!providers_match(description, NULL, note_point, &search, error))
        return false;
    vector_each(loaded, &modules.items) {
        providers_fetch_symbols(description, loaded, process_modules_all(&modules));
        if (!providers_match(description, loaded, note_point, &search, error))
            return false;
    }
    if (!search.has_any)
        providers_explain_mismatch(description, modules.items.items, modules.items.count, error);
    return search.has_any;
}

bool session_has_go(const struct session *session)
{
    tracer_each_process(process, &session->tracer)
        process_each_image(image, process)
            if (!process->is_gone && module_is_go(image->module))
                return true;
    return false;
}

struct module *session_module_holding(struct session *session, pid_t pid, uint64_t address,
                                      uint64_t *bias)
{
    const struct process *process = process_find(&session->tracer, pid);
    const struct image *image = process ? images_at(process, address) : NULL;
    *bias = image ? image->bias : 0;
    return image ? image->module : NULL;
}

void session_find_functions(struct session *session, pid_t pid, const char *name,
                            address_vector *addresses)
{
    const struct process *process = process_find(&session->tracer, pid);
    for (size_t i = 0; process && i < process->images.count; i++) {
        const struct image *image = process->images.items[i];
        uint64_t address;
        if (!image->is_gone && module_symbol(image->module, name, &address))
            vector_push(addresses, address + image->bias);
    }
}

void session_watch_partings(struct session *session, struct parting_watcher watcher)
{
    parting_watch(&session->tracer, watcher);
}
