#include "lang/runtime/scripts/reading.h"

bool script_walk_step(struct script_walk *walk, struct unwind_cursor *cursor, enum stack_end *end)
{
    const uint64_t sp = cursor->sp;
    if (!walk->has_begun && walk->runtimes->python_state)
        python_begin(walk, sp);
    walk->has_begun = true;
    if (range_contains(walk->runtimes->lua_loop, cursor->pc - cursor->returns))
        lua_pass_loop(walk, cursor);
    if (!unwind_next(cursor, end))
        return false;
    const struct range frame = {sp, cursor->sp};
    lua_pass(walk, frame);
    python_pass(walk, frame);
    return true;
}

void script_walk_finish(struct script_walk *walk)
{
    const struct range everywhere = {0, UINT64_MAX};
    lua_pass(walk, everywhere);
    // Without a thread pointer, only a native frame can show that the runs are this thread's.
    if (walk->thread_pointer)
        python_pass(walk, everywhere);
}

enum stack_end script_walk_all(struct script_walk *walk, struct unwind_cursor *cursor)
{
    enum stack_end end = STACK_WHOLE;
    for (bool has_more = true; has_more && !walk->is_cut;) {
        const uint64_t native = cursor->word;
        has_more = script_walk_step(walk, cursor, &end);
        script_push(walk, native);
    }
    script_walk_finish(walk);
    return walk->is_cut ? STACK_CUT : end;
}
