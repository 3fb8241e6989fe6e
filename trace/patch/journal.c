#include "trace/patch/journal.h"

#include "base/unshare.h"
#include "trace/patch/mapper.h"
#include "trace/patch/slots.h"
#include "trace/patch/stub.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// In version 1, the arena and the globals had no holes, and were under 4 GB. Version 2 had no
// swaps, and a release that knew of none would unmap their stubs.
enum { VERSION = 3 };

struct journal_header {
    char magic[8];
    uint32_t version, pid;
    uint64_t arena;
    uint64_t sizes[2];
    _Atomic uint64_t current;
};

struct stored_entry {
    uint64_t address;
    uint32_t size;
    uint16_t kind, high_size; // only a mapping needs the second
};

static const char magic[8] = "SONDEJNL";

typedef VECTOR(struct ledger_page {
    uint8_t *area; // NULL unless it is mapped
    bool is_taken;
}) ledger_page_vector;

// So many pages keep their memory when they are free, since children come and go.
enum { WARM_PAGES = 4 };

static void unmap_pages(ledger_page_vector *pages)
{
    vector_each(page, pages)
        if (page->area)
            munmap(page->area, JOURNAL_AREA_SIZE);
    vector_deinit(pages);
}

PRIVATE_DATA(tracer, ledger_page_vector, ledger_pages, unmap_pages(data))

static off_t offset_of(size_t page)
{
    return (off_t)page * JOURNAL_AREA_SIZE;
}

int ledger_create(void)
{
    return memfd_create("ledger", MFD_CLOEXEC);
}

bool ledger_next(int ledger, size_t *page, pid_t *pid, struct text *journal)
{
    struct stat status;
    struct journal_owner owner;
    if (fstat(ledger, &status))
        return false;
    while (offset_of(*page) < status.st_size) {
        text_truncate(journal, 0);
        if (journal_load(ledger, offset_of((*page)++), &owner, journal) == JOURNAL_READ) {
            *pid = owner.pid;
            return true;
        }
    }
    return false;
}

static void release(struct process_journal *state)
{
    text_deinit(&state->entries);
    vector_deinit(&state->code);
    if (!state->ledger_owner)
        return;
    struct ledger_page *page = &ledger_pages(state->ledger_owner)->items[state->page];
    page->is_taken = false;
    if (state->page < WARM_PAGES) {
        struct journal_header *header = (struct journal_header *)page->area;
        *(volatile char *)header->magic = 0;
        atomic_thread_fence(memory_order_seq_cst);
        *header = (struct journal_header){0};
        return;
    }
    munmap(page->area, JOURNAL_AREA_SIZE);
    fallocate(state->ledger_owner->settings.ledger, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              offset_of(state->page), JOURNAL_AREA_SIZE);
    page->area = NULL;
}

READABLE_DATA(process, struct process_journal, journal_of, state_of, release(data))

// The process's area there, or NULL.
static uint8_t *ledger_page(struct process *process)
{
    struct process_journal *state = state_of(process);
    ledger_page_vector *pages = ledger_pages(process->tracer);
    const int ledger = process->tracer->settings.ledger;
    if (state->ledger_owner)
        return pages->items[state->page].area;
    size_t index = 0;
    while (index < pages->count && pages->items[index].is_taken)
        index++;
    if (index == pages->count) {
        if (ftruncate(ledger, offset_of(index + 1)))
            return NULL;
        vector_push(pages, {0});
    }
    void *area = pages->items[index].area
                     ?: mmap(NULL, JOURNAL_AREA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, ledger,
                             offset_of(index));
    if (area == MAP_FAILED)
        return NULL;
    state->ledger_owner = process->tracer;
    state->page = index;
    pages->items[index] = (struct ledger_page){area, true};
    return area;
}

void journal_share(struct process *process, uint8_t *area)
{
    state_of(process)->shared = area;
}

void journal_adopt(struct process *process, const struct text *entries, bool is_inherited)
{
    text_append(&state_of(process)->entries, entries->bytes, entries->length);
    state_of(process)->is_inherited = is_inherited;
}

void journal_inherit_mappings(struct process *child, const struct process *parent)
{
    struct process_journal *state = state_of(child);
    state->code = state_of(parent)->code;
    vector_unshare(&state->code);
    memcpy(state->mapped_ends, state_of(parent)->mapped_ends, sizeof state->mapped_ends);
}

void journal_disown_mappings(struct process *process)
{
    struct process_journal *state = state_of(process);
    state->code.count = 0;
    memset(state->mapped_ends, 0, sizeof state->mapped_ends);
}

bool code_ranges_contain(const code_range_vector *ranges, uint64_t address)
{
    vector_each(range, ranges)
        if (range_contains(*range, address))
            return true;
    return false;
}

