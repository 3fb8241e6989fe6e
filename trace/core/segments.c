#include "trace/core/segments.h"

#include "trace/patch/journal.h"
#include "trace/process/inject.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// What smaps says of a mapping after its first line.
struct details {
    uint64_t resident, anonymous, swapped, huge;
    const char *flags;
};

// Its first page lets a debugger find the build id.
static bool starts_elf_file(const struct process *process, const struct mapping *mapping)
{
    char magic[SELFMAG];
    return mapping->offset == 0 && mapping->readable && !mapping->shared &&
           target_read(process->memory, mapping->range.start, magic, SELFMAG) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

// Only a privileged user may open it.
static int open_shared(pid_t tid, const struct mapping *mapping)
{
    return open(
        procfs_path(tid, "map_files/%" PRIx64 "-%" PRIx64, mapping->range.start, mapping->range.end)
            .text,
        O_RDONLY | O_CLOEXEC);
}

// Without the file, there is no telling which of the pages that this process has not touched exist.
// To read one that does not makes the kernel allocate it, so only a little of that is risked.
static uint64_t choose_shared(const struct process *process, struct segments *segments,
                              struct core_segment *segment, uint64_t resident)
{
    enum { MOST_RISKED = 256 << 20 };
    SCOPED_FD int file = open_shared(process_proc_id(process), &segment->mapping);
    struct stat status;
    segment->occupancy = OCCUPANCY_BY_FILE;
    if (file >= 0 && fstat(file, &status) == 0)
        return min_u64(segment->size, (uint64_t)status.st_blocks * S_BLKSIZE);
    const uint64_t untouched = segment->size - min_u64(resident, segment->size);
    if (segments->risked + untouched <= MOST_RISKED) {
        segments->risked += untouched;
        return segment->size;
    }
    segment->occupancy = OCCUPANCY_BY_PAGE_TABLE;
    segments->unseen += untouched;
    return resident;
}

// Returns how many of its bytes may have contents.
static uint64_t choose(const struct process *process, struct segments *segments,
                       struct core_segment *segment, const struct details *details)
{
    const struct mapping *mapping = &segment->mapping;
    const uint64_t whole = mapping->range.end - mapping->range.start;
    const uint64_t touched = details->resident + details->swapped + details->huge;
    const bool is_unnamed = string_ends_with(mapping->path, " (deleted)") || *mapping->path == '[';
    if (strcmp(mapping->path, "[vdso]") == 0)
        return segment->size = whole;
    if (!mapping->inode || details->huge || strstr(details->flags, " um")) {
        segment->occupancy = OCCUPANCY_BY_PAGE_TABLE;
        segment->size = touched ? whole : 0;
        return touched;
    }
    if (mapping->shared && is_unnamed) {
        segment->size = whole;
        return choose_shared(process, segments, segment, details->resident);
    }
    if ((is_unnamed && mapping->readable) ||
        (!mapping->shared && details->anonymous + details->swapped))
        return segment->size = whole;
    return segment->size = starts_elf_file(process, mapping) ? LEAST_PAGE_SIZE : 0;
}

static void add(const struct process *process, struct segments *segments, struct mapping mapping,
                const struct details *details)
{
    struct core_segment segment = {.mapping = mapping};
    if (journal_owns_mapping(process, &mapping) || strcmp(mapping.path, "[vsyscall]") == 0)
        return;
    const bool is_device = strstr(details->flags, " io") || strstr(details->flags, " pf") ||
                           string_starts_with(mapping.path, "[vvar");
    if (!is_device && strstr(details->flags, " dd"))
        segments->withheld += mapping.range.end - mapping.range.start;
    else if (!is_device)
        segments->most_stored += choose(process, segments, &segment, details);
    vector_push(&segments->all, segment);
}

static void add_size(const char *line, const char *label, uint64_t *bytes)
{
    if (string_starts_with(line, label))
        *bytes += strtoull(line + strlen(label), NULL, 10) * 1024;
}

bool segments_read(const struct process *process, struct segments *segments, struct error *error)
{
    *segments = (struct segments){0};
    if (!procfs_read(process_proc_id(process), "smaps", &segments->text) || !segments->text.length)
        return error_set(error, "cannot read the mappings of process %d; it may have exited",
                         process->pid);
    struct mapping mapping = {0};
    struct details details = {0};
    for (char *line = segments->text.bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        add_size(line, "Rss:", &details.resident);
        add_size(line, "Anonymous:", &details.anonymous);
        add_size(line, "Swap:", &details.swapped);
        add_size(line, "Shared_Hugetlb:", &details.huge);
        add_size(line, "Private_Hugetlb:", &details.huge);
        if (!mapping.path)
            mapping = mapping_parse(line);
        if (!string_starts_with(line, "VmFlags:")) // which is the last
            continue;
        details.flags = line;
        add(process, segments, mapping, &details);
        mapping.path = NULL;
        details = (struct details){0};
    }
    return true;
}

void segments_deinit(struct segments *segments)
{
    text_deinit(&segments->text);
    vector_deinit(&segments->all);
}

void occupied_begin(struct occupied_search *search, pid_t tid, const struct core_segment *segment)
{
    search->segment = segment;
    search->next = segment->mapping.range.start;
    search->file = search->table.file = -1;
    if (segment->size && segment->occupancy == OCCUPANCY_BY_PAGE_TABLE)
        page_table_open(&search->table, tid);
    else if (segment->size && segment->occupancy == OCCUPANCY_BY_FILE)
        search->file = open_shared(tid, &segment->mapping);
}

void occupied_end(struct occupied_search *search)
{
    page_table_close(&search->table);
    release_fd(&search->file);
}

static struct range next_in_file(const struct occupied_search *search, uint64_t end)
{
    const struct mapping *mapping = &search->segment->mapping;
    const uint64_t base = mapping->range.start - mapping->offset;
    const off_t data = lseek(search->file, (off_t)(search->next - base), SEEK_DATA);
    if (data < 0)
        return (struct range){errno == ENXIO ? end : search->next, end};
    const off_t hole = lseek(search->file, data, SEEK_HOLE);
    return (struct range){base + align_down(data, LEAST_PAGE_SIZE),
                          hole > data ? base + align_up(hole, LEAST_PAGE_SIZE) : end};
}

bool occupied_next(struct occupied_search *search, uint64_t most, struct range *part)
{
    const struct core_segment *segment = search->segment;
    const uint64_t end = segment->mapping.range.start + segment->size;
    *part = (struct range){search->next, end};
    if (search->file >= 0)
        *part = next_in_file(search, end);
    else if (search->table.file >= 0)
        *part = page_table_next(&search->table, *part, most);
    search->next = part->end = min_u64(min_u64(part->end, end), part->start + most);
    return part->start < part->end;
}

bool occupied_is_any(struct occupied_search *search, struct range range)
{
    return search->table.file < 0 ||
           page_table_next(&search->table, range, LEAST_PAGE_SIZE).start < range.end;
}
