// Every function of these names is probed, in every module. Those that the process does not use
// cost nothing, and the runtime sees to it that one which calls another counts once.
#include "cli/heap/allocators.h"

#include "cli/calls/pick.h"

// Functions whose arguments mean the same.
struct family {
    const char *probe, *body;
    const char *const *names;     // which may also have any of the prefixes
    const char *const *operators; // of C++, mangled; or NULL
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"
#define FORMS(stem) stem, stem NOTHROW, stem ALIGNED, stem ALIGNED NOTHROW
#define SIZED_FORMS(stem) stem "m", stem "m" ALIGNED

// Another thread may be given a block's address before the call that released it has returned. So
// a free is taken at its entry, and that is also when a block that may move is set aside.
#define SETTLE(is_gone) "__heap_settle(entry(arg0), entry(__heap_set_aside(arg0)), " is_gone "); "

static const struct family families[] = {
    {"return", "__heap_add(arg1, entry(arg0));", NAMES("malloc", "valloc", "pvalloc", "mallocx"),
     NAMES(FORMS("_Znwm"), FORMS("_Znam"))},
    {"return", "__heap_add(arg1, entry(arg0 * arg1));", NAMES("calloc"), NULL},
    {"return", "__heap_add(arg1, entry(arg1));", NAMES("memalign", "aligned_alloc"), NULL},
    {"return", "if ((int)arg1 == 0) { __heap_add(*(int64_t *)entry(arg0), entry(arg2)); }",
     NAMES("posix_memalign"), NULL},
    // NULL means failure, unless no bytes were asked for.
    {"return", SETTLE("arg1 || entry(!arg1)") "__heap_add(arg1, entry(arg1));",
     NAMES("realloc", "rallocx"), NULL},
    {"return", SETTLE("arg1 || entry(!arg1 || !arg2)") "__heap_add(arg1, entry(arg1 * arg2));",
     NAMES("reallocarray"), NULL},
    // It resizes in place, to between arg1 and arg1 + arg2 bytes, and returns the size there is.
    {"return",
     "this->fits = (uint64_t)arg1 >= entry((uint64_t)arg1); " SETTLE(
         "this->fits") "if (this->fits) { __heap_add(entry(arg0), "
                       "(uint64_t)(arg1 - entry(arg1)) < entry((uint64_t)arg2) "
                       "? arg1 : entry(arg1 + arg2)); }",
     NAMES("xallocx"), NULL},
    {"entry", "__heap_remove(arg0);",
     NAMES("free", "cfree", "free_sized", "free_aligned_sized", "dallocx", "sdallocx"),
     NAMES(FORMS("_ZdlPv"), FORMS("_ZdaPv"), SIZED_FORMS("_ZdlPv"), SIZED_FORMS("_ZdaPv"))},
};

// jemalloc's in a static build and in Rust's, and tcmalloc's.
static const char *const prefixes[] = {"", "je_", "_rjem_", "tc_"};

static bool note_found(void *is_found, const struct sight *sight)
{
    (void)sight;
    return *(bool *)is_found = true;
}

static bool has_function(struct session *session, const char *prefix, const char *name)
{
    SCOPED_TEXT struct text function = {0};
    bool is_found = false;
    text_printf(&function, "%s%s", prefix, name);
    pick_each_function(&(struct pick){function.bytes, "", function.bytes, NULL}, session,
                       note_found, &is_found);
    return is_found;
}

bool allocators_are_present(struct session *session)
{
    for (const char *const *name = families[0].names; *name; name++)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (has_function(session, prefixes[i], *name))
                return true;
    return false;
}

static void write_descriptions(struct text *script, const char *prefix, const char *const *names,
                               const char *probe)
{
    for (; names && *names; names++)
        text_printf(script, "pid$target::%s%s:%s,\n", prefix, *names, probe);
}

void allocators_write_clauses(struct text *script)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            write_descriptions(script, prefixes[i], family->names, family->probe);
        write_descriptions(script, "", family->operators, family->probe);
        text_truncate(script, script->length - (sizeof ",\n" - 1));
        text_printf(script, "\n{ %s }\n", family->body);
    }
}
