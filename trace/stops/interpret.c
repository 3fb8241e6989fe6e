#include "trace/stops/interpret.h"

#include "trace/images/unwinding.h"
#include "trace/linux/activity.h"
#include "trace/linux/procfs.h"
#include "trace/patch/blocks.h"
#include "trace/patch/slots.h"
#include "trace/stops/requests.h"
#include "trace/stops/watched_calls.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

// A sampled thread may be running, even in probe code, so its clauses run on a spare block.
PRIVATE_DATA(process, struct engine_thread *, stand_in, if (*data) engine_remove_thread(*data))

struct firing_thread {
    struct process *process;
    pid_t tid;
    pid_t signalled;     // by raise()
    const uint32_t *cpu; // if it is known
};

static size_t read_memory(void *subject, uint64_t address, void *buffer, size_t size)
{
    return target_load(((const struct firing_thread *)subject)->tid, address, buffer, size);
}

static bool write_memory(void *subject, uint64_t address, const void *bytes, size_t size)
{
    return target_store(((const struct firing_thread *)subject)->tid, address, bytes, size);
}

static void raise_signal(void *subject, int signal)
{
    kill(((const struct firing_thread *)subject)->signalled, signal);
}

static uint64_t cpu_time(void *subject)
{
    return activity_read(((const struct firing_thread *)subject)->tid).cpu_time;
}

static uint32_t last_cpu(void *subject)
{
    const struct firing_thread *known = subject;
    return known->cpu ? *known->cpu : procfs_stat_field(known->tid, STAT_PROCESSOR);
}

static bool vector_word(void *subject, unsigned word, uint64_t *value)
{
    return context_read_vector_word(((const struct firing_thread *)subject)->tid, word, value);
}

static void set_vector_word(void *subject, unsigned word, uint64_t value)
{
    context_write_vector_word(((const struct firing_thread *)subject)->tid, word, value);
}

