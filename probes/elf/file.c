#include "probes/elf/file.h"

#include "base/page_size.h"
#include "probes/elf/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 16 * 1024, SEGMENT_LIMIT = 256, DYNAMIC_LIMIT = 1 << 16 };
// Leaves room to add any size or distance to an address.
#define ADDRESS_LIMIT (UINT64_C(1) << 56)

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
    if (!holds(file, offset, size))
        return false;
    if (file->fd < 0) {
        memcpy(buffer, file->contents + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? got : 0;
    }
    return true;
}

static bool read_chunks(const struct elf_file *file, uint64_t offset, size_t size)
{
    for (uint64_t at = align_down(offset, CHUNK_SIZE); at < offset + size; at += CHUNK_SIZE) {
        bool *is_read = &file->chunk_is_read[at / CHUNK_SIZE];
        if (!*is_read &&
            !elf_file_read(file, at, file->contents + at, min_u64(CHUNK_SIZE, file->size - at)))
            return false;
        *is_read = true;
    }
    return true;
}

const struct load_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
    return vector_find(segment, &file->segments, range_contains(segment->range, address));
}

bool elf_file_is_code(const struct elf_file *file, uint64_t address)
{
    const struct load_segment *segment = elf_file_segment_at(file, address);
    return segment && segment->executable;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size)
{
    const struct load_segment *segment = elf_file_segment_at(file, address);
    if (!segment || size > segment->range.end - address)
        return NULL;
    const uint64_t offset = segment->file_offset + (address - segment->range.start);
    return file->fd < 0 || read_chunks(file, offset, size) ? file->contents + offset : NULL;
}

const uint8_t *elf_file_source(void *file, uint64_t address, size_t size)
{
    return elf_file_bytes(file, address, size);
}

bool elf_file_copy(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
    const uint8_t *bytes = elf_file_bytes(file, address, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes != NULL;
}

const struct section *elf_file_section(const struct elf_file *file, const char *name)
{
    return vector_find(section, &file->sections, strcmp(section->name, name) == 0);
}

const struct section *elf_file_code_section(const struct elf_file *file, uint64_t address)
{
    return vector_find(each, &file->sections,
                       each->header.sh_flags & SHF_EXECINSTR &&
                           range_contains(section_range(each), address));
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
    const Elf64_Dyn *entry = vector_find(each, &file->dynamic, each->d_tag == tag);
    return entry ? entry->d_un.d_val : 0;
}

const char *elf_file_dynamic_string(const struct elf_file *file, uint64_t offset)
{
    const uint64_t table_size = elf_file_dynamic(file, DT_STRSZ);
    if (offset >= table_size)
        return NULL;
    const size_t size = min_u64(table_size - offset, PATH_MAX);
    const uint8_t *string = elf_file_bytes(file, elf_file_dynamic(file, DT_STRTAB) + offset, size);
    return string && memchr(string, 0, size) ? (const char *)string : NULL;
}

static bool damaged(struct error *error, const char *what)
{
    return error_set(error, "the file is truncated or damaged: %s", what);
}

static bool check_header(struct elf_file *file, Elf64_Ehdr *header, struct error *error)
{
    if (!elf_file_read(file, 0, header->e_ident, EI_NIDENT) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_set(error, "not an ELF file");
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_set(error, "a 32-bit file; only 64-bit " MACHINE_NAME " code can be probed");
    if (!elf_file_read(file, 0, header, sizeof *header) || header->e_ident[EI_CLASS] != ELFCLASS64)
        return damaged(error, "its header is incomplete");
    if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != MACHINE_ELF)
        return error_set(error,
                         "built for another processor; only " MACHINE_NAME " code can be probed");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_set(error, "neither an executable nor a shared library");
    if (!holds(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
        (header->e_shoff && !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))))
        return damaged(error, "its headers lie beyond its end");
    file->entry = header->e_entry;
    file->is_fixed = header->e_type == ET_EXEC;
    return true;
}

static bool add_segment(struct elf_file *file, const GElf_Phdr *header, struct error *error)
{
    if (header->p_filesz && !holds(file, header->p_offset, header->p_filesz))
        return damaged(error, "a segment lies beyond its end");
    if (header->p_vaddr >= ADDRESS_LIMIT || header->p_memsz >= ADDRESS_LIMIT ||
        header->p_filesz > header->p_memsz || file->segments.count == SEGMENT_LIMIT ||
        (file->segments.count && header->p_vaddr < vector_last(&file->segments).range.end))
        return damaged(error, "its segments are out of order or of impossible sizes");
    vector_push(&file->segments,
                (struct load_segment){{header->p_vaddr, header->p_vaddr + header->p_filesz},
                                      header->p_vaddr + header->p_memsz,
                                      header->p_offset,
                                      header->p_flags & PF_X,
                                      header->p_flags & PF_W});
    return true;
}

