#include "trace/patching/enable.h"

#include "lang/compile.h"
#include "probes/lens.h"
#include "probes/wanted.h"
#include "trace/control/kernel_probes.h"
#include "trace/control/process.h"
#include "trace/patching/sights.h"
#include "trace/patching/unused.h"
#include "trace/sampling/sampling.h"

#include <string.h>

struct match {
    struct point point; // with its strings copied
    uint64_t identity;
    VECTOR(const struct clause *) clauses;
};

struct matching {
    struct session *session;
    struct arena arena;
    const struct clause *clause;
    const struct process_scopes *scopes;
    const struct scope *scope;
    struct map by_identity;
    struct map names; // under a lens: of functions, by address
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

// The C library's clock_gettime calls the vDSO's, and one call must not fire twice.
static bool is_wrapped(const struct matching *matching, const struct point *point)
{
    if (!matching->scope || matching->scope->inode || *matching->clause->description.module)
        return false;
    vector_each(other, &matching->scopes->items)
        if (other->inode && module_implements(other->module, point->function_name))
            return true;
    return false;
}

// Whether a lens has no use for the point. A refused return is told of by itself.
static bool lacks_return(const struct matching *matching, const struct point *point)
{
    if (!matching->session->lens->needs_returns || !point->function)
        return false;
    // Nothing calls a program's first function, so nothing could be found to be under it.
    if (strcmp(point->function_name, "_start") == 0 &&
        strcmp(matching->clause->description.function, "_start") != 0)
        return true;
    return point->instance || (point->kind == POINT_ENTRY &&
                               module_flow(matching->scope->module, point->function)->incomplete);
}

// Under a lens, the name that matched first stands for a function's others.
static uint64_t identify_for_lens(struct matching *matching, struct point *point)
{
    if (!point->function || point->instance)
        return identify(point);
    const uint64_t start = point->function->range.start;
    if (!map_get(&matching->names, start))
        map_put(&matching->names, start, arena_copy_string(&matching->arena, point->function_name));
    point->function_name = map_get(&matching->names, start);
    return identify(point);
}

static void on_point(void *context, const struct point *found)
{
    struct matching *matching = context;
    struct session *session = matching->session;
    struct point point = *found;
    if (is_wrapped(matching, &point))
        return;
    if (session->lens && lacks_return(matching, &point)) {
        map_put(&session->shadowed, matching->clause->index, session);
        return;
    }
    const uint64_t identity =
        session->lens ? identify_for_lens(matching, &point) : identify(&point);
    struct match *match = map_get(&matching->by_identity, identity);
    if (!match) {
        match = arena_new(&matching->arena, struct match);
        *match = (struct match){copy_point(&matching->arena, point), identity, {0}};
        map_put(&matching->by_identity, identity, match);
        vector_push(&matching->matches, match);
    }
    if (session->lens && match->clauses.count &&
        vector_last(&match->clauses)->list == matching->clause->list)
        map_put(&session->shadowed, matching->clause->index, session);
    else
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
    if (!session->settings.only_lists && session_is_first_mention(session, identity))
        session_notify(session, "%s: %s", point->function_name, point->note);
}

// Processes that match alike share a probe, as does a library that is loaded again.
static const struct probe *probe_for(struct session *session, struct match *match)
{
    const size_t clauses_size = match->clauses.count * vector_item_size(&match->clauses);
    const uint64_t identity = mix(match->identity, hash_bytes(match->clauses.items, clauses_size));
    struct probe *probe = map_get(&session->probes, identity);
    if (probe && !match->point.refusal)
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
    if (point.refusal)
        return probe;
    if (!engine_add_probe(session->engine, probe)) {
        match->point.refusal = "there are too many probes; the limit is about a million";
        return probe;
    }
    map_put(&session->probes, identity, probe);
    if (point.note && !unused_is_silent(session, match->clauses.items[0]))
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
        if (!((*clause)->needs & NEEDS_RETURN) || match->point.kind == POINT_RETURN ||
            match->point.kind == POINT_CALL_RETURN)
            continue;
        error_set(error,
                  "%s belong to return probes, but this matches %s:%s; name the probe `return`",
                  (*clause)->needs & NEEDS_TREE
                      ? "outcome, callstart, retval, duration, selftime and entry()"
                      : "retval, duration, selftime and entry()",
                  match->point.function_name, match->point.name);
        return invalid(&(*clause)->description, error);
    }
    return true;
}

// Under a lens, a function is still traced when the expression of some option does not suit it.
static void excuse_clauses(struct session *session, struct match *refused)
{
    if (session_is_first_mention(session, (uintptr_t)refused->clauses.items[0]))
        session_notify(session,
                       "an option's expression is skipped where it does not suit, as in %s: %s",
                       refused->point.function_name, refused->point.refusal);
    vector_each(clause, &refused->clauses)
        map_put(&session->shadowed, (*clause)->index, session);
    refused->clauses.count = 0;
}

// A probe's clauses, split by whether they can be compiled for it.
static void specialise(struct session *session, struct sight *sight, struct match *match,
                       struct match *refused, struct arena *arena)
{
    const struct view view = view_of_sight(sight);
    size_t kept = 0;
    vector_each(clause, &match->clauses) {
        struct error error;
        const struct clause *variant = program_specialise(session->program, *clause, &view, &error);
        if (variant && engine_catch_up(session->engine, &error)) {
            match->clauses.items[kept++] = variant;
            continue;
        }
        vector_push(&refused->clauses, *clause);
        refused->point.refusal = arena_copy_substring(arena, error.text, strcspn(error.text, "\n"));
    }
    match->clauses.count = kept;
    // The subcommand's own clause is the last.
    if (session->lens && kept && refused->clauses.count &&
        vector_last(&refused->clauses)->index < vector_last(&match->clauses)->origin)
        excuse_clauses(session, refused);
}

