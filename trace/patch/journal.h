// The record of everything that sonde has changed in a process, from which any sonde can undo it.
// An entry is published before the change that it describes, so undoing checks that it was made.
//
// A journal is kept at the start of the process's arena, and again in the ledger: a memory file
// from which the front can restore every target if the holder dies, and which exists in every mode.
// A new version is written to the idle half of the area and then made current with one store, so a
// kill at any moment leaves a whole one. Later releases must go on reading this format, which is
// version 3, in little-endian order:
//
//      0  "SONDEJNL"          16  the arena's address (8)           40  the current half (8)
//      8  version (4)         24  the bytes used in each half        P  the halves
//     12  process id (4)          (2 x 8)
//
// P is the processor's LARGEST_PAGE_SIZE. An entry is an address (8), a size (4), a kind (2), the
// size's high bits (2), and then the bytes that its kind has.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "lang/abi/control.h"
#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"

struct image;
struct mapper;
struct patch;
struct process;
struct semaphore;
struct tracer;

enum {
    JOURNAL_AREA_SIZE = ARENA_RESERVED - ARENA_SPARE,
    JOURNAL_HALF_SIZE = (JOURNAL_AREA_SIZE - LARGEST_PAGE_SIZE) / 2,
};

enum journal_kind {
    JOURNAL_SITE = 1,   // the original bytes, then the patched ones
    JOURNAL_SHORT_JUMP, // likewise
    JOURNAL_ISLAND,     // likewise
    JOURNAL_SEMAPHORE,  // likewise
    JOURNAL_SLOT,       // the original bytes
    JOURNAL_ARENA,      // mappings have no bytes
    JOURNAL_GLOBALS,
    JOURNAL_CODE,
    JOURNAL_SWAP, // the handler's address, then the stub's
};

static inline bool journal_is_mapping(enum journal_kind kind)
{
    return kind >= JOURNAL_ARENA && kind <= JOURNAL_CODE;
}

struct journal_entry {
    enum journal_kind kind;
    uint64_t address, size;
    const uint8_t *original, *patched;
};

typedef VECTOR(struct range) code_range_vector;

bool code_ranges_contain(const code_range_vector *ranges, uint64_t address);

struct process_journal {
    struct text entries;         // as last published
    bool is_inherited;           // they are still the parent's, as the patches are
    code_range_vector code;      // the mappings of code that they are to list
    uint8_t *shared;             // sonde's view of the area in the arena, or NULL
    uint64_t mapped_ends[2];     // of the halves there
    struct tracer *ledger_owner; // once it has a page of the ledger
    size_t page;
};

const struct process_journal *journal_of(const struct process *process);

// Has it kept in the arena too, of which this is sonde's view.
void journal_share(struct process *process, uint8_t *area);
// Adds the entries of a parent, or of a sonde that was killed.
void journal_adopt(struct process *process, const struct text *entries, bool is_inherited);
// For a child that is to keep its parent's mappings; and to take that back.
void journal_inherit_mappings(struct process *child, const struct process *parent);
void journal_disown_mappings(struct process *process);
// The entries that a child has inherited are its own from now on, and are in that area already.
void journal_take_over(struct process *process, uint8_t *area);
// Adds a code mapping, or changes the one with that start. An empty one is not listed.
void journal_note_code(struct process *process, struct range range);

// A process maps only as much of each half as it needs. These are for one that is held.
bool journal_map(struct mapper *mapper, int descriptor);
bool journal_extend(struct process *process, size_t size, struct error *error);

// Describes the installed plans, slots and mappings of a held process, and publishes that.
bool journal_update(struct process *process, struct error *error);
// These publish the entries as they are: in the ledger, and in an arena that nobody has mapped yet.
void journal_tell_front(struct process *process);
bool journal_write_first(const struct process *process, int file);
// Appends the site and island of one patch.
void journal_add_patch(struct text *journal, const struct image *image, const struct patch *patch);
void journal_add_semaphore(struct text *journal, const struct semaphore *semaphore);

// `at` starts as 0. Stops at the end, and at anything malformed.
bool journal_next(const struct text *journal, size_t *at, struct journal_entry *entry);

struct journal_owner {
    pid_t pid;
    uint64_t arena; // its address in the process
};

enum journal_status { JOURNAL_ABSENT, JOURNAL_READ, JOURNAL_TOO_NEW };

// Reads the area at an offset of a file, such as a process's memory.
enum journal_status journal_load(int fd, uint64_t offset, struct journal_owner *owner,
                                 struct text *journal);
// Whether a process has one mapped, and neither has a tracer nor is one.
bool journal_is_abandoned(const struct proc_status *status, const struct maps *maps);

// Returns -1 where there can be none.
int ledger_create(void);
// `page` starts as 0. Replaces the journal with the next one.
bool ledger_next(int ledger, size_t *page, pid_t *pid, struct text *journal);

// Whether sonde made it.
bool journal_owns_mapping(const struct process *process, const struct mapping *mapping);
