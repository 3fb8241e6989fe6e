// A snapshot with what has been worked out about it: its process's modules, and its frames.
#pragma once

#include "base/map.h"
#include "probes/context/locals.h"
#include "shell/inspect/history.h"
#include "shell/inspect/thread_snapshot.h"
#include "trace/session/stacks.h"
#include "values/value.h"

// A call of a function, or of an inlined copy of one.
struct call_frame {
    size_t depth; // of the machine's frame that it is in; only 0 has all of its registers
    struct registers registers;
    uint64_t known;                     // a bit for each enum ureg that has its value in this frame
    const struct loaded_module *loaded; // of the point, or NULL
    struct point point;                 // its `function` is NULL if none is known
    const char *name;                   // raw text, as are the next two
    const char *file, *directory;
    int line;
    bool is_inlined, is_described; // by debug information
};

struct frame_context {
    struct session *session;
    struct program *program;
    struct thread_snapshot *snapshot; // NULL if no thread is stopped
    struct value_memory memory;
    struct module_map module_map;
    struct arena arena;
    struct history *history; // NULL until a command uses the context
    bool is_in_history;      // a past value's type may be in the arena, which must then last

    struct point probed; // the snapshot's probe; its `provider` is NULL if that is not known
    const struct loaded_module *probed_module;
    const struct target_value *result; // after `finish`; its type is NULL without debug information

    VECTOR(struct call_frame) frames; // just those of depth 0, until it is unwound
    script_frame_vector scripts;      // see script_frames.h
    bool is_unwound, has_scripts;
    enum stack_end end;
    size_t selected;
    size_t selected_script; // plus 1; or 0 for the native one, or at a script's probe its frame
    struct script_runtimes runtimes;
    unsigned entry_value_depth; // how many callers are being asked what they passed
};

// The points of the probes that have been met, which are slow to find.
struct point_cache {
    struct map points; // by the probe's names
    struct arena arena;
};

struct placed_point {
    struct module *module; // or NULL
    struct point point;
    const struct placed_point *next;
};

const struct placed_point *point_cache_find(struct point_cache *cache,
                                            const struct module_map *module_map,
                                            const struct probe *probe);

// The snapshot is borrowed, and may be NULL.
struct frame_context *frame_context_create(struct session *session, struct program *program,
                                           struct point_cache *cache,
                                           struct thread_snapshot *snapshot);
void frame_context_destroy(struct frame_context *context);

// Memory without sonde's patches. The first returns how many bytes it read.
size_t frame_context_read(struct frame_context *context, uint64_t address, void *buffer,
                          size_t size);
// These two return false.
bool frame_context_explain_unread(const struct frame_context *context, uint64_t address,
                                  struct error *error);
bool frame_context_explain_no_thread(struct error *error);
// The one function of that name, or NULL.
const struct function *frame_context_find_function(struct frame_context *context, const char *name,
                                                   const struct loaded_module **loaded);

// frames.c

// Works out the frames of depth 0 afresh, from the snapshot's registers.
void frame_context_reset_frames(struct frame_context *context);
void frame_context_unwind(struct frame_context *context);
// Unwinds if the innermost frame may have lost an argument that its caller still has.
void frame_context_unwind_if_needed(struct frame_context *context);
// The selected one, or NULL if no thread is stopped. Unwinding moves it.
const struct call_frame *frame_context_frame(const struct frame_context *context);
// The frame may be NULL.
struct probe_context frame_context_probe(struct frame_context *context,
                                         const struct call_frame *frame);
// The frame's arguments and variables. Fails if it has no debug information.
bool frame_context_locals(struct frame_context *context, const struct call_frame *frame,
                          local_vector *locals);
// Where the frame's raw arguments are.
enum convention frame_context_convention(const struct frame_context *context,
                                         const struct call_frame *frame);
bool frame_context_is_returning(const struct frame_context *context,
                                const struct call_frame *frame);

// The part of a value that starts at the offset. The frame is NULL if no thread is stopped.
struct value frame_fetch_value(struct frame_context *context, const struct call_frame *frame,
                               const struct target_value *whole, uint64_t offset,
                               const struct type *type);
// Works out a term. With GAP_UNREAD, the word is the address that could not be read.
enum gap frame_evaluate_term(struct frame_context *context, const struct call_frame *frame,
                             const struct term *term, uint64_t *word);
