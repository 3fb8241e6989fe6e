#include "lang/runtime/elements.h"

#define ELEMENT_IS_LIST (UINT32_C(1) << 31)
#define ELEMENT_LIST_SIZE (ELEMENT_LIST_LENGTH * sizeof(uint32_t))

struct element {
    volatile uint64_t identity;
    volatile uint32_t key_words, value_size;
    uint64_t words[]; // the key, then the value
};

static uint64_t element_size(uint64_t key_words, uint64_t value_size)
{
    return sizeof(struct element) + key_words * sizeof(uint64_t) + value_size;
}

static uint32_t element_owner(uint64_t identity)
{
    return identity >> 32;
}

// Returns how many handles a bucket holds.
static size_t element_handles(const struct runtime_env *env, uint32_t bucket, uint32_t *handles)
{
    if (!(bucket & ELEMENT_IS_LIST)) {
        handles[0] = bucket;
        return bucket != 0;
    }
    const volatile uint32_t *list =
        pool_at(&env->element_lists, bucket & ~ELEMENT_IS_LIST, ELEMENT_LIST_SIZE);
    size_t count = 0;
    while (list && count < ELEMENT_LIST_LENGTH && (handles[count] = list[count]))
        count++;
    return count;
}

static bool element_match(const struct pool *pool, struct element_search *search, uint32_t handle)
{
    const struct element *element = pool_at(pool, handle, element_size(search->key.count, 0));
    if (!element || element->identity != search->identity ||
        element->key_words != search->key.count || !tuple_equals(search->key, element->words))
        return false;
    const uint32_t value_size = element->value_size;
    if (!pool_at(pool, handle, element_size(search->key.count, value_size)))
        return false;
    search->found = handle;
    search->value = (const uint8_t *)(element->words + search->key.count);
    search->value_size = value_size;
    return true;
}

void element_look(const struct context *context, struct element_search *search)
{
    search->seen = atomic_load_explicit(search->bucket, memory_order_acquire);
    search->found = search->value_size = search->other_count = 0;
    search->value = (const uint8_t *)"";
    uint32_t handles[ELEMENT_LIST_LENGTH];
    const size_t count = element_handles(context->env, (uint32_t)search->seen, handles);
    for (size_t i = 0; i < count; i++)
        if (search->found || !element_match(&context->env->elements, search, handles[i]))
            search->others[search->other_count++] = handles[i];
}

void element_search(const struct context *context, struct element_search *search, uint64_t variable,
                    struct tuple key)
{
    const struct runtime_env *env = context->env;
    const uint64_t owner = variable & VARIABLE_PER_THREAD ? context->block->owner : 0;
    search->identity = owner << 32 | variable;
    search->key = key;
    const uint32_t hash = hash_word(tuple_hash(key, search->identity));
    search->bucket = &env->element_buckets[(uint64_t)hash * env->settings.element_buckets >> 32];
    if (!zone_reaches(&env->zones[ZONE_VARIABLES], search->bucket + 1))
        search->bucket = &context->block->no_bucket;
    element_look(context, search);
}

// The fence keeps the reads of the element before the second look at its bucket.
bool element_is_current(const struct element_search *search)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(search->bucket, memory_order_relaxed) == search->seen;
}

// A replacement comes from the thread's spares or the pool's reserve, so that the keys in a full
// table can still be updated.
struct new_element element_make(const struct context *context, const struct element_search *search,
                                uint64_t value_size)
{
    const struct pool *pool = &context->env->elements;
    const uint64_t size = element_size(search->key.count, min_u64(value_size, pool->zone.size));
    uint32_t handle = 0;
    if (search->found) {
        handle = context->block->spare_elements[pool_class(size)];
        context->block->spare_elements[pool_class(size)] = 0;
    }
    if (!handle && search->bucket != &context->block->no_bucket)
        handle = pool_take(pool, size, search->found != 0);
    struct element *element = pool_at(pool, handle, size);
    if (!element) {
        context_lose(context, LOSS_VARIABLE);
        return (struct new_element){0};
    }
    element->identity = search->identity;
    element->key_words = search->key.count;
    element->value_size = value_size;
    tuple_copy(search->key, element->words);
    return (struct new_element){handle, (uint8_t *)(element->words + search->key.count), size};
}

