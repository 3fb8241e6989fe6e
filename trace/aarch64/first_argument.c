#include "trace/aarch64/first_argument.h"

#include "disasm/aarch64/encoding.h"
#include "disasm/effects.h"
#include "trace/aarch64/context.h"
#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LENGTH = INSTRUCTION_MAX_LENGTH };

bool first_argument_as_seen(const struct blockage *seen, const struct thread_context *context,
                            uint64_t *argument)
{
    const uint64_t *general = context->cpu.general;
    if (seen->pc != context->cpu.pc || seen->sp != general[SP] ||
        seen->system_call != context_number_to_call(context) ||
        memcmp(seen->arguments + 1, general + 1, sizeof seen->arguments - sizeof *general) != 0)
        return false;
    *argument = seen->arguments[0];
    return true;
}

// /proc shows the arguments only of a thread that has a call's number, so it is lent one. The
// kernel would do nothing about that if sonde died.
bool first_argument_in_kernel(pid_t tid, const struct thread_context *context, uint64_t *argument)
{
    struct blockage blockage;
    const bool lends = context->kernel_call < 0;
    if (lends && !context_store_call(tid, SYS_getpid))
        return false;
    const bool is_read = activity_read_blockage(tid, &blockage);
    if (lends)
        context_store_call(tid, -1);
    if (!is_read || (lends && blockage.arguments[0] == context->cpu.general[X0]))
        return false;
    *argument = blockage.arguments[0];
    return true;
}

static bool read_place(pid_t tid, const struct thread_context *context, struct effect_place place,
                       uint64_t *value)
{
    const uint64_t base = context->cpu.general[place.number];
    *value = place.kind == PLACE_REGISTER ? extend_word(base, place.size, false) : 0;
    return place.kind == PLACE_REGISTER ||
           target_load(tid, base + place.offset, value, place.size) == place.size;
}

// Whether any branch nearby leads to one of the instructions after `from`, up to the SVC.
static bool is_joined(const uint32_t *words, size_t count, uint64_t start, size_t from, size_t call)
{
    for (size_t i = 0; i < count; i++) {
        const uint64_t index = (encoding_target(words[i], start + i * LENGTH) - start) / LENGTH;
        if (index > from && index <= call)
            return true;
    }
    return false;
}

// The wrappers of C libraries and of Go mostly set x0 from a register or a slot of the stack, which
// still has the value.
static bool find_copy(pid_t tid, const struct thread_context *context, uint64_t *argument)
{
    enum { AROUND = 64, MOST_BACK = 16, CALL = AROUND - 1 };
    uint32_t words[2 * AROUND];
    const uint64_t start = context->cpu.pc - (uint64_t)AROUND * LENGTH;
    uint64_t changed = register_bit(X0);
    if (target_load(tid, start, words, sizeof words) != sizeof words)
        return false;
    for (size_t i = CALL - 1; i >= CALL - MOST_BACK; i--) {
        struct instruction instruction;
        instruction_decode((const uint8_t *)&words[i], LENGTH, start + i * LENGTH, &instruction);
        const struct effect effect = effects_of(NULL, &instruction);
        struct effect parts[EFFECT_PARTS];
        const size_t count = effect_split(&effect, parts);
        const struct effect *setter =
            items_find(part, parts, count, part->changes & register_bit(X0));
        if (instruction.flow != FLOW_NEXT || effect.to.kind >= PLACE_MEMORY)
            return false;
        changed |= effect.changes;
        if (!setter)
            continue;
        const struct effect_place from = setter->from;
        return setter->kind == EFFECT_COPY && from.number >= 0 && from.number < REG_COUNT &&
               from.size >= sizeof(int) &&
               (from.kind == PLACE_REGISTER || (from.kind == PLACE_MEMORY && from.number == SP)) &&
               !(changed & register_bit(from.number)) &&
               !is_joined(words, COUNT_OF(words), start, i, CALL) &&
               read_place(tid, context, from, argument);
    }
    return false;
}

static bool find_only_epoll(pid_t tid, uint64_t *argument)
{
    static const char kind[] = "anon_inode:[eventpoll]";
    SCOPED_VECTOR pid_vector descriptors = {0};
    size_t count = 0;
    procfs_descriptors(tid, &descriptors);
    vector_each(descriptor, &descriptors) {
        char link[sizeof kind + 1] = "";
        if (readlink(procfs_path(tid, "fd/%d", *descriptor).text, link, sizeof kind) > 0 &&
            strcmp(link, kind) == 0 && !count++)
            *argument = *descriptor;
    }
    return count == 1;
}

bool first_argument_inferred(pid_t tid, const struct thread_context *context, uint64_t *argument)
{
    enum { SYSTEM_CALL_EPOLL_PWAIT2 = 441 }; // older headers lack it
    const long number = context_number_to_call(context);
    return find_copy(tid, context, argument) ||
           ((number == SYS_epoll_pwait || number == SYSTEM_CALL_EPOLL_PWAIT2) &&
            context_result(context) == -EINTR && find_only_epoll(tid, argument));
}