void journal_note_code(struct process *process, struct range range)
{
    code_range_vector *code = &state_of(process)->code;
    vector_each(known, code) {
        if (known->start == range.start) {
            *known = range;
            return;
        }
    }
    vector_push(code, range);
}

static size_t half_offset(uint64_t half)
{
    return LARGEST_PAGE_SIZE + half * JOURNAL_HALF_SIZE;
}

// The header comes first, and with it the half that is current.
bool journal_map(struct mapper *mapper, int descriptor)
{
    enum { LEAST_ROOM = 4 * LARGEST_PAGE_SIZE };
    struct process_journal *state = state_of(mapper->process);
    const uint64_t arena = mapper_of(mapper->process)->claims[CLAIM_ARENA].start;
    const uint64_t size = align_up(state->entries.length + LEAST_ROOM, LARGEST_PAGE_SIZE);
    for (unsigned half = 0; half < 2; half++) {
        const uint64_t offset = half ? half_offset(half) : 0;
        const uint64_t end = half_offset(half) + min_u64(size, JOURNAL_HALF_SIZE);
        if (!mapper_map(mapper, (struct range){arena + offset, arena + end}, descriptor, offset))
            return false;
        state->mapped_ends[half] = arena + end;
    }
    return true;
}

bool journal_extend(struct process *process, size_t size, struct error *error)
{
    const uint64_t roomy = min_u64(align_up(size + size / 2, LARGEST_PAGE_SIZE), JOURNAL_HALF_SIZE);
    const uint64_t arena = mapper_of(process)->claims[CLAIM_ARENA].start;
    SCOPED(mapper_end) struct mapper own = {0};
    for (unsigned half = 0; half < 2; half++) {
        const uint64_t start = arena + half_offset(half);
        uint64_t *end = &state_of(process)->mapped_ends[half];
        if (!*end || start + size <= *end)
            continue;
        const struct range mapped = {half ? start : arena, *end};
        if ((!mapper_of(process)->at_work && !mapper_begin(&own, process, error)) ||
            !mapper_extend(mapper_of(process)->at_work, mapped, start + roomy))
            return false;
        *end = start + roomy;
    }
    return true;
}

static size_t copies_of_bytes(uint32_t kind)
{
    return kind < JOURNAL_SLOT || kind == JOURNAL_SWAP ? 2 : kind == JOURNAL_SLOT;
}

static void add(struct text *journal, struct journal_entry entry)
{
    const struct stored_entry stored = {entry.address, entry.size, entry.kind, entry.size >> 32};
    if (!entry.size)
        return;
    text_append(journal, &stored, sizeof stored);
    if (copies_of_bytes(entry.kind) > 0)
        text_append(journal, entry.original, entry.size);
    if (copies_of_bytes(entry.kind) > 1)
        text_append(journal, entry.patched, entry.size);
}

static void add_mapping(struct text *journal, enum journal_kind kind, struct range range)
{
    add(journal, (struct journal_entry){kind, range.start, range.end - range.start, NULL, NULL});
}

static void add_code(struct text *journal, const struct image *image, enum journal_kind kind,
                     uint64_t address, const uint8_t *patched, size_t size)
{
    const uint8_t *original = module_bytes(image->module, address - image->bias, size);
    add(journal, (struct journal_entry){kind, address, size, original, patched});
}

void journal_add_patch(struct text *journal, const struct image *image, const struct patch *patch)
{
    uint8_t bytes[PATCH_MAX_LENGTH];
    if (patch->handler) {
        add(journal, (struct journal_entry){JOURNAL_SWAP, patch->site.start, sizeof patch->handler,
                                            (const uint8_t *)&patch->handler,
                                            (const uint8_t *)&patch->stub.start});
        return;
    }
    add_code(journal, image, patch_island(patch) ? JOURNAL_SHORT_JUMP : JOURNAL_SITE,
             patch_address(patch), bytes, stub_site_bytes(patch, bytes));
    if (patch_island(patch))
        add_code(journal, image, JOURNAL_ISLAND, patch_island(patch), bytes,
                 stub_island_bytes(patch, bytes));
    if (patch_hop(patch))
        add_code(journal, image, JOURNAL_ISLAND, patch_hop(patch), bytes,
                 stub_hop_bytes(patch, bytes));
}

void journal_add_semaphore(struct text *journal, const struct semaphore *semaphore)
{
    const uint16_t raised = semaphore->original + 1;
    add(journal,
        (struct journal_entry){JOURNAL_SEMAPHORE, semaphore->address, sizeof raised,
                               (const uint8_t *)&semaphore->original, (const uint8_t *)&raised});
}

