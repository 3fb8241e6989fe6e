#include "trace/sources/sampling/sample.h"

#include "base/clock.h"
#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/process/continuation.h"
#include "trace/process/hold.h"
#include "trace/sources/sampling/registers.h"
#include "trace/stops/interpret.h"

#include <string.h>

// Sampling alone puts no hook on the loader, so libraries are found by reading the process's
// mappings again when a sample suggests that they have changed.

// Reading the mappings holds up the target's mmap, and compiled code suggests it at every sample.
// So looks that find nothing get only this part of the time.
enum { TIME_SHARE = 200, LOOKS_IN_A_BURST = 16 };
#define LONGEST_TRUST (250 * MILLISECOND)

enum { HEAD_BYTES = 1024 };

struct scan_pace {
    uint64_t earliest_look, latest_look, rest;
};

PRIVATE_DATA(process, struct scan_pace, pace_of)
PRIVATE_DATA(image, bool, has_altered_head) // its first bytes differ from its file's

// Returns whether any has come or gone.
static bool scan(struct process *process)
{
    // After an exec, /proc describes another program than the last samples do.
    if (process_has_lost_memory(process))
        return false;
    const uint64_t start = clock_now();
    const size_t before = process->images.count;
    images_scan(process);
    const bool has_grown = process->images.count > before;
    // Nothing in them was patched. Left to the plans, they would have every thread stopped.
    const bool has_changed = images_drop(process, false) || has_grown;
    const uint64_t end = clock_now();
    pace_of(process)->rest = min_u64((end - start) * TIME_SHARE, SECOND);
    pace_of(process)->latest_look = end + max_u64(pace_of(process)->rest, LONGEST_TRUST);
    return has_changed;
}

// Otherwise the loader is watched, or the plans are about to scan.
static bool may_scan(const struct process *process)
{
    return !process_needs_patches(process) && !hold_of(process)->is_on && !process->is_gone;
}

static bool libraries_look(struct process *process)
{
    if (!may_scan(process) || clock_now() < pace_of(process)->earliest_look)
        return false;
    if (scan(process))
        return true;
    const uint64_t now = clock_now(), rest = pace_of(process)->rest;
    pace_of(process)->earliest_look =
        max_u64(pace_of(process)->earliest_look, now - min_u64(now, LOOKS_IN_A_BURST * rest)) +
        rest;
    return false;
}

// A file's first bytes have its layout and its build id.
static bool seems_replaced(const struct process *process, const struct image *image)
{
    uint8_t mapped[HEAD_BYTES];
    size_t count;
    const struct range first = module_segments(image->module, &count)->range;
    const size_t size = min_u64(first.end - first.start, sizeof mapped);
    const uint8_t *filed = module_bytes(image->module, first.start, size);
    return filed &&
           (target_read(process->memory, first.start + image->bias, mapped, size) != size ||
            memcmp(mapped, filed, size) != 0);
}

// A library is often loaded just where another was. Returns whether that, or any other change, has
// come to light in a stack, which must then be walked again.
static bool libraries_verify(struct process *process, const stack_frame_vector *frames)
{
    const struct image *last = NULL;
    for (size_t i = 0; may_scan(process) && i < frames->count; i++) {
        const uint64_t pc = frames->items[i].pc;
        if (last && range_contains(last->extent, pc))
            continue;
        struct image *image = images_at(process, pc);
        last = image;
        if (!image || image->is_permanent || *has_altered_head(image) ||
            !seems_replaced(process, image))
            continue;
        if (scan(process))
            return true;
        *has_altered_head(image) = seems_replaced(process, image);
    }
    return false;
}

enum { MOST_PIECES = 4096 };

struct sampled_page {
    bool is_readable;
    uint8_t bytes[LEAST_PAGE_SIZE];
};

void sample_deinit(struct sample *sample)
{
    map_each(entry, &sample->pieces)
        free(entry->value);
    map_deinit(&sample->pieces);
    *sample = (struct sample){0};
}

static const struct sampled_page *piece_at(struct sample *sample, uint64_t page)
{
    struct sampled_page *piece = map_get(&sample->pieces, page);
    if (!piece) {
        piece = memory_resize(NULL, 1, sizeof *piece);
        piece->is_readable = target_load(sample->thread->tid, page, piece->bytes,
                                         LEAST_PAGE_SIZE) == LEAST_PAGE_SIZE;
        map_put(&sample->pieces, page, piece);
    }
    return piece;
}

