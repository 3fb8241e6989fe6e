#include "trace/sources/watch/traps.h"

#include "base/clock.h"
#include "trace/linux/activity.h"
#include "trace/linux/memory.h"
#include "trace/patch/slots.h"
#include "trace/process/hold.h"
#include "trace/process/inject.h"
#include "trace/sources/sampling/perf.h"
#include "trace/stops/forced.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_BYTES = 8 << 10, LEAST_STACK_BYTES = 64, AMPLE_RING = 256 << 10 };

// glibc, musl and Go each keep this signal for themselves, and let no thread block it. Once they
// have a handler for it, that does nothing unless they have asked it to.
enum { LIBRARY_SIGNAL = 33 };

struct trapping {
    enum { WAY_UNKNOWN, WAY_PERF, WAY_PTRACE } way;
    int ready;         // polls the rings, with WAY_PERF
    size_t ring_bytes; // of them all
    bool has_told;
};

struct thread_traps {
    size_t count;
    struct perf_clock events[DEBUG_REGISTERS];
    uint64_t seen[DEBUG_REGISTERS]; // how many of their hits
    int signal;                     // or 0 if there is none that the thread would take
    uint64_t signals;               // the mask of all that it has had
    // Where a watchpoint traps early:
    bool may_be_early; // the instruction of its last hit may not have run
    bool will_repeat;  // a handler has come between that and its trap, so it traps twice
    struct registers repeated;
    bool is_poised, has_fired;
    struct registers poised;
    struct coming_change change; // that it is to make, now that its hit has fired
    unsigned early_pauses;       // in a row, while its process is to be held
};

PRIVATE_DATA(tracer, struct trapping, trapping_of, if (data->way == WAY_PERF) close(data->ready))
PRIVATE_DATA(thread, struct thread_traps, traps_of)

static bool uses_perf(const struct process *process)
{
    return trapping_of(process->tracer)->way == WAY_PERF;
}

// Some virtual machines take a watchpoint, and never raise it.
static bool try_perf(struct error *error)
{
    static volatile uint64_t word;
    const struct range range = {(uintptr_t)&word, (uintptr_t)(&word + 1)};
    struct perf_clock event;
    if (!perf_open_watchpoint(&event, 0, range, false, LEAST_STACK_BYTES, page_size()))
        return error_set(error, "this host allows sonde no perf event (%s)", strerror(errno));
    word++;
    const bool has_trapped = perf_time(&event) != 0;
    perf_close(&event);
    return has_trapped || error_set(error, "this host's hardware watchpoints do not work");
}

bool traps_check(struct process *process, struct error *error)
{
    struct tracer *tracer = process->tracer;
    struct trapping *trapping = trapping_of(tracer);
    struct error cause;
    if (trapping->way == WAY_UNKNOWN && try_perf(&cause)) {
        *trapping = (struct trapping){WAY_PERF, .ready = epoll_create1(EPOLL_CLOEXEC)};
    } else if (trapping->way == WAY_UNKNOWN && WATCHPOINT_TRAPS_EARLY) {
        return error_set(error,
                         "a watchpoint needs a perf event, and %s; run as root, or set "
                         "kernel.perf_event_paranoid to 2",
                         cause.text);
    } else if (trapping->way == WAY_UNKNOWN && tracer_options(tracer)->mode == MODE_JUMP) {
        return error_set(error,
                         "a watchpoint needs a perf event, and %s; run as root, set "
                         "kernel.perf_event_paranoid to 2, or with -x mode=auto use ptrace's "
                         "watchpoints, which kill the target if sonde is killed",
                         cause.text);
    } else if (trapping->way == WAY_UNKNOWN) {
        trapping->way = WAY_PTRACE;
        tracer_notify(
            tracer,
            "using ptrace's watchpoints, which kill the target if sonde is killed, since %s",
            cause.text);
    }
    if (trapping->way == WAY_PTRACE)
        slots_expect_traps(process);
    return true;
}

int traps_descriptor(const struct tracer *tracer)
{
    return trapping_of(tracer)->way == WAY_PERF ? trapping_of(tracer)->ready : -1;
}

void traps_clear_descriptor(const struct tracer *tracer)
{
    struct epoll_event events[64];
    while (epoll_wait(trapping_of(tracer)->ready, events, COUNT_OF(events), 0) == COUNT_OF(events))
        continue;
}

// Setting them

// The other two are ignored by default. One that the program sends itself would merge with sonde's,
// and Go does that with SIGURG. If the kernel cannot queue a real-time signal it sends SIGIO, so
// that one is given up at the first sign that it piles up.
static int choose_signal(const struct proc_status *status, uint64_t blocked)
{
    if (status->caught & ~blocked & signal_bit(LIBRARY_SIGNAL))
        return LIBRARY_SIGNAL;
    if (~status->caught & ~blocked & signal_bit(SIGURG))
        return SIGURG;
    return ~blocked & signal_bit(SIGWINCH) ? SIGWINCH : 0;
}

