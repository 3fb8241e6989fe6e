#include "trace/patch/undo.h"

#include "base/clock.h"
#include "trace/linux/access.h"
#include "trace/linux/activity.h"
#include "trace/patch/blocks.h"
#include "trace/patch/mapper.h"
#include "trace/patch/resumers.h"
#include "trace/process/events.h"
#include "trace/process/hold.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

PRIVATE_DATA(process, bool, frames_may_refer)

void undo_expect_frames(struct process *process, const struct process *parent)
{
    *frames_may_refer(process) = !parent || *frames_may_refer(parent);
}

bool undo_expects_frames(const struct process *process)
{
    return *frames_may_refer(process);
}

// A library may have been unloaded, and its addresses given to something else. Code that was moved
// to shared memory has its patches there, and their stubs must stay unless they can be taken out.
static bool is_module_code(const struct maps *maps, const struct journal_entry *entry)
{
    const struct mapping *mapping = maps_at(maps, entry->address);
    return mapping && (mapping->shared ? mapping->executable && entry->patched
                                       : mapping->inode || mapping->executable);
}

// A uprobe writes a breakpoint, and later the file's byte.
bool undo_recognises(struct page_editor *editor, const struct journal_entry *entry)
{
    bool has_own_byte = false;
    if (entry->kind == JOURNAL_SWAP)
        return editor_matches(editor, entry->address, entry->patched, entry->size);
    for (size_t i = 0; i < entry->size; i++) {
        uint8_t byte;
        if (!editor_read(editor, entry->address + i, &byte, sizeof byte) ||
            (byte != entry->patched[i] && byte != entry->original[i] &&
             byte != (uint8_t)(BREAKPOINT_CODE >> 8 * (i % BREAKPOINT_LENGTH))))
            return false;
        has_own_byte |= byte == entry->patched[i] && byte != entry->original[i];
    }
    return has_own_byte;
}

// A uprobe's breakpoint stays, for the kernel to remove.
static void restore_own_bytes(struct page_editor *editor, const struct journal_entry *entry)
{
    const size_t step = BREAKPOINT_LENGTH;
    for (size_t i = 0; i + step <= entry->size; i += step)
        if (editor_matches(editor, entry->address + i, entry->patched + i, step))
            editor_write(editor, entry->address + i, entry->original + i, step);
}

static void undo_entry(struct page_editor *editor, const struct journal_entry *entry)
{
    const uint64_t address = entry->address;
    const bool is_whole = entry->patched
                              ? editor_matches(editor, address, entry->patched, entry->size)
                              : !editor_matches(editor, address, entry->original, entry->size);
    if (is_whole)
        editor_write(editor, address, entry->original, entry->size);
    else if (entry->patched && entry->kind != JOURNAL_SEMAPHORE && undo_recognises(editor, entry))
        restore_own_bytes(editor, entry);
}

// Returns whether it has changed any.
static bool replace_stubs(const struct map *handlers, uint64_t *words, size_t count)
{
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        const void *handler = words[i] ? map_get(handlers, words[i]) : NULL;
        if (handler)
            memcpy(&words[i], handler, sizeof *words);
        has_changed |= handler != NULL;
    }
    return has_changed;
}

// A thread may have loaded an entry and have yet to jump, or a signal may have come just then. Its
// register gets what it would have held without the swap.
static void forget_swaps(const struct process *process, const struct maps *maps,
                         const struct text *journal)
{
    SCOPED(map_deinit) struct map handlers = {0};
    struct journal_entry entry;
    for (size_t at = 0; journal_next(journal, &at, &entry);) {
        uint64_t stub = 0;
        if (entry.kind == JOURNAL_SWAP && entry.size == sizeof stub)
            memcpy(&stub, entry.patched, sizeof stub);
        if (stub)
            map_put(&handlers, stub, (void *)entry.original);
    }
    process_each_held(thread, process) {
        SCOPED_VECTOR interrupted_vector frames = {0};
        if (replace_stubs(&handlers, thread->context.cpu.general, REG_COUNT))
            thread_store(thread);
        if (thread->halt)
            replace_stubs(&handlers, thread->halt->registers.general, REG_COUNT);
        resumers_signal_frames(thread, maps, &frames);
        vector_each(frame, &frames) {
            uint64_t words[SIGNAL_FRAME_REGISTERS];
            const uint64_t address = frame->address + SIGNAL_FRAME_REGISTERS_AT * sizeof *words;
            if (target_read(process->memory, address, words, sizeof words) == sizeof words &&
                replace_stubs(&handlers, words, COUNT_OF(words)))
                target_write(process->memory, address, words, sizeof words);
        }
    }
}

