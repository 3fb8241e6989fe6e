#include "trace/images/goroutines.h"

#include "trace/images/images.h"
#include "trace/linux/memory.h"

#include <string.h>

enum { MOST_GOROUTINES = 1 << 24, MOST_STACK_COPIED = 256 << 10 };

// The runtime's struct g, in words. Those up to the saved pc have never moved. The rest count from
// `stktopsp`, which is found by its value, a fixed distance below the top of the stack.
enum { STACK_LOW, STACK_HIGH, THREAD = 6, SAVED_SP, SAVED_PC, FIRST_TOP = 16, LAST_TOP = 17 };
enum { STATUS_AFTER_TOP = 2, ID_AFTER_TOP, REASON_AFTER_TOP = 6 };
// With a link register, the first frame also has room for that.
enum { TOP_DISTANCE = (RETURN_SLOT_SIZE ? 4 : 6) * sizeof(uint64_t), SCAN_BIT = 0x1000 };

enum { STATUS_RUNNABLE = 1, STATUS_RUNNING, STATUS_IN_CALL, STATUS_WAITING };
static const char *const statuses[] = {
    [STATUS_RUNNABLE] = "runnable",
    [STATUS_RUNNING] = "running",
    [STATUS_IN_CALL] = "syscall",
    [STATUS_WAITING] = "waiting",
    [8] = "copystack",
    [9] = "preempted",
    [10] = "leaked",
};

struct go_slice {
    uint64_t items, count;
};

struct list_place {
    bool is_known;
    uint64_t address; // in the module, or 0
};

PRIVATE_DATA(image, struct list_place, place_of)

void goroutines_list(const struct process *process, address_vector *records)
{
    process_each_image(image, process) {
        struct list_place *place = place_of(image);
        struct go_slice all = {0};
        if (!place->is_known && !module_goroutine_list(image->module, &place->address))
            place->address = 0;
        place->is_known = true;
        if (image->is_gone || !place->address)
            continue;
        target_read(process->memory, place->address + image->bias, &all, sizeof all);
        const size_t count = min_u64(all.count, MOST_GOROUTINES), word = sizeof *records->items;
        vector_reserve(records, records->count + count);
        records->count +=
            target_read(process->memory, all.items, records->items + records->count, count * word) /
            word;
    }
}

bool goroutine_read(const struct process *process, uint64_t record, struct goroutine *goroutine)
{
    uint64_t words[LAST_TOP + REASON_AFTER_TOP + 1];
    if (target_read(process->memory, record, words, sizeof words) != sizeof words)
        return false;
    const uint64_t top = words[STACK_HIGH] - TOP_DISTANCE;
    const uint64_t *from_top = &words[words[FIRST_TOP] == top ? FIRST_TOP : LAST_TOP];
    *goroutine = (struct goroutine){
        .id = from_top[ID_AFTER_TOP],
        .stack = {words[STACK_LOW], words[STACK_HIGH]},
        .sp = words[SAVED_SP],
        // It is a return address, unless the goroutine has yet to make a frame.
        .pc = words[SAVED_PC] - (words[SAVED_SP] + RETURN_SLOT_SIZE != top),
        .status = (uint32_t)from_top[STATUS_AFTER_TOP] & ~SCAN_BIT,
        .reason = (uint8_t)from_top[REASON_AFTER_TOP],
        .has_thread = words[THREAD],
    };
    return *from_top == top && goroutine->status < COUNT_OF(statuses) &&
           statuses[goroutine->status];
}

void stack_copy_deinit(struct stack_copy *copy)
{
    vector_deinit(&copy->bytes);
}

bool goroutine_copy_stack(const struct process *process, const struct goroutine *goroutine,
                          struct stack_copy *copy)
{
    if (!range_contains(goroutine->stack, goroutine->sp))
        return false;
    const size_t size = min_u64(goroutine->stack.end - goroutine->sp, MOST_STACK_COPIED);
    copy->address = goroutine->sp;
    vector_reserve(&copy->bytes, size);
    copy->bytes.count = target_read(process->memory, copy->address, copy->bytes.items, size);
    return copy->bytes.count == size;
}

static size_t read_copy(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct stack_copy *copy = context;
    const uint64_t offset = address - copy->address;
    if (offset >= copy->bytes.count)
        return 0;
    size = min_u64(size, copy->bytes.count - offset);
    memcpy(buffer, copy->bytes.items + offset, size);
    return size;
}

struct memory_reader stack_copy_reader(struct stack_copy *copy)
{
    return (struct memory_reader){read_copy, copy};
}

static const char *read_string(const struct process *process, const uint64_t *header,
                               struct arena *arena)
{
    char bytes[64];
    const size_t size = header[1];
    return size && size < sizeof bytes &&
                   target_read(process->memory, header[0], bytes, size) == size
               ? arena_printf(arena, "%.*s", (int)size, bytes)
               : NULL;
}

// The table of names has had the same first two in every release. It may have no symbol.
static void find_reasons(const struct process *process, struct range data, struct arena *arena,
                         string_vector *reasons)
{
    enum { MOST_SEARCHED = 64 << 20, MOST_REASONS = 64 };
    static const char second[] = "GC assist marking";
    const size_t size = min_u64(data.end - data.start, MOST_SEARCHED);
    SCOPED_MEMORY uint64_t *words = memory_resize(NULL, size, 1);
    const size_t count = target_read(process->memory, data.start, words, size) / sizeof *words;
    for (size_t at = 0; at + 3 < count && !reasons->count; at++) {
        const char *name = !words[at + 1] && words[at + 3] == strlen(second)
                               ? read_string(process, &words[at + 2], arena)
                               : NULL;
        if (!name || strcmp(name, second) != 0)
            continue;
        for (size_t i = at; i + 1 < count && reasons->count < MOST_REASONS; i += 2)
            vector_push(reasons, read_string(process, &words[i], arena));
    }
}

void goroutines_read_reasons(const struct process *process, struct arena *arena,
                             string_vector *reasons)
{
    process_each_image(image, process) {
        size_t count;
        const struct load_segment *segments = module_segments(image->module, &count);
        for (size_t i = 0; module_is_go(image->module) && !reasons->count && i < count; i++)
            if (segments[i].writable)
                find_reasons(process,
                             (struct range){segments[i].range.start + image->bias,
                                            segments[i].range.end + image->bias},
                             arena, reasons);
    }
}

const char *goroutine_state(const struct goroutine *goroutine, const string_vector *reasons)
{
    return goroutine->status == STATUS_WAITING && goroutine->reason < reasons->count &&
                   reasons->items[goroutine->reason]
               ? reasons->items[goroutine->reason]
               : statuses[goroutine->status];
}