static void use_signal(struct thread *thread, int signal)
{
    struct thread_traps *traps = traps_of(thread);
    traps->signal = signal;
    traps->signals |= signal ? signal_bit(signal) : 0;
    for (size_t i = 0; i < traps->count; i++)
        perf_send_signals(&traps->events[i], thread->tid, signal);
}

// Only a thread that runs on has more than one sample to hold, so the first threads' rings are
// large, and the rest are as small as can be.
static bool open_event(struct thread *thread, struct perf_clock *event,
                       struct debug_register wanted)
{
    struct tracer *tracer = thread->process->tracer;
    struct trapping *trapping = trapping_of(tracer);
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    const size_t share = min_u64(geteuid() ? locked.rlim_cur / 4 : SIZE_MAX, 16 << 20);
    const bool is_ample = trapping->ring_bytes + AMPLE_RING <= share;
    const size_t stack = is_ample && tracer->program->uses_stacks ? STACK_BYTES : LEAST_STACK_BYTES;
    if (!perf_open_watchpoint(event, thread->tid, wanted.range, wanted.includes_reads, stack,
                              is_ample ? AMPLE_RING : page_size()))
        return false;
    epoll_ctl(trapping->ready, EPOLL_CTL_ADD, event->descriptor,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    trapping->ring_bytes += event->ring_bytes;
    return true;
}

void traps_forget(struct thread *thread)
{
    struct thread_traps *traps = traps_of(thread);
    for (size_t i = 0; uses_perf(thread->process) && i < traps->count; i++) {
        trapping_of(thread->process->tracer)->ring_bytes -= traps->events[i].ring_bytes;
        perf_close(&traps->events[i]);
    }
    *traps = (struct thread_traps){.signals = traps->signals};
}

// A library blocks every signal around the creation of a thread, so a new one's mask says nothing.
static bool open_events(struct thread *thread, const struct debug_register *wanted, size_t count)
{
    const uint64_t unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);
    struct thread_traps *traps = traps_of(thread);
    struct proc_status status;
    for (; traps->count < count; traps->count++)
        if (!open_event(thread, &traps->events[traps->count], wanted[traps->count]))
            break;
    const int cause = errno;
    if (traps->count && procfs_status(thread->tid, &status))
        use_signal(thread,
                   choose_signal(&status, ~(status.blocked | unblockable) ? status.blocked : 0));
    errno = cause;
    return traps->count == count;
}

static void tell_of_missed_hits(const struct thread *thread, const char *cause)
{
    struct tracer *tracer = thread->process->tracer;
    tracer_note_failure(tracer);
    if (!trapping_of(tracer)->has_told)
        tracer_notify(tracer,
                      "thread %d cannot be watched, and perhaps others, so hits are missed: %s",
                      thread->tid, cause);
    trapping_of(tracer)->has_told = true;
}

// A thread cannot be held in the middle of the kernel's step, and one that stops for hit after hit
// is never found anywhere else. So it goes without its signal until it has been held.
static void make_way_for_hold(struct thread *thread)
{
    enum { MOST_EARLY_PAUSES = 8 };
    struct thread_traps *traps = traps_of(thread);
    struct proc_status status;
    if (context_is_stepping(&thread->context) && hold_of(thread->process)->is_on) {
        if (++traps->early_pauses == MOST_EARLY_PAUSES)
            use_signal(thread, 0);
        return;
    }
    if (traps->early_pauses >= MOST_EARLY_PAUSES && procfs_status(thread->tid, &status))
        use_signal(thread, choose_signal(&status, status.blocked));
    traps->early_pauses = 0;
}

void traps_on_stop(struct thread *thread, struct event event)
{
    if (!WATCHPOINT_TRAPS_EARLY || !traps_of(thread)->count)
        return;
    traps_of(thread)->is_poised = false;
    if (event.kind == EVENT_PAUSE && thread->pending == PENDING_NONE)
        make_way_for_hold(thread);
    else if (context_is_stepping(&thread->context) &&
             thread->process->tracer->handlers->watches_calls(thread))
        tell_of_missed_hits(thread, "it had to be stopped at its system calls just after a hit");
}

void traps_set(struct thread *thread, const struct debug_register *wanted, size_t count)
{
    if (!count && !traps_of(thread)->count)
        return;
    traps_forget(thread);
    const bool is_set = uses_perf(thread->process)
                            ? open_events(thread, wanted, count)
                            : debug_registers_set(thread->tid, wanted, count);
    if (is_set && !uses_perf(thread->process))
        traps_of(thread)->count = count;
    if (!is_set && errno != ESRCH)
        tell_of_missed_hits(thread, errno == ENOSPC ? "something else is using the debug registers"
                                    : errno == ENOMEM
                                        ? "there is no more locked memory; raise ulimit -l"
                                        : strerror(errno));
}