static bool read_dynamic(struct elf_file *file, const GElf_Phdr *header, struct error *error)
{
    const size_t count = min_u64(header->p_filesz / sizeof(Elf64_Dyn), DYNAMIC_LIMIT);
    vector_reserve(&file->dynamic, count);
    if (!elf_file_read(file, header->p_offset, file->dynamic.items, count * sizeof(Elf64_Dyn)))
        return damaged(error, "its dynamic section cannot be read");
    file->dynamic.count = 0;
    while (file->dynamic.count < count && file->dynamic.items[file->dynamic.count].d_tag != DT_NULL)
        file->dynamic.count++;
    file->dynamic_address = header->p_vaddr;
    return true;
}

static bool read_program_headers(struct elf_file *file, const Elf64_Ehdr *top, struct error *error)
{
    for (size_t i = 0; i < top->e_phnum; i++) {
        GElf_Phdr header;
        if (!elf_file_read(file, top->e_phoff + i * sizeof header, &header, sizeof header))
            return damaged(error, "its program headers cannot be read");
        if ((header.p_type == PT_LOAD && !add_segment(file, &header, error)) ||
            (header.p_type == PT_DYNAMIC && !read_dynamic(file, &header, error)))
            return false;
        if (header.p_type == PT_GNU_EH_FRAME)
            file->eh_frame_header = header.p_vaddr;
        // Loaders round both of its ends down.
        const uint64_t page = align_down(header.p_vaddr, page_size());
        if (header.p_type == PT_GNU_RELRO && header.p_vaddr + header.p_memsz >= page + page_size())
            file->relro_page = page;
    }
    return file->segments.count || damaged(error, "it has nothing to load");
}

static bool read_sections(struct elf_file *file, struct error *error)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        struct section section;
        if (!gelf_getshdr(handle, &section.header))
            return damaged(error, elf_errmsg(-1));
        if (section.header.sh_type != SHT_NOBITS && section.header.sh_type != SHT_NULL &&
            !holds(file, section.header.sh_offset, section.header.sh_size))
            return damaged(error, "a section lies beyond its end");
        const char *name = elf_strptr(file->elf, names, section.header.sh_name);
        section.name = name ? name : "";
        vector_push(&file->sections, section);
    }
    return true;
}

static bool read_headers(struct elf_file *file, struct error *error)
{
    Elf64_Ehdr header = {0};
    if (!check_header(file, &header, error) || !read_program_headers(file, &header, error))
        return false;
    elf_version(EV_CURRENT);
    file->elf = file->fd < 0 ? elf_memory((char *)file->contents, file->size)
                             : elf_begin(file->fd, ELF_C_READ, NULL);
    return file->elf ? read_sections(file, error) : damaged(error, elf_errmsg(-1));
}

// The pages stay untouched, and so cost nothing, until they are read.
static bool reserve_contents(struct elf_file *file, struct error *error)
{
    uint64_t size = 1;
    vector_each(segment, &file->segments)
        if (segment->range.end > segment->range.start)
            size = max_u64(size, segment->file_offset + segment->range.end - segment->range.start);
    size = align_up(size, CHUNK_SIZE);
    file->contents = malloc(size);
    file->chunk_is_read = calloc(size / CHUNK_SIZE, sizeof(bool));
    return (file->contents && file->chunk_is_read) || error_set_errno(error, "too large to read");
}

bool elf_file_open(struct elf_file *file, int fd, struct error *error)
{
    struct stat status;
    *file = (struct elf_file){.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return error_set_errno(error, "cannot be read");
    if (!S_ISREG(status.st_mode))
        return error_set(error, "not a regular file");
    file->size = status.st_size;
    return read_headers(file, error) && reserve_contents(file, error);
}

bool elf_file_open_image(struct elf_file *file, const void *image, size_t size, struct error *error)
{
    *file = (struct elf_file){.fd = -1, .size = size, .contents = memory_copy(image, size)};
    return read_headers(file, error);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    release_fd(&file->fd);
    free(file->contents);
    free(file->chunk_is_read);
    vector_deinit(&file->segments);
    vector_deinit(&file->sections);
    vector_deinit(&file->dynamic);
}

bool elf_file_thread_segment(const struct elf_file *file, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(file->elf, i, header); i++)
        if (header->p_type == PT_TLS)
            return true;
    return false;
}

// The property is in a note of its own segment, as a type, a size and a word of bits.
bool elf_file_guards_branches(const struct elf_file *file)
{
    enum { NOTE_HEAD = 16, LARGEST = 1024 };
    GElf_Phdr segment;
    for (int i = 0; GUARD_PROPERTY_BIT && gelf_getphdr(file->elf, i, &segment); i++) {
        const uint8_t *note = segment.p_type == PT_GNU_PROPERTY && segment.p_filesz <= LARGEST
                                  ? elf_file_bytes(file, segment.p_vaddr, segment.p_filesz)
                                  : NULL;
        uint32_t words[3];
        for (size_t at = NOTE_HEAD; note && at + sizeof words <= segment.p_filesz;
             at += align_up(words[1], 8) + 8) {
            memcpy(words, note + at, sizeof words);
            if (words[0] == GUARD_PROPERTY)
                return words[2] & GUARD_PROPERTY_BIT;
        }
    }
    // The kernel guards its vDSO without saying so.
    return GUARD_PROPERTY_BIT && !elf_file_dynamic(file, DT_NEEDED) &&
           elf_file_dynamic(file, DT_SONAME) && file->segments.count == 1;
}
