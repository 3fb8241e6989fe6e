// Hardware watchpoints, as in watch$target::config.limit:write and watch$target::0x4040a0:access4.
// What is longer than a word has a point for each of its words.
#include "probes/providers/providers.h"

#include "probes/context/globals.h"
#include "probes/module/contents.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), MOST_BYTES = 4 * WORD };

struct watched_object {
    uint64_t address, size;
    const struct type *type;        // or NULL
    const struct member *bit_field; // or NULL
};

static bool claims(const struct description *description)
{
    return provider_is_named(description->provider, "watch");
}

static bool is_wanted(const struct description *description, const struct loaded_module *loaded)
{
    uint64_t pid;
    return (!points_parse_number(description->provider + sizeof "watch" - 1, 10, &pid) ||
            pid == loaded->pid) &&
           search_module(loaded, description->module);
}

// `size` is 0 unless the name ends with one.
static bool parse_name(const char *name, bool *includes_reads, uint64_t *size, struct error *error)
{
    *includes_reads = string_starts_with(name, "access");
    const size_t length = *includes_reads                     ? strlen("access")
                          : string_starts_with(name, "write") ? strlen("write")
                                                              : 0;
    *size = 0;
    return !name[length] ||
           (length && points_parse_number(name + length, 10, size) && *size - 1 < WORD) ||
           error_set(error, "a watchpoint is named write or access, or as in write4 with a size of "
                            "up to 8; the processor cannot watch for reads alone");
}

static bool take_member(struct watched_object *object, const char *name, struct error *error)
{
    SCOPED_TEXT struct text type = {0};
    const struct member *member = type_find_member(object->type, name, &object->address);
    type_spell(object->type, &type);
    if (object->type->kind == TYPE_POINTER)
        return error_set(error,
                         "'%s' is behind a pointer, which can change; give its address, or "
                         "use watch in sonde shell",
                         name);
    if (!member)
        return error_set(error, "%s has no member '%s'", type.bytes, name);
    object->type = member->type;
    object->bit_field = member->bit_width ? member : NULL;
    return true;
}

static bool take_element(struct watched_object *object, char *digits, struct error *error)
{
    uint64_t index;
    if (!string_ends_with(digits, "]"))
        return error_set(error, "a [ is never closed");
    digits[strlen(digits) - 1] = '\0';
    if (object->type->kind != TYPE_ARRAY)
        return error_set(error,
                         "[%s] needs an array whose type is known; for what a pointer leads "
                         "to, give its address",
                         digits);
    if (!points_parse_number(digits, 10, &index) || index >= object->type->count)
        return error_set(error, "the array has %zu elements, so there is no [%s]",
                         object->type->count, digits);
    object->type = object->type->element;
    object->address += index * object->type->size;
    return true;
}

static bool follow_path(struct watched_object *object, const char *path, struct error *error)
{
    while (*path) {
        const size_t length = strcspn(path + 1, ".[");
        SCOPED_MEMORY char *step = strndup(path + 1, length);
        if (!(*path == '.' ? take_member(object, step, error) : take_element(object, step, error)))
            return false;
        path += 1 + length;
    }
    object->size = object->type->size;
    return true;
}

// A library reaches its exported variable through a word that the loader may not have set yet.
static bool find_address(const struct loaded_module *loaded, const char *name,
                         const struct target_value *value, uint64_t *address)
{
    const struct term *term = value->fragment_count == 1 ? value->fragments->term : NULL;
    if (!term || value->fragments->kind != FRAGMENT_IN_MEMORY)
        return false;
    *address = term->kind == TERM_CONSTANT ? term->value : 0;
    if (term->kind != TERM_LOAD || term->left->kind != TERM_CONSTANT)
        return *address != 0;
    loaded->memory.read(loaded->memory.context, term->left->value, address, sizeof *address);
    if (*address || !module_symbol(loaded->module, name, address))
        return *address != 0;
    *address += loaded->bias;
    return true;
}

static bool is_own(const struct loaded_module *loaded, const char *name, uint64_t address)
{
    uint64_t own;
    return module_symbol(loaded->module, name, &own) && own + loaded->bias == address;
}

