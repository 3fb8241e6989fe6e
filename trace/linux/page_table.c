#include "trace/linux/page_table.h"

#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

void page_table_open(struct page_table *table, pid_t tid)
{
    table->file = open(procfs_path(tid, "pagemap").text, O_RDONLY | O_CLOEXEC);
    table->cached = (struct range){0, 0};
}

void page_table_close(struct page_table *table)
{
    release_fd(&table->file);
    table->file = -1;
}

static bool is_touched(struct page_table *table, uint64_t page, uint64_t end)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62;
    page = align_down(page, page_size());
    if (!range_contains(table->cached, page)) {
        const size_t count =
            min_u64(COUNT_OF(table->entries), align_up(end - page, page_size()) / page_size());
        const size_t size = count * sizeof *table->entries;
        if (target_read(table->file, page / page_size() * sizeof *table->entries, table->entries,
                        size) != size)
            memset(table->entries, UINT8_MAX, size);
        table->cached = (struct range){page, page + count * page_size()};
    }
    return table->entries[(page - table->cached.start) / page_size()] & present_or_swapped;
}

// PAGEMAP_SCAN, of Linux 6.7, passes over a terabyte at once. Without it, this skips nothing.
static uint64_t skip_vacant(int file, uint64_t start, uint64_t end)
{
    enum { PRESENT = 1 << 3, SWAPPED = 1 << 4 };
    struct {
        uint64_t start, end, categories;
    } found = {0};
    struct {
        uint64_t size, flags, start, end, walk_end, regions, most_regions, most_pages;
        uint64_t inverted, all_of, any_of, returned;
    } scan = {.size = sizeof scan,
              .start = start,
              .end = end,
              .regions = (uintptr_t)&found,
              .most_regions = 1,
              .most_pages = 1,
              .any_of = PRESENT | SWAPPED};
    const int count = ioctl(file, _IOWR('f', 16, scan), &scan);
    return count < 0 ? start : count ? found.start : end;
}

struct range page_table_next(struct page_table *table, struct range range, uint64_t most)
{
    uint64_t page = range.start;
    for (; page < range.end; page += LEAST_PAGE_SIZE) {
        if (!range_contains(table->cached, page))
            page = skip_vacant(table->file, page, range.end);
        if (page == range.end || is_touched(table, page, range.end))
            break;
    }
    struct range run = {page, page};
    while (run.end < min_u64(range.end, page + most) && is_touched(table, run.end, range.end))
        run.end += LEAST_PAGE_SIZE;
    return run;
}
