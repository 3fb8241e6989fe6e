#include "shell/stops.h"

#include "shell/breakpoints.h"
#include "shell/script_stepping.h"
#include "shell/selected_thread.h"

#include <string.h>

bool stops_check_alive(const struct shell *shell, struct error *error)
{
    return !shell->has_ended || error_set(error, "the target has exited");
}

static bool is_held(const struct shell *shell, pid_t tid)
{
    struct registers ignored;
    return session_halted_registers(shell->session, tid, &ignored);
}

static struct stop take_queued(struct shell *shell, size_t index)
{
    struct stop *place = &shell->queue.items[index];
    const struct stop stop = *place;
    memmove(place, place + 1, (--shell->queue.count - index) * sizeof stop);
    return stop;
}

// A thread that is stepping may need any of the others.
static bool all_should_stay_held(const struct shell *shell)
{
    if (shell->wait == WAIT_STEP)
        return false;
    vector_each(stop, &shell->queue)
        if (stop->holds_all)
            return true;
    return shell->current.holds_all || shell->is_before_main;
}

static void release_bystanders(struct shell *shell)
{
    if (!all_should_stay_held(shell))
        session_resume_bystanders(shell->session, 0);
}

void stops_drop_queued(struct shell *shell, unsigned number)
{
    for (size_t i = shell->queue.count; i-- > 0;)
        if (shell->queue.items[i].number == number)
            session_resume(shell->session, take_queued(shell, i).tid);
    release_bystanders(shell);
}

void stops_release(struct shell *shell)
{
    selected_thread_clear(shell);
    if (!script_stepping_thread(shell))
        script_stepping_cancel(shell);
    session_resume(shell->session, shell->current.tid);
    shell->current = (struct stop){0};
    shell->is_before_main = shell->is_unseen = false;
    shell->chosen_tid = 0;
    release_bystanders(shell);
}

void stops_enter(struct shell *shell, struct stop stop)
{
    shell->current = stop;
    shell->chosen_tid = 0;
    if (stop.holds_all)
        selected_thread_pause(shell, stop.pid);
    selected_thread_hold(shell, stop);
    breakpoints_describe_event(shell);
    inspector_describe(shell->inspector, &shell->out);
}

bool stops_bring_forward(struct shell *shell, pid_t tid)
{
    for (size_t i = 0; i < shell->queue.count; i++) {
        if (shell->queue.items[i].tid != tid)
            continue;
        const struct stop stop = take_queued(shell, i);
        if (shell->current.tid)
            vector_push(&shell->queue, shell->current);
        shell->current = stop;
        return true;
    }
    return false;
}

static void show_next(struct shell *shell)
{
    const struct stop stop = take_queued(shell, 0);
    SCOPED_TEXT struct text others = {0};
    if (stop.holds_all)
        text_append_string(&others, "; all threads are held");
    else if (shell->queue.count)
        text_printf(&others, "; %zu more waiting", shell->queue.count);
    const struct user_breakpoint *breakpoint = breakpoints_numbered(shell, stop.number);
    shell_announce(shell, "thread %d stopped at %s %u%s", stop.tid,
                   breakpoint && breakpoint->command ? breakpoint->command : "break", stop.number,
                   text_string(&others));
    stops_enter(shell, stop);
    shell->is_unseen = false;
    if (shell->wait == WAIT_NONE)
        shell_report_unseen(shell);
    if (shell->wait == WAIT_SNAP)
        escape_printf(&shell->out, "the snap has not been hit yet, and stays armed\n");
    if (shell->wait != WAIT_NONE)
        shell_finish(shell, NULL);
}

// Threads that halt

static void queue_stop(struct shell *shell, struct stop stop)
{
    vector_push(&shell->queue, stop);
    if (stop.holds_all && shell->wait != WAIT_STEP)
        selected_thread_pause(shell, stop.pid);
}

static void take_halts(struct shell *shell);