// Taking their hits

// Reading the count interrupts the processor that the thread is on, and that comes only after any
// trap that was due. So the ring then has every access that memory could have shown.
static uint64_t collect_samples(struct thread *thread, size_t slot, hit_vector *hits)
{
    struct thread_traps *traps = traps_of(thread);
    const uint64_t count = perf_time(&traps->events[slot]), before = traps->seen[slot];
    uint64_t taken = 0;
    for (struct perf_record record;
         traps->seen[slot] < count && perf_next(&traps->events[slot], &record); taken++) {
        struct hit hit = {thread,
                          slot,
                          record.registers,
                          .moment = record.moment,
                          .cpu = record.cpu,
                          .will_stop = traps->signal != 0};
        hit.trapped.thread_pointer = thread->context.cpu.thread_pointer;
        traps->seen[slot] = max_u64(traps->seen[slot], record.time);
        traps->may_be_early = WATCHPOINT_TRAPS_EARLY;
        if (traps->will_repeat && hit_is_at(&hit, &traps->repeated)) {
            traps->will_repeat = false;
            continue;
        }
        traps->has_fired = false;
        traps->change = (struct coming_change){0};
        text_append(&hit.stack, record.stack, record.stack_size);
        vector_push(hits, hit);
    }
    traps->seen[slot] = max_u64(traps->seen[slot], count);
    return traps->seen[slot] - before - min_u64(taken, traps->seen[slot] - before);
}

static bool is_watchpoint(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code == TRAP_HWBKPT;
}

// One that is asleep has nothing to report, since it would have stopped first.
static void bring_to_stop(struct thread *thread)
{
    const uint64_t deadline = clock_now() + 100 * MILLISECOND;
    if (tracee_is_stopped_in_place(thread->tid) || !activity_is_runnable(thread->tid))
        return;
    thread_want_pause(thread, true);
    thread_interrupt(thread);
    while (!tracee_is_stopped_in_place(thread->tid) && activity_is_runnable(thread->tid) &&
           clock_now() < deadline)
        sched_yield();
}

static void collect_trap(struct thread *thread, hit_vector *hits)
{
    struct thread_context context = {0};
    siginfo_t info;
    bring_to_stop(thread);
    if (!context_load(thread->tid, &context) ||
        !((tracee_signal_info(thread->tid, &info) && is_watchpoint(&info)) ||
          tracee_has_pending(thread->tid, SIGTRAP)))
        return;
    const unsigned slots = debug_registers_take_hits(thread->tid);
    for (size_t slot = 0; slot < traps_of(thread)->count; slot++) {
        struct hit hit = {thread, slot, context.cpu, .cpu = UINT32_MAX, .will_stop = true};
        uint64_t top;
        if (!(slots >> slot & 1))
            continue;
        text_append(&hit.stack, &top,
                    target_load(thread->tid, context_sp(&context), &top, sizeof top));
        vector_push(hits, hit);
    }
}

uint64_t traps_collect(struct process *process, hit_vector *hits, bool is_thorough)
{
    const bool has_rings = uses_perf(process);
    uint64_t lost = 0;
    process_each_thread(thread, process) {
        const struct thread_traps *traps = traps_of(thread);
        for (size_t slot = 0; has_rings && slot < traps->count; slot++)
            if (is_thorough || perf_unread_bytes(&traps->events[slot]))
                lost += collect_samples(thread, slot, hits);
        if (!has_rings && is_thorough && traps->count)
            collect_trap(thread, hits);
    }
    return lost;
}

static bool is_own_signal(const struct thread *thread, const siginfo_t *info)
{
    return traps_of(thread)->signals & signal_bit(info->si_signo) && info->si_code == POLL_IN;
}

static bool has_made_change(const struct thread *thread)
{
    const struct coming_change *change = &traps_of(thread)->change;
    const size_t size = change->range.end - change->range.start;
    uint64_t bits = 0;
    return size && target_load(thread->tid, change->range.start, &bits, size) == size &&
           bits == change->bits;
}

static bool is_signalled(const struct thread *thread)
{
    const int signal = traps_of(thread)->signal;
    siginfo_t info;
    return (tracee_signal_info(thread->tid, &info) && is_own_signal(thread, &info)) ||
           (signal && !(tracee_mask(thread->tid) & signal_bit(signal)) &&
            tracee_has_pending(thread->tid, signal));
}

