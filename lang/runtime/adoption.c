// Adopts the functions of scripts, and caches them by the addresses of their code.
//
// All processes share the adopted functions, which are interned by a hash of their names and rules.
// A thread writes one in room that it alone has, and then links it in. So none waits for another,
// and of two that race, one has only wasted its room.
#include "lang/runtime/adoption.h"

#include "lang/runtime/script_patterns.h"

#include <string.h>

enum {
    ADOPTED_LONGEST_CHAIN = 1 << 12,
    ADOPTED_MOST_RULES = 1 << 17,
    CACHE_FUNCTIONS = ADOPTED_SIZE / ADOPTED_UNIT,
};

// The cache. A word is a code's key, with its function in the bits that no such key
// uses: those above ADDRESS_BITS, and the low 3. A code has two words. Stubs look only at the
// first, and the second saves its names from being read again when another code has taken that.

static uint64_t cache_word(uint64_t key, uint64_t function)
{
    return key ^ (function << ADDRESS_BITS | function >> (64 - ADDRESS_BITS));
}

// CACHE_FUNCTIONS or more, unless the word is that key's.
static uint64_t cache_function(uint64_t word, uint64_t key)
{
    return (word ^ key) >> ADDRESS_BITS | (word ^ key) << (64 - ADDRESS_BITS);
}

static _Atomic uint64_t *cache_first(const struct context *context, uint64_t code)
{
    return &context->env->scripts->cache[script_cache_index(code)];
}

static _Atomic uint64_t *cache_second(const struct context *context, uint64_t code)
{
    return &context->env->scripts->cache[hash_word(code) % SCRIPT_CACHE_WORDS];
}

// sonde empties the cache after it has changed the rules, and may have done both meanwhile. Here
// and in script_adopt(), a store to the cache must come before the second look at the rules, which
// takes sequential consistency.
static __attribute__((noinline)) bool
cache_find_second(const struct context *context, uint64_t code, uint64_t key, uint32_t *function)
{
    _Atomic uint64_t *first = cache_first(context, code), *second = cache_second(context, code);
    const _Atomic uint32_t *rules = context->env->scripts->rules;
    const uint32_t python = atomic_load_explicit(&rules[SCRIPT_PYTHON], memory_order_seq_cst),
                   lua = atomic_load_explicit(&rules[SCRIPT_LUA], memory_order_seq_cst);
    const uint64_t word = atomic_load_explicit(second, memory_order_seq_cst);
    if (cache_function(word, key) >= CACHE_FUNCTIONS)
        return false;
    *function = cache_function(word, key);
    atomic_store_explicit(first, word, memory_order_seq_cst);
    if (atomic_load_explicit(second, memory_order_seq_cst) != word ||
        atomic_load_explicit(&rules[SCRIPT_PYTHON], memory_order_seq_cst) != python ||
        atomic_load_explicit(&rules[SCRIPT_LUA], memory_order_seq_cst) != lua)
        atomic_store_explicit(first, 0, memory_order_release);
    return true;
}

bool script_cache_find(const struct context *context, uint64_t code, uint64_t salt,
                       uint32_t *function)
{
    const uint64_t key = script_cache_key(code, salt);
    const uint64_t found =
        cache_function(atomic_load_explicit(cache_first(context, code), memory_order_acquire), key);
    if (RARELY(found >= CACHE_FUNCTIONS))
        return cache_find_second(context, code, key, function);
    *function = found;
    return true;
}

// A salted word does not say whose it is, so another code may have to be adopted again.
void script_cache_forget(const struct context *context, uint64_t code, bool is_salted)
{
    _Atomic uint64_t *const words[] = {cache_second(context, code), cache_first(context, code)};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const uint64_t word = atomic_load_explicit(words[i], memory_order_relaxed);
        if (is_salted ? word != 0 : cache_function(word, code) < CACHE_FUNCTIONS)
            atomic_store_explicit(words[i], 0, memory_order_release);
    }
}

void script_cache_pass(const struct context *context, uint64_t code, uint64_t salt)
{
    atomic_store_explicit(cache_first(context, code), script_cache_key(code, salt),
                          memory_order_release);
}

// Rules