static void describe(const struct process *process, struct text *journal)
{
    add_mapping(journal, JOURNAL_ARENA, mapper_of(process)->claims[CLAIM_ARENA]);
    add_mapping(journal, JOURNAL_GLOBALS, mapper_of(process)->claims[CLAIM_GLOBALS]);
    vector_each(range, &journal_of(process)->code)
        add_mapping(journal, JOURNAL_CODE, *range);
    vector_each(slot, &slots_of(process)->slots)
        add(journal, (struct journal_entry){JOURNAL_SLOT, (*slot)->address, sizeof(*slot)->original,
                                            (*slot)->original, NULL});
    process_each_image(image, process)
        vector_each(patch, &image->plans.installed.patches)
            journal_add_patch(journal, image, patch);
    process_each_image(image, process)
        vector_each(semaphore, &image->plans.installed.semaphores)
            journal_add_semaphore(journal, semaphore);
}

static void publish(const struct process *process, uint8_t *area)
{
    struct journal_header *header = (struct journal_header *)area;
    const uint64_t idle = header->version && !header->current;
    memcpy(area + half_offset(idle), text_string(&journal_of(process)->entries),
           journal_of(process)->entries.length);
    header->sizes[idle] = journal_of(process)->entries.length;
    header->version = VERSION;
    header->pid = process->pid;
    header->arena = mapper_of(process)->claims[CLAIM_ARENA].start;
    memcpy(header->magic, magic, sizeof magic);
    atomic_store(&header->current, idle);
}

void journal_tell_front(struct process *process)
{
    uint8_t *page = ledger_page(process);
    if (page)
        publish(process, page);
}

// Writing to the file is several times cheaper than faulting its pages in.
bool journal_write_first(const struct process *process, int file)
{
    const struct text *entries = &journal_of(process)->entries;
    struct journal_header header = {.version = VERSION,
                                    .pid = process->pid,
                                    .arena = mapper_of(process)->claims[CLAIM_ARENA].start,
                                    .sizes = {entries->length}};
    memcpy(header.magic, magic, sizeof magic);
    return target_write(file, half_offset(0), text_string(entries), entries->length) &&
           target_write(file, 0, &header, sizeof header);
}

void journal_take_over(struct process *process, uint8_t *area)
{
    journal_share(process, area);
    state_of(process)->is_inherited = false;
}

bool journal_update(struct process *process, struct error *error)
{
    SCOPED_TEXT struct text journal = {0};
    describe(process, &journal);
    if (journal.length > JOURNAL_HALF_SIZE)
        return error_set(error, "too many probes: one process can have about 300,000 sites; name "
                                "fewer functions or modules");
    if (!journal_extend(process, journal.length, error))
        return false;
    struct process_journal *state = state_of(process);
    state->is_inherited = false;
    text_truncate(&state->entries, 0);
    text_append(&state->entries, journal.bytes, journal.length);
    journal_tell_front(process);
    if (state->shared)
        publish(process, state->shared);
    return true;
}

bool journal_next(const struct text *journal, size_t *at, struct journal_entry *entry)
{
    struct stored_entry stored;
    if (journal->length - *at < sizeof stored)
        return false;
    memcpy(&stored, journal->bytes + *at, sizeof stored);
    const uint8_t *bytes = (const uint8_t *)journal->bytes + *at + sizeof stored;
    const uint64_t size = (uint64_t)stored.high_size << 32 | stored.size;
    const size_t length = sizeof stored + copies_of_bytes(stored.kind) * size;
    if (stored.kind < JOURNAL_SITE || stored.kind > JOURNAL_SWAP || journal->length - *at < length)
        return false;
    *entry = (struct journal_entry){stored.kind, stored.address, size, bytes,
                                    copies_of_bytes(stored.kind) > 1 ? bytes + size : NULL};
    *at += length;
    return true;
}

enum journal_status journal_load(int fd, uint64_t offset, struct journal_owner *owner,
                                 struct text *journal)
{
    struct journal_header header;
    if (target_read(fd, offset, &header, sizeof header) != sizeof header ||
        memcmp(header.magic, magic, sizeof magic) != 0)
        return JOURNAL_ABSENT;
    if (header.version > VERSION)
        return JOURNAL_TOO_NEW;
    const uint64_t half = header.current != 0;
    const size_t size = min_u64(header.sizes[half], JOURNAL_HALF_SIZE);
    *owner = (struct journal_owner){(pid_t)header.pid, header.arena};
    text_repeat(journal, 0, size);
    text_truncate(journal, target_read(fd, offset + half_offset(half), journal->bytes, size));
    return JOURNAL_READ;
}

bool journal_is_abandoned(const struct proc_status *status, const struct maps *maps)
{
    return !status->tracer && strcmp(status->name, "sonde") != 0 &&
           maps_named(maps, OWN_FILE_PREFIX);
}

bool journal_owns_mapping(const struct process *process, const struct mapping *mapping)
{
    const code_range_vector *code = &journal_of(process)->code;
    return string_starts_with(mapping->path, OWN_FILE_PREFIX) ||
           (code_ranges_contain(code, mapping->range.start) &&
            code_ranges_contain(code, mapping->range.end - 1));
}