// Other threads may have hit the snap too, and they are let go first.
static void show_copy(struct shell *shell, struct thread_snapshot *copy, unsigned number)
{
    inspector_finish_copy(copy);
    breakpoints_remove(shell, number);
    if (shell->wait == WAIT_SNAP)
        take_halts(shell);
    shell_announce(shell, "snap %u: copied thread %d", number, copy->tid);
    selected_thread_use_copy(shell, copy);
    inspector_describe(shell->inspector, &shell->out);
    shell_report_unseen(shell);
    if (shell->wait == WAIT_SNAP)
        shell_finish(shell, NULL);
}

struct classified_halt {
    struct stop stop;                // its number is 0 if no break was hit
    struct stop snap;                // likewise
    struct stop waypoint;            // its probe is NULL if no step's was
    unsigned spent[HALT_CAUSES_MAX]; // the temporary breaks
};

// A step could never end while another thread of its process was held with the GIL.
static bool would_block_step(const struct shell *shell, const struct stop *stop)
{
    return shell->wait == WAIT_STEP && stop->script.is_set && !stop->script.is_lua &&
           stop->pid == stepping_process(shell) && stop->tid != stepping_thread(shell);
}

// A cause that has no breakpoint is a step's, or was deleted while the thread was on its way.
static struct classified_halt classify(struct shell *shell, const struct halt_report *report)
{
    const struct stop bare = {.pid = report->pid, .tid = report->tid};
    struct classified_halt arrival = {bare, bare, .waypoint = bare};
    for (size_t i = 0; i < report->cause_count; i++) {
        const struct halt_cause cause = report->causes[i];
        struct user_breakpoint *breakpoint = breakpoints_find(shell, cause.origin);
        const struct stop stop = {report->pid,
                                  report->tid,
                                  cause.probe,
                                  breakpoint ? breakpoint->number : 0,
                                  arrival.stop.holds_all,
                                  script_stop_of(&cause)};
        if (!breakpoint) {
            if (!arrival.waypoint.probe && stepping_owns(shell, cause.origin))
                arrival.waypoint = stop;
        } else if (breakpoint->kind == SET_BY_SNAP) {
            arrival.snap = stop;
        } else if (would_block_step(shell, &stop)) {
            shell->passed_hits++;
        } else {
            breakpoint->hits++;
            arrival.spent[i] = breakpoint->is_temporary ? breakpoint->number : 0;
            if (!arrival.stop.number)
                arrival.stop = stop;
            arrival.stop.holds_all |= breakpoint->holds_all;
        }
    }
    return arrival;
}

// A snap's thread goes on before anything else is done.
static void on_halt(struct shell *shell, const struct halt_report *report)
{
    const struct classified_halt arrival = classify(shell, report);
    const bool is_stepping = shell->wait == WAIT_STEP;
    struct thread_snapshot *copy =
        arrival.snap.number ? selected_thread_copy(shell, arrival.snap) : NULL;
    if (!arrival.stop.number && !(arrival.waypoint.probe && is_stepping))
        session_resume(shell->session, report->tid);
    if (copy)
        show_copy(shell, copy, arrival.snap.number);
    for (size_t i = 0; i < report->cause_count; i++)
        if (arrival.spent[i])
            breakpoints_remove(shell, arrival.spent[i]);
    if (!arrival.stop.number) {
        if (arrival.waypoint.probe && is_stepping)
            stepping_on_waypoint(shell, arrival.waypoint);
        return;
    }
    queue_stop(shell, arrival.stop);
    // A break in the stepping thread ends the step, and is shown before any other.
    if (is_stepping && (arrival.waypoint.probe || stepping_thread(shell) == report->tid)) {
        stepping_cancel(shell);
        memmove(shell->queue.items + 1, shell->queue.items,
                (shell->queue.count - 1) * sizeof arrival.stop);
        shell->queue.items[0] = arrival.stop;
        shell->wait = WAIT_STOP;
    }
}

static void take_halts(struct shell *shell)
{
    for (struct halt_report report; session_next_halt(shell->session, &report);)
        if (is_held(shell, report.tid))
            on_halt(shell, &report);
}

// Threads that end

static void forget_ended_threads(struct shell *shell)
{
    for (size_t i = shell->queue.count; i-- > 0;)
        if (!is_held(shell, shell->queue.items[i].tid))
            take_queued(shell, i);
    if (shell->current.tid && !is_held(shell, shell->current.tid)) {
        shell_announce(shell, "thread %d ended while it was held", shell->current.tid);
        stops_release(shell);
    }
    if (shell->selected.kind == SELECTED_HELD && !is_held(shell, shell->selected.snapshot.tid))
        selected_thread_clear(shell);
}