// What is to be adopted: a function, or with a `line` one of its lines.
struct adoption {
    struct context *context;
    struct script_identity identity;
    uint32_t rules, line;
};

static uint32_t adoption_present_rules(const struct context *context, unsigned language)
{
    return atomic_load_explicit(&context->env->scripts->rules[language % SCRIPT_LANGUAGES],
                                memory_order_seq_cst);
}

// 0 unless all of them are inside the catalog.
static uint32_t adoption_rule_count(const struct adoption *adoption)
{
    const struct runtime_env *env = adoption->context->env;
    const uint64_t at = adoption->rules, end = env->settings.adopted;
    const uint64_t count = at && at < end ? env->catalog[at] : 0;
    return count <= ADOPTED_MOST_RULES &&
                   at + 1 + count * sizeof(struct catalog_rule) / sizeof(uint32_t) <= end
               ? count
               : 0;
}

static struct catalog_rule adoption_rule(const struct adoption *adoption, uint32_t index)
{
    return ((const volatile struct catalog_rule *)(adoption->context->env->catalog +
                                                   adoption->rules + 1))[index];
}

static struct string adoption_pattern(const struct adoption *adoption, struct catalog_rule rule,
                                      enum name_kind kind)
{
    const struct runtime_env *env = adoption->context->env;
    const uint64_t end = env->settings.adopted, names = rule.names;
    const uint64_t start =
        min_u64(names + (names + kind < end ? env->catalog[names + kind] : 0), end);
    const char *text = (const char *)(env->catalog + start);
    return (struct string){(const uint8_t *)text, strnlen(text, (end - start) * sizeof(uint32_t))};
}

static bool adoption_matches(const struct adoption *adoption, struct catalog_rule rule)
{
    const struct script_identity *identity = &adoption->identity;
    const struct string function = adoption_pattern(adoption, rule, NAME_FUNCTION);
    const struct string name = adoption_pattern(adoption, rule, NAME_PROBE);
    if (!script_module_matches(adoption_pattern(adoption, rule, NAME_MODULE), identity))
        return false;
    if (rule.event != SCRIPT_LINE)
        return !adoption->line && script_function_matches(function, identity);
    return script_path_matches(function, identity->file) &&
           (adoption->line ? script_line_matches(name, adoption->line)
                           : script_may_have_line(name, identity));
}

// Counts the clauses for an event, and writes at most `room` of them.
static struct catalog_entry adoption_gather(const struct adoption *adoption,
                                            enum script_event event, uint32_t *clauses,
                                            uint32_t room)
{
    const struct runtime_env *env = adoption->context->env;
    struct catalog_entry entry = {.needs = CATALOG_PER_PROCESS};
    uint32_t last_list = UINT32_MAX;
    for (uint32_t i = 0, count = adoption_rule_count(adoption); i < count; i++) {
        const struct catalog_rule rule = adoption_rule(adoption, i);
        if (rule.event != event || rule.list == last_list ||
            rule.clause >= env->settings.clause_count || !adoption_matches(adoption, rule))
            continue;
        if (entry.clause_count < room)
            clauses[entry.clause_count] = rule.clause;
        last_list = rule.list;
        entry.clause_count++;
        entry.needs |= env->clauses[rule.clause].needs;
    }
    return entry;
}

// Writing

// The room that a function was given, which it cannot overrun.
struct adoption_room {
    uint32_t *catalog; // from which indexes count
    uint32_t next, end;
};

static uint32_t adoption_words(struct string text)
{
    return min_u64(text.length, ADOPTED_TEXT_MOST) / sizeof(uint32_t) + 1;
}

// Returns its index. The room starts as zeros.
static uint32_t adoption_write_text(struct adoption_room *room, struct string text)
{
    const uint32_t at = room->next;
    if (adoption_words(text) > room->end - at)
        return at;
    if (text.length)
        memcpy(room->catalog + at, text.bytes, min_u64(text.length, ADOPTED_TEXT_MOST));
    room->next += adoption_words(text);
    return at;
}

#define ADOPTION_TEXT(literal) ((struct string){(const uint8_t *)(literal), sizeof(literal) - 1})

