#include "trace/patching/confinement.h"

#include "trace/control/process.h"
#include "trace/kernel/seccomp.h"
#include "trace/patching/plan.h"

#include <sys/syscall.h>

void confinement_note(struct process *process, const struct proc_status *status)
{
    const int filters = status->seccomp_mode ? status->seccomp_filters + status->seccomp_mode : 0;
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
        if ((*thread)->state == THREAD_HELD && !filters_allow_probe_code(*thread, &reason)) {
            process->filters = FILTERS_MAY_FORBID;
            plan_forbid_jumps(process, reason.text);
            return;
        }
    }
}
