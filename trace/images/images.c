#include "trace/images/images.h"

#include "trace/images/files.h"
#include "trace/linux/memory.h"
#include "trace/process/continuation.h"
#include "trace/process/inject.h"

#include <elf.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The dynamic loader's own list of what it has loaded. The target can write it, so it only suggests
// where to look for a module.

// The addresses are the process's.
struct link_entry {
    uint64_t bias, dynamic, name;
};

// The vector comes first, so SCOPED_VECTOR frees it.
struct link_list {
    VECTOR(struct link_entry) entries; // the program's is first
    bool is_consistent;
};

// glibc exports the record, and musl a pointer to it.
static uint64_t find_record(const struct process *process)
{
    uint64_t address = 0;
    process_each_image(image, process) {
        if (!image->is_loader)
            continue;
        if (module_symbol(image->module, "_r_debug", &address))
            return address + image->bias;
        if (module_symbol(image->module, "_dl_debug_addr", &address) &&
            target_read_word(process->memory, address + image->bias, &address))
            return address;
    }
    process_each_image(each, process) {
        const uint64_t slot = each->is_executable ? module_debug_slot(each->module) : 0;
        if (slot && target_read_word(process->memory, slot + each->bias, &address))
            return address;
    }
    return 0;
}

static struct r_debug read_record(const struct process *process)
{
    struct r_debug record = {.r_state = RT_CONSISTENT};
    target_read(process->memory, find_record(process), &record, sizeof record);
    return record;
}

// Each entry points back at the one before, so a list with a loop in it ends there.
// With no loader among the images found so far, the list is empty and consistent.
static struct link_list link_map_read(const struct process *process)
{
    enum { MOST_ENTRIES = 1 << 16 };
    const struct r_debug record = read_record(process);
    struct link_list list = {.is_consistent = record.r_state == RT_CONSISTENT};
    struct link_map entry;
    for (uintptr_t at = (uintptr_t)record.r_map, previous = 0;
         at && list.entries.count < MOST_ENTRIES &&
         target_read(process->memory, at, &entry, sizeof entry) == sizeof entry &&
         (uintptr_t)entry.l_prev == previous;
         previous = at, at = (uintptr_t)entry.l_next)
        vector_push(&list.entries, {entry.l_addr, (uintptr_t)entry.l_ld, (uintptr_t)entry.l_name});
    return list;
}

bool link_map_is_consistent(const struct process *process)
{
    return read_record(process).r_state == RT_CONSISTENT;
}

bool image_awaits_loader(const struct process *process, const struct image *image)
{
    const uint64_t page = module_relro_page(image->module);
    const uint64_t dynamic = image->bias + module_dynamic_address(image->module);
    SCOPED_VECTOR struct link_list list = link_map_read(process);
    SCOPED_MAPS struct maps maps = {0};
    maps_read(process_proc_id(process), &maps);
    const struct mapping *relro = page ? maps_at(&maps, page + image->bias) : NULL;
    return relro && relro->writable && !image->is_copy &&
           vector_find(entry, &list.entries,
                       entry->bias == image->bias && entry->dynamic == dynamic);
}

size_t images_drop(struct process *process, bool drops_all)
{
    const size_t before = process->images.count;
    size_t kept = 0;
    process_each_image(image, process) {
        if (!drops_all && !image->is_gone) {
            process->images.items[kept++] = image;
            continue;
        }
        registry_deinit(&image->registry);
        spec_deinit(&image->spec);
        plans_deinit(&image->plans);
        free(image);
    }
    process->images.count = kept;
    return before - kept;
}

static void release(struct process *process)
{
    if (!process)
        return;
    images_drop(process, true);
    vector_deinit(&process->images);
}

READABLE_DATA(process, struct image_traits, images_of, traits_of, release(data->process))

