#include "trace/linux/procfs.h"

#include "base/clock.h"

#include <dirent.h>
#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30 };

struct proc_path procfs_path(pid_t tid, const char *format, ...)
{
    struct proc_path path;
    const int used = snprintf(path.text, sizeof path.text, "/proc/%d/", tid);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + used, sizeof path.text - used, format, arguments);
    va_end(arguments);
    return path;
}

bool procfs_read(pid_t tid, const char *name, struct text *text)
{
    return text_read_file(text, procfs_path(tid, "%s", name).text, LARGEST_FILE);
}

// Labels start with a newline, which the kernel escapes in the one field that the target sets.
static const char *field(const struct text *text, const char *label)
{
    const char *found = strstr(text_string(text), label);
    return found ? found + strlen(label) : "";
}

static uint64_t number_field(const struct text *text, const char *label, int base)
{
    return strtoull(field(text, label), NULL, base);
}

// The ids are given from the outermost namespace in, with tabs between them.
static pid_t innermost_id(const char *ids, pid_t otherwise)
{
    const char *tab = memrchr(ids, '\t', strcspn(ids, "\n"));
    return tab ? (pid_t)strtol(tab, NULL, 10) : otherwise;
}

// The kernel escapes newlines and backslashes.
static void copy_name(char *to, size_t room, const char *line)
{
    size_t length = 0;
    for (; *line && *line != '\n' && length + 1 < room; line++) {
        const bool is_escape = line[0] == '\\' && (line[1] == 'n' || line[1] == '\\');
        line += is_escape;
        to[length++] = (char)(is_escape && *line == 'n' ? '\n' : *line);
    }
    to[length] = '\0';
}

bool procfs_status(pid_t tid, struct proc_status *status)
{
    SCOPED_TEXT struct text text = {0};
    *status = (struct proc_status){0};
    if (!procfs_read(tid, "status", &text) || !text.length)
        return false;
    const char *name = field(&text, "Name:\t"), *filters = field(&text, "\nSeccomp_filters:");
    copy_name(status->name, sizeof status->name, name);
    status->state = *field(&text, "\nState:\t");
    status->process = (pid_t)number_field(&text, "\nTgid:", 10);
    status->parent = (pid_t)number_field(&text, "\nPPid:", 10);
    status->tracer = (pid_t)number_field(&text, "\nTracerPid:", 10);
    char *rest;
    status->uid = strtoul(field(&text, "\nUid:"), &rest, 10);
    status->effective_uid = strtoul(rest, NULL, 10);
    status->gid = strtoul(field(&text, "\nGid:"), &rest, 10);
    status->effective_gid = strtoul(rest, NULL, 10);
    status->capability_bound = number_field(&text, "\nCapBnd:", 16);
    status->has_no_new_privileges = number_field(&text, "\nNoNewPrivs:", 10);
    status->caught = number_field(&text, "\nSigCgt:", 16);
    status->blocked = number_field(&text, "\nSigBlk:", 16);
    status->pending = number_field(&text, "\nSigPnd:", 16);
    status->shared_pending = number_field(&text, "\nShdPnd:", 16);
    status->ignored = number_field(&text, "\nSigIgn:", 16);
    status->capabilities = number_field(&text, "\nCapEff:", 16);
    status->mapped_bytes = number_field(&text, "\nVmSize:", 10) * 1024;
    status->locked_bytes = number_field(&text, "\nVmLck:", 10) * 1024;
    status->anonymous_bytes =
        (number_field(&text, "\nRssAnon:", 10) + number_field(&text, "\nVmSwap:", 10)) * 1024;
    status->threads = number_field(&text, "\nThreads:", 10);
    status->seccomp_mode = (int)number_field(&text, "\nSeccomp:", 10);
    status->seccomp_filters = *filters ? (int)strtol(filters, NULL, 10) : -1;
    status->has_no_memory = !*field(&text, "\nVmSize:") && status->state != 'Z';
    status->has_shadow_stack =
        string_starts_with(field(&text, "\nx86_Thread_features:\t"), "shstk");
    const char *ids = field(&text, "\nNSpid:\t");
    for (const char *at = ids; *at && *at != '\n'; at++)
        status->namespace_depth += *at == '\t';
    status->own_pid = innermost_id(ids, tid);
    status->own_group = innermost_id(field(&text, "\nNSpgid:"), 0);
    status->own_session = innermost_id(field(&text, "\nNSsid:"), 0);
    status->voluntary_switches = number_field(&text, "\nvoluntary_ctxt_switches:", 10);
    status->forced_switches = number_field(&text, "\nnonvoluntary_ctxt_switches:", 10);
    return true;
}

uint64_t procfs_anonymous_bytes(pid_t tid)
{
    struct proc_status status;
    if (procfs_status(tid, &status) && status.state == 'Z')
        procfs_status(procfs_live_thread(tid), &status);
    return status.anonymous_bytes;
}

