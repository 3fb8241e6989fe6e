#include "base/page_cache.h"

#include <string.h>

// When it has this many it starts afresh.
enum { MOST_PAGES = 16 << 10 };

void page_cache_deinit(struct page_cache *cache)
{
    map_deinit(&cache->pages);
    arena_deinit(&cache->arena);
    *cache = (struct page_cache){.source = cache->source};
}

static const uint8_t *find_page(struct page_cache *cache, uint64_t address)
{
    uint8_t *page = map_get(&cache->pages, address), bytes[LEAST_PAGE_SIZE];
    if (page || cache->source.read(cache->source.context, address, bytes, LEAST_PAGE_SIZE) !=
                    LEAST_PAGE_SIZE)
        return page;
    if (cache->pages.count == MOST_PAGES)
        page_cache_deinit(cache);
    page = arena_copy(&cache->arena, bytes, LEAST_PAGE_SIZE);
    map_put(&cache->pages, address, page);
    return page;
}

static const uint8_t *page_at(struct page_cache *cache, uint64_t address)
{
    if (!cache->last || cache->last_address != address) {
        cache->last = find_page(cache, address);
        cache->last_address = address;
    }
    return cache->last;
}

static size_t read_cached(void *cache, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (const uint8_t *page;
         done < size && (page = page_at(cache, align_down(address, LEAST_PAGE_SIZE)));) {
        const size_t piece = min_u64(size - done, LEAST_PAGE_SIZE - address % LEAST_PAGE_SIZE);
        memcpy((uint8_t *)buffer + done, page + address % LEAST_PAGE_SIZE, piece);
        address += piece;
        done += piece;
    }
    return done;
}

struct memory_reader page_cache_reader(struct page_cache *cache)
{
    return (struct memory_reader){read_cached, cache};
}
