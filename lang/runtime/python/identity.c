// Reads the names of a frame's function.
#include "lang/runtime/firing.h"
#include "lang/runtime/interpreters/reading.h"
#include "lang/runtime/objects/languages.h"
#include "lang/runtime/python/firing.h"

#include <string.h>

static bool python_read_all(void *context, uint64_t address, void *buffer, size_t size)
{
    return host_read(context, address, buffer, size);
}

static size_t python_read_some(void *context, uint64_t address, void *buffer, size_t size)
{
    return host_read(context, address, buffer, size) ? size : 0;
}

static struct object_reader python_reader(struct context *context)
{
    return (struct object_reader){script_runtimes_of(context),
                                  .memory = {python_read_some, context}};
}

__attribute__((noinline)) uint32_t python_decode_line(const struct python_firing *firing,
                                                      int64_t unit)
{
    struct script_walk walk = {
        .runtimes = script_runtimes_of(firing->context),
        .read = python_read_all,
        .context = firing->context,
    };
    const uint32_t line = python_line(&walk, firing->code, unit);
    return walk.has_failed ? 0 : line;
}

// Followed by a NUL. It is empty if the reference is to no string.
static struct string python_text(struct object_reader *reader, char room[PYTHON_NAME_ROOM],
                                 uint64_t reference)
{
    struct object_text text = {room, .capacity = PYTHON_NAME_ROOM - 1};
    const struct object string = object_load(reader, reference);
    if (string.kind != OBJECT_STRING || !object_append_string(reader, &string, &text))
        text.length = 0;
    room[text.length] = 0;
    return (struct string){(const uint8_t *)room, text.length};
}

__attribute__((noinline)) uint32_t python_adopt(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    struct object_reader reader = python_reader(firing->context);
    // The search for a name follows stale pointers, so no page is trusted to be there still.
    if (python_has_frame_objects(layout))
        __builtin_memset(context_buffer(firing->context, firing->context->env->settings.pages), 0,
                         firing->context->env->settings.pages.size);
    if (!PYTHON_EXTENDS(&reader, python_type_of(&reader, firing->code), "code"))
        return 0;
    const uint64_t salt = python_peek(firing, firing->frame + layout->frame_globals);
    const struct object globals = object_load(&reader, salt);
    const uint64_t name = python_has_frame_objects(layout)
                              ? python_qualified_name(&reader, firing->frame)
                              : python_peek(firing, firing->code + layout->code_name);
    char module[PYTHON_NAME_ROOM], function[PYTHON_NAME_ROOM], file[PYTHON_NAME_ROOM];
    const bool is_main = python_name_module(&reader, &globals, module);
    const struct string alias = {(const uint8_t *)PYTHON_MAIN, sizeof PYTHON_MAIN - 1};
    const struct script_identity identity = {
        .language = SCRIPT_PYTHON,
        .module = {(const uint8_t *)module, strnlen(module, sizeof module)},
        .function = python_text(&reader, function, name),
        .module_alias = string_slice(alias, 0, is_main ? alias.length : 0),
        .function_alias = string_slice(alias, 0, 0),
        .file = python_text(&reader, file, python_peek(firing, firing->code + layout->code_file)),
        .salt = salt,
    };
    return script_adopt(firing->context, firing->code, &identity);
}

// An ASCII string is its own UTF-8, and stays where it is for a script that keeps the address.
static uint64_t python_c_string(struct object_reader *reader, char room[PYTHON_NAME_ROOM],
                                uint64_t address)
{
    const struct object string = object_load(reader, address);
    if (string.data == address + reader->runtimes->python.ascii_size)
        return string.data;
    return __STDC_HOSTED__ ? 0 : (uintptr_t)python_text(reader, room, address).bytes;
}

// The interpreter's own probes give a function's bare name, which follows the file's in its code.
__attribute__((noinline)) void python_fire_static(const struct python_firing *firing, size_t first,
                                                  size_t count, int64_t unit)
{
    struct context *context = firing->context;
    struct object_reader reader = python_reader(context);
    const uint64_t names = firing->code + firing->layout->code_file;
    char file[PYTHON_NAME_ROOM], function[PYTHON_NAME_ROOM];
    context->values[VALUE_GIVEN] = python_c_string(&reader, file, python_peek(firing, names));
    context->values[VALUE_GIVEN + 1] =
        python_c_string(&reader, function, python_peek(firing, names + sizeof(uint64_t)));
    context->values[VALUE_GIVEN + 2] = python_decode_line(firing, unit);
    context->argument_places = firing_given_places();
    for (size_t i = first; i < first + count; i++)
        firing_run(context, context->site->probes[i], NEEDS_ENTRY);
}
