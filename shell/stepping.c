#include "shell/stepping.h"

#include "base/clock.h"
#include "base/figure.h"
#include "shell/inspect/machine.h"
#include "shell/place.h"
#include "shell/script_stepping.h"
#include "shell/selected_thread.h"
#include "shell/step_plan.h"
#include "shell/stops.h"
#include "trace/linux/procfs.h"
#include "trace/session/amend.h"

#include <stdatomic.h>

enum { MOST_STEPS = 1000, FRAMES_TO_PLAN = 8 };

// What a waypoint runs. Both hold only the thread in `identity`, and the first lets it pass while
// its stack is deeper than `floor`.
struct clause_pair {
    const struct clause *shallow, *any_depth;
};

struct stepper {
    uint32_t identity, floor;      // the offsets of two globals
    struct clause_pair clauses[2]; // by whether it is Go; compiled on first use

    enum step_kind kind;
    uint64_t steps_left;
    pid_t pid, tid;
    bool is_go;
    bool holds_all;       // as the stop that it began at did
    stack_position top;   // of the frame that is being stepped or finished
    uint64_t finished_pc; // in that frame's function
    uint64_t resumed_at, halted_at;
    step_site_vector sites;
};

bool stepping_owns(const struct shell *shell, uint32_t clause)
{
    const struct stepper *stepper = shell->stepper;
    for (size_t i = 0; stepper && i < COUNT_OF(stepper->clauses); i++) {
        const struct clause_pair pair = stepper->clauses[i];
        if (pair.shallow && (clause == pair.shallow->index || clause == pair.any_depth->index))
            return true;
    }
    return script_stepping_owns(shell, clause);
}

pid_t stepping_process(const struct shell *shell)
{
    return script_stepping_process(shell) ?: shell->stepper ? shell->stepper->pid : 0;
}

pid_t stepping_thread(const struct shell *shell)
{
    return script_stepping_thread(shell) ?: shell->stepper ? shell->stepper->tid : 0;
}

static bool create_stepper(struct shell *shell, struct error *error)
{
    struct stepper stepper = {0};
    if (!shell->stepper && shell_declare_word(shell, "__stepper", &stepper.identity, error) &&
        shell_declare_word(shell, "__floor", &stepper.floor, error))
        shell->stepper = memory_copy(&stepper, sizeof stepper);
    return shell->stepper;
}

static bool compile_clauses(struct shell *shell, bool is_go, struct error *error)
{
    struct clause_pair *pair = &shell->stepper->clauses[is_go];
    const uint32_t first = shell->program->clauses.count;
    if (pair->shallow)
        return true;
    const struct step_terms terms = machine_step_terms[is_go];
    const char *clauses =
        arena_printf(&shell->arena,
                     "step:0 /%s == __stepper && %s >= (int64_t)__floor/ { breakpoint(); }"
                     "step:0 /%s == __stepper/ { breakpoint(); }",
                     terms.identity, terms.position, terms.identity);
    if (!shell_compile(shell, clauses, false, error) ||
        !session_reserve_clauses(shell->session, first, error))
        return false;
    *pair = (struct clause_pair){shell->program->clauses.items[first],
                                 shell->program->clauses.items[first + 1]};
    return true;
}

static void set_word(const struct shell *shell, uint32_t offset, uint64_t value)
{
    atomic_store(engine_global_word(shell->engine, offset), value);
}

void stepping_cancel(struct shell *shell)
{
    struct error none;
    if (script_stepping_thread(shell)) {
        script_stepping_cancel(shell);
        return;
    }
    set_word(shell, shell->stepper->identity, 0);
    shell->stepper->sites.count = 0;
    session_set_waypoints(shell->session, shell->stepper->pid, NULL, 0, &none);
}

static bool has_site(const struct stepper *stepper, enum step_role role)
{
    vector_each(site, &stepper->sites)
        if (site->role == role)
            return true;
    return false;
}