static struct string adoption_provider(const struct adoption *adoption)
{
    return adoption->line                              ? ADOPTION_TEXT("line")
           : adoption->identity.language == SCRIPT_LUA ? ADOPTION_TEXT("lua")
                                                       : ADOPTION_TEXT("py");
}

static struct string adoption_probe_name(const struct adoption *adoption, enum script_event event,
                                         uint8_t digits[SCRIPT_LINE_DIGITS])
{
    return event == SCRIPT_LINE     ? script_line_name(adoption->line, digits)
           : event == SCRIPT_ENTRY  ? ADOPTION_TEXT("entry")
           : event == SCRIPT_RETURN ? ADOPTION_TEXT("return")
                                    : ADOPTION_TEXT("raise");
}

enum { ADOPTION_NAMES = NAME_PROBE + 1, ADOPTION_WORDS_PER_PROBE = ADOPTION_NAMES + 8 };

// A name's distance is never negative, so the texts come after all the tables of names.
static void adoption_write(const struct adoption *adoption, struct adopted *adopted,
                           struct adoption_room room, const struct string texts[ADOPTED_TEXTS])
{
    const uint32_t start = (uint32_t *)adopted - room.catalog, tables = room.next;
    uint32_t places[ADOPTED_TEXTS];
    unsigned needs = 0;
    room.next += SCRIPT_LINE * ADOPTION_NAMES;
    for (size_t i = 0; i < ADOPTED_TEXTS; i++) {
        places[i] = adoption_write_text(&room, texts[i]);
        adopted->texts[i] = (places[i] - start) * sizeof(uint32_t);
    }
    for (unsigned i = 0; i < (adoption->line ? 1 : SCRIPT_LINE); i++) {
        const enum script_event event = adoption->line ? SCRIPT_LINE : (enum script_event)i;
        const uint32_t names = tables + i * ADOPTION_NAMES;
        uint32_t *table = room.catalog + names;
        uint8_t digits[SCRIPT_LINE_DIGITS];
        table[NAME_PROVIDER] = adoption_write_text(&room, adoption_provider(adoption)) - names;
        table[NAME_MODULE] = places[ADOPTED_MODULE] - names;
        table[NAME_FUNCTION] = places[ADOPTED_FUNCTION] - names;
        table[NAME_PROBE] =
            adoption_write_text(&room, adoption_probe_name(adoption, event, digits)) - names;
        struct catalog_entry entry =
            adoption_gather(adoption, event, room.catalog + room.next, room.end - room.next);
        entry.clause_count = min_u64(entry.clause_count, room.end - room.next);
        entry.clauses = room.next;
        entry.names = names;
        room.next += entry.clause_count;
        adopted->probes[i] = entry;
        needs |= entry.needs;
    }
    adopted->role = site_role_for(needs);
    adopted->is_followed =
        adopted->role != ROLE_NONE || adopted->events & (1U << SCRIPT_RETURN | 1U << SCRIPT_RAISE);
}

