// The values that have no parts: strings and numbers.
#include "lang/runtime/secrets.h"
#include "lang/runtime/walk_visit.h"

#include <string.h>

ALWAYS_INLINE void walk_add_text(struct walk_visit *visit, uint32_t count)
{
    struct walker *walker = visit->walker;
    const uint8_t *text = walker->stream + walker->used;
    walker->key_is_secret |= walker->secrets && secrets_match(walker->secrets, text, count);
    walk_add_bytes(visit, count);
}

enum walk_status walk_terminated(struct walk_visit *visit, uint64_t address, uint64_t size)
{
    struct walker *walker = visit->walker;
    uint8_t *text = walker->stream + walker->used;
    const uint64_t most =
        min_u64(max_u64(walker->table->limits.text, visit->node->most) + 1, walk_room(walker));
    const uint64_t wanted = min_u64(size, most);
    uint64_t length = 0;
    while (length < wanted) {
        const uint64_t at = address + length;
        const size_t piece = min_u64(min_u64(wanted - length, WALK_TEXT_PIECE + length),
                                     LEAST_PAGE_SIZE - at % LEAST_PAGE_SIZE);
        const enum walk_status status = walk_read(walker, at, text + length, piece);
        if (status && !length)
            return status;
        const size_t found = status ? 0 : strnlen((const char *)text + length, piece);
        length += found;
        if (found < piece) {
            visit->item->is_cut = status != WALK_OK;
            walk_add_text(visit, length);
            return WALK_OK;
        }
    }
    // The last character that was read only shows that there are more.
    visit->item->is_cut = length < size;
    walk_add_text(visit, length - (length && length < size));
    return WALK_OK;
}

enum walk_status walk_string(struct walk_visit *visit)
{
    visit->item->word = walk_load(visit, visit->address, sizeof(uint64_t));
    if (visit->failure)
        return visit->failure;
    return walk_terminated(visit, visit->item->word, UINT64_MAX) ? WALK_DANGLING : WALK_OK;
}

enum walk_status walk_text(struct walk_visit *visit)
{
    struct walker *walker = visit->walker;
    struct walk_item *item = visit->item;
    const uint64_t unit = visit->node->size, count = walk_ask(visit, WALK_COUNT, 0);
    const uint64_t data = count ? walk_ask(visit, WALK_DATA, 0) : 0;
    if (visit->failure || count >= WALK_ABSURD_COUNT)
        return visit->failure ? visit->failure : WALK_INVALID;
    const uint64_t size = min_u64(min_u64(count, walker->table->limits.text) * unit,
                                  align_down(walk_room(walker), unit));
    const enum walk_status status =
        size ? walk_read(walker, data, walker->stream + walker->used, size) : WALK_OK;
    item->word = status ? data : count;
    if (status)
        return status == WALK_UNREADABLE ? WALK_DANGLING : status;
    item->is_cut = size < count * unit;
    item->is_torn = count && (walk_has_changed(visit, WALK_COUNT, count) ||
                              walk_has_changed(visit, WALK_DATA, data));
    walk_add_text(visit, size);
    return WALK_OK;
}

enum walk_status walk_scalar(struct walk_visit *visit)
{
    struct walker *walker = visit->walker;
    const uint32_t size = visit->node->size;
    if (size <= sizeof(uint64_t)) {
        visit->item->word = walk_load(visit, visit->address, size);
        return visit->failure;
    }
    if (size > walk_room(walker))
        return WALK_LEFT_OUT;
    const enum walk_status status =
        walk_read(walker, visit->address, walker->stream + walker->used, size);
    walk_add_bytes(visit, size);
    return status;
}