// Another thread of the parent may have been loading or unloading a library.
void images_inherit(struct process *child, const struct process *parent)
{
    *traits_of(child) = *traits_of(parent);
    traits_of(child)->process = child;
    process_each_image(original, parent) {
        struct image *image = memory_copy(original, sizeof *image);
        image->spec = spec_copy(&original->spec);
        image->plans = (struct plans){.installed = plan_share(&original->plans.installed)};
        image->registry = (struct data_registry){0};
        registry_copy(&image->registry, &original->registry);
        vector_push(&child->images, image);
    }
    child->is_scanned = parent->threads.count == 1;
}

void images_disown(struct process *process)
{
    images_drop(process, true);
    process->is_scanned = false;
}

bool process_needs_patches(const struct process *process)
{
    return process->tracer->needs_processes || traits_of(process)->has_leak_check;
}

struct image_scan {
    struct process *process;
    struct maps maps;
    // Where the kernel put the program and its loader. If it mapped only one file, which is a
    // static program or a loader that was run as the command, both are in that.
    uint64_t entry, loader;
};

bool image_is_libc(const struct image *image)
{
    const char *name = module_name(image->module);
    return string_starts_with(name, "libc.so") || string_starts_with(name, "libc-") ||
           string_starts_with(name, "ld-musl");
}

bool image_has_c_library(const struct image *image)
{
    return image_is_libc(image) || (image->is_executable && image->is_loader);
}

const struct function *image_function_starting(const struct image *image, uint64_t address)
{
    const struct function *function = module_function_at(image->module, address);
    return function && function->range.start == address ? function : NULL;
}

const struct function *image_function_named(const struct image *image, const char *name)
{
    uint64_t address;
    return module_symbol(image->module, name, &address) ? image_function_starting(image, address)
                                                        : NULL;
}

// The vDSO's section headers follow its one segment, and debuggers read them.
static struct range vdso_padding(const struct process *process, struct range mapped)
{
    Elf64_Ehdr header = {0};
    target_read(process->memory, mapped.start, &header, sizeof header);
    const uint64_t used = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    return (struct range){min_u64(mapped.start + used, mapped.end), mapped.end};
}

// The rest of a segment's last page, if no other segment shares that page.
static struct range segment_padding(const struct image *image, const struct load_segment *text)
{
    size_t count;
    const struct load_segment *segments = module_segments(image->module, &count);
    const uint64_t start = text->memory_end, end = align_up(start, page_size());
    for (size_t i = 0; i < count; i++)
        if (segments[i].range.start >= start && segments[i].range.start < end)
            return (struct range){0, 0};
    return (struct range){start + image->bias, end + image->bias};
}

static const struct load_segment *segment_of(const struct module *module,
                                             const struct mapping *mapping)
{
    size_t count;
    const struct load_segment *segments = module_segments(module, &count);
    for (const struct load_segment *each = segments; each < segments + count; each++)
        if (each->executable && mapping->offset >= align_down(each->file_offset, page_size()) &&
            mapping->offset < each->file_offset + (each->range.end - each->range.start))
            return each;
    return NULL;
}

static struct range extent_of(const struct image *image, bool with_data)
{
    size_t count;
    const struct load_segment *segments = module_segments(image->module, &count);
    struct range extent = {UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        if (!with_data && !segments[i].executable)
            continue;
        extent.start = min_u64(extent.start, segments[i].range.start + image->bias);
        extent.end = max_u64(extent.end, segments[i].memory_end + image->bias);
    }
    return (struct range){align_down(extent.start, page_size()), extent.end};
}

void images_review_loader(struct process *process)
{
    process_each_image(image, process) {
        if (image->loader_hook)
            spec_invalidate(&image->spec);
        if (!process_needs_patches(process))
            image->loader_hook = NULL;
    }
}

