#include "trace/stops/transfers.h"

#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"
#include "trace/process/continuation.h"
#include "trace/process/source.h"
#include "trace/stops/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { NO_FLAGS = SYSTEM_CALL_ARGUMENTS, LARGEST_TRANSFER = INT_MAX & -LEAST_PAGE_SIZE };

READABLE_DATA(thread, struct thread_transfer, transfer_of, own_transfer)

bool transfers_linger(struct thread *thread, bool may)
{
    return own_transfer(thread)->lingers = may &&
                                           transfer_of(thread)->state == TRANSFER_CONTINUING &&
                                           !thread->is_group_stopped;
}

// A call that has returned a positive count, and the calls that would do the rest. Those have its
// own number, since a seccomp filter may forbid any other.
struct short_transfer {
    const struct transfer_kind *kind;
    const struct thread *thread;
    struct system_call call;
    uint64_t done;

    struct continuation_frame frame;
    struct continued_call rest[CONTINUATION_MOST_CALLS];
    size_t rest_count;
};

struct transfer_kind {
    long number;
    void (*plan_rest)(struct short_transfer *transfer);
    // Whether the call, left alone, would have gone on. NULL means that it always would.
    bool (*would_go_on)(const struct short_transfer *transfer);
    uint8_t size, flags; // which arguments they are; the buffer comes before its size
};

static bool load(const struct short_transfer *transfer, uint64_t address, void *to, size_t size)
{
    return target_load(transfer->thread->tid, address, to, size) == size;
}

// Returns the arguments, which start as the interrupted call's.
static uint64_t *add_call(struct short_transfer *transfer, uint64_t whole)
{
    const struct continued_call *first = transfer->rest_count ? transfer->rest : NULL;
    const int64_t done = (int64_t)transfer->done + (first ? first->whole : 0);
    struct continued_call *added = &transfer->rest[transfer->rest_count++];
    *added = (struct continued_call){transfer->call, (int64_t)whole, done, done};
    return added->call.arguments;
}

// The kernel does no more than LARGEST_TRANSFER in one call.
static uint64_t left_of(const struct short_transfer *transfer)
{
    const uint64_t size = min_u64(transfer->call.arguments[transfer->kind->size], LARGEST_TRANSFER);
    return size - min_u64(size, transfer->done);
}

static void plan_count(struct short_transfer *transfer)
{
    const uint64_t left = left_of(transfer);
    if (left)
        add_call(transfer, left)[transfer->kind->size] = left;
}

static void plan_items(struct short_transfer *transfer, size_t item_size)
{
    plan_count(transfer);
    transfer->rest->call.arguments[transfer->kind->size - 1] += transfer->done * item_size;
}

static void plan_buffer(struct short_transfer *transfer)
{
    plan_items(transfer, 1);
}

// The rest of an array of buffers: what is left of the one in which the call ended, and those after
// it. The array is the target's, and may be read-only, so the first part gets one of its own.
struct vector_rest {
    struct iovec parts[CONTINUATION_MOST_CALLS]; // each is an array and its length
    uint64_t first_size;
};

static struct vector_rest split_vector(struct short_transfer *transfer, uint64_t array,
                                       uint64_t count)
{
    struct iovec buffers[IOV_MAX];
    uint64_t skipped = transfer->done;
    if (count > IOV_MAX || skipped >= LARGEST_TRANSFER ||
        !load(transfer, array, buffers, count * sizeof *buffers))
        return (struct vector_rest){0};
    size_t i = 0;
    for (; i < count && buffers[i].iov_len <= skipped; i++)
        skipped -= buffers[i].iov_len;
    if (i == count)
        return (struct vector_rest){0};
    const struct iovec first = {(uint8_t *)buffers[i].iov_base + skipped,
                                buffers[i].iov_len - skipped};
    return (struct vector_rest){
        {{(void *)continuation_frame_add(&transfer->frame, &first, sizeof first), 1},
         {(void *)(array + (i + 1) * sizeof first), count - i - 1}},
        first.iov_len};
}

static void plan_vector(struct short_transfer *transfer)
{
    const struct vector_rest rest =
        split_vector(transfer, transfer->call.arguments[1], transfer->call.arguments[2]);
    for (size_t i = 0; i < COUNT_OF(rest.parts) && rest.parts[i].iov_len; i++) {
        uint64_t *arguments = add_call(transfer, rest.first_size);
        arguments[1] = (uintptr_t)rest.parts[i].iov_base;
        arguments[2] = rest.parts[i].iov_len;
    }
}

// The address and the control data went with the first byte.
static void plan_message(struct short_transfer *transfer)
{
    struct msghdr message;
    if (!load(transfer, transfer->call.arguments[1], &message, sizeof message))
        return;
    const struct vector_rest rest =
        split_vector(transfer, (uintptr_t)message.msg_iov, message.msg_iovlen);
    for (size_t i = 0; i < COUNT_OF(rest.parts) && rest.parts[i].iov_len; i++) {
        message =
            (struct msghdr){.msg_iov = rest.parts[i].iov_base, .msg_iovlen = rest.parts[i].iov_len};
        add_call(transfer, rest.first_size)[1] =
            continuation_frame_add(&transfer->frame, &message, sizeof message);
    }
}

