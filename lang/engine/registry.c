#include "lang/engine/registry.h"

#include "lang/engine/adopted.h"
#include "lang/runtime/adoption.h"

#include <stdlib.h>
#include <string.h>

// The last page before the data is in no zone.
enum { MOST_PROBES = (CATALOG_DATA - LARGEST_PAGE_SIZE / sizeof(uint32_t)) / CATALOG_ENTRY_WORDS };

// The arrays are large, but cost nothing until they are touched.
void registry_init(struct registry *registry, const struct layout *layout)
{
    const uint32_t words = layout->settings.adopted;
    *registry = (struct registry){
        .clause_table = layout->clause_table,
        .catalog = memory_zeroed(words * sizeof(uint32_t)),
        .words = words - 2 * LARGEST_PAGE_SIZE / sizeof(uint32_t),
        .entries_end = (PROBE_ERROR + 1) * CATALOG_ENTRY_WORDS,
        .data_end = CATALOG_DATA,
    };
    registry->probes = memory_zeroed(MOST_PROBES * sizeof *registry->probes);
}

void registry_deinit(struct registry *registry)
{
    adopted_probes_destroy(registry->adopted);
    map_deinit(&registry->rules);
    free(registry->catalog);
    free((void *)registry->probes);
}

static void publish(const struct registry *registry, size_t start, size_t end)
{
    if (registry->shared)
        memcpy(registry->shared + start, registry->catalog + start,
               (end - start) * sizeof(uint32_t));
}

void registry_share(struct registry *registry, const struct layout *layout, uint32_t *shared)
{
    const struct range adopted = {layout->settings.adopted, layout->settings.catalog_words};
    registry->adopted = adopted_probes_create(registry->clause_table, shared, adopted);
    registry->shared = shared;
    publish(registry, 0, registry->entries_end);
    publish(registry, CATALOG_DATA, registry->data_end);
}

// Lists the probe's clauses, and returns an entry that lacks only the names.
static struct catalog_entry begin_entry(struct registry *registry, const struct probe *probe)
{
    struct catalog_entry entry = {.needs = probe->per_process ? CATALOG_PER_PROCESS : 0};
    SCOPED_VECTOR VECTOR(uint32_t) indexes = {0};
    for (size_t i = 0; i < probe->clause_count; i++) {
        if (clause_table_admits(registry->clause_table, probe->clauses[i])) {
            vector_push(&indexes, probe->clauses[i]->index);
            entry.needs |= probe->clauses[i]->needs;
        }
    }
    const size_t size = indexes.count * sizeof *indexes.items;
    entry.clauses = registry->last.clauses;
    if (size && (registry->last.clause_count != indexes.count ||
                 memcmp(registry->catalog + entry.clauses, indexes.items, size) != 0)) {
        entry.clauses = registry->data_end;
        memcpy(registry->catalog + entry.clauses, indexes.items, size);
        registry->data_end += indexes.count;
    }
    entry.clause_count = indexes.count;
    return entry;
}

// Returns how many words the names take, and writes them there unless `to` is NULL.
static size_t write_names(const struct probe *probe, uint32_t *to)
{
    const char *const names[] = {
        [NAME_PROVIDER] = probe->provider,
        [NAME_MODULE] = probe->module,
        [NAME_FUNCTION] = probe->function,
        [NAME_PROBE] = probe->name,
    };
    size_t words = COUNT_OF(names);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = names[i] ? names[i] : "";
        if (to) {
            to[i] = words;
            memcpy(to + words, name, strlen(name) + 1);
        }
        words += strlen(name) / sizeof(uint32_t) + 1;
    }
    return words;
}

bool registry_add(struct registry *registry, const struct probe *probe)
{
    if (probe->id < MOST_PROBES && registry_find(registry, probe->id) == probe)
        return true;
    for (size_t i = 0; i < probe->clause_count; i++)
        if (probe->clauses[i]->index >= registry->clause_table->clauses_seen)
            return false;
    const size_t place = (size_t)probe->id * CATALOG_ENTRY_WORDS;
    const size_t entries_end = max_u64(registry->entries_end, place + CATALOG_ENTRY_WORDS);
    const size_t name_words = registry->clause_table->uses_names ? write_names(probe, NULL) : 0;
    const uint32_t data_start = registry->data_end;
    if (probe->id >= MOST_PROBES || data_start + probe->clause_count + name_words > registry->words)
        return false;

    struct catalog_entry entry = begin_entry(registry, probe);
    entry.names = registry->data_end;
    registry->data_end += name_words;
    if (registry->clause_table->uses_names)
        write_names(probe, registry->catalog + entry.names);
    memcpy(registry->catalog + place, &entry, sizeof entry);
    registry->last = entry;
    registry->entries_end = entries_end;
    publish(registry, data_start, registry->data_end);
    publish(registry, place, place + CATALOG_ENTRY_WORDS);
    atomic_store(&registry->probes[probe->id], probe);
    return true;
}

// One clause of a rule.
struct rule_clause {
    const struct script_rule *rule;
    const struct clause *clause;
};

static int compare_origins(const void *first, const void *second)
{
    const struct rule_clause *a = first, *b = second;
    return compare_u64(a->clause->origin, b->clause->origin)
               ?: compare_u64(a->rule->event, b->rule->event);
}

bool registry_add_rules(struct registry *registry, const struct script_rule *rules, size_t count,
                        enum script_language language, uint32_t *place)
{
    const struct clause_table *table = registry->clause_table;
    SCOPED_VECTOR VECTOR(struct rule_clause) parts = {0};
    uint64_t hash = language, words = 1;
    for (const struct script_rule *rule = rules; rule < rules + count; rule++) {
        for (size_t i = 0; rule->language == language && i < rule->probe->clause_count; i++) {
            if (!clause_table_admits(table, rule->probe->clauses[i]))
                continue;
            vector_push(&parts, {rule, rule->probe->clauses[i]});
            hash = hash_word(hash + HASH_MULTIPLIER + rule->probe->id);
            words +=
                sizeof(struct catalog_rule) / sizeof(uint32_t) + write_names(rule->probe, NULL);
        }
    }
    *place = parts.count ? (uintptr_t)map_get(&registry->rules, hash) : 0;
    if (*place || !parts.count)
        return true;
    if (registry->data_end + words > registry->words)
        return false;

    vector_sort(&parts, compare_origins);
    *place = registry->data_end;
    registry->catalog[*place] = parts.count;
    struct catalog_rule *next = (struct catalog_rule *)(registry->catalog + *place + 1);
    registry->data_end = (uint32_t *)(next + parts.count) - registry->catalog;
    vector_each(part, &parts) {
        const struct clause *written = clause_table_item(&table->clauses, part->clause->origin);
        *next++ = (struct catalog_rule){part->rule->event, part->clause->index, written->list,
                                        registry->data_end};
        registry->data_end +=
            write_names(part->rule->probe, registry->catalog + registry->data_end);
    }
    publish(registry, *place, registry->data_end);
    map_put(&registry->rules, hash, (void *)(uintptr_t)*place);
    return true;
}

bool registry_has_whole(const struct registry *registry, const struct probe *probe)
{
    const struct catalog_entry *entries = (const struct catalog_entry *)registry->catalog;
    return registry_find(registry, probe->id) == probe &&
           entries[probe->id].clause_count == probe->clause_count;
}

const struct probe *registry_find(const struct registry *registry, uint32_t id)
{
    if (id < MOST_PROBES)
        return atomic_load(&registry->probes[id]);
    return registry->adopted ? adopted_probes_find(registry->adopted, id) : NULL;
}
