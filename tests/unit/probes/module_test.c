// Reading ELF files, whole and damaged.
#include "tests/unit/support/binaries.h"
#include "tests/unit/support/exercise.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static void describes_an_executable(void **state)
{
    (void)state;
    SCOPED_MODULE struct module *module = binary_open(SELF);
    const struct loaded_module loaded = binary_module(module, describes_an_executable);
    assert_string_equal(module_name(module), "module_test");
    assert_false(module_is_go(module));

    const struct function *function =
        module_function_at(module, (uint64_t)describes_an_executable - loaded.bias + 1);
    assert_string_equal(function->name, __func__);
    assert_int_equal(function->range.start, binary_address(module, __func__));
    const struct r_debug *debug = *(struct r_debug **)(loaded.bias + module_debug_slot(module));
    assert_int_equal(debug->r_map->l_addr, loaded.bias);
    assert_true(module_mentions(module, "libc.so.6"));
    assert_false(module_mentions(module, "makecontext"));
}

static void finds_errno(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0};
    SCOPED_MODULE struct module *libc = binary_open(binary_library("libc.so.6", &path));
    const uint64_t slot = binary_module(libc, getppid).bias + module_errno_slot(libc);
    assert_string_equal(module_soname(libc), "libc.so.6");
    assert_ptr_equal((char *)__builtin_thread_pointer() + *(int64_t *)slot, &errno);
}

static void reads_the_vdso(void **state)
{
    (void)state;
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct error error;
    if (!header)
        skip();
    else
        assert_true(exercise_image(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
                                   &error) > 0);
}

static void does_without_section_headers(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0}, image = {0};
    SCOPED_MODULE struct module *whole = binary_open_stripped(binary_library("libc.so.6", &path));
    binary_read(path.bytes, &image);
    Elf64_Ehdr *header = (void *)image.bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    struct error error;
    SCOPED_MODULE struct module *bare =
        module_open_image(image.bytes, image.length, "bare", &error);
    assert_non_null(bare);

    const uint64_t address = binary_address(bare, "strdup");
    assert_int_equal(address, binary_address(whole, "strdup"));
    const struct flow *flow = module_flow(bare, module_function_at(bare, address));
    size_t stubs = 0;
    vector_each(instruction, &flow->instructions) {
        uint64_t slot = 0, expected = 0;
        bool binds;
        stubs += module_plt_slot(bare, instruction->target, &slot, &binds);
        module_plt_slot(whole, instruction->target, &expected, &binds);
        assert_int_equal(slot, expected);
    }
    assert_true(stubs > 0);
}

static void names_what_is_wrong_with_a_file(void **state)
{
    (void)state;
    static const struct {
        size_t offset;
        uint8_t byte;
        const char *message;
    } cases[] = {
        {EI_MAG1, 'X', "damaged: not an ELF file"},
        {EI_CLASS, ELFCLASS32, "32-bit"},
        {offsetof(Elf64_Ehdr, e_machine), FOREIGN_MACHINE, "another processor"},
        {offsetof(Elf64_Ehdr, e_type), ET_CORE, "neither an executable"},
        {offsetof(Elf64_Ehdr, e_phoff) + 7, 0xff, "beyond its end"},
        {offsetof(Elf64_Ehdr, e_phnum), 0, "nothing to load"},
    };
    SCOPED_TEXT struct text path = {0}, image = {0};
    struct error error;
    binary_read(binary_library(LOADER, &path), &image);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MEMORY uint8_t *copy = memory_copy(image.bytes, image.length);
        copy[cases[i].offset] = cases[i].byte;
        assert_int_equal(exercise_image(copy, image.length, &error), -1);
        binary_expect_text(error.text, cases[i].message);
    }
    for (size_t size = EI_NIDENT; size < image.length; size += size / 2) {
        assert_int_equal(exercise_image(image.bytes, size, &error), -1);
        binary_expect_text(error.text, "truncated");
    }
}

static void survives_random_damage(void **state)
{
    (void)state;
    enum { ROUNDS = 60, EDGE = 2048 };
    SCOPED_TEXT struct text path = {0}, image = {0};
    binary_read(binary_library(LOADER, &path), &image);
    unsigned seed = 1, opened = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        SCOPED_MEMORY uint8_t *copy = memory_copy(image.bytes, image.length);
        for (size_t i = 0; i < 20 * round; i++)
            copy[rand_r(&seed) % image.length] = rand_r(&seed);
        // The headers are at the two ends.
        copy[rand_r(&seed) % EDGE] = rand_r(&seed);
        copy[image.length - 1 - rand_r(&seed) % EDGE] = rand_r(&seed);
        struct error error;
        opened += exercise_image(copy, image.length, &error) > 0;
    }
    assert_in_range(opened, ROUNDS / 4, ROUNDS);
}

static void survives_truncation_after_opening(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0}, image = {0};
    binary_read(binary_library("libc.so.6", &path), &image);
    SCOPED_FD int fd = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(write(fd, image.bytes, image.length), image.length);
    struct error error;
    SCOPED_MODULE struct module *module = module_open(fd, "copy", &error);
    const struct function *function =
        module_function_at(module, binary_address(module, "getaddrinfo"));
    assert_int_equal(ftruncate(fd, 0), 0);

    binary_expect_text(module_flow(module, function)->incomplete, "cannot be read");
    SCOPED_VECTOR address_vector sites = {0};
    SCOPED_VECTOR window_vector windows = {0};
    vector_push(&sites, function->range.start);
    module_choose_windows(module, &(struct window_request){.sites = &sites, .jumps = true},
                          &windows);
    assert_int_equal(windows.count, 1);
    assert_int_equal(windows.items[0].kind, WINDOW_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_an_executable),
        cmocka_unit_test(finds_errno),
        cmocka_unit_test(reads_the_vdso),
        cmocka_unit_test(does_without_section_headers),
        cmocka_unit_test(names_what_is_wrong_with_a_file),
        cmocka_unit_test(survives_random_damage),
        cmocka_unit_test(survives_truncation_after_opening),
    };
    return cmocka_run_group_tests_name("module", tests, NULL, NULL);
}