// An interrupt might come before the instruction, so the thread has some time to show by itself
// that it is past: by its write, by a stop, or by falling asleep.
static bool is_at_rest(struct thread *thread)
{
    struct thread_traps *traps = traps_of(thread);
    const uint64_t patience = traps->change.range.end ? 200 * MILLISECOND : MILLISECOND;
    const uint64_t deadline = clock_now() + (traps->signal ? patience : 0);
    struct thread_context context = {0};
    while ((traps->may_be_early = !has_made_change(thread)) &&
           !tracee_is_stopped_in_place(thread->tid) && activity_is_runnable(thread->tid) &&
           clock_now() < deadline)
        sched_yield();
    if (!traps->may_be_early)
        return true;
    bring_to_stop(thread);
    const bool is_stopped = context_load(thread->tid, &context);
    traps->may_be_early =
        is_stopped ? context_is_stepping(&context) : activity_is_runnable(thread->tid);
    traps->is_poised =
        is_stopped && traps->may_be_early && !traps->has_fired && is_signalled(thread);
    traps->poised = context.cpu;
    return !traps->may_be_early || traps->is_poised;
}

bool traps_are_at_rest(struct process *process)
{
    bool are_at_rest = true;
    process_each_thread(thread, process)
        if (traps_of(thread)->may_be_early && !traps_of(thread)->is_poised)
            are_at_rest &= is_at_rest(thread);
    return are_at_rest;
}

void traps_end_poise(struct thread *thread)
{
    traps_of(thread)->is_poised = false;
    traps_of(thread)->has_fired = true;
}

void traps_expect(struct thread *thread, struct coming_change change)
{
    traps_of(thread)->change = change;
}

bool traps_is_poised(const struct hit *hit)
{
    return traps_of(hit->thread)->is_poised && hit_is_at(hit, &traps_of(hit->thread)->poised);
}

bool traps_have_news(const struct thread *thread)
{
    const struct thread_traps *traps = traps_of(thread);
    return uses_perf(thread->process) &&
           items_find(event, traps->events, traps->count, perf_unread_bytes(event));
}

// Their signals

// A thread that is being stepped stops once more if a signal sends it to a handler. The trap of a
// step that the kernel no longer expected is sonde's too, since no program can step itself there.
static bool is_from_step(struct thread *thread, const siginfo_t *info)
{
    struct thread_traps *traps = traps_of(thread);
    const bool is_stepping = context_is_stepping(&thread->context);
    const bool enters_handler =
        is_stepping && info->si_signo == SIGTRAP && info->si_code == SIGTRAP;
    if (is_stepping && !enters_handler && !traps->will_repeat)
        traps->repeated = thread->context.cpu;
    traps->will_repeat |= enters_handler;
    return enters_handler || (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE);
}

// No other sender can give a signal that code.
bool traps_own_signal(struct thread *thread, const siginfo_t *info)
{
    if (trapping_of(thread->process->tracer)->way != WAY_PTRACE)
        return is_own_signal(thread, info) ||
               (WATCHPOINT_TRAPS_EARLY && is_from_step(thread, info));
    if (is_watchpoint(info))
        forced_mend(thread, SIGTRAP);
    return is_watchpoint(info);
}

bool traps_await_signal(const struct thread *thread)
{
    for (uint64_t left = traps_of(thread)->signals; left; left &= left - 1)
        if (tracee_has_pending(thread->tid, __builtin_ctzll(left) + 1))
            return true;
    return false;
}

bool traps_will_stop(struct thread *thread)
{
    struct thread_traps *traps = traps_of(thread);
    struct proc_status status;
    if (!uses_perf(thread->process) || !procfs_status(thread->tid, &status))
        return !uses_perf(thread->process);
    const bool is_blocked = traps->signal && status.blocked & signal_bit(traps->signal);
    const bool is_coming = traps->signal && !is_blocked && strchr("Rt", status.state);
    const int signal = choose_signal(&status, status.blocked);
    if (signal != traps->signal)
        use_signal(thread, signal);
    if (is_blocked)
        hold_begin(thread->process); // for traps_discard_signals
    return is_coming;
}

// The kernel gives a thread its own signals before those of its process.
void traps_discard_signals(struct thread *thread)
{
    struct proc_status status;
    struct injection injection;
    struct error ignored;
    const uint64_t own = traps_of(thread)->signals;
    if (!own || !procfs_status(thread->tid, &status) || !(own & status.pending & status.blocked) ||
        !injection_begin_in(&injection, thread, &ignored))
        return;
    struct {
        uint64_t set;
        struct timespec timeout;
    } arguments = {0};
    const uint64_t place = injection_borrow_stack(&injection, sizeof arguments);
    while (place && (arguments.set = own & status.pending & injection.mask) &&
           target_store(thread->tid, place, &arguments, sizeof arguments) &&
           INJECT(&injection, SYS_rt_sigtimedwait, place, 0, place + sizeof arguments.set,
                  sizeof arguments.set) > 0 &&
           procfs_status(thread->tid, &status))
        continue;
    injection_end(&injection);
}
