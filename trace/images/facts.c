#include "trace/images/facts.h"

#include "base/command_line.h"
#include "lang/engine/engine.h"
#include "trace/images/images.h"
#include "trace/linux/memory.h"

#include <string.h>

READABLE_DATA(process, struct process_facts, facts_of, own_facts)

void facts_forget(struct process *process)
{
    *own_facts(process) = (struct process_facts){0};
}

struct process_facts facts_of_child(const struct process *parent, pid_t pid)
{
    struct process_facts facts = *own_facts(parent);
    memmove(facts.ancestors + 1, facts.ancestors, sizeof facts.ancestors - sizeof *facts.ancestors);
    facts.ancestors[0] = facts.pid;
    facts.pid = pid;
    return facts;
}

void facts_inherit(struct process *child, const struct process *parent)
{
    *own_facts(child) = facts_of_child(parent, child->pid);
}

static int64_t errno_offset(const struct process *process)
{
    uint64_t offset = 0;
    process_each_image(image, process) {
        const uint64_t slot = image_is_libc(image) ? module_errno_slot(image->module) : 0;
        if (slot && target_read_word(process->memory, slot + image->bias, &offset))
            break;
        if (image_has_c_library(image) && (offset = module_errno_offset(image->module)))
            break;
    }
    return (int64_t)offset;
}

bool facts_refresh(struct process *process, struct proc_status *status)
{
    struct process_facts *facts = own_facts(process);
    if (!procfs_status(process->pid, status))
        return false;
    facts->pid = process->pid;
    facts->uid = status->uid;
    facts->gid = status->gid;
    facts->clock_offset = time_namespace_offset(process_proc_id(process));
    snprintf(facts->executable, sizeof facts->executable, "%s", status->name);
    const bool has_new_parent = facts->ancestors[0] != (uint32_t)status->parent;
    for (pid_t i = 0, parent = status->parent; has_new_parent && i < ANCESTORS_MAX; i++) {
        facts->ancestors[i] = parent;
        parent = parent > 1 ? (pid_t)procfs_stat_field(parent, STAT_PARENT) : 0;
    }
    if (!facts->errno_offset)
        facts->errno_offset = errno_offset(process);
    facts->pointer_guard = procfs_pointer_guard(process_proc_id(process));
    if (process->engine)
        engine_update_process(process->engine, facts);
    return true;
}

void facts_read(struct process *process)
{
    struct proc_status status;
    command_line_read(process->pid, own_facts(process)->arguments,
                      sizeof own_facts(process)->arguments);
    facts_refresh(process, &status);
}
