#include "probes/usdt/operand.h"

#include "probes/elf/cpu.h"
#include "probes/module/contents.h"

#include <string.h>

static bool is_used_by_function(const struct usdt_site *site, const struct elf_symbol *symbol)
{
    const struct flow *flow =
        site->function ? module_flow(site->loaded->module, site->function) : NULL;
    return flow && vector_find(each, &flow->instructions,
                               each->relative_at && each->target - symbol->value < symbol->size);
}

// Returns whether the choice is unambiguous.
static bool choose(const struct usdt_site *site, const char *name, bool must_be_used,
                   const struct elf_symbol **chosen)
{
    const struct symbols *symbols = module_symbols(site->loaded->module);
    *chosen = NULL;
    vector_each(symbol, &symbols->all) {
        if (strcmp(symbol->name, name) != 0 || (must_be_used && !is_used_by_function(site, symbol)))
            continue;
        if (*chosen && (*chosen)->value != symbol->value)
            return false;
        *chosen = symbol;
    }
    return true;
}

const struct elf_symbol *usdt_symbol_find(const struct usdt_site *site, const char *name,
                                          struct error *error)
{
    const char *module = module_name(site->loaded->module);
    const struct elf_symbol *symbol;
    if (!symbols_find(module_symbols(site->loaded->module), name))
        module_fetch_symbols(site->loaded->module);
    // Static variables of different source files may share a name.
    if (!choose(site, name, false, &symbol) && !(choose(site, name, true, &symbol) && symbol)) {
        error_set(error, "%s has several symbols named %s", module, name);
        return NULL;
    }
    if (!symbol && string_starts_with(name, ".L"))
        error_set(error,
                  "the assembler has discarded the label %s; build with -Wa,-L "
                  "-Wl,--discard-none, or with -DSTAP_SDT_ARG_CONSTRAINT=r",
                  name);
    else if (!symbol)
        error_set(error, "%s has no symbol %s; if it is stripped, install its debug symbols",
                  module, name);
    return symbol;
}

uint64_t usdt_symbol_slot(struct module *module, const char *name)
{
    const struct relocations *relocations = module_relocations(module);
    vector_each(relocation, &relocations->all) {
        if (ELF64_R_TYPE(relocation->r_info) != RELOCATION_GLOBAL)
            continue;
        const char *own = relocation_symbol(relocation, &module->file);
        if (own && strcmp(own, name) == 0)
            return relocation->r_offset;
    }
    return 0;
}
