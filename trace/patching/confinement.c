#include "trace/patching/confinement.h"

#include "trace/control/process.h"
#include "trace/kernel/seccomp.h"
#include "trace/patching/plan.h"

#include <sys/syscall.h>

static int count_filters(const struct proc_status *status)
{
    return status->seccomp_mode ? status->seccomp_filters + status->seccomp_mode : 0;
}

// Returns whether the thread has gained a filter.
static bool recount_filters(struct thread *thread)
{
    struct proc_status status;
    const int before = thread->seccomp_filters;
    if (procfs_status(thread->tid, &status))
        thread->seccomp_filters = count_filters(&status);
    return thread->seccomp_filters != before;
}

void confinement_review_thread(struct thread *thread)
{
    if (thread->process->filters == FILTERS_ALLOW && thread->state != THREAD_GONE &&
        recount_filters(thread))
        thread->process->filters = FILTERS_UNCHECKED;
}

void confinement_review_some_threads(struct process *process)
{
    enum { THREADS_AT_A_TIME = 8 };
    const size_t count = process->threads.count;
    for (size_t i = 0; count > 1 && i < min_u64(count, THREADS_AT_A_TIME); i++)
        confinement_review_thread(process->threads.items[process->threads_reviewed++ % count]);
}

void confinement_note(struct process *process, const struct proc_status *status)
{
    const int filters = count_filters(status);
    if (filters != process->seccomp_filters)
        process->filters = FILTERS_UNCHECKED;
    process->seccomp_filters = filters;
}

void confinement_review(struct process *process)
{
    struct proc_status status;
    if (procfs_status(process_proc_id(process), &status))
        confinement_note(process, &status);
}

static bool filters_allow_probe_code(const struct thread *thread, struct error *error)
{
    const struct session *session = thread->process->session;
    struct system_call_use uses[16] = {{SYS_rt_sigprocmask, "rt_sigprocmask"}}; // for parking
    const size_t count = 1 + native_system_calls(session->engine, uses + 1, COUNT_OF(uses) - 1);
    SCOPED_FILTERS struct filters filters;
    filters_read(thread->tid, &filters);
    if (filters.kind == FILTERING_UNREADABLE)
        return session->settings.trust_seccomp ||
               error_set(error,
                         "it has a seccomp filter that sonde cannot read; run sonde as root, "
                         "or pass --trust-seccomp if the filter allows sonde's system calls");
    for (size_t i = 0; i < count; i++) {
        const struct seccomp_data call = {.nr = (int)uses[i].number,
                                          .arch = SYSTEM_CALL_ARCHITECTURE};
        if (!session->settings.trust_seccomp && !filters_allow(&filters, &call, true))
            return error_set(error,
                             "its seccomp filter may forbid %s, which probe code calls; pass "
                             "--trust-seccomp if it does not",
                             uses[i].name);
    }
    return true;
}

// Each thread can have filters of its own.
void confinement_check(struct process *process)
{
    struct error reason;
    if (process->filters != FILTERS_UNCHECKED)
        return;
    process->filters = FILTERS_ALLOW;
    vector_each(thread, &process->threads) {
        if ((*thread)->state != THREAD_HELD)
            continue;
        recount_filters(*thread);
        if ((*thread)->seccomp_filters && !filters_allow_probe_code(*thread, &reason)) {
            process->filters = FILTERS_MAY_FORBID;
            plan_forbid_jumps(process, reason.text);
            return;
        }
    }
}
