#include "trace/amend.h"

#include "base/clock.h"
#include "trace/attend.h"
#include "trace/control/hold.h"
#include "trace/control/interpret.h"
#include "trace/control/process.h"
#include "trace/patching/enable.h"
#include "trace/patching/images.h"
#include "trace/patching/plan.h"
#include "trace/patching/routes.h"
#include "trace/patching/sights.h"
#include "trace/patching/unused.h"
#include "trace/unwinding.h"

#include <inttypes.h>

static void retire(struct session *session, struct range clauses)
{
    for (uint64_t index = clauses.start; index < clauses.end; index++)
        map_put(&session->retired, index, session);
}

static void apply(struct session *session)
{
    while (attend_all(session))
        continue;
}

// Probes in no module

static uint64_t next_due(const struct session *session, const struct enabling *enabling)
{
    vector_each(tick, &session->ticks)
        if (tick->interval == enabling->interval)
            return tick->due;
    return clock_now() + enabling->interval;
}

static void renew_ticks(struct session *session)
{
    __typeof__(session->ticks) ticks = {0};
    vector_each(enabling, &session->own_probes)
        if (enabling->kind == POINT_TICK)
            vector_push(&ticks, {enabling->probe, enabling->interval, next_due(session, enabling)});
    vector_deinit(&session->ticks);
    session->ticks = ticks;
}

// These are matched whole, since each event has one probe.
static bool renew_own_probes(struct session *session, struct error *error)
{
    const bool watched_calls = session->watches_calls;
    const size_t kernel_probes = session->kernel_probes.count;
    session->own_probes.count = 0;
    session->watches_calls = false;
    map_deinit(&session->kernel_probes);
    const bool ok = enable_own_probes(session, error);
    renew_ticks(session);
    if (session->watches_calls == watched_calls && session->kernel_probes.count <= kernel_probes)
        return ok;
    // A thread's system calls are watched, or not, from its next stop on.
    vector_each(process, &session->processes) {
        vector_each(thread, &(*process)->threads)
            if (session->watches_calls != watched_calls)
                (*thread)->call.state = CALL_NONE;
        hold_begin(*process);
    }
    return ok;
}

static void fire_begin(struct session *session)
{
    vector_each(enabling, &session->own_probes) {
        if (enabling->kind != POINT_BEGIN)
            continue;
        interpret_probe(session, enabling->probe);
        for (size_t i = 0; i < enabling->probe->clause_count; i++)
            map_put(&session->retired, enabling->probe->clauses[i]->origin, session);
    }
}

// Clauses

static void unfollow(struct image *image, const struct function *function)
{
    for (size_t i = image->followed.count; i-- > 0;) {
        if (function && image->followed.items[i] != function)
            continue;
        map_remove(&image->followed_set, image->followed.items[i]->range.start);
        vector_remove(&image->followed, i);
        image->is_stale = true;
    }
}

static bool has_return_probe(const struct process *process)
{
    vector_each(image, &process->images)
        vector_each(enabling, &(*image)->enablings)
            if (enabling->kind == POINT_RETURN)
                return true;
    return false;
}

// While any return probe is left, so are the hooks in tail callees: one of its calls may be there.
static void disable(struct process *process, struct range clauses)
{
    bool had_return = false;
    vector_each(each, &process->images) {
        struct image *image = *each;
        size_t kept = 0;
        vector_each(enabling, &image->enablings) {
            if (!range_contains(clauses, enabling->probe->clauses[0]->origin)) {
                image->enablings.items[kept++] = *enabling;
            } else if (enabling->kind == POINT_RETURN) {
                unfollow(image, enabling->function);
                had_return = true;
            }
        }
        image->is_stale |= kept < image->enablings.count;
        image->enablings.count = kept;
    }
    if (!had_return)
        return;
    routes_forget_all(process);
    const bool unfollows_all = !has_return_probe(process);
    vector_each(image, &process->images) {
        (*image)->is_stale |= (*image)->followed.count > 0;
        if (unfollows_all)
            unfollow(*image, NULL);
    }
}

void session_remove_clauses(struct session *session, struct range clauses)
{
    struct error ignored;
    retire(session, clauses);
    renew_own_probes(session, &ignored);
    vector_each(process, &session->processes)
        disable(*process, clauses);
    apply(session);
}

static bool enable_addition(struct session *session, struct error *error)
{
    if (!engine_catch_up(session->engine, error) || !renew_own_probes(session, error))
        return false;
    vector_each(process, &session->processes) {
        if ((*process)->is_gone)
            continue;
        if (!enable_last_addition(*process, error))
            return false;
        plan_process(*process);
        unwinding_update(*process);
    }
    return unused_check(session, false, error);
}

// Applying can refuse a probe too.
static bool arm_addition(struct session *session, probe_callback *planned, void *context,
                         struct error *error)
{
    if (planned)
        session_list(session, false, planned, context);
    apply(session);
    return !session->processes.count || unused_check(session, false, error);
}

bool session_add_clauses(struct session *session, uint32_t first, probe_callback *planned,
                         void *context, struct error *error)
{
    const struct program *program = session->program;
    vector_push(&session->additions, first);
    for (size_t i = first; i < program->clauses.count; i++)
        session->reads_targets |= clause_reads_target(program->clauses.items[i]);
    if (!enable_addition(session, error) || !arm_addition(session, planned, context, error)) {
        session_remove_clauses(session, (struct range){first, program->clauses.count});
        return false;
    }
    fire_begin(session);
    return true;
}

bool session_reserve_clauses(struct session *session, uint32_t first, struct error *error)
{
    retire(session, (struct range){first, session->program->clauses.count});
    return engine_catch_up(session->engine, error);
}

