// Modules for the tests of disasm/ and probes/: the test program itself, and the system's
// libraries.
#pragma once

#include "base/text.h"
#include "probes/providers/match.h"
#include "tests/unit/support/cpu.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// A function in top-level assembly, with a size and an unwind entry.
#define ASSEMBLED(name, body)                                                                      \
    ".type " #name ",@function\n" #name ":\n.cfi_startproc\n" body "\n.cfi_endproc\n"              \
    ".size " #name ",.-" #name "\n"
#define IN_TEXT(code) ".pushsection .text\n" code "\n.popsection\n"
#define IN_COLD_TEXT(code) ".pushsection .text.unlikely,\"ax\",@progbits\n" code "\n.popsection\n"
#define IN_CONSTANTS(data) ".pushsection .rodata\n.balign 8\n" data "\n.popsection\n"
#define IN_DATA(data) ".pushsection .data\n.balign 8\n" data "\n.popsection\n"

#define SELF "/proc/self/exe"
#define SCOPED_MODULE SCOPED(binary_release)

// Skips the test, or fails it when CI is set, unless the thing is present.
void binary_require(bool is_present, const char *what);
void binary_expect_text(const char *text, const char *part);

// Where the loader finds a library. The test is skipped if it does not.
const char *binary_library(const char *soname, struct text *path);
struct module *binary_open(const char *path);
void binary_read(const char *path, struct text *image);
// The same file with no .symtab and no debug file.
struct module *binary_open_stripped(const char *path);
void binary_release(struct module **module);

uint64_t binary_address(struct module *module, const char *symbol);
// As this process has the module, given any address in it.
struct loaded_module binary_module(struct module *module, const void *inside);