static void plan_messages(struct short_transfer *transfer)
{
    if (transfer->done < IOV_MAX) // the most that one call takes
        plan_items(transfer, sizeof(struct mmsghdr));
}

// io_getevents(context, least, most, events, timeout)
static void plan_events(struct short_transfer *transfer)
{
    if (transfer->done >= transfer->call.arguments[1])
        return;
    uint64_t *arguments = add_call(transfer, 0);
    arguments[1] -= transfer->done;
    arguments[2] -= transfer->done;
    arguments[3] += transfer->done * sizeof(struct io_event);
}

// io_uring_enter(ring, to_submit, min_complete, flags, ...) returns how many it has submitted, even
// if its wait is interrupted. Waiting again does nothing if the completions are there.
static void plan_completions(struct short_transfer *transfer)
{
    const uint64_t *arguments = transfer->call.arguments;
    if (transfer->done == (uint32_t)arguments[1] && (uint32_t)arguments[2] &&
        arguments[3] & IORING_ENTER_GETEVENTS)
        add_call(transfer, 0)[1] = 0;
}

static int descriptor_of(const struct short_transfer *transfer)
{
    return (int)transfer->call.arguments[0];
}

static uint32_t flags_of(const struct short_transfer *transfer)
{
    const unsigned index = transfer->kind->flags;
    return index == NO_FLAGS ? 0 : (uint32_t)transfer->call.arguments[index];
}

// It is zeroed if the descriptor has been closed.
static struct stat file_of(const struct short_transfer *transfer)
{
    struct stat file = {0};
    stat(procfs_path(transfer->thread->tid, "fd/%d", descriptor_of(transfer)).text, &file);
    return file;
}