// Whether the frame being stepped is a signal handler's. Its caller is then the kernel's
// trampoline, and the frame outside that was interrupted, and made no call.
static bool is_in_handler(const struct stepper *stepper, const struct stepped_thread *thread)
{
    for (size_t i = 0; i + 2 < thread->frames.count; i++)
        if (stepped_frame_top(thread, i) == stepper->top)
            return !thread->frames.items[i + 2].returns;
    return false;
}

// Arms a waypoint at each site, and lets the thread go.
static bool resume_to_sites(struct shell *shell, const struct stepped_thread *thread,
                            struct error *error)
{
    struct stepper *stepper = shell->stepper;
    const struct clause_pair pair = stepper->clauses[stepper->is_go];
    SCOPED_VECTOR VECTOR(struct waypoint) waypoints = {0};
    const bool must_return = !has_site(stepper, ROLE_LINE) && !has_site(stepper, ROLE_BODY) &&
                             !has_site(stepper, ROLE_PLACE);
    if (must_return && is_in_handler(stepper, thread))
        return error_set(error,
                         "a signal handler returns to the kernel, not to a caller; use continue");
    vector_each(site, &stepper->sites) {
        const bool is_deep =
            site->role == ROLE_BODY || site->role == ROLE_PLACE || site->role == ROLE_LONGJMP;
        const bool is_needed = site->role == ROLE_LINE || site->role == ROLE_PLACE ||
                               (site->role == ROLE_RETURN && must_return);
        vector_push(&waypoints,
                    {site->address, is_deep ? pair.any_depth : pair.shallow, !is_needed});
    }
    if (!session_set_waypoints(shell->session, stepper->pid, waypoints.items, waypoints.count,
                               error))
        return false;
    stepper->tid = thread->tid;
    set_word(shell, stepper->identity,
             stepper->is_go ? machine_goroutine(&thread->registers) : (uint64_t)thread->tid);
    // A frame that is being stepped may still grow, so it starts with no floor. reach() sets one
    // when a deeper call hits a waypoint.
    set_word(shell, stepper->floor,
             stepper->kind == STEP_FINISH ? stepper->top - RETURN_ADDRESS_SIZE : INT64_MIN);
    if (shell->wait != WAIT_STEP) {
        selected_thread_clear(shell);
        stepper->resumed_at = clock_now();
        stepper->holds_all = shell->current.holds_all;
        shell->wait = WAIT_STEP;
        stops_release(shell);
    }
    session_resume(shell->session, thread->tid);
    return true;
}

static bool plan_line(struct stepper *stepper, const struct stepped_thread *thread, uint64_t within,
                      bool *has_arrived)
{
    stepper->sites.count = 0;
    stepper->top = stepped_frame_top(thread, 0);
    step_plan_add_exits(thread, stepper->top, &stepper->sites);
    return step_plan_add_line(thread, within, stepper->kind == STEP_STEP, &stepper->sites,
                              has_arrived);
}

static bool is_by_instruction(const struct stepper *stepper)
{
    return stepper->kind == STEP_NEXTI || stepper->kind == STEP_STEPI;
}

static bool plan_step(struct stepper *stepper, const struct stepped_thread *thread,
                      struct error *error)
{
    bool has_arrived;
    if (!is_by_instruction(stepper))
        return plan_line(stepper, thread, thread->registers.pc, &has_arrived) ||
               error_set(error, "this code has no source lines to step by; finish leaves it, and "
                                "si runs one instruction");
    stepper->sites.count = 0;
    stepper->top = stepped_frame_top(thread, 0);
    return step_plan_add_instruction(thread, stepper->kind == STEP_STEPI, &stepper->sites, error);
}

// Ends

static void stop_here(struct shell *shell, const struct stepped_thread *thread,
                      const struct error *failure)
{
    stepping_cancel(shell);
    stops_enter(shell, (struct stop){.pid = thread->pid,
                                     .tid = thread->tid,
                                     .holds_all = shell->stepper->holds_all});
    if (is_by_instruction(shell->stepper))
        inspector_describe_instruction(shell->inspector, &shell->out);
    shell_finish(shell, failure);
}

