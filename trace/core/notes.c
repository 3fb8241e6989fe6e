#include "trace/core/notes.h"

#include "base/command_line.h"
#include "trace/linux/memory.h"

#include <elf.h>
#include <string.h>

static void append_padded(struct text *notes, const void *bytes, size_t size)
{
    text_append(notes, bytes, size);
    text_repeat(notes, 0, align_up(size, sizeof(Elf64_Word)) - size);
}

void note_append(struct text *notes, const char *owner, uint32_t type, const void *bytes,
                 size_t size)
{
    const Elf64_Nhdr header = {strlen(owner) + 1, size, type};
    text_append(notes, &header, sizeof header);
    append_padded(notes, owner, header.n_namesz);
    append_padded(notes, bytes, size);
}

// Ids are those of the process's own PID namespace, as in a core that the kernel writes. A debugger
// matches them with the ids that the thread library keeps in memory.
static pid_t own_id(pid_t tid)
{
    struct proc_status status;
    return procfs_status(tid, &status) ? status.own_pid : tid;
}

// A parent in an outer namespace has no id in the child's.
static pid_t own_parent(const struct proc_status *child)
{
    struct proc_status parent;
    if (!child->namespace_depth)
        return child->parent;
    procfs_status(child->parent, &parent);
    return parent.namespace_depth == child->namespace_depth ? parent.own_pid : 0;
}

static struct elf_prpsinfo describe_process(const struct process *process)
{
    const pid_t tid = process_proc_id(process);
    struct proc_status status;
    procfs_status(tid, &status);
    struct elf_prpsinfo info = {.pr_sname = 'R',
                                .pr_uid = status.uid,
                                .pr_gid = status.gid,
                                .pr_pid = own_id(process->pid),
                                .pr_ppid = own_parent(&status),
                                .pr_pgrp = status.own_group,
                                .pr_sid = status.own_session};
    memcpy(info.pr_fname, status.name, sizeof info.pr_fname - 1);
    command_line_read(tid, info.pr_psargs, sizeof info.pr_psargs);
    return info;
}

static void write_files(const struct segments *segments, struct text *notes)
{
    SCOPED_TEXT struct text table = {0}, paths = {0};
    uint64_t head[] = {0, LEAST_PAGE_SIZE};
    text_append(&table, head, sizeof head);
    vector_each(segment, &segments->all) {
        const struct mapping *mapping = &segment->mapping;
        const uint64_t row[] = {mapping->range.start, mapping->range.end,
                                mapping->offset / LEAST_PAGE_SIZE};
        if (*mapping->path != '/')
            continue;
        head[0]++;
        text_append(&table, row, sizeof row);
        text_append(&paths, mapping->path, strlen(mapping->path) + 1);
    }
    memcpy(table.bytes, head, sizeof head);
    text_append(&table, text_string(&paths), paths.length);
    note_append(notes, "CORE", NT_FILE, table.bytes, table.length);
}

// A thread's other registers are the notes that follow its status.
static void write_thread(const struct paused_thread *thread, const struct elf_prpsinfo *info,
                         struct text *notes)
{
    struct elf_prstatus status = {.pr_sighold = tracee_mask(thread->tid),
                                  .pr_pid = own_id(thread->tid),
                                  .pr_ppid = info->pr_ppid,
                                  .pr_pgrp = info->pr_pgrp,
                                  .pr_sid = info->pr_sid,
                                  .pr_fpvalid = true};
    core_general_registers(&thread->context, status.pr_reg);
    note_append(notes, "CORE", NT_PRSTATUS, &status, sizeof status);
    core_append_other_registers(thread->tid, notes);
}

void notes_write(const struct process *process, const paused_thread_vector *threads,
                 const struct segments *segments, struct text *notes)
{
    const struct elf_prpsinfo info = describe_process(process);
    SCOPED_TEXT struct text vector = {0};
    note_append(notes, "CORE", NT_PRPSINFO, &info, sizeof info);
    vector_each(thread, threads)
        write_thread(thread, &info, notes);
    if (procfs_read(process_proc_id(process), "auxv", &vector))
        note_append(notes, "CORE", NT_AUXV, vector.bytes, vector.length);
    write_files(segments, notes);
}
