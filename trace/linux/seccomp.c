#include "trace/linux/seccomp.h"

#include "trace/linux/memory.h"
#include "trace/linux/tracee.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The seccomp filters that sonde runs under itself. While it has any, the kernel lets it read
// nobody's, even as root. But it can tell when a target has the same ones, and try calls on those.

// A process and its ancestors, for as long as they have that many filters. Returns whether that is
// all of them, the last having been started from outside this pid namespace.
static bool list_ancestry(pid_t tid, int count, pid_vector *pids)
{
    enum { DEEPEST = 4096 }; // ids can be used again while they are read
    struct proc_status status;
    for (; tid && pids->count < DEEPEST; tid = status.parent) {
        if (!procfs_status(tid, &status) || status.seccomp_filters != count)
            return false;
        vector_push(pids, status.process);
    }
    return !tid && pids->count;
}

// A shell may start a service, and then install a filter and become sonde's front. So that vouches
// only for processes that are newer than this one.
static bool vouches_for(pid_t ancestor, pid_t descendant)
{
    return ancestor == getpid() || !procfs_same_file(ancestor, getpid(), "exe") ||
           procfs_stat_field(descendant, STAT_START_TIME) >
               procfs_stat_field(getpid(), STAT_START_TIME);
}

static bool have_common_ancestor(const pid_vector *theirs, const pid_vector *ours)
{
    vector_each(ancestor, theirs)
        vector_each(own, ours)
            if (*own == *ancestor && vouches_for(*ancestor, theirs->items[0]))
                return true;
    return false;
}

// A runtime gives the same profile to a container's first process and to each that it starts there
// later. It also gives them one cgroup and one set of capabilities, which nsenter does not.
static bool were_started_by_one_runtime(pid_t theirs, pid_t ours)
{
    struct proc_status their_status, our_status;
    SCOPED_TEXT struct text their_groups = {0}, our_groups = {0};
    return theirs != ours && procfs_status(theirs, &their_status) &&
           procfs_status(ours, &our_status) &&
           their_status.has_no_new_privileges == our_status.has_no_new_privileges &&
           their_status.capability_bound == our_status.capability_bound &&
           !(our_status.capability_bound >> CAP_SYS_ADMIN & 1) &&
           procfs_read(theirs, "cgroup", &their_groups) &&
           procfs_read(ours, "cgroup", &our_groups) &&
           strcmp(text_string(&their_groups), text_string(&our_groups)) == 0;
}

// Filters are inherited and never removed, so a process with as many as its parent has added none.
static bool own_filters_are_shared(pid_t tid, int count)
{
    SCOPED_VECTOR pid_vector theirs = {0}, ours = {0};
    if (count <= 0)
        return false;
    const bool have_all_theirs = list_ancestry(tid, count, &theirs);
    const bool have_all_ours = list_ancestry(getpid(), count, &ours);
    return have_common_ancestor(&theirs, &ours) ||
           (have_all_theirs && have_all_ours && procfs_same_file(tid, getpid(), "ns/mnt") &&
            were_started_by_one_runtime(vector_last(&theirs), vector_last(&ours)));
}

// With no tracer, SECCOMP_RET_TRACE skips a call with ENOSYS, and every refusal outranks it.
static _Noreturn void try_and_exit(const struct seccomp_data *call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->nr, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT_OF(steps), steps};
    const __u64 *arguments = call->args;
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    const bool is_allowed = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 &&
                            syscall(call->nr, arguments[0], arguments[1], arguments[2],
                                    arguments[3], arguments[4], arguments[5]) < 0 &&
                            errno == ENOSYS;
    _exit(!is_allowed);
}

// Filters look at flags, and not at addresses or sizes.
static struct seccomp_data without_addresses(struct seccomp_data call)
{
    call.instruction_pointer = 0;
    for (size_t i = 0; i < COUNT_OF(call.args); i++)
        if (call.args[i] > UINT32_MAX || call.args[i] % LEAST_PAGE_SIZE == 0)
            call.args[i] = 0;
    return call;
}

// sonde's filters never change, so each answer is kept.
static bool own_filters_allow(const struct seccomp_data *call)
{
    static struct {
        struct seccomp_data call;
        bool is_allowed;
    } answers[64];
    static size_t count;
    const struct seccomp_data kind = without_addresses(*call);
    for (size_t i = 0; i < min_u64(count, COUNT_OF(answers)); i++)
        if (memcmp(&answers[i].call, &kind, sizeof kind) == 0)
            return answers[i].is_allowed;
    int status;
    const pid_t child = fork();
    if (child == 0)
        try_and_exit(call);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return false;
    const size_t at = count++ % COUNT_OF(answers);
    answers[at].call = kind;
    return answers[at].is_allowed = status == 0;
}

int filters_count(const struct proc_status *status)
{
    if (status->seccomp_mode == SECCOMP_MODE_DISABLED)
        return 0;
    return status->seccomp_mode == SECCOMP_MODE_FILTER ? status->seccomp_filters : FILTERS_STRICT;
}

static const struct filter *keep(struct filter filter, struct arena *arena)
{
    if (filter.length)
        filter.steps = arena_copy(arena, filter.steps, filter.length * sizeof *filter.steps);
    return arena_copy(arena, &filter, sizeof filter);
}

