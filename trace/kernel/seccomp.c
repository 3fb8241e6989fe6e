#include "trace/kernel/seccomp.h"

#include "trace/kernel/procfs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void filters_read(pid_t tid, struct filters *filters)
{
    struct proc_status theirs, ours;
    *filters = (struct filters){FILTERING_NONE, {0}};
    procfs_status(tid, &theirs);
    if (theirs.seccomp_mode == SECCOMP_MODE_DISABLED)
        return;
    // Filters are inherited and never removed, so the same number means a container's common ones.
    procfs_status(getpid(), &ours);
    if (theirs.seccomp_filters > 0 && theirs.seccomp_filters == ours.seccomp_filters)
        return;
    filter_program program = {0};
    while (tracee_read_filter(tid, filters->programs.count, &program)) {
        vector_push(&filters->programs, program);
        program = (filter_program){0};
    }
    const bool read_all = errno == ENOENT && filters->programs.count > 0;
    filters->kind = read_all ? FILTERING_READ : FILTERING_UNREADABLE;
    vector_deinit(&program);
}

void filters_deinit(struct filters *filters)
{
    vector_each(program, &filters->programs)
        vector_deinit(program);
    vector_deinit(&filters->programs);
    filters->kind = FILTERING_NONE;
}

// Classic BPF, as far as seccomp accepts it.
struct machine {
    const struct seccomp_data *call;
    size_t known_bytes;
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, struct sock_filter step, uint32_t *value)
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

static bool program_allows(const filter_program *program, struct machine machine)
{
    bool understood = true;
    for (size_t at = 0; understood && at < program->count; at++) {
        const struct sock_filter step = program->items[at];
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

bool filters_allow(const struct filters *filters, const struct seccomp_data *call,
                   bool any_arguments)
{
    const struct machine machine = {
        .call = call,
        .known_bytes =
            any_arguments ? offsetof(struct seccomp_data, instruction_pointer) : sizeof *call,
    };
    if (filters->kind == FILTERING_UNREADABLE)
        return false;
    vector_each(program, &filters->programs)
        if (!program_allows(program, machine))
            return false;
    return true;
}
