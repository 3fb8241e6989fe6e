#include "trace/core/writer.h"

#include "trace/patch/journal.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

// Writes pages to a file from a thread of its own, while the next are being read. Pages of zeros
// become holes.

enum { PAGE_WRITER_BUFFER_BYTES = 1 << 20 }; // small enough to stay in the CPU's cache
enum { BATCHES = 4, BATCH_PAGES = PAGE_WRITER_BUFFER_BYTES / LEAST_PAGE_SIZE };

struct batch {
    uint8_t bytes[PAGE_WRITER_BUFFER_BYTES];
    uint64_t offsets[BATCH_PAGES];
    size_t count;
    bool is_last;
};

struct page_writer {
    struct batch batches[BATCHES];
    struct batch *filling;
    const struct pending_file *file;
    pthread_t thread;
    bool has_thread; // without one, the caller does the writing
    sem_t filled, emptied;
    atomic_bool has_failed;
    uint64_t stored;
    struct error error;
};

static bool is_blank(const uint8_t *page)
{
    static const uint8_t zeros[LEAST_PAGE_SIZE];
    return memcmp(page, zeros, LEAST_PAGE_SIZE) == 0;
}

static bool continues_run(const struct batch *batch, size_t page)
{
    return page < batch->count &&
           batch->offsets[page] == batch->offsets[page - 1] + LEAST_PAGE_SIZE &&
           !is_blank(batch->bytes + page * LEAST_PAGE_SIZE);
}

static void write_batch(struct page_writer *pages, const struct batch *batch)
{
    for (size_t start = 0, end; start < batch->count && !pages->has_failed; start = end) {
        end = start + 1;
        if (is_blank(batch->bytes + start * LEAST_PAGE_SIZE))
            continue;
        while (continues_run(batch, end))
            end++;
        const size_t size = (end - start) * LEAST_PAGE_SIZE;
        pages->has_failed =
            !pending_file_write(pages->file, batch->offsets[start],
                                batch->bytes + start * LEAST_PAGE_SIZE, size, &pages->error);
        pages->stored += size;
    }
    sem_post(&pages->emptied);
}

static struct batch *batch_after(struct page_writer *pages, const struct batch *batch)
{
    return &pages->batches[(batch - pages->batches + 1) % BATCHES];
}

static void *write_batches(void *context)
{
    struct page_writer *pages = context;
    for (const struct batch *batch = pages->batches;; batch = batch_after(pages, batch)) {
        TEMP_FAILURE_RETRY(sem_wait(&pages->filled));
        const bool is_last = batch->is_last; // once written, the batch is the caller's again
        write_batch(pages, batch);
        if (is_last)
            return NULL;
    }
}

static struct page_writer *page_writer_start(const struct pending_file *file)
{
    struct page_writer *pages = memory_zeroed(sizeof *pages);
    pages->file = file;
    pages->filling = pages->batches;
    sem_init(&pages->filled, false, 0);
    sem_init(&pages->emptied, false, BATCHES - 1);
    pages->has_thread = pthread_create(&pages->thread, NULL, write_batches, pages) == 0;
    return pages;
}

static void hand_over(struct page_writer *pages)
{
    if (pages->has_thread)
        sem_post(&pages->filled);
    else
        write_batch(pages, pages->filling);
}

// Room for whole pages that belong at that offset in the file, to be filled before the next call.
// Returns NULL once a write has failed.
static uint8_t *page_writer_room(struct page_writer *pages, uint64_t offset, size_t size)
{
    if (pages->filling->count + size / LEAST_PAGE_SIZE > BATCH_PAGES) {
        hand_over(pages);
        TEMP_FAILURE_RETRY(sem_wait(&pages->emptied));
        pages->filling = batch_after(pages, pages->filling);
        pages->filling->count = 0;
    }
    if (pages->has_failed)
        return NULL;
    struct batch *batch = pages->filling;
    uint8_t *room = batch->bytes + batch->count * LEAST_PAGE_SIZE;
    for (size_t done = 0; done < size; done += LEAST_PAGE_SIZE)
        batch->offsets[batch->count++] = offset + done;
    return room;
}

