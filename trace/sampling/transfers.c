#include "trace/sampling/transfers.h"

#include "base/clock.h"
#include "trace/control/process.h"
#include "trace/control/waits.h"
#include "trace/kernel/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum shape { SHAPE_BUFFER, SHAPE_COUNT, SHAPE_VECTOR, SHAPE_MESSAGE };
// When a short result can be put down to the interruption.
enum condition_kind {
    IF_ANY,
    IF_BLOCKING,
    IF_PLAIN_AND_BLOCKING, // it has no flag, and no offset
    IF_NOT_A_PIPE, // into one it moves only what fits, and a second call could wait for ever
    IF_WAITING_FOR_ALL,
    IF_ENDLESS,
};

enum { NO_FLAGS = SYSTEM_CALL_ARGUMENTS, LARGEST_TRANSFER = INT_MAX & -PAGE_BYTES };

static const struct transfer_call {
    long number, rest_number;
    enum shape shape;
    enum condition_kind condition;
    uint8_t buffer, size, flags; // which arguments they are
} calls[] = {
    {SYS_write, SYS_write, SHAPE_BUFFER, IF_BLOCKING, 1, 2, NO_FLAGS},
    {SYS_sendto, SYS_sendto, SHAPE_BUFFER, IF_BLOCKING, 1, 2, 3},
    {SYS_writev, SYS_write, SHAPE_VECTOR, IF_BLOCKING, 1, 2, NO_FLAGS},
    {SYS_pwritev2, SYS_write, SHAPE_VECTOR, IF_PLAIN_AND_BLOCKING, 1, 2, 5},
    {SYS_sendmsg, SYS_sendto, SHAPE_MESSAGE, IF_BLOCKING, 1, 2, 2},
    {SYS_sendfile, SYS_sendfile, SHAPE_COUNT, IF_NOT_A_PIPE, 0, 3, NO_FLAGS},
    {SYS_copy_file_range, SYS_copy_file_range, SHAPE_COUNT, IF_ANY, 0, 4, NO_FLAGS},
    {SYS_recvmsg, SYS_recvfrom, SHAPE_MESSAGE, IF_WAITING_FOR_ALL, 1, 2, 2},
    {SYS_recvfrom, SYS_recvfrom, SHAPE_BUFFER, IF_WAITING_FOR_ALL, 1, 2, 3},
    {SYS_read, SYS_read, SHAPE_BUFFER, IF_ENDLESS, 1, 2, NO_FLAGS},
    {SYS_readv, SYS_read, SHAPE_VECTOR, IF_ENDLESS, 1, 2, NO_FLAGS},
    {SYS_pread64, SYS_pread64, SHAPE_BUFFER, IF_ENDLESS, 1, 2, NO_FLAGS},
    {SYS_getrandom, SYS_getrandom, SHAPE_BUFFER, IF_ANY, 0, 1, NO_FLAGS},
};

static uint64_t flags_of(const struct transfer *transfer)
{
    const unsigned index = transfer->call->flags;
    return index == NO_FLAGS ? 0 : context_argument(&transfer->interrupted, index);
}