static void continue_step(struct shell *shell, const struct stepped_thread *thread)
{
    struct error error;
    if (!resume_to_sites(shell, thread, &error))
        stop_here(shell, thread, &error);
}

static void on_line(struct shell *shell, const struct stepped_thread *thread)
{
    struct error error;
    if (!--shell->stepper->steps_left)
        stop_here(shell, thread, NULL);
    else if (plan_step(shell->stepper, thread, &error))
        continue_step(shell, thread);
    else
        stop_here(shell, thread, is_by_instruction(shell->stepper) ? &error : NULL);
}

static void on_finished(struct shell *shell, const struct stepped_thread *thread)
{
    const struct figure time = figure_time(shell->stepper->halted_at - shell->stepper->resumed_at);
    SCOPED_TEXT struct text result = {0};
    selected_thread_hold(shell, (struct stop){.pid = thread->pid, .tid = thread->tid});
    const bool has_result =
        inspector_describe_result(shell->inspector, shell->stepper->finished_pc, &result);
    text_printf(&shell->out, "returned %s%safter %s\n", text_string(&result), has_result ? " " : "",
                time.text);
    stop_here(shell, thread, NULL);
}

// The rest of the caller's line belongs to the step.
static void on_return(struct shell *shell, const struct stepped_thread *thread)
{
    bool has_arrived;
    if (shell->stepper->kind == STEP_FINISH)
        on_finished(shell, thread);
    else if (shell->stepper->kind == STEP_UNTIL || is_by_instruction(shell->stepper) ||
             !plan_line(shell->stepper, thread, thread->registers.pc - 1, &has_arrived))
        stop_here(shell, thread, NULL);
    else if (has_arrived)
        on_line(shell, thread);
    else
        continue_step(shell, thread);
}

static bool run_to_landing(struct shell *shell, const struct stepped_thread *thread,
                           uint64_t address, stack_position sp)
{
    vector_push(&shell->stepper->sites, {ROLE_LANDING, address, sp});
    continue_step(shell, thread);
    return true;
}

// Whether an exception or a longjmp that lands in the frame with that top cuts the step short.
static bool has_left_frame(const struct stepper *stepper, stack_position top)
{
    return stepper->kind == STEP_FINISH ? top > stepper->top : top >= stepper->top;
}

static bool on_longjmp(struct shell *shell, const struct stepped_thread *thread)
{
    uint64_t sp;
    const uint64_t address =
        machine_longjmp_destination(&thread->registers, selected_thread_memory(&thread->tid),
                                    procfs_pointer_guard(thread->tid), &sp);
    // The frame that it lands in is the one whose part of the stack holds that stack pointer.
    SCOPED_STEPPED struct stepped_thread whole;
    stepped_init(&whole, shell->session, thread->pid, thread->tid, STACK_MOST_FRAMES);
    for (size_t i = 0; address && i + 1 < whole.frames.count; i++)
        if (stepped_frame_top(&whole, i) > stepped_position(&whole, sp))
            return has_left_frame(shell->stepper, stepped_frame_top(&whole, i)) &&
                   run_to_landing(shell, thread, address, stepped_position(&whole, sp));
    return false;
}