static const char *prototype_of(struct session *session, const struct sight *sight)
{
    SCOPED_TEXT struct text text = {0};
    if (!session->settings.shows_prototypes || !sight->point || !sight_prototype(sight, &text))
        return NULL;
    return arena_copy_string(&session->arena, text_string(&text));
}

static void add_enabling(struct session *session, const struct sight *sight, struct match *match,
                         enabling_vector *enablings)
{
    const struct point *point = &match->point;
    if (!match->clauses.count)
        return;
    const struct probe *probe = probe_for(session, match);
    vector_push(
        enablings,
        {
            .probe = probe,
            .kind = point->kind,
            .function = point->function,
            .address = point->address,
            .interval = point->interval,
            .semaphore = point->semaphore,
            .refusal = point->refusal ? arena_copy_string(&session->arena, point->refusal) : NULL,
            .prototype = prototype_of(session, sight),
        });
    if (session->lens && sight->scope)
        session->lens->enabled(session->lens->context, probe, sight);
    if (!point->refusal && (sight->scope || point->kind >= POINT_CALL_ENTRY))
        unused_note_probe(session, probe, sight->scope ? sight->scope->module : NULL);
}

// What is wrong with one description does not keep the others from being enabled.
static bool match_all(const struct session *session, struct range clauses,
                      struct matching *matching, struct error *error)
{
    struct error later;
    bool ok = true;
    vector_each(clause, &session->program->clauses) {
        matching->clause = *clause;
        if ((*clause)->index == (*clause)->origin && range_contains(clauses, (*clause)->index) &&
            !map_get(&session->retired, (*clause)->index) &&
            !providers_match(&(*clause)->description, matching->scope, on_point, matching,
                             ok ? error : &later) &&
            ok)
            ok = invalid(&(*clause)->description, error);
    }
    return ok;
}

static bool enable(struct session *session, struct range clauses,
                   const struct process_scopes *scopes, const struct scope *scope,
                   enabling_vector *enablings, struct error *error)
{
    struct matching matching = {.session = session, .scopes = scopes, .scope = scope};
    struct error later;
    bool ok = match_all(session, clauses, &matching, error);
    vector_each(each, &matching.matches) {
        struct match *match = *each, refused = {match->point, match->identity, {0}};
        struct sight sight = sight_of_point(session, scopes, scope, &match->point);
        if (!check_needs(match, ok ? error : &later)) {
            ok = false;
            match->clauses.count = 0;
        }
        if (!match->point.refusal)
            specialise(session, &sight, match, &refused, &matching.arena);
        add_enabling(session, &sight, match, enablings);
        add_enabling(session, &sight, &refused, enablings);
        vector_deinit(&match->clauses);
        vector_deinit(&refused.clauses);
    }
    vector_deinit(&matching.matches);
    map_deinit(&matching.by_identity);
    map_deinit(&matching.names);
    arena_deinit(&matching.arena);
    return ok;
}

bool enable_own_probes(struct session *session, struct error *error)
{
    SCOPED_SCOPES struct process_scopes scopes;
    process_scopes_init(&scopes, process_first(session));
    if (!enable(session, (struct range){0, UINT64_MAX}, &scopes, NULL, &session->own_probes,
                error) ||
        !sampling_enable(session, error))
        return false;
    return !kernel_probes_enable(session) || session->first_target ||
           session->settings.only_lists ||
           error_set(error, "syscall and proc probes see only the processes that sonde traces; "
                            "name one with -p PID, -c 'COMMAND' or -- COMMAND");
}

void enable_fetch_symbols(struct process *process)
{
    SCOPED_SCOPES struct process_scopes scopes;
    process_scopes_init(&scopes, process);
    vector_each(clause, &process->session->program->clauses)
        wanted_fetch_symbols(&(*clause)->description, scopes.items.items, scopes.items.count);
}

// Each addition has probes of its own, so that none changes those whose calls are open.
static struct range addition_at(const struct session *session, size_t index)
{
    const size_t count = session->additions.count;
    return (struct range){index ? session->additions.items[index - 1] : 0,
                          index < count ? session->additions.items[index] : UINT64_MAX};
}

bool enable_last_addition(struct process *process, struct error *error)
{
    struct session *session = process->session;
    SCOPED_SCOPES struct process_scopes scopes;
    process_scopes_init(&scopes, process);
    for (size_t i = 0; i < process->images.count; i++) {
        struct image *image = process->images.items[i];
        const size_t before = image->enablings.count;
        if (image->is_matched && !image->is_gone &&
            !enable(session, addition_at(session, session->additions.count), &scopes,
                    &scopes.items.items[i], &image->enablings, error))
            return false;
        image->is_stale |= image->enablings.count > before;
    }
    return true;
}

bool enable_in_process(struct process *process, struct error *error)
{
    SCOPED_SCOPES struct process_scopes scopes;
    bool ok = true;
    process_scopes_init(&scopes, process);
    for (size_t i = 0; i < process->images.count; i++) {
        struct image *image = process->images.items[i];
        if (image->is_matched || image->is_gone)
            continue;
        for (size_t added = 0; added <= process->session->additions.count; added++)
            ok &= enable(process->session, addition_at(process->session, added), &scopes,
                         &scopes.items.items[i], &image->enablings, error);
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
