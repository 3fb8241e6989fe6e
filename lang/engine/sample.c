// Profile probes, which fire while their thread may be running.
#include "lang/engine/interpreter.h"
#include "lang/engine/state.h"

void engine_run_sample(struct engine_thread *thread, struct engine_thread *stand_in,
                       const struct probe *probe, const uint64_t arguments[SAMPLE_ARGUMENTS],
                       const struct registers *registers, const struct target_access *target)
{
    const struct hook hook = {
        .kind = HOOK_POINT,
        .convention = CONVENTION_SAMPLE,
        .address = registers->pc,
        .fired = {&probe, 1},
    };
    struct block *own = thread->block, *lent = stand_in->block;
    uint64_t before[SELF_WORDS];
    for (size_t i = 0; i < SELF_WORDS; i++)
        lent->self[i] = before[i] = own->self[i];
    lent->tid = own->tid;
    lent->owner = thread->owner;

    engine_run_hook_given(stand_in, &hook, registers, target, arguments);

    // The thread may have changed the others meanwhile.
    for (size_t i = 0; i < SELF_WORDS; i++)
        if (lent->self[i] != before[i])
            own->self[i] = lent->self[i];
    own->owned_bytes += lent->owned_bytes;
    lent->owned_bytes = 0;
}

uint64_t engine_thread_saved_stack(const struct engine_thread *thread)
{
    return thread->address + offsetof(struct block, thread_stack);
}
