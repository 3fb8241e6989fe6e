// What /proc says of a process. Any live thread's id serves as well as the process's, and serves
// when the leader has exited and the process's own entries are empty.
#pragma once

#include "base/text.h"
#include "base/vector.h"

#include <sys/types.h>

struct proc_path {
    char text[96];
};

struct proc_path procfs_path(pid_t tid, const char *format, ...) PRINTF_LIKE(2, 3);
bool procfs_read(pid_t tid, const char *name, struct text *text);
// Whether two processes' links of that name, such as "exe", lead to one file.
bool procfs_same_file(pid_t one, pid_t other, const char *name);
// What the kernel told the program at its start for an AT_ constant, or 0.
uint64_t procfs_auxiliary_value(pid_t tid, uint64_t type);

static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

struct proc_status {
    char name[64], state;
    pid_t process, parent, tracer;
    uid_t uid, effective_uid;
    gid_t gid, effective_gid;
    uint64_t caught, ignored;  // signal masks
    uint64_t blocked, pending; // those of the thread alone
    uint64_t shared_pending;
    uint64_t capabilities; // effective
    uint64_t capability_bound;
    uint64_t mapped_bytes, locked_bytes;
    uint64_t anonymous_bytes; // private, and resident or in swap
    size_t threads;
    int seccomp_mode, seccomp_filters; // the count is -1 where the kernel does not give it
    bool has_no_memory;                // a kernel thread, or one that is exiting
    bool has_shadow_stack, has_no_new_privileges;
    pid_t own_pid;                // the id that it has in its own namespace
    pid_t own_group, own_session; // likewise; 0 if the leader is outside that
    unsigned namespace_depth;     // of that, below the one that /proc shows
    uint64_t voluntary_switches, forced_switches;
};

bool procfs_status(pid_t tid, struct proc_status *status);

// Numbered as in proc(5).
enum stat_field {
    STAT_PARENT = 4,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_CHILDREN_USER_TICKS = 16,
    STAT_CHILDREN_SYSTEM_TICKS = 17,
    STAT_START_TIME = 22,
    STAT_STACK_START = 28,
    STAT_PROCESSOR = 39,
};

// Of a stat file that has been read, and of one thread's.
uint64_t stat_field(const struct text *stat, enum stat_field wanted);
uint64_t procfs_stat_field(pid_t tid, enum stat_field wanted);
// In bytes, by its name in /proc/PID/limits; UINT64_MAX if there is none.
uint64_t procfs_soft_limit(pid_t tid, const char *label);

typedef VECTOR(pid_t) pid_vector;

bool procfs_threads(pid_t pid, pid_vector *tids);
void procfs_processes(pid_vector *pids);
bool procfs_descriptors(pid_t tid, pid_vector *descriptors);
// A thread that is not a zombie, the leader if possible; or 0.
pid_t procfs_live_thread(pid_t pid);

// Of the whole process, as in proc_status; or 0.
uint64_t procfs_anonymous_bytes(pid_t tid);

// What sonde could allocate without the machine, or its control group, running out.
uint64_t procfs_available_bytes(void);

struct mapping {
    struct range range;
    uint64_t offset, device, inode;
    bool readable, writable, executable, shared;
    const char *path; // "" if it has none
};

// A line of maps, or a mapping's first in smaps. The path points into it.
struct mapping mapping_parse(char *line);

struct maps {
    struct text text; // owns the paths
    VECTOR(struct mapping) mappings;
};

#define SCOPED_MAPS SCOPED(maps_deinit)

bool maps_read(pid_t tid, struct maps *maps);
const struct mapping *maps_at(const struct maps *maps, uint64_t address);
const struct mapping *maps_named(const struct maps *maps, const char *path_prefix);
void maps_deinit(struct maps *maps);

// A time namespace shifts the monotonic clock of the processes in it.
// By how many nanoseconds a process's clock is ahead of sonde's.
int64_t time_namespace_offset(pid_t pid);
// The address of a copy of the word that glibc mixes into the pointers of a jmp_buf.
uint64_t procfs_pointer_guard(pid_t pid);
