#include "trace/patch/mapper.h"

#include "trace/images/images.h"
#include "trace/linux/access.h"
#include "trace/linux/memory.h"
#include "trace/patch/stub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

READABLE_DATA(process, struct mapper_state, mapper_of, state_of)

void mapper_claim(struct process *process, enum claim claim, struct range range)
{
    state_of(process)->claims[claim] = range;
}

#define GIGABYTE (UINT64_C(1) << 30)
#define LOWEST_ADDRESS (UINT64_C(1) << 20)

// The address, thread and memory sanitizers all leave these addresses to the application, in their
// old layouts and their new. Linux loads programs just above them, and puts nothing in them. With
// 48 bits, the thread sanitizer leaves too few of those; but it has no heap above the program.
static struct range quiet_addresses(uint64_t top, bool has_race_detector)
{
    if (top == UINT64_C(1) << 48 && has_race_detector)
        return (struct range){0xaaac00000000, 0xaaaf00000000};
    const uint64_t room_for_stubs = GIGABYTE / 8;
    const uint64_t programs = top / 3 * 2 - room_for_stubs;
    return top == UINT64_C(1) << 47 ? (struct range){0x550000000000, 0x555500000000}
                                    : (struct range){align_down(programs, 4 * GIGABYTE),
                                                     align_down(programs, LARGEST_PAGE_SIZE)};
}

// A kernel may be built for fewer address bits than the processor has.
static uint64_t top_of(const struct maps *maps)
{
    const struct mapping *stack = maps_named(maps, "[stack]");
    return stack
               ? min_u64(UINT64_C(1) << (64 - __builtin_clzll(stack->range.start)), HIGHEST_ADDRESS)
               : HIGHEST_ADDRESS;
}

// AddressSanitizer's shadow memory begins here.
#define END_OF_LOW_MEMORY UINT64_C(0x7fff7000)

bool mapper_begin(struct mapper *mapper, struct process *process, struct error *error)
{
    struct proc_status status;
    procfs_status(process_proc_id(process), &status);
    *mapper = (struct mapper){.locks_memory = status.locked_bytes > 0, .error = error};
    if (!injection_begin(&mapper->injection, process, error))
        return false;
    mapper->process = process;
    state_of(process)->at_work = mapper;
    return true;
}

void mapper_end(struct mapper *mapper)
{
    if (!mapper->process)
        return;
    state_of(mapper->process)->at_work = NULL;
    injection_end(&mapper->injection);
    maps_deinit(&mapper->maps);
}

static bool succeeded(struct mapper *mapper, const char *call, int64_t result)
{
    if (result >= 0)
        return true;
    if (mapper->injection.was_filtered)
        return error_set(mapper->error,
                         "its seccomp filter may forbid %s; run sonde as root, or pass "
                         "--trust-seccomp if the filter allows it",
                         call);
    if (result == -EMFILE || result == -ENFILE)
        return error_set(mapper->error,
                         "it has no descriptor to spare; raise its limit (prlimit -n)");
    if (result == -ENOMEM)
        return error_set(mapper->error, "it has no address space to spare");
    return error_set(mapper->error, "%s failed in it: %s", call,
                     access_describe_failure(call, (int)-result));
}

bool mapper_is_near(struct range a, struct range b)
{
    return max_u64(a.end, b.end) - min_u64(a.start, b.start) <= JUMP_REACH;
}

struct room_search {
    struct range allowed;
    uint64_t size, ideal, best;
};

static uint64_t distance(uint64_t a, uint64_t b)
{
    return max_u64(a, b) - min_u64(a, b);
}