static size_t read_pieces(struct sample *sample, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    if (sample->pieces.count >= MOST_PIECES)
        return target_load(sample->thread->tid, address, buffer, size);
    while (done < size) {
        const uint64_t offset = (address + done) % LEAST_PAGE_SIZE;
        const struct sampled_page *piece = piece_at(sample, address + done - offset);
        const size_t length = min_u64(size - done, LEAST_PAGE_SIZE - offset);
        if (!piece->is_readable)
            break;
        memcpy(buffer + done, piece->bytes + offset, length);
        done += length;
    }
    return done;
}

// Code does not change, so it may be read after the thread has run on.
static bool is_code(const struct sample *sample, uint64_t address)
{
    const struct image *image = images_at(sample->thread->process, address);
    size_t count = 0;
    const struct load_segment *segments = image ? module_segments(image->module, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (segments[i].executable && range_contains(segments[i].range, address - image->bias))
            return true;
    return address - sample->registers.pc < INSTRUCTION_MAX_LENGTH;
}

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    struct sample *sample = context;
    const uint64_t offset = address - sample->copy_address;
    if (!sample->copy)
        return read_pieces(sample, address, buffer, size);
    if (offset < sample->copy_size) {
        const size_t length = min_u64(size, sample->copy_size - offset);
        memcpy(buffer, sample->copy + offset, length);
        return length;
    }
    if (!sample->reads_late && -offset <= RED_ZONE && size >= sizeof(uint64_t)) {
        memcpy(buffer, &(uint64_t){registers_last_popped(&sample->registers)}, sizeof(uint64_t));
        return sizeof(uint64_t);
    }
    if (is_code(sample, address))
        return read_pieces(sample, address, buffer, size);
    sample->has_strayed = true;
    return sample->reads_late ? read_pieces(sample, address, buffer, size) : 0;
}

struct memory_reader sample_memory(struct sample *sample)
{
    return (struct memory_reader){read_memory, sample};
}

uint64_t sample_word(struct sample *sample, uint64_t address)
{
    uint64_t word;
    return read_memory(sample, address, &word, sizeof word) == sizeof word ? word : 0;
}

static bool leaves_modules(const stack_frame_vector *frames)
{
    vector_each(frame, frames)
        if (frame_kind_of(frame->word) != FRAME_MODULE)
            return true;
    return false;
}

enum stack_end sample_walk(struct sample *sample, struct stack_frame *last)
{
    struct process *process = sample->thread->process;
    SCOPED_VECTOR stack_frame_vector frames = {0};
    enum stack_end end;
    *last = (struct stack_frame){0};
    if (process->tracer->program && !process->tracer->program->uses_stacks)
        return STACK_WHOLE;
    do {
        frames.count = 0;
        end = unwinding_walk(process->tracer, process->pid, &sample->registers,
                             sample_memory(sample), STACK_MOST_FRAMES, &frames);
    } while (libraries_verify(process, &frames) ||
             ((end == STACK_BROKEN || leaves_modules(&frames)) && libraries_look(process)));
    if (frames.count)
        *last = vector_last(&frames);
    return end;
}

void sample_settle(struct sample *sample, bool has_frame_pointer)
{
    struct process *process = sample->thread->process;
    if (may_scan(process) && clock_now() >= pace_of(process)->latest_look)
        scan(process);
    continuation_hide(process, sample_memory(sample), &sample->registers);
    if (!registers_leave_probe_code(sample) || !has_frame_pointer)
        frame_pointer_recover(sample);
    sample_walk(sample, &(struct stack_frame){0});
}

void sample_fire(struct sample *sample, const struct probe *probe, uint64_t count)
{
    const bool is_batched = tracer_options(sample->thread->process->tracer)->samplebatch;
    const struct sampled sampled = {
        .registers = &sample->registers,
        .memory = sample_memory(sample),
        .cpu = sample->cpu == CPU_UNKNOWN ? NULL : &sample->cpu,
        .arguments.words = {sample->kernel_pc, sample->kernel_pc ? 0 : sample->registers.pc,
                            is_batched ? count : 1, sample->goroutine},
    };
    for (uint64_t i = 0; i < (is_batched ? min_u64(count, 1) : count); i++)
        interpret_sample(sample->thread, probe, &sampled);
}

void sample_fire_after_exit(struct process *process, pid_t tid, const struct probe *probe,
                            uint64_t count)
{
    if (!count || !process->engine)
        return;
    struct thread thread = {process, tid, THREAD_GONE,
                            .block = engine_add_thread(process->engine, tid, false)};
    struct sample sample = {&thread, .kernel_pc = SOMEWHERE_IN_KERNEL};
    sample_fire(&sample, probe, count);
    sample_deinit(&sample);
    registry_deinit(&thread.registry);
    engine_remove_thread(thread.block);
}
