#include "trace/patching/files.h"

#include "trace/control/process.h"
#include "trace/kernel/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char deleted_suffix[] = " (deleted)";

// The target chooses the path, so anything but a regular file is left unopened.
static int open_regular(const char *path, uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int open_mapped_file(pid_t tid, const struct mapping *mapping)
{
    SCOPED_TEXT struct text in_root = {0};
    text_printf(&in_root, "%s%s", procfs_path(tid, "root").text, mapping->path);
    const struct proc_path exact = procfs_path(tid, "map_files/%" PRIx64 "-%" PRIx64,
                                               mapping->range.start, mapping->range.end);
    int fd = open_regular(exact.text, 0); // needs privilege
    if (fd < 0)
        fd = open_regular(procfs_path(tid, "exe").text, mapping->inode);
    if (fd < 0)
        fd = open_regular(in_root.bytes, mapping->inode);
    if (fd < 0)
        fd = open_regular(mapping->path, mapping->inode);
    // On an overlay file system, the mapping may show another inode than the path does.
    if (fd < 0 && !string_ends_with(mapping->path, deleted_suffix))
        fd = open_regular(in_root.bytes, 0);
    return fd;
}

static struct module *open_vdso(struct process *process, const struct mapping *mapping,
                                struct error *error)
{
    const size_t size = mapping->range.end - mapping->range.start;
    SCOPED_MEMORY uint8_t *bytes = memory_zeroed(size);
    target_read(process->memory, mapping->range.start, bytes, size);
    const uint64_t identity = hash_bytes(bytes, size);
    struct module *module = map_get(&process->session->modules, identity);
    if (!module && (module = module_open_image(bytes, size, "linux-vdso.so.1", error)))
        map_put(&process->session->modules, identity, module);
    return module;
}

static struct module *open_file(struct process *process, const struct mapping *mapping,
                                struct error *error)
{
    SCOPED_FD int fd = open_mapped_file(process_proc_id(process), mapping);
    const bool is_deleted = string_ends_with(mapping->path, deleted_suffix);
    struct stat status;
    if (fd < 0 || fstat(fd, &status)) {
        error_set(error, "%s",
                  is_deleted ? "only root can read a library that has been deleted or replaced"
                             : "this user cannot read the file");
        return NULL;
    }
    const uint64_t facts[] = {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                              status.st_mtim.tv_nsec};
    const uint64_t identity = hash_bytes(facts, sizeof facts);
    SCOPED_TEXT struct text path = {0};
    text_append(&path, mapping->path,
                strlen(mapping->path) - (is_deleted ? strlen(deleted_suffix) : 0));
    struct module *module = map_get(&process->session->modules, identity);
    if (!module && (module = module_open(fd, path.bytes, error)))
        map_put(&process->session->modules, identity, module);
    return module;
}

// Compilers that run inside a process map their output from files too.
static bool is_named_like_library(const struct mapping *mapping)
{
    return strstr(mapping->path, ".so") && !string_starts_with(mapping->path, "/memfd:");
}

struct module *files_module(struct process *process, const struct mapping *mapping)
{
    struct error error;
    if (map_get(&process->unusable_files, mapping->inode))
        return NULL;
    struct module *module =
        mapping->inode ? open_file(process, mapping, &error) : open_vdso(process, mapping, &error);
    if (module)
        return module;
    map_put(&process->unusable_files, mapping->inode, process);
    if (process->session->needs_processes && !process->is_leaving && is_named_like_library(mapping))
        session_notify(process->session, "cannot probe %s: %s", mapping->path, error.text);
    return NULL;
}

void files_close_all(struct session *session)
{
    map_each(entry, &session->modules)
        module_close(entry->value);
    map_deinit(&session->modules);
}
