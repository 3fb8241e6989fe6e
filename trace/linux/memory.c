#include "trace/linux/memory.h"

#include "trace/linux/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int target_memory_open(pid_t tid)
{
    return open(procfs_path(tid, "mem").text, O_RDWR | O_CLOEXEC);
}

size_t target_read(int memory, uint64_t address, void *buffer, size_t size)
{
    const ssize_t got = pread(memory, buffer, size, (off_t)address);
    return got > 0 ? got : 0;
}

bool target_read_word(int memory, uint64_t address, uint64_t *word)
{
    return target_read(memory, address, word, sizeof *word) == sizeof *word;
}

bool target_write(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_write_code(int memory, pid_t stopped, uint64_t address, const void *bytes, size_t size)
{
    errno = 0;
    if (target_write(memory, address, bytes, size))
        return true;
    // Memory that an exec has replaced takes no bytes, but gives no error.
    return errno == EIO && stopped && tracee_write(stopped, address, bytes, size);
}

size_t target_load(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    const struct iovec local = {buffer, size}, remote = {(void *)address, size};
    const ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return got > 0 ? got : 0;
}

bool target_store(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    const struct iovec local = {(void *)bytes, size}, remote = {(void *)address, size};
    return process_vm_writev(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

int target_copy_descriptor(pid_t pid, int descriptor)
{
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
}

bool editor_flush(struct page_editor *editor)
{
    if (editor->dirty_start < editor->dirty_end)
        editor->failed |= !target_write_code(
            editor->memory, editor->stopped, editor->page + editor->dirty_start,
            editor->bytes + editor->dirty_start, editor->dirty_end - editor->dirty_start);
    editor->dirty_start = LEAST_PAGE_SIZE;
    editor->dirty_end = 0;
    return !editor->failed;
}

// Returns how many of `size` bytes at the address the editor now holds; 0 if they are unmapped.
static size_t turn_to(struct page_editor *editor, uint64_t address, size_t size)
{
    const uint64_t page = align_down(address, LEAST_PAGE_SIZE);
    if (page != editor->page) {
        editor_flush(editor);
        const bool mapped = target_read(editor->memory, page, editor->bytes, LEAST_PAGE_SIZE) != 0;
        editor->page = mapped ? page : 0;
    }
    return editor->page ? min_u64(size, page + LEAST_PAGE_SIZE - address) : 0;
}

bool editor_read(struct page_editor *editor, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = turn_to(editor, address + done, size - done);
        if (!step)
            return false;
        memcpy((uint8_t *)bytes + done, editor->bytes + (address + done) % LEAST_PAGE_SIZE, step);
    }
    return true;
}

bool editor_matches(struct page_editor *editor, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = turn_to(editor, address + done, size - done);
        if (!step || memcmp(editor->bytes + (address + done) % LEAST_PAGE_SIZE,
                            (const uint8_t *)bytes + done, step) != 0)
            return false;
    }
    return true;
}

void editor_write(struct page_editor *editor, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = turn_to(editor, address + done, size - done);
        if (!step) {
            editor->failed = true;
            return;
        }
        const size_t at = (address + done) % LEAST_PAGE_SIZE;
        memcpy(editor->bytes + at, (const uint8_t *)bytes + done, step);
        editor->dirty_start = min_u64(editor->dirty_start, at);
        editor->dirty_end = max_u64(editor->dirty_end, at + step);
    }
}