// A page is left on each side, so that the mapping never merges with one of the target's.
static void consider_gap(struct room_search *search, struct range gap, bool may_be_heap)
{
    const uint64_t lowest = max_u64(gap.start + LARGEST_PAGE_SIZE, search->allowed.start);
    const uint64_t end = min_u64(gap.end - LARGEST_PAGE_SIZE, search->allowed.end);
    if (end < lowest + search->size)
        return;
    const uint64_t highest = end - search->size;
    const uint64_t place = may_be_heap ? highest : min_u64(max_u64(search->ideal, lowest), highest);
    if (!search->best || distance(place, search->ideal) < distance(search->best, search->ideal))
        search->best = place;
}

// New mappings go just below the libraries, so well below them the target's layout stays as it was.
// What may go anywhere is placed as randomly as the stack is.
static struct room_search search_for(const struct mapper *mapper, size_t size, struct range near)
{
    const struct maps *maps = &mapper->maps;
    struct room_search search = {{LOWEST_ADDRESS, HIGHEST_ADDRESS}, size, 0, 0};
    if (near.start == near.end) {
        const struct mapping *stack = maps_named(maps, "[stack]");
        search.allowed =
            quiet_addresses(top_of(maps), images_of(mapper->process)->has_race_detector);
        const uint64_t spread = min_u64(64 * GIGABYTE, search.allowed.end - search.allowed.start);
        search.ideal = search.allowed.start +
                       (stack ? align_down(stack->range.end % spread, LARGEST_PAGE_SIZE) : 0);
        return search;
    }
    near.end = align_up(near.end, LARGEST_PAGE_SIZE);
    search.allowed.start =
        near.end > JUMP_REACH + LOWEST_ADDRESS ? near.end - JUMP_REACH : LOWEST_ADDRESS;
    search.allowed.end = min_u64(near.start + JUMP_REACH, HIGHEST_ADDRESS);
    if (near.end < END_OF_LOW_MEMORY / 2)
        search.allowed.end = min_u64(search.allowed.end, END_OF_LOW_MEMORY);
    search.ideal = near.start > JUMP_REACH ? near.start - align_up(JUMP_REACH / 2, 1 << 20)
                                           : near.start - LARGEST_PAGE_SIZE;
    return search;
}

// Thread stacks and heaps can fill all that is in reach below the libraries. What is left is above
// them, as far from the first thread's stack as can be, and beyond where its limit lets that grow.
static void consider_gap_below_stack(struct room_search *search, const struct maps *maps, pid_t tid,
                                     uint64_t least)
{
    const uint64_t guard = UINT64_C(1) << 20;
    const struct mapping *stack = maps_named(maps, "[stack]");
    const uint64_t depth = max_u64(procfs_soft_limit(tid, "Max stack size"), least);
    if (stack && stack != maps->mappings.items && depth < stack->range.start / 2)
        consider_gap(
            search, (struct range){stack[-1].range.end, stack->range.start - depth - guard}, false);
}

static int compare_mappings(const void *a, const void *b)
{
    const struct mapping *x = a, *y = b;
    return compare_u64(x->range.start, y->range.start);
}

// Addresses that sonde has yet to grow into are not free.
static void read_maps(struct mapper *mapper)
{
    const struct range *kept = state_of(mapper->process)->claims;
    struct maps *maps = &mapper->maps;
    maps_read(mapper->injection.thread->tid, maps);
    for (size_t i = 0; i < CLAIM_COUNT; i++)
        if (kept[i].end)
            vector_push(&maps->mappings, {.range = kept[i], .path = ""});
    vector_sort(&maps->mappings, compare_mappings);
}

static void consider_gaps(struct room_search *search, const struct maps *maps, struct range near)
{
    uint64_t start = 0;
    vector_each(mapping, &maps->mappings) {
        // The stack grows down into the gap below it, and the heap up from the end of the program.
        if (strcmp(mapping->path, "[stack]") != 0)
            consider_gap(search, (struct range){start, mapping->range.start},
                         near.end && start >= near.end);
        start = max_u64(start, mapping->range.end);
    }
    if (start < top_of(maps))
        consider_gap(search, (struct range){start, top_of(maps)}, false);
}

