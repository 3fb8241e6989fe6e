// Finds the code of a module that a probe would break, however it was armed.
#include "probes/module/contents.h"

#include "base/text.h"
#include "disasm/idioms.h"
#include "probes/elf/cpu.h"

#include <string.h>

enum { FROZEN_LIMIT = 1024 };

static const char signal_return[] =
    "it is the way back from a signal handler, which unwinders know by its bytes";

static void freeze(struct module *module, struct range range, const char *reason)
{
    struct code *code = &module->code;
    if (code->frozen.count < FROZEN_LIMIT) {
        vector_push(&code->frozen, (struct frozen_range){range, reason});
        return;
    }
    // Every site is checked against each range, so the last one grows to cover the rest.
    struct range *last = &vector_last(&code->frozen).range;
    *last = (struct range){min_u64(last->start, range.start), max_u64(last->end, range.end)};
}

// The section holds the kernel's struct rseq_cs. The instruction before a critical section
// registers it, and the kernel clears that if it interrupts the thread outside the section, as it
// could in a stub. So that instruction may not be displaced either.
static void freeze_restartable_sequences(struct module *module)
{
    enum { DESCRIPTOR_SIZE = 32, START_AT = 8, LENGTH_AT = 16 };
    const struct section *section = elf_file_section(&module->file, "__rseq_cs");
    if (!section)
        return;
    const struct relocations *relocations = module_relocations(module);
    uint64_t start, length;
    for (uint64_t at = section_range(section).start;
         at < section_range(section).end &&
         elf_file_copy(&module->file, at + LENGTH_AT, &length, sizeof length);
         at += DESCRIPTOR_SIZE)
        if (relocations_pointer_at(relocations, &module->file, at + START_AT, &start) &&
            elf_file_is_code(&module->file, start))
            freeze(module, (struct range){start - 1, start + length},
                   "it is in a restartable sequence, which the kernel knows by its addresses");
}

// Going by the size and name first saves reading every function from the file.
static bool is_signal_return(const struct module *module, const struct function *function)
{
    enum { TRAMPOLINE_LIMIT = 64 };
    const size_t size = function->range.end - function->range.start;
    if (size > TRAMPOLINE_LIMIT ||
        (!strstr(function->name, "restore") && !strstr(function->name, "sigreturn")))
        return false;
    const uint8_t *bytes = module_bytes(module, function->range.start, size);
    return bytes && idiom_is_signal_return(bytes, size);
}

static const char *refusal_of(const struct module *module, const struct function *function,
                              const struct piece *piece)
{
    if (piece->is_cold)
        return "it is the cold part of another function, whose probes cover it";
    if (function->name && is_signal_return(module, function))
        return signal_return;
    if (function->name && string_starts_with(function->name, "__unmapself"))
        return "it goes on running after it has unmapped its stack";
    if (function->name && string_starts_with(function->name, "Builtins_"))
        return "it is a V8 built-in, which the engine may copy and run elsewhere";
    return go_refusal(&module->go, function->range.start, function->name);
}

void module_find_hazards(struct module *module)
{
    freeze_restartable_sequences(module);
    vector_each(entry, &module->unwind.entries)
        if (entry->is_signal_frame)
            freeze(module, entry->range, signal_return);
    for (size_t i = 0; i < module->functions.count; i++) {
        struct function *function = &module->functions.items[i];
        function->refusal = refusal_of(module, function, &module->code.pieces.items[i]);
    }
    vector_each(symbol, &module_symbols(module)->all) {
        const struct piece *piece = symbol->other & SYMBOL_HAS_OWN_CONVENTION
                                        ? code_piece_at(&module->code, symbol->value)
                                        : NULL;
        if (piece)
            module->functions.items[piece - module->code.pieces.items].refusal =
                "it takes vectors by a convention of its own, and probe code could lose them";
    }
}
