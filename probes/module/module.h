// A module is one ELF file: an executable, a library or the vDSO. Addresses are its link-time ones,
// so a module serves every process that maps it. Everything is worked out on first use and then
// kept, and every pointer returned lives as long as the module. One thread at a time may use it.
//
// layout.c gives functions their bounds, from symbols or .eh_frame, and hazards.c marks those that
// no probe may touch. functions.c hands the result to disasm/, which follows control flow and fits
// patches.
#pragma once

#include "base/error.h"
#include "base/memory_reader.h"
#include "disasm/flow.h"
#include "disasm/system_calls.h"
#include "disasm/window.h"
#include "probes/elf/file.h"

struct module;

struct function {
    const char *name; // NULL if only the unwind tables know of it
    struct range range;
    bool is_go;
    const char *refusal; // why no probe may be put anywhere in it, or NULL
};

// A module as one process has loaded it.
struct loaded_module {
    struct module *module;
    uint64_t bias; // added to a link-time address, it gives the process's
    uint32_t pid;
    bool is_executable;
    uint64_t device, inode;
    const char *root;            // the process's root directory, as a path that sonde can open
    struct memory_reader memory; // the process's
};

// The modules of one process.
struct module_list {
    const struct loaded_module *items;
    size_t count;
};

// `path` is the name that the target knows the file by. The descriptor stays the caller's.
struct module *module_open(int fd, const char *path, struct error *error);
// Keeps a copy of the image, and looks at no other file unless it is given a debug directory.
struct module *module_open_image(const void *image, size_t size, const char *path,
                                 struct error *error);
void module_close(struct module *module);
// One more place to look for a separate debug file. It has no effect once a symbol has been asked
// for.
void module_add_debug_directory(struct module *module, const char *directory);

// A kind of state that a higher folder derives from a module, such as its debug information. The
// file that defines the kind owns the state; the module only keeps it until it is closed.
struct module_cache {
    size_t size;
    void (*deinit)(void *state); // or NULL
};

// The module's state of that kind, which is zeroed on first use.
void *module_cache(struct module *module, const struct module_cache *cache);

const char *module_path(const struct module *module);
// The last part of its path.
const char *module_name(const struct module *module);
// The name that a library gives itself, or NULL.
const char *module_soname(const struct module *module);
bool module_is_go(const struct module *module);
// Whether some symbol is mangled as Rust's are.
bool module_has_rust(struct module *module);
// Whether it is a dynamic loader, and not a static program that has part of one in it.
bool module_is_loader(const struct module *module);
uint64_t module_entry(const struct module *module);
// Where its dynamic section is, or 0.
uint64_t module_dynamic_address(const struct module *module);
// A page that the loader makes read-only once it has relocated the module, or 0.
uint64_t module_relro_page(const struct module *module);
// The address of the slice that holds a Go program's goroutines.
bool module_goroutine_list(struct module *module, uint64_t *list);
// What the offsets of a Go program's type names count from, or 0.
uint64_t module_go_types(struct module *module);

const struct load_segment *module_segments(const struct module *module, size_t *count);
// The first run of pages that its segments fill and that ends after the address, or an empty range.
// The kernel leaves the holes between those unmapped, and later puts anything there.
struct range module_next_stretch(const struct module *module, uint64_t address);

static inline bool module_holds(const struct module *module, uint64_t address)
{
    return range_contains(module_next_stretch(module, address), address);
}

// The file's bytes at an address, or NULL unless one segment holds them all.
const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t size);

// The value of a defined symbol of any type.
bool module_symbol(struct module *module, const char *name, uint64_t *value);
// Likewise for the first whose name ends that way, for names that start with a hash.
bool module_symbol_ending(struct module *module, const char *ending, uint64_t *value);
// Whether it defines a function of that name that other modules can bind to.
bool module_exports(struct module *module, const char *name);
// Likewise, but not if the loader chooses the function, which may then be another module's.
bool module_implements(struct module *module, const char *name);
// Whether its dynamic symbols, defined or not, include the name.
bool module_mentions(const struct module *module, const char *name);
// Where the loader will store the address of its r_debug (DT_DEBUG), or 0.
uint64_t module_debug_slot(struct module *module);
// For libc: the address of the GOT word that holds errno's offset from the thread pointer, or 0.
uint64_t module_errno_slot(struct module *module);
// That offset itself, or 0, for musl or a static program, where it is fixed.
int64_t module_errno_offset(struct module *module);

// The function that holds the address, by symbol or else by unwind table; or NULL. Aliases share
// one function, and an address in a cold part gives the function that it was split from. A PLT
// holds no function.
const struct function *module_function_at(struct module *module, uint64_t address);
const struct function *module_function_named(struct module *module, const char *name);
const struct flow *module_flow(struct module *module, const struct function *function);
// That of the function which holds the address, or NULL.
const struct flow *module_flow_at(struct module *module, uint64_t address);

// Whether a function just before it jumps into its middle, as mempcpy does into memmove. Its exits
// are then also passed by calls that never passed its entry.
bool module_is_entered_midway(struct module *module, const struct function *function);

// For an address in a PLT: the GOT word through which control next leaves the module's PLT.
// `binds` says that the path is lazy binding's, so the word holds the loader's resolver.
bool module_plt_slot(struct module *module, uint64_t address, uint64_t *slot, bool *binds);

// Adds the implementation that an IFUNC's resolver chose in the process, or if that cannot be read
// yet or at all, each one that the resolver could return. None of the target's code is run.
void module_ifunc_targets(const struct loaded_module *loaded, uint64_t resolver,
                          address_vector *addresses);

// Appends windows that cover every site once, by address. They and their islands do not overlap
// (hosts aside), and no patch crosses a page. A function's windows do not depend on sites far from
// it.
void module_choose_windows(struct module *module, const struct window_request *request,
                           window_vector *windows);
// As edges_to_return.
bool module_edges_to_return(struct module *module, uint64_t address, incoming_edge_vector *ways);

typedef VECTOR(struct system_call_site) system_call_site_vector;

// By address. The first use reads all the module's code.
const system_call_site_vector *module_system_calls(struct module *module);
