// A process's memory, through a descriptor for /proc/PID/mem. That stays tied to one address space,
// so nothing can be written by mistake after an exec, and it can read code.
#pragma once

#include "base/page_size.h"
#include "base/vector.h"
#include "disasm/cpu.h"

#include <sys/types.h>
#include <unistd.h>

int target_memory_open(pid_t tid);
// Returns how many bytes it read, which is short at the first unmapped one.
size_t target_read(int memory, uint64_t address, void *buffer, size_t size);
bool target_read_word(int memory, uint64_t address, uint64_t *word);
bool target_write(int memory, uint64_t address, const void *bytes, size_t size);

// For code, which a kernel may let only ptrace change (proc_mem.force_override). That needs
// `stopped`, a thread that is stopped in this memory; it is 0 if there is none.
bool target_write_code(int memory, pid_t stopped, uint64_t address, const void *bytes, size_t size);

// These two can do only what the thread itself could. They pin pages, so even a load makes the
// process copy a page that it has shared since a fork.
size_t target_load(pid_t tid, uint64_t address, void *buffer, size_t size);
bool target_store(pid_t tid, uint64_t address, const void *bytes, size_t size);

// A copy in sonde of one of the process's descriptors, or -1.
int target_copy_descriptor(pid_t pid, int descriptor);

// Makes many small edits at rising addresses cost one read and one write for each page.
// Zero it and set `memory`, and to write code `stopped` too.
struct page_editor {
    int memory;
    pid_t stopped;
    bool failed; // some edit could not be made
    uint64_t page;
    size_t dirty_start, dirty_end;
    uint8_t bytes[LEAST_PAGE_SIZE];
};

bool editor_read(struct page_editor *editor, uint64_t address, void *bytes, size_t size);
bool editor_matches(struct page_editor *editor, uint64_t address, const void *bytes, size_t size);
void editor_write(struct page_editor *editor, uint64_t address, const void *bytes, size_t size);
// Returns whether every edit so far has been made.
bool editor_flush(struct page_editor *editor);
