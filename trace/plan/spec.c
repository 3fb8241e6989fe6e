#include "trace/plan/spec.h"

#include "base/unshare.h"
#include "disasm/idioms.h"

void spec_deinit(struct patch_spec *spec)
{
    vector_deinit(&spec->enablings);
    vector_deinit(&spec->followed);
    vector_deinit(&spec->resume_points);
    map_deinit(&spec->followed_set);
    map_deinit(&spec->barred);
    map_deinit(&spec->bypassed);
}

struct patch_spec spec_copy(const struct patch_spec *spec)
{
    struct patch_spec copy = *spec;
    vector_unshare(&copy.enablings);
    vector_unshare(&copy.followed);
    vector_unshare(&copy.resume_points);
    map_unshare(&copy.followed_set);
    map_unshare(&copy.barred);
    map_unshare(&copy.bypassed);
    return copy;
}

void spec_invalidate(struct patch_spec *spec)
{
    spec->is_stale = true;
}

void spec_settle(struct patch_spec *spec)
{
    spec->is_stale = false;
}

void spec_enable(struct patch_spec *spec, struct enabling enabling)
{
    vector_push(&spec->enablings, enabling);
    spec->is_stale = true;
}

void spec_disable(struct patch_spec *spec,
                  bool (*picks)(const struct enabling *enabling, void *context), void *context)
{
    size_t kept = 0;
    vector_each(enabling, &spec->enablings)
        if (picks && !picks(enabling, context))
            spec->enablings.items[kept++] = *enabling;
    spec->is_stale |= kept < spec->enablings.count;
    spec->enablings.count = kept;
}

bool spec_has_exit(const struct patch_spec *spec, const struct function *function,
                   enum exit_kind kind)
{
    vector_each(exit, &module_flow(spec->module, function)->exits)
        if (exit->kind == kind)
            return true;
    return false;
}

static const char *barred_exit(const struct patch_spec *spec, const struct function *function,
                               bool loops)
{
    vector_each(exit, &module_flow(spec->module, function)->exits) {
        const char *reason = map_get(&spec->barred, exit->address);
        if (reason && (exit->kind == EXIT_LOOP) == loops)
            return reason;
    }
    return NULL;
}

uint64_t spec_entry_of(const struct patch_spec *spec, const struct function *function)
{
    const struct flow *flow = function->is_go ? module_flow(spec->module, function) : NULL;
    uint64_t address = function->range.start;
    for (const struct instruction *at;
         flow && (at = flow_instruction_at(flow, address)) && idiom_may_run_twice(at);) {
        if (vector_find(each, &flow->instructions,
                        instruction_is_direct_jump(each) && each->target == instruction_end(at)))
            break;
        address = instruction_end(at);
    }
    return address;
}

const char *spec_entry_obstacle(const struct patch_spec *spec, const struct function *function)
{
    return function->refusal ?: map_get(&spec->barred, spec_entry_of(spec, function)) ?: barred_exit(spec, function, true);
}

const char *spec_exit_obstacle(const struct patch_spec *spec, const struct function *function)
{
    return module_flow(spec->module, function)->incomplete ?: barred_exit(spec, function, false);
}

void spec_follow(struct patch_spec *spec, const struct function *function)
{
    if (map_get(&spec->followed_set, function->range.start))
        return;
    map_put(&spec->followed_set, function->range.start, spec);
    vector_push(&spec->followed, function);
    spec->is_stale = true;
}

// Only an entry can tell that the frame which an earlier tail call left waiting was unwound.
bool spec_return_needs_entry(const struct patch_spec *spec, const struct enabling *enabling)
{
    return probe_needs_entry(enabling->probe) ||
           spec_has_exit(spec, enabling->function, EXIT_TAIL) ||
           spec_has_exit(spec, enabling->function, EXIT_INDIRECT);
}