// `text` is a mapping of the file's code, as it is or as it was before the code was moved.
static void add_image(const struct image_scan *scan, struct module *module,
                      const struct mapping *text)
{
    struct process *process = scan->process;
    const struct load_segment *segment = module ? segment_of(module, text) : NULL;
    if (!segment)
        return;
    struct image *image = memory_zeroed(sizeof *image);
    image->module = module;
    image->bias = text->range.start - text->offset + segment->file_offset - segment->range.start;
    image->spec = (struct patch_spec){module, .bias = image->bias};
    image->device = text->device;
    image->inode = text->inode;
    image->extent = extent_of(image, true);
    image->reach = extent_of(image, STUBS_REACH_DATA);
    image->text_address = text->range.start;
    image->text_offset = text->offset;
    image->is_vdso = !text->inode;
    image->is_loader = range_contains(image->extent, scan->loader);
    image->is_executable = range_contains(image->extent, scan->entry) &&
                           !(image->is_loader && module_is_loader(module));
    image->padding =
        image->is_vdso ? vdso_padding(process, text->range) : segment_padding(image, segment);
    // V8 maps its built-ins a second time. The rest of the file is not around that copy.
    process_each_image(other, process)
        image->is_copy |=
            other->module == module && !other->is_gone && text->offset > segment->file_offset;
    vector_push(&process->images, image);
}

static bool has_text(const struct module *module, const char *text)
{
    size_t count;
    const struct load_segment *segments = module_segments(module, &count);
    for (const struct load_segment *each = segments; each < segments + count; each++) {
        const size_t size = each->range.end - each->range.start;
        const uint8_t *bytes = module_bytes(module, each->range.start, size);
        if (bytes && !each->writable && memmem(bytes, size, text, strlen(text)))
            return true;
    }
    return false;
}

// A static runtime may have no symbol left but those of the functions that it replaces.
static bool find_leak_check(const struct image *image)
{
    struct module *module = image->module;
    return module_mentions(module, "__asan_init") || module_mentions(module, "__lsan_init") ||
           (image->is_executable && module_mentions(module, "dlsym") &&
            module_exports(module, "malloc") && has_text(module, "LSAN_OPTIONS"));
}

// Once it is known which of the images is the program.
static void admit(struct process *process, struct image *image)
{
    image->is_permanent =
        image->is_executable || image->is_loader || image->is_vdso || image_is_libc(image);
    image->has_leak_check = find_leak_check(image);
    traits_of(process)->has_leak_check |= image->has_leak_check;
    traits_of(process)->has_race_detector |= module_mentions(image->module, "__tsan_init");
    traits_of(process)->uses_ptrace |=
        !image_is_libc(image) &&
        (image_has_c_library(image) ? image_function_named(image, "ptrace") != NULL
                                    : module_mentions(image->module, "ptrace"));
    // The loader calls this empty function whenever its list of libraries changes.
    if (image->is_loader && process_needs_patches(process) && !process->is_leaving)
        image->loader_hook = image_function_named(image, "_dl_debug_state");
    if (image->loader_hook)
        spec_invalidate(&image->spec);
}

static bool maps_file_at(const struct image_scan *scan, const struct image *image, uint64_t address,
                         uint64_t offset)
{
    const struct mapping *mapping = maps_at(&scan->maps, address);
    return mapping && mapping->inode == image->inode &&
           mapping->offset + (address - mapping->range.start) == offset;
}

// Another library may have been loaded at the same addresses, and would be mapped from its file.
static bool is_listed(const struct image_scan *scan, const struct image *image)
{
    const uint64_t dynamic = image->bias + module_dynamic_address(image->module);
    const struct mapping *data = maps_at(&scan->maps, dynamic);
    if (!data || (data->inode && files_module(scan->process, data)))
        return false;
    SCOPED_VECTOR struct link_list list = link_map_read(scan->process);
    vector_each(entry, &list.entries)
        if (entry->bias == image->bias && entry->dynamic == dynamic)
            return true;
    return false;
}

// Code that has been moved to other pages takes its patches with it, so they must not be forgotten.
static bool is_still_loaded(const struct image_scan *scan, const struct image *image)
{
    const struct mapping *text = maps_at(&scan->maps, image->text_address);
    if (text && text->inode == image->inode)
        return maps_file_at(scan, image, image->text_address, image->text_offset);
    size_t count;
    const struct load_segment *segments = module_segments(image->module, &count);
    for (const struct load_segment *each = segments; each < segments + count; each++)
        if (maps_file_at(scan, image, each->range.start + image->bias, each->file_offset))
            return true;
    return is_listed(scan, image);
}