// Waypoints

static void remove_waypoints(struct process *process, bool only_refused)
{
    vector_each(each, &process->images) {
        struct image *image = *each;
        size_t kept = 0;
        vector_each(enabling, &image->enablings)
            if (!enabling->is_waypoint || (only_refused && !enabling->refusal))
                image->enablings.items[kept++] = *enabling;
        image->is_stale |= !only_refused && kept < image->enablings.count;
        image->enablings.count = kept;
    }
}

static const struct probe *waypoint_probe(struct session *session, const struct clause *clause)
{
    struct probe *probe = map_get(&session->probes, (uintptr_t)clause);
    if (probe)
        return probe;
    probe = arena_new(&session->arena, struct probe);
    *probe = (struct probe){
        .id = ++session->last_probe_id,
        .provider = "sonde",
        .module = "",
        .function = "",
        .name = "step",
        .clauses = arena_copy(&session->arena, &clause, sizeof(const struct clause *)),
        .clause_count = 1,
    };
    if (!engine_add_probe(session->engine, probe))
        return NULL;
    map_put(&session->probes, (uintptr_t)clause, probe);
    return probe;
}

static void add_waypoint(struct process *process, const struct waypoint *waypoint)
{
    struct image *image = images_at(process, waypoint->address);
    const uint64_t address = image ? waypoint->address - image->bias : 0;
    const struct function *function = image ? module_function_at(image->module, address) : NULL;
    const struct probe *probe = waypoint_probe(process->session, waypoint->clause);
    if (!function || function->refusal || !probe ||
        !flow_instruction_at(module_flow(image->module, function), address))
        return;
    vector_push(&image->enablings, {.probe = probe,
                                    .kind = POINT_OFFSET,
                                    .function = function,
                                    .address = address,
                                    .is_waypoint = true});
    image->is_stale = true;
}

// Returns why it is not armed, or NULL.
static const char *obstacle_to(const struct process *process, const struct waypoint *waypoint)
{
    const struct image *image = images_at(process, waypoint->address);
    for (size_t i = 0; image && i < image->enablings.count; i++) {
        const struct enabling *enabling = &image->enablings.items[i];
        if (enabling->is_waypoint && enabling->address + image->bias == waypoint->address)
            return enabling->refusal;
    }
    return "it is not in a function that can be probed";
}

static bool check_waypoints(const struct process *process, const struct waypoint *waypoints,
                            size_t count, struct error *error)
{
    for (const struct waypoint *each = waypoints; each < waypoints + count; each++) {
        const char *reason = each->is_optional ? NULL : obstacle_to(process, each);
        if (reason)
            return error_set(error, "cannot stop the thread at 0x%" PRIx64 ": %s", each->address,
                             reason);
    }
    return true;
}

static bool arm_waypoints(struct session *session, pid_t pid, const struct waypoint *waypoints,
                          size_t count, struct error *error)
{
    struct process *process = process_find(session, pid);
    if (!process)
        return error_set(error, "process %d has exited", pid);
    for (size_t i = 0; i < count; i++)
        add_waypoint(process, &waypoints[i]);
    plan_process(process);
    if (!check_waypoints(process, waypoints, count, error))
        return false;
    remove_waypoints(process, true);
    apply(session);
    process = process_find(session, pid);
    return !process || check_waypoints(process, waypoints, count, error);
}

static void remove_all_waypoints(struct session *session)
{
    vector_each(process, &session->processes)
        remove_waypoints(*process, false);
}

bool session_set_waypoints(struct session *session, pid_t pid, const struct waypoint *waypoints,
                           size_t count, struct error *error)
{
    remove_all_waypoints(session);
    if (count && arm_waypoints(session, pid, waypoints, count, error))
        return true;
    remove_all_waypoints(session);
    apply(session);
    return !count;
}

bool session_has_waypoints(const struct session *session)
{
    vector_each(process, &session->processes)
        vector_each(image, &(*process)->images)
            vector_each(enabling, &(*image)->enablings)
                if (enabling->is_waypoint)
                    return true;
    return false;
}

// Listing

struct census {
    point_callback *found;
    void *context;
    bool has_any;
};

static void count_point(void *context, const struct point *point)
{
    struct census *census = context;
    census->has_any = true;
    census->found(census->context, point);
}

bool session_each_point(struct session *session, const struct description *description,
                        point_callback *found, void *context, struct error *error)
{
    struct census census = {found, context, false};
    SCOPED_SCOPES struct process_scopes scopes;
    process_scopes_init(&scopes, process_first(session));
    if (!providers_match(description, NULL, count_point, &census, error))
        return false;
    vector_each(scope, &scopes.items)
        if (!providers_match(description, scope, count_point, &census, error))
            return false;
    if (!census.has_any)
        providers_explain_mismatch(description, scopes.items.items, scopes.items.count, error);
    return census.has_any;
}

struct module *session_module_holding(struct session *session, pid_t pid, uint64_t address,
                                      uint64_t *bias)
{
    const struct process *process = process_find(session, pid);
    const struct image *image = process ? images_at(process, address) : NULL;
    *bias = image ? image->bias : 0;
    return image ? image->module : NULL;
}

void session_find_functions(struct session *session, pid_t pid, const char *name,
                            address_vector *addresses)
{
    const struct process *process = process_find(session, pid);
    for (size_t i = 0; process && i < process->images.count; i++) {
        const struct image *image = process->images.items[i];
        uint64_t address;
        if (!image->is_gone && module_symbol(image->module, name, &address))
            vector_push(addresses, address + image->bias);
    }
}