// A library that is not named offers only what it exports, which spares reading its debug
// information. Go's names have dots in them, so each start of the path is tried.
static enum answer find_variable(const struct description *description,
                                 const struct loaded_module *loaded, struct arena *arena,
                                 struct watched_object *object, struct error *error)
{
    const bool is_named = loaded->is_executable || !pattern_is_wild(description->module);
    const struct probe_context context = {.modules = {loaded, 1}, .arena = arena};
    const char *path = description->function;
    struct error absence;
    for (size_t length = 0; path[length] && path[length] != '[';) {
        length += 1 + strcspn(path + length + 1, ".[");
        const char *name = arena_copy_substring(arena, path, length);
        struct target_value value;
        if ((!is_named && !module_mentions(loaded->module, name)) ||
            globals_find(&context, &(struct value_query){VALUE_GLOBAL, .name = name}, &value,
                         length == strcspn(path, ".[") ? error : &absence) != ANSWER_FOUND)
            continue;
        *object = (struct watched_object){.type = value.type};
        if (value.type->kind == TYPE_FUNCTION ||
            !find_address(loaded, name, &value, &object->address))
            return answer_for(error_set(error,
                                        "'%s' is no variable with one fixed address; sonde "
                                        "shell can watch one thread's own",
                                        name));
        if (!is_named &&
            !is_own(loaded, name, object->address)) // the executable has the one in use
            return ANSWER_USUAL;
        return answer_for(follow_path(object, path + length, error));
    }
    return ANSWER_USUAL;
}

// An atomic is a struct around its number.
static bool is_signed(const struct type *type)
{
    const struct member *only =
        type->kind == TYPE_STRUCT
            ? items_find(each, type->members, type->count, each->type->size == type->size)
            : NULL;
    return only ? is_signed(only->type) : type->is_signed && type->kind != TYPE_FLOAT;
}

static struct watched word_of(const struct watched_object *object, uint64_t offset)
{
    const struct member *bits = object->bit_field;
    const uint8_t size = min_u64(object->size - offset, WORD);
    const struct type *type = object->type && object->type->size == size ? object->type : NULL;
    struct watched word = {object->address + offset, size,        0, 8 * size,
                           type && is_signed(type),  .type = type};
    if (bits) {
        word.address += bits->bit_offset / 8;
        word.bit_offset = bits->bit_offset % 8;
        word.bit_width = bits->bit_width;
        word.size = (word.bit_offset + word.bit_width + 7) / 8;
    }
    return word;
}

static bool match(const struct query *query)
{
    const struct description *description = query->description;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct watched_object object = {.size = WORD};
    const bool is_address = isdigit((unsigned char)*description->function);
    bool includes_reads;
    uint64_t size;
    if (!*description->function || strpbrk(description->function, "*?"))
        return error_set(query->error, "name one variable or address, as in "
                                       "watch$target::config.limit:write");
    if (is_address && (!points_parse_number(description->function, 10, &object.address) ||
                       object.address > (UINT64_C(1) << ADDRESS_BITS) - MOST_BYTES))
        return error_set(query->error, "'%s' is no address of a process", description->function);
    if (!parse_name(description->name, &includes_reads, &size, query->error))
        return false;
    if (!is_wanted(description, query->loaded) || (is_address && !query->loaded->is_executable))
        return true;
    struct error cause;
    const enum answer answer =
        is_address ? ANSWER_FOUND
                   : find_variable(description, query->loaded, &arena, &object, &cause);
    if (answer != ANSWER_FOUND)
        return answer == ANSWER_USUAL || error_set(query->error, "%s", cause.text);
    object.size = size ? min_u64(size, object.size) : object.size;
    if (!object.size || object.size > MOST_BYTES)
        return error_set(query->error,
                         "%s has %" PRIu64 " bytes, and the processor can watch at most %d; name a "
                         "member or an element",
                         description->function, object.size, MOST_BYTES);
    for (uint64_t offset = 0; offset < object.size; offset += WORD) {
        struct point point = {POINT_WATCH,
                              "watch",
                              is_address ? "" : module_name(query->loaded->module),
                              description->function,
                              *description->name ? description->name : "write",
                              .per_process = true,
                              .watched = word_of(&object, offset)};
        point.watched.includes_reads = includes_reads;
        // The type of a symbol alone may be in the arena.
        if (point.watched.type && point.watched.type->kind == TYPE_ARRAY)
            point.watched.type = NULL;
        query->found(query->context, &point);
    }
    return true;
}

static void explain(const struct description *description, struct module_list modules,
                    struct text *text)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct watched_object object;
    struct error cause = {{0}};
    const struct loaded_module *first = vector_find(
        loaded, &modules,
        is_wanted(description, loaded) && (loaded->is_executable || *description->module));
    if (first)
        find_variable(description, first, &arena, &object, &cause);
    text_printf(text,
                "%s; name the module of a library's own variable, and add -Z if that will be "
                "loaded later",
                *cause.text ? cause.text : "there is no such variable");
}

const struct provider watch_provider = {.names = {"watch"},
                                        .place = PROVIDER_IN_FUNCTIONS,
                                        .claims = claims,
                                        .match = match,
                                        .explain = explain};