static bool are_equal(const struct filter *a, const struct filter *b)
{
    return a->kind == b->kind && a->count == b->count && a->older == b->older &&
           a->length == b->length &&
           (!a->length || memcmp(a->steps, b->steps, a->length * sizeof *a->steps) == 0);
}

static const struct filter *find_or_keep(struct filter filter, const struct filter *likely,
                                         struct arena *arena)
{
    while (likely && !are_equal(likely, &filter))
        likely = likely->older;
    return likely ? likely : keep(filter, arena);
}

const struct filter *filters_read(pid_t tid, int count, const struct filter *likely,
                                  struct arena *arena)
{
    SCOPED_VECTOR filter_program program = {0};
    const struct filter *newest = NULL;
    for (int index = 0; tracee_read_filter(tid, index, &program); index++)
        newest = find_or_keep(
            (struct filter){FILTER_PROGRAM, index + 1, newest, program.items, program.count},
            likely, arena);
    if (newest && errno == ENOENT)
        return newest;
    // Threads that have as many as their process are alike, so the evidence is sought once.
    const bool is_own = (likely && likely->kind == FILTER_OWN && likely->count == count) ||
                        own_filters_are_shared(tid, count);
    return find_or_keep(
        (struct filter){.kind = is_own ? FILTER_OWN : FILTER_UNKNOWN, .count = count}, likely,
        arena);
}

const struct filter *filters_add(const struct filter *older, int memory, uint64_t address,
                                 struct arena *arena)
{
    struct sock_fprog header;
    struct sock_filter steps[BPF_MAXINSNS];
    if (target_read(memory, address, &header, sizeof header) != sizeof header || !header.len ||
        header.len > BPF_MAXINSNS)
        return NULL;
    const size_t size = header.len * sizeof *steps;
    if (target_read(memory, (uintptr_t)header.filter, steps, size) != size)
        return NULL;
    return keep(
        (struct filter){FILTER_PROGRAM, older ? older->count + 1 : 1, older, steps, header.len},
        arena);
}

// Classic BPF, as far as seccomp accepts it. No library runs a program on partly unknown input.
struct bpf_machine {
    const struct seccomp_data *call;
    size_t known_bytes;
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static bool load(const struct bpf_machine *machine, struct sock_filter step, uint32_t *value)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        if (step.k > machine->known_bytes - sizeof *value)
            return false;
        memcpy(value, (const char *)machine->call + step.k, sizeof *value);
        return true;
    case BPF_MEM:
        *value = machine->memory[step.k % BPF_MEMWORDS];
        return true;
    case BPF_LEN:
        *value = sizeof *machine->call;
        return true;
    default:
        *value = step.k;
        return BPF_MODE(step.code) == BPF_IMM;
    }
}

static bool calculate(unsigned operation, uint32_t *a, uint32_t b)
{
    // clang-format off
    switch (operation) {
    case BPF_ADD: *a += b; return true;
    case BPF_SUB: *a -= b; return true;
    case BPF_MUL: *a *= b; return true;
    case BPF_DIV: *a /= b ? b : 1; return b != 0;
    case BPF_AND: *a &= b; return true;
    case BPF_OR: *a |= b; return true;
    case BPF_XOR: *a ^= b; return true;
    case BPF_LSH: *a <<= b % 32; return true;
    case BPF_RSH: *a >>= b % 32; return true;
    case BPF_NEG: *a = -*a; return true;
    default: return false;
    }
    // clang-format on
}

static uint32_t jump_distance(struct sock_filter step, uint32_t a, uint32_t b)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == b ? step.jt : step.jf;
    case BPF_JGT:
        return a > b ? step.jt : step.jf;
    case BPF_JGE:
        return a >= b ? step.jt : step.jf;
    case BPF_JSET:
        return a & b ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static bool lets_through(uint32_t verdict)
{
    const uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

static bool program_allows(const struct filter *program, struct bpf_machine machine)
{
    bool understood = true;
    for (size_t at = 0; understood && at < program->length; at++) {
        const struct sock_filter step = program->steps[at];
        const uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            understood = load(&machine, step, &machine.a);
            break;
        case BPF_LDX:
            understood = load(&machine, step, &machine.x);
            break;
        case BPF_ST:
            machine.memory[step.k % BPF_MEMWORDS] = machine.a;
            break;
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = machine.x;
            break;
        case BPF_ALU:
            understood = calculate(BPF_OP(step.code), &machine.a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, machine.a, operand);
            break;
        case BPF_RET:
            return lets_through(BPF_RVAL(step.code) == BPF_A ? machine.a : step.k);
        default:
            machine.a = machine.x = BPF_MISCOP(step.code) == BPF_TAX ? machine.a : machine.x;
        }
    }
    return false;
}

enum filter_answer filters_judge(const struct filter *filters, const struct seccomp_data *call,
                                 bool any_arguments)
{
    const struct bpf_machine machine = {
        .call = call,
        .known_bytes =
            any_arguments ? offsetof(struct seccomp_data, instruction_pointer) : sizeof *call,
    };
    for (const struct filter *filter = filters; filter; filter = filter->older) {
        if (filter->kind == FILTER_UNKNOWN)
            return FILTER_CANNOT_TELL;
        if (filter->kind == FILTER_OWN ? !own_filters_allow(call)
                                       : !program_allows(filter, machine))
            return FILTER_MAY_FORBID;
    }
    return FILTER_ALLOWS;
}
