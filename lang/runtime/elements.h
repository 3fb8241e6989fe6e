// The hash table of associative arrays and self-> variables, which all processes share.
//
// A bucket is one word: a version, and the handle of an element or of a short list of them. Neither
// is changed in place. A writer builds new ones, swaps the bucket, and frees the old at once. So a
// reader may be looking at freed memory, and believes what it saw only if the bucket is unchanged
// afterwards. No thread waits for another, wherever that one is stopped. The swap releases the new
// contents, and a look acquires them.
#pragma once

#include "lang/runtime/tuples.h"

// An attempt fails only because another thread's succeeded.
enum { ELEMENT_LIST_LENGTH = 16, ELEMENT_ATTEMPTS = 1 << 16 };

struct element_search {
    uint64_t identity; // the variable, and above it the thread that owns it, if one does
    struct tuple key;
    _Atomic uint64_t *bucket;

    // What element_look() saw.
    uint64_t seen;
    uint32_t others[ELEMENT_LIST_LENGTH], other_count;
    uint32_t found;       // 0 if the key is not there
    const uint8_t *value; // of what was found
    uint32_t value_size;
};

struct new_element {
    uint32_t handle; // 0 for none
    uint8_t *value;
    uint64_t size; // of the whole element
};

// Sets up a search, and looks once.
void element_search(const struct context *context, struct element_search *search, uint64_t variable,
                    struct tuple key);
void element_look(const struct context *context, struct element_search *search);
// Whether all that has been read since the last look is true.
bool element_is_current(const struct element_search *search);

// The caller fills in the value. Gives none, and counts that, if there is no room.
struct new_element element_make(const struct context *context, const struct element_search *search,
                                uint64_t value_size);
void element_discard(const struct context *context, struct new_element element);
// Puts the element, or none, in place of what was found. Returns false, having changed nothing, if
// the last look is out of date.
bool element_replace(const struct context *context, const struct element_search *search,
                     struct new_element element);

// Frees the self-> elements of threads that have ended.
void elements_sweep(const struct context *context, bool (*is_alive)(void *closure, uint32_t owner),
                    void *closure);