static bool blocks(const struct short_transfer *transfer)
{
    SCOPED_TEXT struct text text = {0};
    if (flags_of(transfer) & MSG_DONTWAIT)
        return false;
    text_read_file(&text,
                   procfs_path(transfer->thread->tid, "fdinfo/%d", descriptor_of(transfer)).text,
                   LEAST_PAGE_SIZE);
    const char *flags = strstr(text_string(&text), "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

// Only a fatal signal cuts short a write to a file.
static bool blocks_in_writing(const struct short_transfer *transfer)
{
    return blocks(transfer) && !S_ISREG(file_of(transfer).st_mode);
}

// pwritev2 with no offset and no flag is writev.
static bool blocks_like_writev(const struct short_transfer *transfer)
{
    return transfer->call.arguments[3] == UINT64_MAX && !flags_of(transfer) &&
           blocks_in_writing(transfer);
}

// Into a pipe, sendfile moves only what fits, and a second call could wait for ever.
static bool blocks_in_sending_file(const struct short_transfer *transfer)
{
    return blocks(transfer) && !S_ISFIFO(file_of(transfer).st_mode);
}

// Or 0.
static int socket_type(const struct short_transfer *transfer)
{
    SCOPED_FD int copy =
        target_copy_descriptor(transfer->thread->process->pid, descriptor_of(transfer));
    int type = 0;
    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type;
}

// Two datagrams must not be joined.
static bool waits_for_all(const struct short_transfer *transfer)
{
    return (flags_of(transfer) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && blocks(transfer) &&
           socket_type(transfer) == SOCK_STREAM;
}

// Control data ends a read early, and a further call would drop any that came with the rest.
static bool waits_for_all_of_message(const struct short_transfer *transfer)
{
    struct msghdr message;
    return waits_for_all(transfer) &&
           load(transfer, transfer->call.arguments[1], &message, sizeof message) &&
           !message.msg_control;
}

// On a stream, the last message that is counted may have gone only in part.
static bool blocks_in_sending_datagrams(const struct short_transfer *transfer)
{
    const int type = blocks(transfer) ? socket_type(transfer) : 0;
    return type && type != SOCK_STREAM;
}

// The kernel writes back how much of the timeout is left.
static bool waits_for_all_messages(const struct short_transfer *transfer)
{
    const uint64_t timeout = transfer->call.arguments[4];
    struct timespec left;
    return !(flags_of(transfer) & MSG_WAITFORONE) && blocks(transfer) &&
           (!timeout ||
            (load(transfer, timeout, &left, sizeof left) && (left.tv_sec | left.tv_nsec)));
}

// /dev/zero and /dev/urandom fill any buffer; /dev/kmsg has their major number, and does not.
static bool is_endless(const struct short_transfer *transfer)
{
    enum { MEMORY_DEVICES = 1, KERNEL_LOG = 11 };
    const struct stat file = file_of(transfer);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES &&
           minor(file.st_rdev) != KERNEL_LOG;
}

static const struct transfer_kind kinds[] = {
    {SYS_write, plan_buffer, blocks_in_writing, 2, NO_FLAGS},
    {SYS_writev, plan_vector, blocks_in_writing, 2, NO_FLAGS},
    {SYS_pwritev2, plan_vector, blocks_like_writev, 2, 5},
    {SYS_sendto, plan_buffer, blocks, 2, 3},
    {SYS_sendmsg, plan_message, blocks, 0, 2},
    {SYS_sendmmsg, plan_messages, blocks_in_sending_datagrams, 2, 3},
    {SYS_sendfile, plan_count, blocks_in_sending_file, 3, NO_FLAGS},
    {SYS_copy_file_range, plan_count, NULL, 4, NO_FLAGS},
    {SYS_recvfrom, plan_buffer, waits_for_all, 2, 3},
    {SYS_recvmsg, plan_message, waits_for_all_of_message, 0, 2},
    {SYS_recvmmsg, plan_messages, waits_for_all_messages, 2, 3},
    {SYS_read, plan_buffer, is_endless, 2, NO_FLAGS},
    {SYS_readv, plan_vector, is_endless, 2, NO_FLAGS},
    {SYS_pread64, plan_buffer, is_endless, 2, NO_FLAGS},
    {SYS_getrandom, plan_buffer, NULL, 1, NO_FLAGS},
    {SYS_io_getevents, plan_events, NULL, 0, NO_FLAGS},
    {SYS_io_pgetevents, plan_events, NULL, 0, NO_FLAGS},
    {SYS_io_uring_enter, plan_completions, NULL, 0, NO_FLAGS},
};

// Returns whether the thread's call is short of what it would have done.
static bool plan(struct short_transfer *transfer, const struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    const struct transfer_kind *kind = kinds;
    while (kind < kinds + COUNT_OF(kinds) && kind->number != context->system_call)
        kind++;
    if (kind == kinds + COUNT_OF(kinds) || context_result(context) <= 0)
        return false;
    *transfer = (struct short_transfer){kind, thread, context_call(context),
                                        .done = (uint64_t)context_result(context)};
    continuation_frame_init(&transfer->frame, context);
    kind->plan_rest(transfer);
    return transfer->rest_count && (!kind->would_go_on || kind->would_go_on(transfer));
}

enum continuation_progress { NOT_CONTINUING, MAY_GO_ON, CANNOT_GO_ON };

// Takes a thread out of a continuation, and back to the end of its interrupted call. One whose call
// has transferred nothing is only waiting, and is left to run as it is.
static enum continuation_progress unwind(struct thread *thread)
{
    struct thread_context context = thread->context;
    const bool has_called = context.cpu.pc != continuation_of(thread->process)->pad;
    const int64_t result = has_called ? context_result(&context) : -EINTR;
    if (!continuation_is_at_call(thread->process, context.cpu.pc) ||
        !continuation_frame_unwind(process_reader(thread->process), &context) ||
        context_result(&context) <= 0)
        return NOT_CONTINUING;
    if (result > 0)
        context_set_result(&context, context_result(&context) + result);
    // The registers must have left the frame before it is written over, in case sonde is killed.
    thread->context = context;
    thread_store(thread);
    const bool was_interrupted = result == -EINTR || context_result_means_restart(result);
    return result > 0 || was_interrupted ? MAY_GO_ON : CANNOT_GO_ON;
}

bool transfers_on_stop(struct thread *thread, struct event event)
{
    struct thread_transfer *own = own_transfer(thread);
    const bool is_call = event.kind == EVENT_SYSTEM_CALL;
    if (is_call && context_is_entering_call(&thread->context)) {
        if (own->state == TRANSFER_CONTINUING)
            thread_resume(thread, 0);
        else
            own->state = TRANSFER_NONE;
        return own->state == TRANSFER_CONTINUING;
    }
    if (own->state == TRANSFER_ENDED_SHORT || thread->pending != PENDING_NONE ||
        !(is_call || event.kind == EVENT_PAUSE || event.kind == EVENT_SIGNAL))
        return false;

    struct short_transfer transfer;
    const enum continuation_progress progress = unwind(thread);
    own->state = plan(&transfer, thread) ? TRANSFER_ENDED_SHORT : TRANSFER_NONE;
    if (own->state)
        SOURCES_CALL(thread->process->tracer, on_short_transfer, thread);
    if (own->state && progress != CANNOT_GO_ON &&
        !(event.kind == EVENT_SIGNAL && activity_catches(thread->tid, event.signal)) &&
        !waits_has_timed_out(thread) &&
        continuation_start(thread, &transfer.frame, transfer.rest, transfer.rest_count)) {
        own->state = TRANSFER_CONTINUING;
        if (is_call)
            thread_resume(thread, 0);
        return is_call;
    }
    own->lingers = false;
    if (own->state || progress != NOT_CONTINUING) {
        waits_forget(thread);
        if (event.kind == EVENT_SIGNAL)
            SOURCES_CALL(thread->process->tracer, on_pause, thread);
    }
    return false;
}