static void on_last_exit(struct shell *shell)
{
    const int status = session_launched_status(shell->session);
    struct error error;
    shell->has_ended = true;
    if (status)
        shell_announce(shell, "the target has exited with status %d", status);
    else
        shell_announce(shell, "the target has exited");
    error_set(&error, "the target exited before the snap was hit");
    if (shell->wait != WAIT_NONE)
        shell_finish(shell, shell->wait == WAIT_SNAP ? &error : NULL);
}

void stops_review(struct shell *shell)
{
    take_halts(shell);
    forget_ended_threads(shell);
    // A launched command that sonde had to let go of is left to finish.
    const bool awaits_command = shell->wait != WAIT_NONE && session_has_launched(shell->session);
    if (!shell->has_ended && !session_has_targets(shell->session) && !awaits_command)
        on_last_exit(shell);
    if (shell->wait == WAIT_STEP)
        stepping_review(shell);
    if (!shell->current.tid && shell->queue.count && shell->wait != WAIT_STEP)
        show_next(shell);
}

// The thread is no longer at its probe.
bool stops_return(struct shell *shell, const char *operands, struct error *error)
{
    if (!selected_thread_prepare(shell, "return", error) ||
        !inspect_return(shell->inspector, operands, &shell->out, error))
        return false;
    if (shell->selected.snapshot.tid == shell->current.tid)
        shell->current.probe = NULL;
    return true;
}

void stops_interrupt(struct shell *shell)
{
    if (shell->wait == WAIT_NONE)
        return;
    if (shell->wait == WAIT_STEP)
        stepping_cancel(shell);
    if (shell->wait == WAIT_SNAP)
        breakpoints_remove(shell, shell->last_number);
    escape_printf(&shell->out, "%s; the target is running\n",
                  shell->wait == WAIT_STOP   ? "no stop yet"
                  : shell->wait == WAIT_SNAP ? "the snap is cancelled"
                                             : "the step is given up");
    shell_finish(shell, NULL);
}

// A `continue` that was typed before a stop was seen, as all in a pipe are, was meant to wait for
// that stop, and must not release it.
static bool has_what_it_waits_for(struct shell *shell)
{
    if (!shell->is_unseen)
        return false;
    return shell->selected.kind != SELECTED_COPY || !breakpoints_first(shell, SET_BY_BREAK);
}

bool stops_continue(struct shell *shell, const char *operands, struct error *error)
{
    char *end;
    const uint64_t count = strtoull(*operands ? operands : "1", &end, 10);
    if (*end || !count || count > INT64_MAX)
        return error_set(error, "continue takes the number of the hit to stop at, or nothing");
    if (count > 1 && !breakpoints_set_ignored(shell, shell->current.number, count - 1, error))
        return false;
    if (count == 1 && has_what_it_waits_for(shell)) {
        shell->is_unseen = false;
        return true;
    }
    if (shell->has_ended && !shell->settings->is_interactive)
        return true;
    if (!stops_check_alive(shell, error))
        return false;
    // With nothing to wait for, the commands after it in a pipe would never be reached.
    const bool is_endless = !breakpoints_has_enabled(shell) && !shell->queue.count &&
                            !shell->settings->is_interactive && !shell->has_launched;
    if (is_endless && !shell->current.tid && shell->has_failed)
        return error_set(error, "no probe is enabled, so there is no stop to wait for");
    const bool only_releases = is_endless && shell->current.tid;
    if (!breakpoints_can_stop(shell) && !shell->queue.count && !shell->program->options.quiet)
        reporter_post(shell->reporter, "no break is set, so there is nothing to stop at%s",
                      only_releases                     ? ""
                      : shell->settings->is_interactive ? "; Ctrl-C comes back to the prompt"
                                                        : "; waiting for the target to exit");
    stops_release(shell);
    shell->wait = only_releases ? WAIT_NONE : WAIT_STOP;
    return true;
}