// If the mappings can no longer be read, the bytes alone have to show that a patch is sonde's.
bool undo_bytes(const struct process *process, const struct text *journal, enum journal_kind kind,
                struct error *error)
{
    SCOPED_MAPS struct maps maps = {0};
    struct page_editor editor = {.memory = process->memory,
                                 .stopped = process_stopped_thread(process)};
    struct journal_entry entry;
    const bool is_data = kind == JOURNAL_SEMAPHORE || kind == JOURNAL_SWAP;
    bool has_looked = false, has_maps = false;
    for (size_t at = 0; journal_next(journal, &at, &entry);) {
        if (entry.kind != kind)
            continue;
        if (!has_looked)
            has_maps = maps_read(process_proc_id(process), &maps);
        has_looked = true;
        if (!has_maps ||
            (is_data ? maps_at(&maps, entry.address) != NULL : is_module_code(&maps, &entry)))
            undo_entry(&editor, &entry);
    }
    if (!editor_flush(&editor))
        return error_set(error, "its code cannot be written");
    if (kind == JOURNAL_SWAP && has_looked)
        forget_swaps(process, &maps, journal);
    return true;
}

static void add_ranges(code_range_vector *ranges, const struct text *journal,
                       enum journal_kind kind)
{
    struct journal_entry entry;
    for (size_t at = 0; journal_next(journal, &at, &entry);)
        if (entry.kind == kind)
            vector_push(ranges, {entry.address, entry.address + entry.size});
}

// A signal frame that stays for long is taken for a stale one if no handler has added to the
// thread's mask.
static bool will_return_to(const struct thread *thread, const struct maps *maps,
                           const code_range_vector *code, bool has_lingered)
{
    SCOPED_VECTOR interrupted_vector frames = {0};
    resumers_signal_frames(thread, maps, &frames);
    vector_each(frame, &frames)
        if (code_ranges_contain(code, frame->pc) && (!has_lingered || thread->mask & ~frame->mask))
            return true;
    return false;
}

// Returns the id of a thread that is in the code or will return to it, or 0.
static pid_t find_user(const struct process *process, const code_range_vector *code,
                       bool has_lingered)
{
    SCOPED_MAPS struct maps maps = {0};
    if (!code->count)
        return 0;
    if (*frames_may_refer(process))
        maps_read(process_proc_id(process), &maps);
    process_each_held(thread, process)
        if ((code_ranges_contain(code, thread->context.cpu.pc) ||
             (*frames_may_refer(process) && will_return_to(thread, &maps, code, has_lingered))))
            return thread->tid;
    return 0;
}

// On a busy machine, a thread can go from one hold to the next without running an instruction.
static void release_for_a_turn(struct process *process, pid_t tid, uint64_t deadline)
{
    const uint64_t runs = activity_read(tid).runs;
    hold_release(process);
    do
        events_handle_for(process->tracer, MILLISECOND);
    while (activity_is_runnable(tid) && activity_read(tid).runs == runs && clock_now() < deadline);
}

// Whatever leads to the code must have been restored.
static bool wait_until_unused(struct process *process, const code_range_vector *code,
                              struct error *error)
{
    enum { TRIES = 200, TRIES_BEFORE_DOUBTING = 50, SECONDS_FOR_TURNS = 5 };
    const uint64_t deadline = clock_now() + SECONDS_FOR_TURNS * SECOND;
    pid_t user;
    for (int tries = 0; (user = find_user(process, code, tries >= TRIES_BEFORE_DOUBTING));
         tries++) {
        if (tries == TRIES)
            return error_set(error,
                             "a thread that is stopped or in a signal handler still needs it");
        release_for_a_turn(process, user, deadline);
        if (!hold_process(process, error))
            return false;
    }
    return true;
}

static bool is_own(const struct mapping *mapping, const struct journal_entry *entry)
{
    if (entry->kind == JOURNAL_CODE)
        return mapping->range.start == entry->address && mapping->executable && !*mapping->path;
    return string_starts_with(mapping->path, OWN_FILE_PREFIX) &&
           mapping->offset == mapping->range.start - entry->address;
}

// The arena and the globals have holes, in which the target may have mapped something. Parts with
// nothing of its own between them go in one call.
static void add_own_mappings(code_range_vector *ranges, const struct maps *maps,
                             const struct journal_entry *entry)
{
    const struct range whole = {entry->address, entry->address + entry->size};
    bool follows_own = false;
    for (const struct mapping *mapping = maps_at(maps, whole.start);
         mapping && mapping <= &vector_last(&maps->mappings) && mapping->range.start < whole.end;
         mapping++) {
        const uint64_t end = min_u64(whole.end, mapping->range.end);
        if (is_own(mapping, entry) && follows_own)
            vector_last(ranges).end = end;
        else if (is_own(mapping, entry))
            vector_push(ranges, {mapping->range.start, end});
        follows_own = is_own(mapping, entry);
    }
}

