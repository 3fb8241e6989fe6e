// Whether a thread's seccomp filters would let a system call through. A filter may kill on any
// call, so one that cannot be read allows nothing.
#pragma once

#include "trace/kernel/tracee.h"

#include <linux/seccomp.h>

enum filtering {
    FILTERING_NONE, // no filter, or only those that sonde runs under as well
    FILTERING_READ,
    FILTERING_UNREADABLE,
};

struct filters {
    enum filtering kind;
    VECTOR(filter_program) programs;
};

#define SCOPED_FILTERS SCOPED(filters_deinit)

// The thread must be stopped.
void filters_read(pid_t tid, struct filters *filters);
void filters_deinit(struct filters *filters);

// With `any_arguments`, only the call's number and architecture are used, and the answer must hold
// whatever the rest is.
bool filters_allow(const struct filters *filters, const struct seccomp_data *call,
                   bool any_arguments);
