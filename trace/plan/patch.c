#include "trace/plan/patch.h"

#include "disasm/idioms.h"

void plan_deinit(struct plan *plan)
{
    if (!plan->owners || --*plan->owners == 0) {
        free(plan->owners);
        arena_deinit(&plan->arena);
        vector_deinit(&plan->patches);
        vector_deinit(&plan->semaphores);
    }
    *plan = (struct plan){0};
}

struct plan plan_share(struct plan *plan)
{
    if (!plan->owners)
        plan->owners = memory_copy(&(size_t){1}, sizeof *plan->owners);
    ++*plan->owners;
    return *plan;
}

bool plan_has_breakpoints(const struct plan *plan)
{
    vector_each(patch, &plan->patches)
        if (!patch_is_jump(patch))
            return true;
    return false;
}

struct patch *plan_patch_at(const struct plan *plan, uint64_t address)
{
    return vector_find_holder(&plan->patches, site, address);
}

bool patch_is_jump(const struct patch *patch)
{
    return window_is_jump(&patch->window);
}

uint64_t patch_address(const struct patch *patch)
{
    return patch->site.start + patch->window.lead;
}

uint64_t patch_island(const struct patch *patch)
{
    return patch->window.kind == WINDOW_SHORT_JUMP ? patch->window.island.address + patch->bias : 0;
}

uint64_t patch_hop(const struct patch *patch)
{
    return patch->window.hop.address ? patch->window.hop.address + patch->bias : 0;
}

struct instruction patch_instruction(const struct patch *patch, size_t index)
{
    return instruction_rebase(&patch->window.instructions[index], patch->bias);
}

bool patch_find_instruction(const struct patch *patch, uint64_t address, size_t *index)
{
    for (*index = 0; *index < patch->window.count; ++*index)
        if (patch->window.instructions[*index].address + patch->bias == address)
            return true;
    return false;
}