// Returns false if the site does not hold, as in a deeper call of the same function.
static bool reach(struct shell *shell, const struct stepped_thread *thread, struct step_site site)
{
    struct stepper *stepper = shell->stepper;
    const stack_position sp = stepped_position(thread, machine_stack_pointer(&thread->registers));
    const stack_position top = stepped_frame_top(thread, 0);
    const bool is_deeper = top && stepper->top && top < stepper->top;
    if (is_deeper && (site.role == ROLE_LINE || site.role == ROLE_CALL)) {
        set_word(shell, stepper->floor, top - RETURN_ADDRESS_SIZE);
        return false;
    }
    switch (site.role) {
    case ROLE_LINE:
    case ROLE_BODY:
    case ROLE_PLACE:
        on_line(shell, thread);
        return true;
    case ROLE_CALL:
        if (!step_plan_add_callee(thread, &stepper->sites))
            return false;
        continue_step(shell, thread);
        return true;
    case ROLE_RETURN:
        if (sp == site.sp)
            on_return(shell, thread);
        return sp == site.sp;
    case ROLE_CATCH:
        return stepped_frame_top(thread, 1) &&
               has_left_frame(stepper, stepped_frame_top(thread, 1)) &&
               run_to_landing(shell, thread, thread->frames.items[1].pc, top);
    case ROLE_LONGJMP:
        return on_longjmp(shell, thread);
    default:
        if (sp != site.sp)
            return false;
        escape_printf(&shell->out, "an exception or a longjmp cut the call short\n");
        stop_here(shell, thread, NULL);
        return true;
    }
}

void stepping_on_waypoint(struct shell *shell, struct stop stop)
{
    if (script_stepping_thread(shell)) {
        script_stepping_on_waypoint(shell, stop);
        return;
    }
    const pid_t tid = stop.tid;
    struct stepper *stepper = shell->stepper;
    SCOPED_STEPPED struct stepped_thread thread;
    stepper->halted_at = clock_now();
    stepped_init(&thread, shell->session, stepper->pid, tid, FRAMES_TO_PLAN);
    for (size_t i = 0; (stepper->is_go || tid == stepper->tid) && i < stepper->sites.count; i++)
        if (stepper->sites.items[i].address == thread.registers.pc &&
            reach(shell, &thread, stepper->sites.items[i]))
            return;
    session_resume(shell->session, tid);
}

void stepping_review(struct shell *shell)
{
    const pid_t tid = stepping_thread(shell);
    if (session_has_thread(shell->session, tid) &&
        (script_stepping_thread(shell) || session_has_waypoints(shell->session)))
        return;
    stepping_cancel(shell);
    shell_announce(shell, "thread %d has ended, or runs another program", tid);
    shell_finish(shell, NULL);
}

// Commands

static bool check_is_held(const struct shell *shell, struct error *error)
{
    const struct selected_thread *selected = &shell->selected;
    if (selected->kind == SELECTED_COPY)
        return error_set(error, "this is a copy, and its thread has run on; break holds one");
    if (selected->kind != SELECTED_HELD && shell->current.tid)
        return error_set(error, "this thread is running; thread %d is the one that is held",
                         shell->current.tid);
    if (selected->kind != SELECTED_HELD)
        return error_set(error, "no thread is held; use break and continue first");
    if (shell->is_before_main)
        return error_set(error, "the command has not started; break main, and then continue");
    // The thread must be the current stop, or it would stay held with the others.
    if (selected->snapshot.tid != shell->current.tid)
        return error_set(error, "thread %d is only held with another; step the one that stopped",
                         selected->snapshot.tid);
    return true;
}

static bool begin(struct shell *shell, enum step_kind kind, size_t frames,
                  struct stepped_thread *thread, struct error *error)
{
    if (!check_is_held(shell, error))
        return false;
    stepped_init(thread, shell->session, shell->current.pid, shell->current.tid, frames);
    if (!create_stepper(shell, error) || !compile_clauses(shell, thread->is_go, error))
        return false;
    shell->stepper->kind = kind;
    shell->stepper->pid = thread->pid;
    shell->stepper->is_go = thread->is_go;
    shell->stepper->sites.count = 0;
    return true;
}