static bool may_be_module(const struct mapping *mapping)
{
    return mapping->executable && !mapping->shared &&
           (mapping->inode || strcmp(mapping->path, "[vdso]") == 0);
}

static void add_mapped(const struct image_scan *scan, bool nameless)
{
    vector_each(mapping, &scan->maps.mappings)
        if (may_be_module(mapping) && files_is_nameless(mapping) == nameless &&
            !images_at(scan->process, mapping->range.start))
            add_image(scan, files_module(scan->process, mapping), mapping);
}

// Moved code

// For a module whose code is no longer mapped from its file. `file` says only which that is.
static void add_moved(const struct image_scan *scan, struct module *module, struct mapping file,
                      uint64_t bias)
{
    size_t count;
    const struct load_segment *segments = module_segments(module, &count);
    for (const struct load_segment *each = segments; each < segments + count; each++) {
        const struct mapping *copy = maps_at(&scan->maps, each->range.start + bias);
        if (!each->executable || !copy || !copy->executable)
            continue;
        file.range.start = align_down(each->range.start + bias, page_size());
        file.offset = align_down(each->file_offset, page_size());
        if (!images_at(scan->process, file.range.start))
            add_image(scan, module, &file);
        return;
    }
}

// Stands in for a mapping of the file that `path` leads to, and which the process knows as `name`.
// Its inode is 0 if there is none.
static struct mapping mapping_of(const char *path, const char *name)
{
    struct stat status;
    return stat(path, &status) == 0
               ? (struct mapping){.device = status.st_dev, .inode = status.st_ino, .path = name}
               : (struct mapping){.path = name};
}

static struct module *module_of(const struct image_scan *scan, const struct mapping *file)
{
    return file && file->inode && !file->shared ? files_module(scan->process, file) : NULL;
}

static void add_moved_program(const struct image_scan *scan)
{
    const struct proc_path path = procfs_path(process_proc_id(scan->process), "exe");
    const struct mapping *at_entry = maps_at(&scan->maps, scan->entry);
    char name[PATH_MAX] = "";
    if (!at_entry || images_at(scan->process, scan->entry) ||
        readlink(path.text, name, sizeof name - 1) <= 0)
        return;
    const struct mapping file = mapping_of(path.text, name);
    struct module *module = strcmp(name, at_entry->path) == 0 ? NULL : module_of(scan, &file);
    if (module)
        add_moved(scan, module, file, scan->entry - module_entry(module));
}

static void add_moved_loader(const struct image_scan *scan)
{
    const struct mapping *head = maps_at(&scan->maps, scan->loader);
    if (scan->loader == scan->entry || images_at(scan->process, scan->loader))
        return;
    struct module *module = module_of(scan, head);
    if (module)
        add_moved(scan, module, *head, scan->loader);
}

static bool add_if_entry_fits(const struct image_scan *scan, const struct link_entry *entry,
                              const struct mapping *file)
{
    struct module *module = module_of(scan, file);
    const bool fits = module && entry->bias + module_dynamic_address(module) == entry->dynamic;
    if (fits)
        add_moved(scan, module, *file, entry->bias);
    return fits;
}

// The mapping of its data is the better evidence, since its path may lead to another file by now.
static void add_moved_library(const struct image_scan *scan, const struct link_entry *entry)
{
    const struct mapping *data = maps_at(&scan->maps, entry->dynamic);
    if (!data || images_at(scan->process, entry->dynamic) || add_if_entry_fits(scan, entry, data))
        return;
    char name[PATH_MAX] = "";
    target_read(scan->process->memory, entry->name, name, sizeof name - 1);
    SCOPED_TEXT struct text path = {0};
    text_printf(&path, "%s%s", procfs_path(process_proc_id(scan->process), "root").text, name);
    const struct mapping file = mapping_of(path.bytes, name);
    if (*name == '/')
        add_if_entry_fits(scan, entry, &file);
}