static bool is_blocking(pid_t tid, int descriptor)
{
    SCOPED_TEXT struct text text = {0};
    text_read_file(&text, procfs_path(tid, "fdinfo/%d", descriptor).text, PAGE_BYTES);
    const char *flags = strstr(text_string(&text), "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

// Two datagrams must not be joined.
static bool socket_is_stream(pid_t pid, int descriptor)
{
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    SCOPED_FD int copy = (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
    int type;
    socklen_t size = sizeof type;
    return !getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_STREAM;
}

// Control data ends a read early, and a further call would drop any that came with the rest.
static bool takes_control_data(const struct transfer *transfer, pid_t tid)
{
    const uint64_t address = context_argument(&transfer->interrupted, transfer->call->buffer);
    struct msghdr message;
    return transfer->call->shape == SHAPE_MESSAGE &&
           (target_load(tid, address, &message, sizeof message) != sizeof message ||
            message.msg_control);
}

static bool is_owed_the_rest(const struct transfer *transfer, const struct thread *thread)
{
    enum { MEMORY_DEVICES = 1, KERNEL_LOG = 11 }; // /dev/zero and /dev/urandom; /dev/kmsg
    enum { OFFSET_ARGUMENT = 3 };
    const pid_t tid = thread->tid;
    const enum condition_kind condition = transfer->call->condition;
    const int descriptor = (int)context_argument(&transfer->interrupted, 0);
    const uint64_t flags = flags_of(transfer);
    struct stat file;
    if (condition == IF_ANY)
        return true;
    if (stat(procfs_path(tid, "fd/%d", descriptor).text, &file))
        return false;
    if (condition == IF_ENDLESS)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES &&
               minor(file.st_rdev) != KERNEL_LOG;
    if (flags & MSG_DONTWAIT || !is_blocking(tid, descriptor))
        return false;
    if (condition == IF_WAITING_FOR_ALL)
        return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
               !takes_control_data(transfer, tid) &&
               socket_is_stream(thread->process->pid, descriptor);
    if (condition == IF_NOT_A_PIPE)
        return !S_ISFIFO(file.st_mode);
    if (condition == IF_PLAIN_AND_BLOCKING &&
        ((uint32_t)flags ||
         context_argument(&transfer->interrupted, OFFSET_ARGUMENT) != UINT64_MAX))
        return false;
    return !S_ISREG(file.st_mode); // only a fatal signal cuts short a write to a file
}

// The first part of the call's buffers that is yet to be done.
static struct iovec find_rest(const struct transfer *transfer, pid_t tid)
{
    const struct transfer_call *call = transfer->call;
    const uint64_t buffer = context_argument(&transfer->interrupted, call->buffer);
    const uint64_t size = context_argument(&transfer->interrupted, call->size);
    struct msghdr message = {.msg_iov = (struct iovec *)buffer, .msg_iovlen = size};
    struct iovec part = {(void *)buffer, size};
    uint64_t skipped = transfer->done;
    if (call->shape == SHAPE_MESSAGE &&
        target_load(tid, buffer, &message, sizeof message) != sizeof message)
        return (struct iovec){0};
    for (size_t i = 0; call->shape >= SHAPE_VECTOR; i++, skipped -= part.iov_len) {
        if (i >= min_u64(message.msg_iovlen, IOV_MAX) ||
            target_load(tid, (uintptr_t)(message.msg_iov + i), &part, sizeof part) != sizeof part)
            return (struct iovec){0};
        if (part.iov_len > skipped)
            break;
    }
    return (struct iovec){(uint8_t *)part.iov_base + skipped,
                          min_u64(part.iov_len - min_u64(part.iov_len, skipped),
                                  LARGEST_TRANSFER - min_u64(transfer->done, LARGEST_TRANSFER))};
}

static void ask_for(struct transfer *transfer, struct thread *thread, struct iovec rest)
{
    const struct transfer_call *call = transfer->call;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS] = {0};
    for (size_t i = 0; i < (call->shape == SHAPE_MESSAGE ? 1 : SYSTEM_CALL_ARGUMENTS); i++)
        arguments[i] = context_argument(&transfer->interrupted, i);
    if (call->shape == SHAPE_MESSAGE)
        arguments[3] = flags_of(transfer);
    if (call->shape != SHAPE_COUNT)
        arguments[call->buffer] = (uintptr_t)rest.iov_base;
    arguments[call->size] = transfer->asked = rest.iov_len;
    context_prepare_call(&thread->context, transfer->interrupted.cpu.pc - SYSTEM_CALL_LENGTH,
                         call->rest_number, arguments);
    thread_store(thread);
}

bool transfer_begin(struct transfer *transfer, struct thread *thread, uint64_t since)
{
    const struct transfer_call *call = calls;
    while (call < calls + COUNT_OF(calls) && call->number != thread->context.system_call)
        call++;
    // A filter may allow the one call and kill for the other.
    if (call == calls + COUNT_OF(calls) || context_result(&thread->context) <= 0 ||
        (call->rest_number != call->number && thread->process->seccomp_filters))
        return false;
    const struct transfer begun = {call, thread->context, context_result(&thread->context), 0};
    const struct iovec rest = find_rest(&begun, thread->tid);
    if (!rest.iov_len || !is_owed_the_rest(&begun, thread))
        return false;
    if (clock_now() - since < waits_timeout(thread)) {
        *transfer = begun;
        ask_for(transfer, thread, rest);
    }
    return true;
}

bool transfer_continue(struct transfer *transfer, struct thread *thread, struct event event)
{
    const bool is_call = event.kind == EVENT_SYSTEM_CALL;
    if (is_call && context_is_entering_call(&thread->context))
        return true;
    // An interrupt that came as the thread was already stopping.
    if (event.kind == EVENT_PAUSE && !event.signal && !thread->process->is_holding &&
        !thread->wants_pause)
        return true;
    const int64_t result = is_call ? context_result(&thread->context) : 0;
    transfer->done += result > 0 ? result : 0;
    const struct iovec rest = find_rest(transfer, thread->tid);
    if (result == (int64_t)transfer->asked && rest.iov_len && !thread->process->is_holding) {
        ask_for(transfer, thread, rest);
        return true;
    }
    thread->context = transfer->interrupted;
    context_set_result(&thread->context, (int64_t)transfer->done);
    thread_store(thread);
    transfer->call = NULL;
    return false;
}