bool procfs_same_file(pid_t one, pid_t other, const char *name)
{
    struct stat a, b;
    return stat(procfs_path(one, "%s", name).text, &a) == 0 &&
           stat(procfs_path(other, "%s", name).text, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

uint64_t procfs_auxiliary_value(pid_t tid, uint64_t type)
{
    SCOPED_TEXT struct text vector = {0};
    Elf64_auxv_t entry;
    procfs_read(tid, "auxv", &vector);
    for (size_t at = 0; at + sizeof entry <= vector.length; at += sizeof entry) {
        memcpy(&entry, vector.bytes + at, sizeof entry);
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

uint64_t stat_field(const struct text *stat, enum stat_field wanted)
{
    const char *at = strrchr(text_string(stat), ')'); // the end of the second field
    for (unsigned i = 2; at && i < wanted; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t procfs_stat_field(pid_t tid, enum stat_field wanted)
{
    SCOPED_TEXT struct text text = {0};
    text_read_file(&text, procfs_path(tid, "task/%d/stat", tid).text, LARGEST_FILE);
    return stat_field(&text, wanted);
}

uint64_t procfs_soft_limit(pid_t tid, const char *label)
{
    SCOPED_TEXT struct text text = {0};
    procfs_read(tid, "limits", &text);
    const uint64_t limit = number_field(&text, label, 10);
    return limit ? limit : UINT64_MAX;
}

static bool list_numbers(const char *path, pid_vector *numbers)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            vector_push(numbers, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    return true;
}

bool procfs_threads(pid_t pid, pid_vector *tids)
{
    return list_numbers(procfs_path(pid, "task").text, tids);
}

void procfs_processes(pid_vector *pids)
{
    list_numbers("/proc", pids);
}

bool procfs_descriptors(pid_t tid, pid_vector *descriptors)
{
    return list_numbers(procfs_path(tid, "fd").text, descriptors);
}

static bool is_live(pid_t tid)
{
    struct proc_status status;
    return procfs_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

pid_t procfs_live_thread(pid_t pid)
{
    if (is_live(pid))
        return pid;
    SCOPED_VECTOR pid_vector tids = {0};
    procfs_threads(pid, &tids);
    vector_each(tid, &tids)
        if (is_live(*tid))
            return *tid;
    return 0;
}

// start-end rwxp offset major:minor inode path
struct mapping mapping_parse(char *line)
{
    char *at = line;
    struct mapping mapping;
    mapping.range.start = strtoull(at, &at, 16);
    mapping.range.end = strtoull(at + 1, &at, 16);
    mapping.readable = at[1] == 'r';
    mapping.writable = at[2] == 'w';
    mapping.executable = at[3] == 'x';
    mapping.shared = at[4] == 's';
    mapping.offset = strtoull(at + 5, &at, 16);
    const unsigned major = strtoul(at, &at, 16), minor = strtoul(at + 1, &at, 16);
    mapping.device = makedev(major, minor);
    mapping.inode = strtoull(at, &at, 10);
    mapping.path = at + strspn(at, " ");
    return mapping;
}

bool maps_read(pid_t tid, struct maps *maps)
{
    if (!procfs_read(tid, "maps", &maps->text))
        return false;
    char *line = maps->text.bytes;
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        vector_push(&maps->mappings, mapping_parse(line));
    }
    return maps->mappings.count > 0;
}

const struct mapping *maps_at(const struct maps *maps, uint64_t address)
{
    return vector_find_holder(&maps->mappings, range, address);
}

const struct mapping *maps_named(const struct maps *maps, const char *path_prefix)
{
    vector_each(mapping, &maps->mappings)
        if (string_starts_with(mapping->path, path_prefix))
            return mapping;
    return NULL;
}

void maps_deinit(struct maps *maps)
{
    text_deinit(&maps->text);
    vector_deinit(&maps->mappings);
}

// 0 if the kernel has none.
static ino_t namespace_of(pid_t pid, const char *link)
{
    struct stat status;
    return stat(procfs_path(pid, "ns/%s", link).text, &status) == 0 ? status.st_ino : 0;
}

// /proc gives the offsets of the namespace that a process's children would be in. If it has made a
// new one for them, its own is that of an ancestor's children, or else the first.
static int64_t offset_from_first(pid_t pid)
{
    const ino_t own = namespace_of(pid, "time");
    while (pid && namespace_of(pid, "time_for_children") != own)
        pid = (pid_t)procfs_stat_field(pid, STAT_PARENT);
    SCOPED_TEXT struct text text = {0};
    if (!pid || !procfs_read(pid, "timens_offsets", &text))
        return 0;
    // monotonic SECONDS NANOSECONDS
    char *at = strchr(text_string(&text), ' ');
    const int64_t seconds = at ? strtoll(at, &at, 10) : 0;
    return at ? seconds * (int64_t)SECOND + strtoll(at, NULL, 10) : 0;
}

int64_t time_namespace_offset(pid_t pid)
{
    if (namespace_of(pid, "time") == namespace_of(getpid(), "time"))
        return 0;
    return offset_from_first(pid) - offset_from_first(getpid());
}

uint64_t procfs_available_bytes(void)
{
    enum { MOST_READ = 64 << 10 };
    SCOPED_TEXT struct text machine = {0}, limit = {0}, used = {0};
    text_read_file(&machine, "/proc/meminfo", MOST_READ);
    text_read_file(&limit, "/sys/fs/cgroup/memory.max", MOST_READ);
    text_read_file(&used, "/sys/fs/cgroup/memory.stat", MOST_READ);
    const uint64_t most = strtoull(text_string(&limit), NULL, 10) ?: UINT64_MAX;
    return min_u64(number_field(&machine, "\nMemAvailable:", 10) << 10,
                   most - min_u64(number_field(&used, "anon ", 10), most));
}

// glibc takes it from the second half of the random bytes that the kernel gives a program.
uint64_t procfs_pointer_guard(pid_t pid)
{
    return procfs_auxiliary_value(pid, AT_RANDOM) + sizeof(uint64_t);
}