void element_discard(const struct context *context, struct new_element element)
{
    volatile uint32_t *spare = &context->block->spare_elements[pool_class(element.size)];
    if (*spare)
        pool_give(&context->env->elements, element.handle, element.size);
    else
        *spare = element.handle;
}

// Makes what a bucket holds for the other elements and `added`. Fails if they are too many.
static bool element_gather(const struct pool *lists, const struct element_search *search,
                           uint32_t added, uint32_t *bucket)
{
    const size_t count = search->other_count + (added != 0);
    if (count <= 1) {
        *bucket = search->other_count ? search->others[0] : added;
        return true;
    }
    const uint32_t handle =
        count <= ELEMENT_LIST_LENGTH ? pool_take(lists, ELEMENT_LIST_SIZE, false) : 0;
    volatile uint32_t *list = pool_at(lists, handle, ELEMENT_LIST_SIZE);
    if (!list)
        return false;
    for (size_t i = 0; i < ELEMENT_LIST_LENGTH; i++)
        list[i] = i < search->other_count ? search->others[i] : i < count ? added : 0;
    *bucket = handle | ELEMENT_IS_LIST;
    return true;
}

static void element_free_list(const struct pool *lists, uint32_t bucket)
{
    if (bucket & ELEMENT_IS_LIST)
        pool_give(lists, bucket & ~ELEMENT_IS_LIST, ELEMENT_LIST_SIZE);
}

static void element_retire(const struct context *context, const struct element_search *search,
                           struct new_element successor)
{
    const uint64_t size = search->found ? element_size(search->key.count, search->value_size) : 0;
    if (element_owner(search->identity))
        context->block->owned_bytes += successor.size - size;
    if (search->found && successor.handle)
        element_discard(context, (struct new_element){.handle = search->found, .size = size});
    else if (search->found)
        pool_give(&context->env->elements, search->found, size);
}

bool element_replace(const struct context *context, const struct element_search *search,
                     struct new_element element)
{
    if (!search->found && !element.handle)
        return element_is_current(search);
    const struct pool *lists = &context->env->element_lists;
    uint32_t contents = 0;
    if (!element_gather(lists, search, element.handle, &contents)) {
        if (!element_is_current(search))
            return false;
        element_discard(context, element);
        context_lose(context, LOSS_VARIABLE);
        return true;
    }
    uint64_t expected = search->seen;
    const bool swapped = atomic_compare_exchange_strong_explicit(
        search->bucket, &expected, versioned_handle(expected, contents), memory_order_acq_rel,
        memory_order_relaxed);
    // What was replaced is now written over. A reader that sees that must also see the swap, and
    // a swap does not by itself keep later stores behind it.
    atomic_thread_fence(memory_order_release);
    element_free_list(lists, swapped ? (uint32_t)search->seen : contents);
    if (swapped)
        element_retire(context, search, element);
    return swapped;
}

// One that a racing thread's change makes it miss is left for the next sweep.
static void element_remove(const struct context *context, _Atomic uint64_t *bucket, uint32_t handle,
                           uint64_t identity)
{
    const struct pool *pool = &context->env->elements;
    const struct element *element = pool_at(pool, handle, sizeof *element);
    struct element_search search = {
        .identity = identity, .key = {element->words, element->key_words}, .bucket = bucket};
    if (!pool_at(pool, handle, element_size(search.key.count, 0)))
        return;
    element_look(context, &search);
    element_replace(context, &search, (struct new_element){0});
}

void elements_sweep(const struct context *context, bool (*is_alive)(void *closure, uint32_t owner),
                    void *closure)
{
    const struct runtime_env *env = context->env;
    for (size_t i = 0; i < env->settings.element_buckets; i++) {
        _Atomic uint64_t *bucket = &env->element_buckets[i];
        uint32_t handles[ELEMENT_LIST_LENGTH];
        const size_t count = element_handles(
            env, (uint32_t)atomic_load_explicit(bucket, memory_order_acquire), handles);
        for (size_t j = 0; j < count; j++) {
            const struct element *element = pool_at(&env->elements, handles[j], sizeof *element);
            const uint64_t identity = element ? element->identity : 0;
            if (element_owner(identity) && !is_alive(closure, element_owner(identity)))
                element_remove(context, bucket, handles[j], identity);
        }
    }
}