bool mapper_find_room(struct mapper *mapper, size_t size, struct range near, struct range *room)
{
    struct maps *maps = &mapper->maps;
    if (near.end - near.start > JUMP_REACH)
        return error_set(mapper->error,
                         "a module has more than %d MB of code, which a jump cannot cross",
                         (int)(JUMP_REACH >> 20));
    if (!maps->mappings.count)
        read_maps(mapper);
    struct room_search search = search_for(mapper, size, near);
    consider_gaps(&search, maps, near);
    // Lower addresses come next, since those around a program are for its stubs and its heap.
    const uint64_t ends[] = {search.allowed.end, HIGHEST_ADDRESS};
    for (size_t i = 0; i < COUNT_OF(ends) && !search.best && !near.end; i++) {
        search.allowed = (struct range){LOWEST_ADDRESS, ends[i]};
        consider_gaps(&search, maps, near);
    }
    // The stack is left room for a higher limit, unless the kernel itself has left it less.
    if (!search.best)
        consider_gap_below_stack(&search, maps, mapper->injection.thread->tid, 128 << 20);
    if (!search.best)
        consider_gap_below_stack(&search, maps, mapper->injection.thread->tid, 0);
    *room = (struct range){search.best, search.best + size};
    if (search.best) {
        vector_push(&maps->mappings, {.range = *room, .path = ""});
        vector_sort(&maps->mappings, compare_mappings);
    }
    return succeeded(mapper, "mmap", search.best ? 0 : -ENOMEM);
}

bool mapper_find_claim(struct mapper *mapper, enum claim claim, size_t size)
{
    return mapper_find_room(mapper, size, (struct range){0, 0},
                            &state_of(mapper->process)->claims[claim]);
}

// Under mlockall, a mapping that is unlocked before it grows stays sparse.
bool mapper_extend(struct mapper *mapper, struct range range, uint64_t end)
{
    struct injection *injection = &mapper->injection;
    const uint64_t size = range.end - range.start;
    return (!mapper->locks_memory ||
            succeeded(mapper, "munlock", INJECT(injection, SYS_munlock, range.start, size))) &&
           succeeded(mapper, "mremap",
                     INJECT(injection, SYS_mremap, range.start, size, end - range.start));
}

bool mapper_map(struct mapper *mapper, struct range range, int descriptor, uint64_t offset)
{
    struct injection *injection = &mapper->injection;
    const uint64_t size = range.end - range.start;
    const uint64_t first_size = mapper->locks_memory ? LARGEST_PAGE_SIZE : size;
    const bool is_code = descriptor < 0;
    const int64_t address =
        INJECT(injection, SYS_mmap, range.start, first_size,
               PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE),
               MAP_FIXED_NOREPLACE | (is_code ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED),
               descriptor, offset);
    if (!succeeded(mapper, "mmap", address))
        return false;
    return !mapper->locks_memory ||
           mapper_extend(mapper, (struct range){range.start, range.start + first_size}, range.end);
}

bool mapper_replace(struct mapper *mapper, const struct mapping *mapping, int descriptor)
{
    const struct range range = mapping->range;
    return succeeded(mapper, "mmap",
                     INJECT(&mapper->injection, SYS_mmap, range.start, range.end - range.start,
                            PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, descriptor,
                            mapping->offset));
}

void mapper_close(struct mapper *mapper, int theirs)
{
    if (theirs >= 0)
        INJECT(&mapper->injection, SYS_close, theirs);
}