bool stepping_finish(struct shell *shell, const char *operands, struct error *error)
{
    (void)operands;
    if (inspector_is_in_script(shell->inspector))
        return check_is_held(shell, error) &&
               script_stepping_begin(shell, STEP_FINISH, 1, "", error);
    SCOPED_STEPPED struct stepped_thread thread = {0};
    struct open_frame frame;
    if (!begin(shell, STEP_FINISH, STACK_MOST_FRAMES, &thread, error) ||
        !inspector_selected_frame(shell->inspector, &frame, error))
        return false;
    struct stepper *stepper = shell->stepper;
    stepper->top = stepped_position(&thread, frame.return_sp);
    stepper->finished_pc = frame.pc;
    step_plan_add_exits(&thread, stepper->top, &stepper->sites);
    if (frame.inlining && step_plan_add_way_out(&thread, &frame, &stepper->sites)) {
        escape_printf(&shell->out, "this frame is inlined, so it has no result to show\n");
        stepper->kind = STEP_NEXT;
        stepper->steps_left = 1;
    }
    return resume_to_sites(shell, &thread, error);
}

static bool take_steps(struct shell *shell, enum step_kind kind, const char *operands,
                       struct error *error)
{
    SCOPED_STEPPED struct stepped_thread thread = {0};
    char *end;
    const uint64_t count = strtoull(*operands ? operands : "1", &end, 10);
    if (*end || !count || count > MOST_STEPS)
        return error_set(error, "give a number of steps from 1 to %d, or nothing", MOST_STEPS);
    if (inspector_is_in_script(shell->inspector))
        return check_is_held(shell, error) && script_stepping_begin(shell, kind, count, "", error);
    if (!begin(shell, kind, FRAMES_TO_PLAN, &thread, error))
        return false;
    shell->stepper->steps_left = count;
    return plan_step(shell->stepper, &thread, error) && resume_to_sites(shell, &thread, error);
}

bool stepping_next(struct shell *shell, const char *operands, struct error *error)
{
    return take_steps(shell, STEP_NEXT, operands, error);
}

bool stepping_step(struct shell *shell, const char *operands, struct error *error)
{
    return take_steps(shell, STEP_STEP, operands, error);
}

bool stepping_next_instruction(struct shell *shell, const char *operands, struct error *error)
{
    return take_steps(shell, STEP_NEXTI, operands, error);
}

bool stepping_step_instruction(struct shell *shell, const char *operands, struct error *error)
{
    return take_steps(shell, STEP_STEPI, operands, error);
}

// With no place, it runs to a later line.
static bool run_to(struct shell *shell, const char *typed, enum step_role role, struct error *error)
{
    SCOPED_STEPPED struct stepped_thread thread = {0};
    SCOPED_TEXT struct text place = {0};
    struct open_frame frame;
    struct error ignored;
    if (inspector_is_in_script(shell->inspector))
        return check_is_held(shell, error) &&
               script_stepping_begin(shell, role == ROLE_PLACE ? STEP_ADVANCE : STEP_UNTIL, 1,
                                     typed, error);
    if (!begin(shell, STEP_UNTIL, STACK_MOST_FRAMES, &thread, error))
        return false;
    struct stepper *stepper = shell->stepper;
    stepper->steps_left = 1;
    stepper->top = *typed && inspector_selected_frame(shell->inspector, &frame, &ignored)
                       ? stepped_position(&thread, frame.return_sp)
                       : stepped_frame_top(&thread, 0);
    if (*typed && !(place_resolve(shell, typed, &place, error) &&
                    step_plan_add_place(&thread, place.bytes, role, &stepper->sites, error)))
        return false;
    if (!*typed && !step_plan_add_later_lines(&thread, &stepper->sites))
        return error_set(error, "this code has no source lines to step by; finish leaves it");
    step_plan_add_exits(&thread, stepper->top, &stepper->sites);
    return resume_to_sites(shell, &thread, error);
}

bool stepping_until(struct shell *shell, const char *operands, struct error *error)
{
    return run_to(shell, operands, ROLE_LINE, error);
}

bool stepping_advance(struct shell *shell, const char *operands, struct error *error)
{
    return *operands ? run_to(shell, operands, ROLE_PLACE, error)
                     : error_set(error, "say where: a function, a line, or FILE:LINE");
}