static bool page_writer_finish(struct page_writer *pages, uint64_t *stored, struct error *error)
{
    pages->filling->is_last = true;
    hand_over(pages);
    if (pages->has_thread)
        pthread_join(pages->thread, NULL);
    const bool ok = !pages->has_failed;
    *stored += pages->stored;
    if (!ok)
        *error = pages->error;
    sem_destroy(&pages->filled);
    sem_destroy(&pages->emptied);
    free(pages);
    return ok;
}

enum { SPLIT_BYTES = 1 << 30 };

struct core_writer {
    const struct process *process;
    pid_t tid;
    const struct pending_file *file;
    struct segments *segments;
    struct dump_watcher watcher;
    struct dump_outcome *outcome;
    struct error *error;
    uint64_t done;
    struct occupied_search search;
};

static Elf64_Phdr describe_segment(const struct core_segment *segment)
{
    const struct mapping *mapping = &segment->mapping;
    return (Elf64_Phdr){.p_type = PT_LOAD,
                        .p_flags = (mapping->readable ? PF_R : 0) | (mapping->writable ? PF_W : 0) |
                                   (mapping->executable ? PF_X : 0),
                        .p_offset = segment->offset,
                        .p_vaddr = mapping->range.start,
                        .p_filesz = segment->size,
                        .p_memsz = mapping->range.end - mapping->range.start,
                        .p_align = LEAST_PAGE_SIZE};
}

// A count that does not fit the ELF header goes in a section header made for it.
static void write_elf_header(size_t program_headers, struct text *head)
{
    const bool is_extended = program_headers >= PN_XNUM;
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = core_machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header + is_extended * sizeof(Elf64_Shdr),
        .e_shoff = is_extended * sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = min_u64(program_headers, PN_XNUM),
        .e_shentsize = is_extended * sizeof(Elf64_Shdr),
        .e_shnum = is_extended,
    };
    text_append(head, &header, sizeof header);
    if (is_extended)
        text_append(head, &(Elf64_Shdr){.sh_size = 1, .sh_info = program_headers},
                    sizeof(Elf64_Shdr));
}

// Returns the file's length.
static uint64_t lay_out(struct segments *segments, const struct text *notes, struct text *head)
{
    const size_t count = segments->all.count + 1;
    write_elf_header(count, head);
    const Elf64_Phdr note = {.p_type = PT_NOTE,
                             .p_offset = head->length + count * sizeof note,
                             .p_filesz = notes->length,
                             .p_align = sizeof(Elf64_Word)};
    text_append(head, &note, sizeof note);
    uint64_t offset = align_up(note.p_offset + note.p_filesz, LEAST_PAGE_SIZE);
    vector_each(segment, &segments->all) {
        segment->offset = offset;
        offset += segment->size;
        const Elf64_Phdr load = describe_segment(segment);
        text_append(head, &load, sizeof load);
    }
    text_append(head, notes->bytes, notes->length);
    return offset;
}

// target_load is quicker, but would make a forked process copy all that it shares.
static void read_part(struct core_writer *writer, struct range part, uint8_t *buffer)
{
    const size_t size = part.end - part.start;
    size_t got = 0;
    while (got < size) {
        got += target_read(writer->process->memory, part.start + got, buffer + got, size - got);
        if (got == size)
            break;
        memset(buffer + got, 0, LEAST_PAGE_SIZE);
        writer->outcome->unreadable += LEAST_PAGE_SIZE;
        got += LEAST_PAGE_SIZE;
    }
}

static bool report_progress(const struct core_writer *writer)
{
    return writer->watcher.progress(writer->watcher.context, writer->done,
                                    max_u64(writer->done + 1, writer->segments->most_stored)) ||
           error_set(writer->error, "interrupted, so no dump was written");
}

