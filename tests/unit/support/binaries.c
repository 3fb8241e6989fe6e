#include "tests/unit/support/binaries.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

void binary_require(bool is_present, const char *what)
{
    if (is_present)
        return;
    if (getenv("CI"))
        fail_msg("this test needs %s", what);
    printf("skipped: this test needs %s\n", what);
    skip();
}

void binary_expect_text(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text ? text : "", part);
}

const char *binary_library(const char *soname, struct text *path)
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_NODELETE);
    struct link_map *map = NULL;
    binary_require(handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0, soname);
    text_truncate(path, 0);
    text_append_string(path, map ? map->l_name : "");
    return text_string(path);
}

struct module *binary_open(const char *path)
{
    struct error error;
    SCOPED_MEMORY char *resolved = realpath(path, NULL);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct module *module = module_open(fd, resolved ? resolved : path, &error);
    if (!module)
        fail_msg("%s", error.text);
    return module;
}

void binary_read(const char *path, struct text *image)
{
    assert_true(text_read_file(image, path, 1 << 30));
}

struct module *binary_open_stripped(const char *path)
{
    SCOPED_TEXT struct text image = {0};
    binary_read(path, &image);
    const Elf64_Ehdr *header = (const void *)image.bytes;
    Elf64_Shdr *sections = (void *)(image.bytes + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB)
            sections[i].sh_type = SHT_PROGBITS;
    struct error error;
    struct module *module = module_open_image(image.bytes, image.length, path, &error);
    assert_non_null(module);
    return module;
}

void binary_release(struct module **module)
{
    module_close(*module);
}

uint64_t binary_address(struct module *module, const char *symbol)
{
    uint64_t address = 0;
    if (!module_symbol(module, symbol, &address))
        fail_msg("%s has no %s", module_name(module), symbol);
    return address;
}

static size_t read_own_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    const struct iovec to = {buffer, size}, from = {(void *)address, size};
    const ssize_t got = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    return got > 0 ? got : 0;
}

struct loaded_module binary_module(struct module *module, const void *inside)
{
    Dl_info info;
    struct link_map *map = NULL;
    struct stat status = {0};
    assert_true(dladdr1(inside, &info, (void **)&map, RTLD_DL_LINKMAP));
    stat(module_path(module), &status);
    return (struct loaded_module){.module = module,
                                  .bias = map->l_addr,
                                  .pid = getpid(),
                                  .is_executable = !map->l_name[0],
                                  .device = status.st_dev,
                                  .inode = status.st_ino,
                                  .root = "/proc/self/root",
                                  .memory = {read_own_memory, NULL}};
}