// Returns a function that is in no chain yet, or 0 if there is no room.
static uint32_t adoption_create(const struct adoption *adoption, uint64_t key, unsigned events,
                                uint32_t clause_count)
{
    const struct runtime_env *env = adoption->context->env;
    const struct script_identity *identity = &adoption->identity;
    const struct zone *zone = &env->zones[ZONE_ADOPTED];
    struct string texts[ADOPTED_TEXTS] = {identity->module, identity->function,
                                          identity->module_alias, identity->function_alias,
                                          identity->file};
    if (adoption->line)
        texts[ADOPTED_FUNCTION] = script_base_name(identity->file);
    for (size_t i = events ? ADOPTED_MODULE_ALIAS : 0; adoption->line && i < ADOPTED_TEXTS; i++)
        texts[i].length = 0;
    uint64_t words = SCRIPT_LINE * ADOPTION_WORDS_PER_PROBE + clause_count;
    for (size_t i = 0; i < ADOPTED_TEXTS; i++)
        words += adoption_words(texts[i]);
    const uint64_t size = align_up(sizeof(struct adopted) + words * sizeof(uint32_t), ADOPTED_UNIT);

    // This only hands out room. adoption_link() publishes what is written there.
    _Atomic uint32_t *used = &((struct adopted_head *)zone->start)->used;
    if (atomic_load_explicit(used, memory_order_relaxed) >= CACHE_FUNCTIONS)
        return 0;
    const uint64_t offset =
        sizeof(struct adopted_head) +
        (uint64_t)atomic_fetch_add_explicit(used, size / ADOPTED_UNIT, memory_order_relaxed) *
            ADOPTED_UNIT;
    if (offset + size > zone->size || !zone_has(zone, offset + size))
        return 0;
    struct adopted *adopted = (struct adopted *)(zone->start + offset);
    *adopted = (struct adopted){
        .key = key,
        .size = size,
        .rules = adoption->rules,
        .first_line = identity->first_line,
        .last_line = identity->last_line,
        .language = identity->language,
        .events = events,
    };
    uint32_t *catalog = (uint32_t *)env->zones[ZONE_CATALOG_ENTRIES].start;
    const uint32_t start = env->settings.adopted + offset / sizeof(uint32_t);
    adoption_write(adoption, adopted,
                   (struct adoption_room){catalog, start + sizeof *adopted / sizeof(uint32_t),
                                          start + size / sizeof(uint32_t)},
                   texts);
    return offset / ADOPTED_UNIT;
}

// Interning

// A function is released into its chain once it is complete, and searches acquire the chain.
static _Atomic uint32_t *adoption_chain(const struct context *context, uint64_t key)
{
    return &((struct adopted_head *)context->env->zones[ZONE_ADOPTED].start)
                ->chains[key % ADOPTED_CHAINS];
}

// Another process may have written it, so this one may have yet to map its end.
static uint32_t adoption_search(const struct context *context, uint32_t function, uint64_t key)
{
    const struct zone *zone = &context->env->zones[ZONE_ADOPTED];
    for (size_t i = 0; i < ADOPTED_LONGEST_CHAIN; i++) {
        const volatile struct adopted *adopted = adopted_at(context, function);
        if (!adopted)
            break;
        if (adopted->key == key)
            return zone_has(zone, (uint64_t)function * ADOPTED_UNIT + adopted->size) ? function : 0;
        function = adopted->next;
    }
    return 0;
}

static uint32_t adoption_link(const struct context *context, uint32_t function, uint64_t key)
{
    enum { ATTEMPTS = 1 << 10 };
    _Atomic uint32_t *chain = adoption_chain(context, key);
    uint32_t first = atomic_load_explicit(chain, memory_order_acquire);
    for (size_t i = 0; i < ATTEMPTS; i++) {
        const uint32_t rival = adoption_search(context, first, key);
        if (rival)
            return rival;
        ((struct adopted *)adopted_at(context, function))->next = first;
        if (atomic_compare_exchange_strong_explicit(chain, &first, function, memory_order_acq_rel,
                                                    memory_order_acquire))
            break;
    }
    return function;
}

// Fails, and counts that, if there is no room. A line is kept even if it has no probe, since it is
// in no cache.
static bool adoption_intern(const struct adoption *adoption, uint64_t key, uint32_t *function)
{
    struct context *context = adoption->context;
    unsigned events = 0;
    uint32_t clause_count = 0;
    *function = adoption_search(
        context, atomic_load_explicit(adoption_chain(context, key), memory_order_acquire), key);
    if (*function)
        return true;
    for (unsigned event = 0; event <= SCRIPT_LINE; event++) {
        const uint32_t count = adoption_gather(adoption, event, NULL, 0).clause_count;
        events |= (count > 0) << event;
        clause_count += count;
    }
    if (!events && !adoption->line)
        return true;
    const uint32_t created = adoption_create(adoption, key, events, clause_count);
    if (created)
        *function = adoption_link(context, created, key);
    else if (events)
        context_lose(context, LOSS_FUNCTION);
    return created;
}

static uint64_t adoption_mix(uint64_t hash, uint64_t word)
{
    return hash_word(hash_word(hash ^ word) + HASH_MULTIPLIER);
}

static uint64_t adoption_mix_text(uint64_t hash, struct string text)
{
    for (size_t at = 0; at < text.length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text.bytes + at, min_u64(text.length - at, sizeof word));
        hash = adoption_mix(hash, word);
    }
    return adoption_mix(hash, text.length);
}