bool mapper_create_file(struct mapper *mapper, size_t size, struct shared_file *file)
{
    struct injection *injection = &mapper->injection;
    *file = (struct shared_file){
        .theirs = (int)INJECT(injection, SYS_memfd_create, injection_of(mapper->process)->pad,
                              MFD_CLOEXEC | MFD_ALLOW_SEALING),
        .ours = -1,
    };
    if (!succeeded(mapper, "memfd_create", file->theirs))
        return false;
    file->ours = open(procfs_path(injection->thread->tid, "fd/%d", file->theirs).text,
                      O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    // Only a memory file has seals, so this also proves that nothing else was opened.
    if (fcntl(file->ours, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        ftruncate(file->ours, (off_t)size) == 0 &&
        fcntl(file->ours, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return true;
    if (errno == EFBIG)
        error_set(mapper->error,
                  "sonde needs a sparse file of %zu MB to share memory with it; raise sonde's own "
                  "ulimit -f",
                  size >> 20);
    else
        error_set_errno(mapper->error, "sonde cannot share memory with it");
    release_fd(&file->ours);
    mapper_close(mapper, file->theirs);
    return false;
}

// A message of no bytes that carries one descriptor, laid out for a copy of it at `address`.
struct rights_message {
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct rights_message rights_message_at(uint64_t address, int descriptor)
{
    struct rights_message message = {.header.msg_controllen = sizeof message.control};
    const struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    message.header.msg_control = (void *)(address + offsetof(struct rights_message, control));
    memcpy(message.control, &rights, sizeof rights);
    memcpy(message.control + CMSG_LEN(0), &descriptor, sizeof descriptor);
    return message;
}

static bool send_through(struct mapper *mapper, int their_socket, int descriptor)
{
    SCOPED_FD int socket = target_copy_descriptor(mapper->process->pid, their_socket);
    if (socket < 0)
        return error_set(mapper->error, "sonde cannot pass it a descriptor: %s",
                         access_describe_failure("pidfd_getfd", errno));
    struct rights_message message;
    message = rights_message_at((uintptr_t)&message, descriptor);
    return sendmsg(socket, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 0 ||
           error_set_errno(mapper->error, "sonde cannot pass it a descriptor");
}

static bool receive(struct mapper *mapper, int their_socket, uint64_t scratch, int *theirs)
{
    const int memory = mapper->process->memory;
    struct rights_message message = rights_message_at(scratch, -1);
    target_write(memory, scratch, &message, sizeof message);
    if (!succeeded(mapper, "recvmsg",
                   INJECT(&mapper->injection, SYS_recvmsg, their_socket, scratch,
                          MSG_DONTWAIT | MSG_CMSG_CLOEXEC)))
        return false;
    target_read(memory, scratch, &message, sizeof message);
    memcpy(theirs, message.control + CMSG_LEN(0), sizeof *theirs);
    return succeeded(mapper, "recvmsg", *theirs < 0 ? -EMFILE : 0);
}

bool mapper_send_file(struct mapper *mapper, int ours, uint64_t scratch, int *theirs)
{
    int ends[2] = {-1, -1};
    if (!succeeded(mapper, "socketpair",
                   INJECT(&mapper->injection, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
                          scratch)))
        return false;
    target_read(mapper->process->memory, scratch, ends, sizeof ends);
    const bool sent =
        send_through(mapper, ends[0], ours) && receive(mapper, ends[1], scratch, theirs);
    mapper_close(mapper, ends[0]);
    mapper_close(mapper, ends[1]);
    return sent;
}

// A file of -1 gives memory that no target will share. That, too, is a memory file if sonde may
// make one so large: where overcommit is off, anonymous memory would be charged in full, and leave
// the targets less.
bool mapper_view(int file, size_t size, struct engine_memory *memory, struct error *error)
{
    SCOPED_FD int own = file < 0 ? memfd_create("buffers", MFD_CLOEXEC) : -1;
    if (own >= 0 && ftruncate(own, (off_t)size) == 0)
        file = own;
    const int flags = MAP_NORESERVE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    *memory =
        (struct engine_memory){mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0), size};
    return memory->bytes != MAP_FAILED ||
           error_set_errno(error,
                           "cannot reserve %zu MB for buffers; lower the size options, or raise "
                           "sonde's own ulimit -v",
                           size >> 20);
}