// In the order in which they were made.
static code_range_vector mappings_to_remove(struct process *process, const struct maps *maps,
                                            bool keep_globals)
{
    code_range_vector ranges = {0};
    struct journal_entry entry;
    for (size_t at = 0; journal_next(&journal_of(process)->entries, &at, &entry);) {
        if (entry.kind == JOURNAL_ARENA) { // the claim is for any thread that stops later
            mapper_claim(process, CLAIM_ARENA,
                         (struct range){entry.address, entry.address + entry.size});
            process_each_held(thread, process)
                block_finder_clear(thread);
        }
        if (!journal_is_mapping(entry.kind) || (entry.kind == JOURNAL_GLOBALS && keep_globals))
            continue;
        add_own_mappings(&ranges, maps, &entry);
    }
    return ranges;
}

// A descriptor is open only while a system call is being injected.
static pid_vector leaked_descriptors(const struct process *process)
{
    const pid_t tid = process_proc_id(process);
    SCOPED_VECTOR pid_vector descriptors = {0};
    pid_vector leaked = {0};
    if (injection_pad_is_dirty(process))
        procfs_descriptors(tid, &descriptors);
    vector_each(descriptor, &descriptors) {
        char link[sizeof OWN_FILE_PREFIX] = "";
        if (readlink(procfs_path(tid, "fd/%d", *descriptor).text, link, sizeof link - 1) > 0 &&
            strcmp(link, OWN_FILE_PREFIX) == 0)
            vector_push(&leaked, *descriptor);
    }
    return leaked;
}

// The arena goes last, since it has the journal.
static bool remove_mappings(struct process *process, bool keep_globals, struct error *error)
{
    SCOPED_MAPS struct maps maps = {0};
    const bool has_maps = maps_read(process_proc_id(process), &maps);
    SCOPED_VECTOR code_range_vector ranges = mappings_to_remove(process, &maps, keep_globals);
    SCOPED_VECTOR pid_vector leaked = leaked_descriptors(process);
    struct injection injection;
    if (!has_maps && mapper_of(process)->claims[CLAIM_ARENA].start)
        return error_set(error, "this user may no longer read its mappings");
    if (!ranges.count && !leaked.count)
        return true;
    if (!injection_begin(&injection, process, error))
        return false;
    int64_t result = 0;
    vector_each(descriptor, &leaked)
        INJECT(&injection, SYS_close, *descriptor);
    for (size_t i = ranges.count; result == 0 && i-- > 0;)
        result = INJECT(&injection, SYS_munmap, ranges.items[i].start,
                        ranges.items[i].end - ranges.items[i].start);
    injection_end(&injection);
    return result == 0 || error_set(error, "%s",
                                    injection.was_filtered ? "its seccomp filter may forbid munmap"
                                                           : strerror((int)-result));
}

// The reverse of the order in which patches are written.
static bool restore_code(struct process *process, struct error *error)
{
    const struct text *journal = &journal_of(process)->entries;
    SCOPED_VECTOR code_range_vector islands = {0}, code = {0};
    if (!undo_bytes(process, journal, JOURNAL_SWAP, error) ||
        !undo_bytes(process, journal, JOURNAL_SEMAPHORE, error) ||
        !undo_bytes(process, journal, JOURNAL_SHORT_JUMP, error))
        return false;
    if (*frames_may_refer(process)) // otherwise the hold has seen to it
        add_ranges(&islands, journal, JOURNAL_ISLAND);
    if (!wait_until_unused(process, &islands, error) ||
        !undo_bytes(process, journal, JOURNAL_ISLAND, error) ||
        !undo_bytes(process, journal, JOURNAL_SITE, error))
        return false;

    add_ranges(&code, journal, JOURNAL_CODE);
    add_ranges(&code, journal, JOURNAL_SLOT);
    if (injection_of(process)->pad)
        vector_push(&code,
                    {injection_of(process)->pad, injection_of(process)->pad + INJECTION_PAD_SIZE});
    return wait_until_unused(process, &code, error) &&
           undo_bytes(process, journal, JOURNAL_SLOT, error);
}

bool undo_process(struct process *process, bool keep_globals, struct error *error)
{
    // Its mappings could not be read, and nothing in it would be taken for sonde's.
    if (descriptors_are_used_up())
        return error_set(error, "cannot take the probes out of process %d: " DESCRIPTORS_ADVICE,
                         process->pid);
    // A process that dies from here on must not be taken to have replaced its code.
    process->has_written_patches = false;
    if (restore_code(process, error) && remove_mappings(process, keep_globals, error) &&
        (!injection_pad_is_dirty(process) || injection_pad_clear(process) ||
         error_set(error, "its code cannot be written")))
        return true;
    return process->is_gone || process_has_lost_memory(process) ||
           error_prefix(error,
                        "the probes in process %d are off, but sonde's memory stays in it "
                        "until `sonde repair` succeeds: ",
                        process->pid);
}
