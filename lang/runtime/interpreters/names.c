// An entry is finished before a slot is made to point to it, and neither changes afterwards. So
// slots are released and acquired, and `used`, which only hands out room, is relaxed.
#include "lang/runtime/interpreters/names.h"

#include "lang/abi/abi.h"

#include <string.h>

enum { NAME_HEAD = offsetof(struct script_name, function), NAME_MOST_PROBES = 128 };

static uint64_t names_hash(uint64_t hash, const char *text, size_t length)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        __builtin_memcpy(&word, text + at, sizeof word);
        hash = hash_word(hash ^ word);
    }
    uint64_t rest = length;
    for (; at < length; at++)
        rest = rest << 8 | (uint8_t)text[at];
    return hash_word(hash ^ rest);
}

static size_t names_entry_size(const struct script_name *name)
{
    return (size_t)NAME_HEAD + name->function_length + name->file_length;
}

static bool names_have_bytes(const struct script_names *names, const struct zone *zone,
                             uint64_t offset, size_t size)
{
    return offset <= SCRIPT_NAME_BYTES - size &&
           (!zone || zone_reaches(zone, names->bytes + offset + size));
}

static bool names_entry_is(const struct script_names *names, const struct zone *zone,
                           uint32_t handle, const struct script_name *name)
{
    const size_t front = NAME_HEAD + name->function_length, offset = handle - 1;
    return names_have_bytes(names, zone, offset, names_entry_size(name)) &&
           memcmp(names->bytes + offset, name, front) == 0 &&
           memcmp(names->bytes + offset + front, name->file, name->file_length) == 0;
}

// Returns what a slot would hold, or 0.
static uint32_t names_add_entry(struct script_names *names, const struct zone *zone,
                                const struct script_name *name)
{
    const size_t front = NAME_HEAD + name->function_length, size = names_entry_size(name);
    const uint64_t offset = atomic_fetch_add_explicit(&names->used, size, memory_order_relaxed);
    if (!names_have_bytes(names, zone, offset, size))
        return 0;
    memcpy(names->bytes + offset, name, front);
    memcpy(names->bytes + offset + front, name->file, name->file_length);
    return offset + 1;
}

uint32_t script_names_intern(struct script_names *names, const struct zone *zone,
                             const struct script_name *name)
{
    const uint64_t hash = names_hash(names_hash(0, name->function, name->function_length),
                                     name->file, name->file_length);
    uint32_t added = 0;
    for (unsigned probe = 0; probe < NAME_MOST_PROBES; probe++) {
        const uint32_t slot = (hash + probe) % SCRIPT_NAME_SLOTS;
        uint32_t handle = atomic_load_explicit(&names->slots[slot], memory_order_acquire);
        if (!handle) {
            added = added ? added : names_add_entry(names, zone, name);
            if (!added)
                break;
            if (atomic_compare_exchange_strong_explicit(&names->slots[slot], &handle, added,
                                                        memory_order_acq_rel, memory_order_acquire))
                return slot;
        }
        if (names_entry_is(names, zone, handle, name))
            return slot;
    }
    return SCRIPT_NAMES_FULL;
}

bool script_names_get(const struct script_names *names, uint32_t slot, struct script_name *name)
{
    if (slot >= SCRIPT_NAME_SLOTS)
        return false;
    const size_t offset = atomic_load_explicit(&names->slots[slot], memory_order_acquire) - 1U;
    if (offset > SCRIPT_NAME_BYTES - NAME_HEAD)
        return false;
    memcpy(name, names->bytes + offset, NAME_HEAD);
    if (name->function_length > SCRIPT_FUNCTION_SIZE || name->file_length > SCRIPT_FILE_SIZE ||
        offset + names_entry_size(name) > SCRIPT_NAME_BYTES)
        return false;
    const uint8_t *text = names->bytes + offset + NAME_HEAD;
    memcpy(name->function, text, name->function_length);
    memcpy(name->file, text + name->function_length, name->file_length);
    return true;
}
