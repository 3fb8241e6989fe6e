// Gives a process the rules by which its probe code adopts the functions of scripts.
#include "lang/engine/scripts.h"

#include "lang/engine/state.h"

#include <string.h>

uint64_t engine_script_address(const struct engine_process *process)
{
    return process->address && process->env.scripts
               ? process->address + process->engine->layout.arena.scripts
               : 0;
}

void engine_note_greenlets(struct engine_process *process)
{
    if (process->env.scripts)
        atomic_store_explicit(&process->env.scripts->has_greenlets, true, memory_order_relaxed);
}

const struct probe *engine_probe(const struct engine *engine, uint32_t id)
{
    return registry_find(&engine->registry, id);
}

void engine_add_script_rules(struct engine *engine, const struct script_rule *rules, size_t count)
{
    uint32_t place;
    for (enum script_language language = 0; language < SCRIPT_LANGUAGES; language++)
        registry_add_rules(&engine->registry, rules, count, language, &place);
}

// The fence keeps the change of rules before these stores. So a thread that fills a word after it
// has been emptied sees the new rules when it looks again.
static void empty_cache(struct script_process *scripts)
{
    atomic_thread_fence(memory_order_seq_cst);
    const bool has_lines = atomic_load_explicit(&scripts->has_python_lines, memory_order_relaxed);
    for (size_t i = 0; i < SCRIPT_CACHE_WORDS; i++)
        atomic_store_explicit(&scripts->cache[i], 0, memory_order_relaxed);
    for (size_t i = 0; has_lines && i < PYTHON_LINE_WORDS; i++)
        atomic_store_explicit(&scripts->python_lines[i], 0, memory_order_relaxed);
    for (size_t i = 0; i < LUA_PC_WORDS; i++)
        if (atomic_load_explicit(&scripts->lua.idle_pcs[i], memory_order_relaxed))
            atomic_store_explicit(&scripts->lua.idle_pcs[i], 0, memory_order_relaxed);
}

bool engine_set_script_rules(struct engine_process *process, const struct script_runtimes *runtimes,
                             const struct script_rule *rules, size_t count)
{
    struct script_process *scripts = process->env.scripts;
    bool has_changed = false;
    if (!scripts)
        return !count;
    if (runtimes && memcmp(&scripts->runtimes, runtimes, sizeof *runtimes) != 0)
        scripts->runtimes = *runtimes;
    for (enum script_language language = 0; language < SCRIPT_LANGUAGES; language++) {
        uint32_t place;
        if (!registry_add_rules(&process->engine->registry, rules, count, language, &place))
            return false;
        has_changed |= atomic_exchange_explicit(&scripts->rules[language], place,
                                                memory_order_seq_cst) != place;
    }
    if (has_changed && process->has_had_rules)
        empty_cache(scripts);
    process->has_had_rules |= runtimes != NULL;
    return true;
}