static const char *obstacle_to(const struct patch_spec *spec, const struct enabling *enabling)
{
    if (!point_is_in_code(enabling->kind))
        return NULL;
    if (enabling->kind == POINT_OFFSET)
        return map_get(&spec->barred, enabling->address);
    const bool needs_exits = enabling->kind == POINT_RETURN || probe_needs_call(enabling->probe);
    const char *reason = needs_exits ? spec_exit_obstacle(spec, enabling->function) : NULL;
    if (!reason && (enabling->kind == POINT_ENTRY || spec_return_needs_entry(spec, enabling)))
        reason = spec_entry_obstacle(spec, enabling->function);
    return reason;
}

void spec_unfollow(struct patch_spec *spec, const struct function *function)
{
    for (size_t i = spec->followed.count; i-- > 0;) {
        if (function && spec->followed.items[i] != function)
            continue;
        map_remove(&spec->followed_set, spec->followed.items[i]->range.start);
        vector_remove(&spec->followed, i);
        spec->is_stale = true;
    }
}

void spec_check(const struct patch_spec *spec, struct enabling *enabling)
{
    enabling->refusal = enabling->refusal ?: obstacle_to(spec, enabling);
}

void spec_refuse_all(struct patch_spec *spec, const char *reason)
{
    vector_each(enabling, &spec->enablings) {
        spec->is_stale |= !enabling->refusal;
        enabling->refusal = enabling->refusal ?: reason;
    }
    spec_unfollow(spec, NULL);
    if (spec->calls) {
        spec_miss_call(spec, module_system_calls(spec->module)->items->instruction.start, reason);
        spec_hook_calls(spec, NULL);
    }
}

static bool is_of_script(const struct enabling *enabling, enum script_language language)
{
    return enabling->kind == POINT_SCRIPT && enabling->language == language && !enabling->refusal;
}

unsigned spec_script_events(const struct patch_spec *spec, enum script_language language)
{
    const unsigned whole_call = 1U << SCRIPT_ENTRY | 1U << SCRIPT_RETURN | 1U << SCRIPT_RAISE;
    unsigned events = 0;
    vector_each(enabling, &spec->enablings) {
        if (!is_of_script(enabling, language))
            continue;
        events |= 1U << enabling->event;
        if (enabling->event == SCRIPT_RETURN || enabling->event == SCRIPT_RAISE ||
            (enabling->event == SCRIPT_ENTRY && probe_needs_call(enabling->probe)))
            events |= whole_call;
    }
    return events;
}

void spec_refuse_script(struct patch_spec *spec, enum script_language language, const char *reason)
{
    vector_each(enabling, &spec->enablings) {
        if (is_of_script(enabling, language)) {
            enabling->refusal = reason;
            spec->is_stale = true;
        }
    }
}

void spec_bar(struct patch_spec *spec, uint64_t address, const char *reason)
{
    map_put(&spec->barred, address, (void *)reason);
    spec->times_barred++;
    spec->is_stale = true;
}

void spec_bar_patch(struct patch_spec *spec, const struct patch *patch, const char *reason)
{
    for (size_t i = 0; i < patch->hook_count; i++)
        spec_bar(spec, patch->hooks[i].hook.address - patch->bias, reason);
    spec->is_foreign_patched = spec->is_stale = true;
}

void spec_hook_calls(struct patch_spec *spec, const struct call_table *calls)
{
    spec->calls = calls;
    spec->is_stale = true;
}

void spec_miss_call(struct patch_spec *spec, uint64_t address, const char *reason)
{
    if (!spec->missed_call.reason)
        spec->missed_call = (struct missed_call){address, reason};
}

void spec_bypass(struct patch_spec *spec, uint64_t address)
{
    map_put(&spec->bypassed, address, spec);
    spec->is_stale = true;
}

void spec_await_relocation(struct patch_spec *spec, bool awaits)
{
    spec->awaits_relocation = awaits;
}

void spec_add_resume_point(struct patch_spec *spec, uint64_t address)
{
    vector_push(&spec->resume_points, address);
    addresses_sort(&spec->resume_points);
    spec->is_stale = true;
}
