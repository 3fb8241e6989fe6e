#include "trace/scripts.h"

#include "probes/scripts/recognise.h"
#include "trace/control/process.h"

static bool may_have_interpreter(const struct image *image)
{
    return !image->is_gone && !image->has_no_interpreter;
}

// Changes whenever a module comes, or one with an interpreter goes.
static uint64_t identify_candidates(const struct process *process)
{
    uint64_t identity[3] = {0};
    vector_each(image, &process->images) {
        if (!may_have_interpreter(*image))
            continue;
        identity[1] = (uintptr_t)(*image)->module;
        identity[2] = (*image)->bias;
        identity[0] = hash_bytes(identity, sizeof identity);
    }
    return identity[0];
}

static void recognise(struct process *process, struct image *image)
{
    struct session *session = process->session;
    SCOPED_TEXT struct text note = {0};
    image->has_no_interpreter =
        !scripts_recognise(image->module, image->bias, &process->scripts, &note);
    const uint64_t identity = hash_bytes(text_string(&note), note.length);
    if (note.length == 0 || map_get(&session->told, identity))
        return;
    map_put(&session->told, identity, session);
    session_notify(session, "%s", text_string(&note));
}

const struct script_runtimes *scripts_of(struct process *process)
{
    if (identify_candidates(process) == process->scripts_identity)
        return &process->scripts;
    process->scripts = (struct script_runtimes){0};
    vector_each(image, &process->images)
        if (may_have_interpreter(*image))
            recognise(process, *image);
    process->scripts_identity = identify_candidates(process);
    return &process->scripts;
}

bool session_has_scripts(struct session *session, pid_t pid)
{
    struct process *process = process_find(session, pid);
    return process && script_runtimes_any(scripts_of(process));
}