__attribute__((noinline)) uint32_t script_adopt(struct context *context, uint64_t code,
                                                const struct script_identity *identity)
{
    const uint32_t rules = adoption_present_rules(context, identity->language);
    const struct string texts[] = {identity->module, identity->function, identity->module_alias,
                                   identity->function_alias, identity->file};
    uint64_t key = adoption_mix(rules, (uint64_t)identity->first_line << 32 | identity->last_line);
    uint32_t function;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = adoption_mix_text(key, texts[i]);
    if (!adoption_intern(&(struct adoption){context, *identity, rules, 0}, key, &function) ||
        !code || code >> ADDRESS_BITS)
        return function;
    const uint64_t word = cache_word(script_cache_key(code, identity->salt), function);
    atomic_store_explicit(cache_second(context, code), word, memory_order_seq_cst);
    atomic_store_explicit(cache_first(context, code), word, memory_order_seq_cst);
    if (adoption_present_rules(context, identity->language) != rules)
        script_cache_forget(context, code, identity->salt);
    return function;
}

static struct string adoption_kept_text(const struct context *context,
                                        const volatile struct adopted *adopted,
                                        enum adopted_text which)
{
    const struct zone *zone = &context->env->zones[ZONE_ADOPTED];
    const uint64_t own = (const uint8_t *)adopted - zone->start;
    const uint64_t end = min_u64(own + adopted->size, zone->size);
    const uint64_t start = min_u64(own + adopted->texts[which], end);
    const uint64_t room = zone_has(zone, end) ? min_u64(end - start, ADOPTED_TEXT_MOST) : 0;
    return (struct string){zone->start + start, strnlen((const char *)zone->start + start, room)};
}

static struct script_identity adoption_kept_identity(const struct context *context,
                                                     const volatile struct adopted *adopted)
{
    return (struct script_identity){
        .language = (enum script_language)(adopted->language % SCRIPT_LANGUAGES),
        .module = adoption_kept_text(context, adopted, ADOPTED_MODULE),
        .function = adoption_kept_text(context, adopted, ADOPTED_FUNCTION),
        .module_alias = adoption_kept_text(context, adopted, ADOPTED_MODULE_ALIAS),
        .function_alias = adoption_kept_text(context, adopted, ADOPTED_FUNCTION_ALIAS),
        .file = adoption_kept_text(context, adopted, ADOPTED_FILE),
        .first_line = adopted->first_line,
        .last_line = adopted->last_line,
    };
}

__attribute__((noinline)) uint32_t adopted_again(struct context *context, uint32_t function)
{
    const volatile struct adopted *adopted = adopted_at(context, function);
    if (!adopted)
        return 0;
    const struct script_identity identity = adoption_kept_identity(context, adopted);
    return script_adopt(context, 0, &identity);
}

static __attribute__((noinline)) uint32_t adoption_add_line(struct context *context,
                                                            const volatile struct adopted *adopted,
                                                            uint32_t line, uint64_t key)
{
    const struct adoption adoption = {context, adoption_kept_identity(context, adopted),
                                      adopted->rules, line};
    uint32_t found;
    adoption_intern(&adoption, key, &found);
    return found;
}

uint32_t adopted_line(struct context *context, uint32_t function, uint32_t line)
{
    const volatile struct adopted *adopted = adopted_at(context, function);
    if (!adopted || !(adopted->events & 1U << SCRIPT_LINE) || !line)
        return 0;
    const uint64_t key = adoption_mix(adopted->key, line);
    const uint32_t found =
        adoption_search(
            context, atomic_load_explicit(adoption_chain(context, key), memory_order_acquire), key)
            ?: adoption_add_line(context, adopted, line, key);
    const volatile struct adopted *own = adopted_at(context, found);
    return own && own->events ? found : 0;
}

unsigned script_function_events(const struct context *context, uint32_t function)
{
    const volatile struct adopted *adopted = adopted_at(context, function);
    return !adopted ? 0 : adopted->events | adopted->is_followed * (1U << SCRIPT_RETURN);
}