// Scanning

static int compare_images(const void *a, const void *b)
{
    return compare_u64((*(struct image *const *)a)->text_address,
                       (*(struct image *const *)b)->text_address);
}

// A file with no name may be a copy of some module's code, so those are tried last.
static void add_new_images(const struct image_scan *scan)
{
    struct process *process = scan->process;
    const size_t known = process->images.count;
    add_mapped(scan, false);
    add_moved_program(scan);
    add_moved_loader(scan);
    SCOPED_VECTOR struct link_list list = link_map_read(process);
    for (size_t i = 0; list.is_consistent && i < list.entries.count; i++)
        add_moved_library(scan, &list.entries.items[i]);
    add_mapped(scan, true);
    if (process->images.count > known)
        qsort(process->images.items + known, process->images.count - known,
              vector_item_size(&process->images), compare_images);
}

// A loader that is run as the command maps the program itself, and lists it first.
static void find_program_of_loader(struct process *process)
{
    process_each_image(image, process)
        if (image->is_executable)
            return;
    SCOPED_VECTOR struct link_list list = link_map_read(process);
    struct image *program =
        list.entries.count ? images_at(process, list.entries.items->dynamic) : NULL;
    if (program && !program->is_loader)
        program->is_executable = program->is_permanent = true;
}

// The choice depends only on the process, so that a later sonde finds what a killed one left.
static void choose_injection_pad(struct process *process)
{
    process_each_image(image, process) {
        const uint64_t pad = image->padding.end - INJECTION_PAD_SIZE;
        if (image->is_permanent && (image->is_vdso || !injection_of(process)->pad) &&
            range_contains(image->padding, pad) && injection_pad_is_usable(process->memory, pad))
            injection_set_pad(process, pad);
    }
}

static void choose_continuation_pad(struct process *process)
{
    process_each_image(image, process) {
        const bool is_shared = range_contains(image->padding, injection_of(process)->pad);
        const uint64_t pad =
            (is_shared ? injection_of(process)->pad : image->padding.end) - CONTINUATION_PAD_SIZE;
        if (image->is_permanent && (image->is_vdso || !continuation_of(process)->pad) &&
            range_contains(image->padding, pad))
            continuation_offer_pad(process, pad);
    }
}

void images_scan(struct process *process)
{
    const pid_t tid = process_proc_id(process);
    SCOPED_MAPS struct maps maps = {0};
    if (!maps_read(tid, &maps))
        return;
    const uint64_t entry = procfs_auxiliary_value(tid, AT_ENTRY);
    const uint64_t loader = procfs_auxiliary_value(tid, AT_BASE);
    const struct image_scan scan = {process, maps, entry, loader ? loader : entry};
    const size_t known = process->images.count;
    traits_of(process)->process = process;
    process_each_image(image, process)
        image->is_gone |= !image->is_permanent && !is_still_loaded(&scan, image);
    add_new_images(&scan);
    find_program_of_loader(process);
    for (size_t i = known; i < process->images.count; i++)
        admit(process, process->images.items[i]);
    if (!injection_of(process)->pad)
        choose_injection_pad(process);
    if (!continuation_of(process)->pad)
        choose_continuation_pad(process);
    process->is_scanned = true;
    process->tracer->handlers->on_scan(process);
}

bool images_have_loader(const struct process *process)
{
    process_each_image(image, process)
        if (image->loader_hook && !image->is_executable &&
            !map_get(&image->spec.barred, image->loader_hook->range.start))
            return true;
    return false;
}

struct image *images_at(const struct process *process, uint64_t address)
{
    process_each_image(image, process)
        if (range_contains(image->extent, address) && !image->is_gone &&
            module_holds(image->module, address - image->bias))
            return image;
    return NULL;
}

struct patch *images_patch_at(const struct process *process, uint64_t address)
{
    const struct image *image = images_at(process, address);
    return image ? plan_patch_at(&image->plans.installed, address) : NULL;
}
