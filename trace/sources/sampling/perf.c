#include "trace/sources/sampling/perf.h"

#include "base/clock.h"
#include "trace/linux/access.h"
#include "trace/linux/memory.h"
#include "trace/sources/sampling/registers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// A sample with the fields that open_event asks for. The bytes of the stack follow, and then how
// many of them could be read.
struct sample_head {
    struct perf_event_header header;
    uint64_t pc, moment;
    uint32_t cpu, reserved;
    uint64_t time, abi, registers[PERF_REGISTER_COUNT], stack_room;
};

static int open_event(pid_t tid, struct perf_event_attr attributes)
{
    attributes.size = sizeof attributes;
    attributes.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                             PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = PERF_REGISTER_MASK;
    attributes.exclude_hv = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.wakeup_events = 1;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_clock(pid_t tid, uint64_t period, bool in_kernel)
{
    return open_event(tid, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                                    .sample_period = period,
                                                    .sample_stack_user = PERF_STACK_BYTES,
                                                    .exclude_kernel = !in_kernel});
}

bool perf_is_allowed(bool in_kernel)
{
    SCOPED_FD int trial = open_clock(0, SECOND, in_kernel);
    return trial >= 0;
}

// Takes over the descriptor, which may be -1.
static bool map_ring(struct perf_clock *clock, int descriptor, size_t ring_bytes, size_t least)
{
    for (; descriptor >= 0 && ring_bytes >= least; ring_bytes /= 2) {
        void *mapping =
            mmap(NULL, page_size() + ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (mapping != MAP_FAILED) {
            *clock = (struct perf_clock){descriptor, mapping, ring_bytes};
            return true;
        }
        errno = ENOMEM; // it says EPERM at the limit on locked memory
    }
    release_fd(&descriptor);
    return false;
}

bool perf_open(struct perf_clock *clock, pid_t tid, uint64_t period, bool in_kernel,
               size_t ring_bytes)
{
    return map_ring(clock, descriptors_are_scarce() ? -1 : open_clock(tid, period, in_kernel),
                    ring_bytes, PERF_SMALLEST_RING);
}

bool perf_open_watchpoint(struct perf_clock *clock, pid_t tid, struct range range,
                          bool includes_reads, size_t stack_bytes, size_t ring_bytes)
{
    const struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = includes_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
        .bp_addr = range.start,
        .bp_len = range.end - range.start,
        .sample_period = 1,
        .sample_stack_user = stack_bytes,
        .exclude_kernel = true,
    };
    errno = EMFILE;
    return map_ring(clock, descriptors_are_scarce() ? -1 : open_event(tid, attributes), ring_bytes,
                    max_u64(2 * stack_bytes, page_size()));
}

void perf_send_signals(const struct perf_clock *clock, pid_t tid, int signal)
{
    fcntl(clock->descriptor, F_SETFL, 0);
    if (signal && fcntl(clock->descriptor, F_SETSIG, signal) == 0 &&
        fcntl(clock->descriptor, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0)
        fcntl(clock->descriptor, F_SETFL, O_ASYNC);
}

void perf_close(struct perf_clock *clock)
{
    munmap(clock->mapping, page_size() + clock->ring_bytes);
    close(clock->descriptor);
    *clock = (struct perf_clock){0};
}

static void copy_out(const struct perf_clock *clock, uint64_t position, void *buffer, size_t size)
{
    const uint8_t *ring = clock->mapping + page_size();
    const size_t start = position % clock->ring_bytes;
    const size_t first = min_u64(size, clock->ring_bytes - start);
    memcpy(buffer, ring + start, first);
    memcpy((uint8_t *)buffer + first, ring, size - first);
}

static bool read_sample(const struct perf_clock *clock, uint64_t position,
                        struct perf_record *record)
{
    static uint8_t stack[PERF_STACK_BYTES]; // only the tracer's thread samples
    struct sample_head head;
    uint64_t size = 0;
    copy_out(clock, position, &head, sizeof head);
    if (head.header.size < sizeof head || head.abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    if (head.stack_room)
        copy_out(clock, position + sizeof head + head.stack_room, &size, sizeof size);
    const bool in_user =
        (head.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    *record = (struct perf_record){
        .time = head.time,
        .moment = head.moment,
        .kernel_pc = in_user ? 0 : head.pc,
        .cpu = head.cpu,
        .registers = registers_from_perf(head.registers),
        .stack = stack,
        .stack_size = min_u64(size, sizeof stack),
    };
    copy_out(clock, position + sizeof head, stack, record->stack_size);
    return true;
}

uint64_t perf_unread_bytes(const struct perf_clock *clock)
{
    const struct perf_event_mmap_page *control = (const void *)clock->mapping;
    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - control->data_tail;
}

bool perf_next(struct perf_clock *clock, struct perf_record *record)
{
    struct perf_event_mmap_page *control = (struct perf_event_mmap_page *)clock->mapping;
    bool is_found = false;
    while (!is_found && perf_unread_bytes(clock)) {
        struct perf_event_header header;
        copy_out(clock, control->data_tail, &header, sizeof header);
        is_found =
            header.type == PERF_RECORD_SAMPLE && read_sample(clock, control->data_tail, record);
        __atomic_store_n(&control->data_tail, control->data_tail + header.size, __ATOMIC_RELEASE);
    }
    return is_found;
}

uint64_t perf_time(const struct perf_clock *clock)
{
    uint64_t time;
    return read(clock->descriptor, &time, sizeof time) == sizeof time ? time : 0;
}

void perf_set_period(const struct perf_clock *clock, uint64_t period)
{
    ioctl(clock->descriptor, PERF_EVENT_IOC_PERIOD, &period);
}