// The thread is stopped, and the copy is closed at once, so the socket lives no longer for it.
static bool tcp_info(void *subject, int fd, void *info, uint32_t size)
{
    SCOPED_FD int copy =
        target_copy_descriptor(((const struct firing_thread *)subject)->signalled, fd);
    return copy >= 0 && getsockopt(copy, IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

static enum route find_route(void *subject, uint64_t destination)
{
    return requests_route(((const struct firing_thread *)subject)->process, destination);
}

static void want_unwind_map(void *subject)
{
    unwinding_want_map(((const struct firing_thread *)subject)->process);
}

static struct target_access access_to(struct firing_thread *subject)
{
    return (struct target_access){
        .memory = {read_memory, subject},
        .write = write_memory,
        .raise = raise_signal,
        .cpu_time = cpu_time,
        .cpu = last_cpu,
        .vector_word = vector_word,
        .tcp_info = tcp_info,
        .route = find_route,
        .want_unwind_map = want_unwind_map,
        .context = subject,
    };
}

struct overridden interpret_hook_with(struct thread *thread, const struct hook *hook,
                                      struct registers *registers, bool can_override)
{
    struct firing_thread subject = {thread->process, thread->tid,
                                    thread->is_guest ? thread->tid : thread->process->pid, NULL};
    struct target_access access = access_to(&subject);
    struct overridden overridden = {0};
    access.set_vector_word = can_override ? set_vector_word : NULL;
    registers->pc = hook->address;
    blocks_give(thread);
    const bool is_own_process = thread->is_guest && convention_is_kernel(hook->convention) &&
                                thread->process->tracer->settings.follow;
    struct engine_thread *block = is_own_process ? blocks_of_guest(thread) : thread->block;
    if (block && engine_run_hook(block, hook, registers, &access))
        overridden = (struct overridden){true, engine_thread_take_skip(block),
                                         engine_thread_call_result(block)};
    if (thread->block && engine_thread_wants_halt(thread->block))
        thread_want_pause(thread, true);
    return overridden;
}

void interpret_skip_call(struct thread *thread, const struct hook *hook)
{
    if (hook->cases)
        thread->context.cpu.pc = hook->address;
    else
        context_return(&thread->context, thread->tid);
}

static bool interpret_in_function(struct thread *thread, const struct hook *hook)
{
    struct registers seen = thread->context.cpu;
    const struct overridden overridden = interpret_hook_with(thread, hook, &seen, true);
    if (overridden.is_made)
        memcpy(thread->context.cpu.general, seen.general, sizeof seen.general);
    return overridden.skips_call;
}

// As backend_emit_system_call(). A guest's calls are seen at its stops.
static bool interpret_system_call(struct thread *thread, const struct hook *hook)
{
    blocks_give(thread);
    if (!thread->block || thread->is_guest)
        return false;
    const bool is_return = hook->kind == HOOK_CALL_RETURN;
    struct thread_context seen = thread->context;
    const int64_t result = context_result(&seen);
    seen.system_call =
        is_return ? engine_thread_system_call(thread->block) : context_number_to_call(&seen);
    engine_set_system_call(thread->block, -1);
    context_show_call(&seen, context_sp(&seen), is_return, result);
    const struct hook_case *chosen =
        items_find(each, hook->cases, hook->case_count, each->number == seen.system_call);
    if (!chosen)
        return false;
    if (!is_return)
        engine_set_system_call(thread->block, seen.system_call);
    const struct overridden overridden =
        interpret_hook_with(thread, &chosen->hook, &seen.cpu, true);
    if (overridden.is_made)
        context_set_result(&thread->context, overridden.call_result);
    return overridden.skips_call;
}

bool interpret_hook(struct thread *thread, const struct placed_hook *placed)
{
    bool skips_call = false;
    if (placed->internal_hook)
        watched_calls_on_hook(thread, placed->internal_hook);
    else if (placed->hook.kind == HOOK_LOADER)
        requests_look_at_loader(thread->process, false);
    else if (placed->hook.cases)
        skips_call = interpret_system_call(thread, &placed->hook);
    else
        skips_call = interpret_in_function(thread, &placed->hook);
    if (skips_call)
        interpret_skip_call(thread, &placed->hook);
    return skips_call;
}

bool interpret_edge(struct thread *thread, const struct patch *patch, enum edge edge)
{
    for (size_t i = 0; i < patch->hook_count; i++)
        if (patch->hooks[i].edge == edge && interpret_hook(thread, &patch->hooks[i]))
            return true;
    return false;
}

static bool has_hooks(const struct patch *patch, enum edge edge)
{
    for (size_t i = 0; i < patch->hook_count; i++)
        if (patch->hooks[i].edge == edge)
            return true;
    return false;
}

void interpret_displaced(struct thread *thread, const struct patch *patch)
{
    const struct instruction instruction = patch_instruction(patch, 0);
    if (borrowed_emulate(&instruction, thread->tid, &thread->context.cpu)) {
        const bool fell_through = thread->context.cpu.pc == instruction_end(&instruction);
        const bool taken = instruction_is_direct_jump(&instruction) &&
                           thread->context.cpu.pc == instruction.target;
        if (taken || fell_through)
            interpret_edge(thread, patch, taken ? EDGE_TAKEN : EDGE_AFTER);
        return;
    }
    struct displaced_slot *slot = slots_find(thread->process, &instruction);
    if (slot)
        slots_send(thread, slot, has_hooks(patch, EDGE_AFTER));
}

void interpret_thread_end(struct thread *thread)
{
    struct firing_thread subject = {thread->process, thread->tid, thread->process->pid, NULL};
    const struct target_access access = access_to(&subject);
    if (thread->block)
        engine_end_thread_calls(thread->block, &thread->context.cpu, &access);
}

void interpret_process_end(struct process *process)
{
    struct firing_thread subject = {process, process_proc_id(process), process->pid, NULL};
    const struct target_access access = access_to(&subject);
    process_each_held(thread, process)
        interpret_thread_end(thread);
    if (process->engine)
        engine_end_process_calls(process->engine, &access);
}

struct foresight {
    struct memory_reader present;
    const struct sampled *sampled;
};

static size_t read_foreseen(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct foresight *foresight = context;
    const struct sampled *sampled = foresight->sampled;
    const size_t done = foresight->present.read(foresight->present.context, address, buffer, size);
    const uint64_t start = max_u64(address, sampled->written.start);
    const uint64_t end = min_u64(address + done, sampled->written.end);
    if (start >= end || !sampled->new_bits)
        return start < end ? start - address : done;
    memcpy((uint8_t *)buffer + (start - address),
           (const uint8_t *)sampled->new_bits + (start - sampled->written.start), end - start);
    return done;
}

void interpret_sample(struct thread *thread, const struct probe *probe,
                      const struct sampled *sampled)
{
    struct process *process = thread->process;
    struct firing_thread subject = {process, thread->tid, process->pid, sampled->cpu};
    struct target_access access = access_to(&subject);
    if (!thread->block)
        return;
    const bool may_be_running = sampled->memory.read;
    if (may_be_running && !*stand_in(process))
        *stand_in(process) = engine_add_thread(process->engine, thread->tid, false);
    access.memory = may_be_running ? sampled->memory : access.memory;
    struct foresight foresight = {access.memory, sampled};
    if (sampled->written.end)
        access.memory = (struct memory_reader){read_foreseen, &foresight};
    engine_run_sample(thread->block, may_be_running ? *stand_in(process) : NULL, probe,
                      &sampled->arguments, sampled->registers, &access);
}

void interpret_probe(struct tracer *tracer, const struct probe *probe)
{
    struct process *process = process_first(tracer);
    // With no target, reads fail, since no thread has the id 0.
    struct firing_thread subject = {process, process ? process_proc_id(process) : 0,
                                    (pid_t)tracer->program->identity.pid, NULL};
    const struct target_access access = access_to(&subject);
    engine_fire(tracer->engine, probe, &access);
}