// Untouched gigabytes become segments that take no room in the file. As holes they could make it
// longer than a file may be.
static bool split_segment(struct core_writer *writer, const struct core_segment *whole,
                          core_segment_vector *parts)
{
    const struct range range = whole->mapping.range;
    bool ok = true;
    occupied_begin(&writer->search, writer->tid, whole);
    for (uint64_t at = range.start; ok && at < range.end; at += SPLIT_BYTES) {
        const struct range step = {at, min_u64(at + SPLIT_BYTES, range.end)};
        const bool is_occupied = occupied_is_any(&writer->search, step);
        if (at == range.start || is_occupied != (vector_last(parts).size > 0)) {
            vector_push(parts, *whole);
            vector_last(parts).mapping.range.start = at;
        }
        struct core_segment *part = &vector_last(parts);
        part->mapping.range.end = step.end;
        part->size = is_occupied ? step.end - part->mapping.range.start : 0;
        ok = report_progress(writer);
    }
    occupied_end(&writer->search);
    return ok;
}

static bool split_segments(struct core_writer *writer)
{
    SCOPED_VECTOR core_segment_vector wholes = writer->segments->all;
    writer->segments->all = (core_segment_vector){0};
    vector_each(whole, &wholes) {
        if (whole->mapping.inode || whole->size <= SPLIT_BYTES)
            vector_push(&writer->segments->all, *whole);
        else if (!split_segment(writer, whole, &writer->segments->all))
            return false;
    }
    return true;
}

static bool write_segment(struct core_writer *writer, const struct core_segment *segment,
                          struct page_writer *pages)
{
    bool ok = true;
    occupied_begin(&writer->search, writer->tid, segment);
    for (struct range part;
         ok && occupied_next(&writer->search, PAGE_WRITER_BUFFER_BYTES, &part);) {
        const uint64_t within = part.start - segment->mapping.range.start;
        uint8_t *buffer = page_writer_room(pages, segment->offset + within, part.end - part.start);
        if (buffer)
            read_part(writer, part, buffer);
        writer->done += part.end - part.start;
        ok = buffer && report_progress(writer);
    }
    occupied_end(&writer->search);
    return ok;
}

static bool remove_patches(const struct core_writer *writer)
{
    struct journal_entry entry;
    for (size_t at = 0; journal_next(&journal_of(writer->process)->entries, &at, &entry);) {
        const struct core_segment *segment =
            vector_find_holder(&writer->segments->all, mapping.range, entry.address);
        const uint64_t within = segment ? entry.address - segment->mapping.range.start : 0;
        if (entry.original && segment && within < segment->size &&
            !pending_file_write(writer->file, segment->offset + within, entry.original,
                                min_u64(entry.size, segment->size - within), writer->error))
            return false;
    }
    return true;
}

bool core_write(const struct process *process, const paused_thread_vector *threads,
                const struct pending_file *file, struct dump_watcher watcher,
                struct dump_outcome *outcome, uint64_t *length, struct error *error)
{
    SCOPED(segments_deinit) struct segments segments = {0};
    SCOPED_TEXT struct text notes = {0}, head = {0};
    struct core_writer writer = {process, threads->items[0].tid, file, &segments, watcher,
                                 outcome, .error = error};
    if (!segments_read(process, &segments, error) || !split_segments(&writer))
        return false;
    notes_write(process, threads, &segments, &notes);
    *length = lay_out(&segments, &notes, &head);
    *outcome = (struct dump_outcome){.stored = head.length,
                                     .withheld = segments.withheld,
                                     .unseen = segments.unseen,
                                     .threads = threads->count};
    if (!pending_file_write(file, 0, head.bytes, head.length, error))
        return false;
    struct page_writer *pages = page_writer_start(file);
    bool ok = true;
    vector_each(segment, &segments.all)
        ok = ok && write_segment(&writer, segment, pages);
    return page_writer_finish(pages, &outcome->stored, error) && ok && remove_patches(&writer);
}
