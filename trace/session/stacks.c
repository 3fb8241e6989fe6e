#include "trace/session/stacks.h"

#include "lang/runtime/interpreters/walk.h"
#include "trace/session/private.h"

struct symbolizer *session_symbolizer(struct session *session)
{
    return session->symbolizer;
}

enum stack_end session_walk_stack(struct session *session, pid_t pid,
                                  const struct registers *registers, struct memory_reader memory,
                                  size_t most, stack_frame_vector *frames)
{
    return unwinding_walk(&session->tracer, pid, registers, memory, most, frames);
}

uint64_t session_locate(struct session *session, pid_t pid, uint64_t address)
{
    struct process *process = process_find(&session->tracer, pid);
    if (!process)
        return frame_loose(0, address);
    const struct unwinder unwinder = unwinder_of(process, NULL);
    return unwind_locate(&unwinder, address);
}

static uint64_t add_name(struct symbolizer *symbolizer, const struct script_name *name,
                         unsigned line)
{
    SCOPED_TEXT struct text function = {0}, file = {0};
    text_append(&function, name->function, name->function_length);
    text_append(&file, name->file, name->file_length);
    return symbolizer_add_script_frame(symbolizer, text_string(&function), text_string(&file),
                                       line);
}

// Returns the symbolizer's own word for the frame, or 0.
static uint64_t name_frame(struct symbolizer *symbolizer, const struct script_names *names,
                           uint64_t word)
{
    struct script_name name;
    const uint32_t slot = script_word_name(word);
    if (slot == SCRIPT_UNREADABLE)
        return symbolizer_add_script_frame(symbolizer, "[unreadable script frame]", NULL, 0);
    if (slot == SCRIPT_NAMES_FULL)
        return symbolizer_add_script_frame(symbolizer, "[too many script names]", NULL, 0);
    if (!names || !script_names_get(names, slot, &name))
        return 0;
    return add_name(symbolizer, &name, script_word_line(word));
}

uint64_t stacks_name_script_frame(void *context, uint64_t word)
{
    struct session *session = context;
    return name_frame(session->symbolizer,
                      session->tracer.engine ? engine_script_names(session->tracer.engine) : NULL,
                      word);
}

static bool read_all(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct memory_reader *memory = context;
    return memory->read(memory->context, address, buffer, size) == size;
}

static void collect(struct symbolizer *symbolizer, struct script_walk *walk, size_t before,
                    script_frame_vector *frames)
{
    for (size_t i = 0; i < walk->count; i++)
        vector_push(frames,
                    {name_frame(symbolizer, walk->names, walk->words[i]), before, walk->frames[i]});
    walk->capacity -= walk->count;
    walk->count = 0;
}

void session_walk_scripts(struct session *session, pid_t pid, const struct registers *registers,
                          struct memory_reader memory, size_t most, script_frame_vector *frames)
{
    struct process *process = process_find(&session->tracer, pid);
    if (!process || !script_runtimes_any(scripts_of(process)))
        return;
    struct symbolizer *symbolizer = session->symbolizer;
    const struct unwinder unwinder = unwinder_of(process, &memory);
    SCOPED_MEMORY struct script_names *names = memory_zeroed(sizeof *names);
    SCOPED_MEMORY uint64_t *words = memory_resize(NULL, STACK_MOST_FRAMES, sizeof *words);
    SCOPED_MEMORY struct object_frame *found =
        memory_resize(NULL, STACK_MOST_FRAMES, sizeof *found);
    const uint64_t thread_pointer = registers->thread_pointer;
    struct script_walk walk = {
        scripts_of(process),          names, NULL, read_all, &memory, thread_pointer, words, found,
        .capacity = STACK_MOST_FRAMES};
    struct unwind_cursor cursor;
    enum stack_end end;
    unwind_begin(&cursor, &unwinder, registers->general, registers->pc, false);
    size_t native = 0;
    for (bool has_more = true; has_more; native++) {
        if (native == most)
            return;
        has_more = script_walk_step(&walk, &cursor, &end);
        collect(symbolizer, &walk, native, frames);
    }
    script_walk_finish(&walk);
    collect(symbolizer, &walk, native, frames);
    if (walk.is_cut)
        vector_push(frames, {frame_mark(STACK_CUT), .before = vector_last(frames).before});
}

uint64_t session_name_script_frame(struct session *session, const struct object_reader *reader,
                                   const struct object_frame *frame)
{
    // Only Lua's names need the table, for its hints.
    SCOPED_MEMORY struct script_names *names = frame->is_lua ? memory_zeroed(sizeof *names) : NULL;
    struct memory_reader memory = reader->memory;
    struct script_walk walk = {reader->runtimes, names, .read = read_all, .context = &memory};
    const uint32_t line = (frame->is_lua ? lua_name_frame : python_name_frame)(&walk, frame);
    return walk.has_failed
               ? name_frame(session->symbolizer, NULL, script_word(SCRIPT_UNREADABLE, 0))
               : add_name(session->symbolizer, &walk.name, line);
}

struct script_runtimes session_script_runtimes(struct session *session, pid_t pid)
{
    struct process *process = process_find(&session->tracer, pid);
    return process ? *scripts_of(process) : (struct script_runtimes){0};
}

void session_prepare_scripts(struct session *session, pid_t pid)
{
    const struct script_runtimes runtimes = session_script_runtimes(session, pid);
    if (script_runtimes_any(&runtimes))
        session_locate(session, pid, 0);
}
