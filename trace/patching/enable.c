#include "trace/patching/enable.h"

#include "probes/wanted.h"
#include "trace/control/kernel_probes.h"
#include "trace/control/process.h"

#include <string.h>

struct match {
    struct point point; // with its strings copied
    uint64_t identity;
    VECTOR(const struct clause *) clauses;
};

struct matching {
    struct arena arena;
    const struct clause *clause;
    struct map by_identity;
    VECTOR(struct match *) matches;
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    const uint64_t both[] = {hash, value};
    return hash_bytes(both, sizeof both);
}

static uint64_t identify(const struct point *point)
{
    const char *const names[] = {point->provider, point->module_name, point->function_name,
                                 point->name};
    uint64_t hash = mix(point->kind, point->function ? point->function->range.start : 0);
    hash = mix(hash, point->kind == POINT_OFFSET ? point->address : 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hash = mix(hash, hash_bytes(names[i], strlen(names[i])));
    return hash;
}

static struct point copy_point(struct arena *arena, struct point point)
{
    point.provider = arena_copy_string(arena, point.provider);
    point.module_name = arena_copy_string(arena, point.module_name);
    point.function_name = arena_copy_string(arena, point.function_name);
    point.name = arena_copy_string(arena, point.name);
    point.refusal = point.refusal ? arena_copy_string(arena, point.refusal) : NULL;
    point.note = point.note ? arena_copy_string(arena, point.note) : NULL;
    return point;
}

static void on_point(void *context, const struct point *point)
{
    struct matching *matching = context;
    const uint64_t identity = identify(point);
    struct match *match = map_get(&matching->by_identity, identity);
    if (!match) {
        match = arena_new(&matching->arena, struct match);
        *match = (struct match){copy_point(&matching->arena, *point), identity, {0}};
        map_put(&matching->by_identity, identity, match);
        vector_push(&matching->matches, match);
    }
    vector_push(&match->clauses, matching->clause);
}

static uint32_t choose_id(struct session *session, enum point_kind kind)
{
    switch (kind) {
    case POINT_BEGIN:
        return PROBE_BEGIN;
    case POINT_END:
        return PROBE_END;
    case POINT_ERROR:
        return PROBE_ERROR;
    default:
        return ++session->last_probe_id;
    }
}

// A glob can match thousands that it holds for, so each note is told once.
static void tell_note(struct session *session, const struct point *point)
{
    const uint64_t identity = hash_bytes(point->note, strlen(point->note));
    if (session->settings.only_lists || map_get(&session->told, identity))
        return;
    map_put(&session->told, identity, session);
    session_notify(session, "%s: %s", point->function_name, point->note);
}

// Processes that match alike share a probe, as does a library that is loaded again.
static const struct probe *probe_for(struct session *session, const struct match *match)
{
    const size_t clauses_size = match->clauses.count * vector_item_size(&match->clauses);
    const uint64_t identity = mix(match->identity, hash_bytes(match->clauses.items, clauses_size));
    struct probe *probe = map_get(&session->probes, identity);
    if (probe)
        return probe;
    const struct point point = copy_point(&session->arena, match->point);
    probe = arena_new(&session->arena, struct probe);
    *probe = (struct probe){
        .id = choose_id(session, point.kind),
        .provider = point.provider,
        .module = point.module_name,
        .function = point.function_name,
        .name = point.name,
        .per_process = point.per_process,
        .clauses = arena_copy(&session->arena, match->clauses.items, clauses_size),
        .clause_count = match->clauses.count,
    };
    map_put(&session->probes, identity, probe);
    if (!engine_add_probe(session->settings.engine, probe))
        session_notify(session, "%s:%s will not fire: there are too many probes; name fewer",
                       probe->function, probe->name);
    if (point.note)
        tell_note(session, &point);
    return probe;
}

static bool invalid(const struct description *description, struct error *error)
{
    return error_prefix(error, "invalid probe specifier %s: ", description->text);
}

static bool check_needs(const struct match *match, struct error *error)
{
    vector_each(clause, &match->clauses) {
        if (!(*clause)->needs || match->point.kind == POINT_RETURN ||
            match->point.kind == POINT_CALL_RETURN)
            continue;
        error_set(error,
                  "retval, duration, selftime and entry() belong to return probes, but this "
                  "matches %s:%s; name the probe `return`",
                  match->point.function_name, match->point.name);
        return invalid(&(*clause)->description, error);
    }
    return true;
}

static struct enabling enabling_for(struct session *session, const struct match *match)
{
    const struct point *point = &match->point;
    return (struct enabling){
        .probe = probe_for(session, match),
        .kind = point->kind,
        .function = point->function,
        .address = point->address,
        .interval = point->interval,
        .semaphore = point->semaphore,
        .refusal = point->refusal ? arena_copy_string(&session->arena, point->refusal) : NULL,
    };
}

// What is wrong with one description does not keep the others from being enabled.
static bool enable(struct session *session, const struct scope *scope, enabling_vector *enablings,
                   struct error *error)
{
    struct matching matching = {0};
    struct error later;
    bool ok = true;
    vector_each(clause, &session->settings.program->clauses) {
        matching.clause = *clause;
        if (!providers_match(&(*clause)->description, scope, on_point, &matching,
                             ok ? error : &later) &&
            ok)
            ok = invalid(&(*clause)->description, error);
    }
    vector_each(match, &matching.matches) {
        if (check_needs(*match, ok ? error : &later))
            vector_push(enablings, enabling_for(session, *match));
        else
            ok = false;
        vector_deinit(&(*match)->clauses);
    }
    vector_deinit(&matching.matches);
    map_deinit(&matching.by_identity);
    arena_deinit(&matching.arena);
    return ok;
}

bool enable_own_probes(struct session *session, struct error *error)
{
    if (!enable(session, NULL, &session->own_probes, error))
        return false;
    return !kernel_probes_enable(session) || session->has_targets || session->settings.only_lists ||
           error_set(error, "syscall and proc probes see only the processes that sonde traces; "
                            "name one with -p PID, -c 'COMMAND' or -- COMMAND");
}

static struct scope scope_of(struct process *process, const struct image *image, const char *root)
{
    return (struct scope){
        .module = image->module,
        .bias = image->bias,
        .pid = process->pid,
        .is_executable = image->is_executable,
        .device = image->device,
        .inode = image->inode,
        .root = root,
        .memory = process_reader(process),
    };
}

void enable_fetch_symbols(struct process *process)
{
    const struct proc_path root = procfs_path(process_proc_id(process), "root");
    SCOPED_VECTOR VECTOR(struct scope) scopes = {0};
    vector_each(image, &process->images)
        vector_push(&scopes, scope_of(process, *image, root.text));
    vector_each(clause, &process->session->settings.program->clauses)
        wanted_fetch_symbols(&(*clause)->description, scopes.items, scopes.count);
}

bool enable_in_process(struct process *process, struct error *error)
{
    const struct proc_path root = procfs_path(process_proc_id(process), "root");
    bool ok = true;
    vector_each(each, &process->images) {
        struct image *image = *each;
        if (image->is_matched || image->is_gone)
            continue;
        const struct scope scope = scope_of(process, image, root.text);
        ok &= enable(process->session, &scope, &image->enablings, error);
        image->is_matched = true;
        image->is_stale |= image->enablings.count > 0;
    }
    return ok;
}

void enable_in_new_images(struct process *process)
{
    struct error error;
    if (!enable_in_process(process, &error))
        session_notify(process->session, "in process %d: %s", process->pid, error.text);
}

// For each clause, one of its enablings: one that is not refused if there is any.
static void note_uses(const enabling_vector *enablings, const struct enabling **uses)
{
    vector_each(enabling, enablings) {
        for (size_t i = 0; i < enabling->probe->clause_count; i++) {
            const struct enabling **use = &uses[enabling->probe->clauses[i]->index];
            if (!*use || (*use)->refusal)
                *use = enabling;
        }
    }
}

static bool explain_mismatch(struct session *session, const struct description *description,
                             struct error *error)
{
    SCOPED_VECTOR VECTOR(struct scope) scopes = {0};
    SCOPED(arena_deinit) struct arena roots = {0};
    vector_each(process, &session->processes) {
        const char *root =
            arena_copy_string(&roots, procfs_path(process_proc_id(*process), "root").text);
        vector_each(image, &(*process)->images)
            vector_push(&scopes, scope_of(*process, *image, root));
    }
    providers_explain_mismatch(description, scopes.items, scopes.count, error);
    return invalid(description, error);
}

bool enable_check_all_used(struct session *session, bool count_refused, struct error *error)
{
    const struct program *program = session->settings.program;
    SCOPED_MEMORY const struct enabling **uses =
        memory_zeroed(program->clauses.count * sizeof(const struct enabling *));
    note_uses(&session->own_probes, uses);
    vector_each(process, &session->processes)
        vector_each(image, &(*process)->images)
            note_uses(&(*image)->enablings, uses);
    vector_each(clause, &program->clauses) {
        const struct enabling *use = uses[(*clause)->index];
        if (!use && !program->options.zdefs)
            return explain_mismatch(session, &(*clause)->description, error);
        if (!use && session->settings.only_lists) {
            explain_mismatch(session, &(*clause)->description, error);
            session_notify(session, "%s", error->text);
        }
        if (use && use->refusal && !count_refused && !program->options.zdefs)
            return error_set(error, "cannot enable %s: %s:%s is refused: %s%s",
                             (*clause)->description.text, use->probe->function, use->probe->name,
                             use->refusal,
                             program->options.mode == MODE_JUMP
                                 ? "; without -x mode=jump, a breakpoint may serve"
                                 : "");
    }
    return true;
}
