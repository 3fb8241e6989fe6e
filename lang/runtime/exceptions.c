#include "lang/runtime/exceptions.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/trees.h"

#include <string.h>

enum note_state {
    NOTE_PENDING,   // `height` is where a Go panic began
    NOTE_UNWINDING, // it unwinds the calls below `height`
    NOTE_FATAL,     // it ends the process
};

// A piece of the pool of frames. A call's notes are a list, the newest first, in a slot of the
// table of frames. Only Go can give a call more than one.
struct note {
    volatile uint32_t older;
    volatile uint32_t length;
    volatile uint64_t height;
    volatile uint8_t state;
    uint8_t name[];
};

enum {
    NOTES_MOST = 1024,
    UNWIND_HANDLER_FRAME = 3 * sizeof(uint64_t), // private_2, in a struct _Unwind_Exception
};

static uint64_t notes_key(const struct context *context, const struct open_call *call)
{
    return NOTES_KEY | open_call_handle(context, call);
}

static struct note *note_at(const struct context *context, uint32_t handle)
{
    return pool_at(&context->env->frames, handle, sizeof(struct note));
}

// The call's newest, or NULL.
static struct note *notes_peek(const struct context *context, const struct open_call *call)
{
    const struct frame_slot *slot =
        call && call->has_notes ? frames_find_slot(context, notes_key(context, call)) : NULL;
    return slot ? note_at(context, slot->open) : NULL;
}

// Unlinks that one. Returns its handle, or 0.
static uint32_t notes_pop(const struct context *context, struct open_call *call)
{
    const uint64_t key = notes_key(context, call);
    struct frame_slot *slot = frames_find_slot(context, key);
    const uint32_t handle = slot ? slot->open : 0;
    const struct note *note = note_at(context, handle);
    call->has_notes = note && note->older;
    if (slot) {
        slot->open = note ? note->older : 0;
        frames_settle_slot(slot, key, 0);
    }
    return note ? handle : 0;
}

static void note_free(const struct context *context, uint32_t handle)
{
    const struct note *note = note_at(context, handle);
    const uint64_t size = note ? sizeof *note + note->length : 0;
    if (note && pool_at(&context->env->frames, handle, size))
        pool_give(&context->env->frames, handle, size);
}

static void notes_drop(const struct context *context, struct open_call *call)
{
    for (size_t i = 0; call->has_notes && i < NOTES_MOST; i++)
        note_free(context, notes_pop(context, call));
}

// If there is no room, the call's older notes go too, so that none is taken for the newest.
static void notes_push(const struct context *context, struct open_call *call, uint32_t handle)
{
    struct note *note = note_at(context, handle);
    struct frame_slot *slot = note ? frames_slot_for(context, notes_key(context, call)) : NULL;
    if (!slot) {
        note_free(context, handle);
        notes_drop(context, call);
        return;
    }
    note->older = slot->open;
    slot->open = handle;
    call->has_notes = true;
}

// The arguments of the hooked function.
static uint64_t exceptions_argument(const struct context *context, unsigned number)
{
    return context->values[machine_argument_places(context->site->convention, false)[number]];
}

static void exceptions_read_name(struct context *context, struct string_writer *writer)
{
    const struct site *site = context->site;
    const uint64_t first = exceptions_argument(context, 0);
    if (site->kind == HOOK_LANDING)
        payload_name_thrown(writer, exceptions_argument(context, 2));
    else if (site->kind == HOOK_BEGIN_CATCH)
        payload_name_thrown(writer, first);
    else if (site->kind == HOOK_RUST_ABORT)
        payload_name_rust(writer, first, exceptions_argument(context, 1));
    else if (site->kind == HOOK_GO_PANIC)
        payload_name_go(writer, first, exceptions_argument(context, 1), site->offset);
}

// The name is read now, since the exception may be freed before its calls are seen to have ended.
static void exceptions_note(struct context *context, struct open_call *call, enum note_state state,
                            uint64_t height)
{
    if (!call)
        return;
    struct string_writer writer = {context, .bytes = string_buffer(context, BUFFER_FIRST)};
    exceptions_read_name(context, &writer);
    for (size_t i = 1; writer.was_cut && i <= sizeof "..." - 1 && i < writer.length; i++)
        writer.bytes[writer.length - i] = '.';
    const uint64_t size = sizeof(struct note) + writer.length;
    const uint32_t handle = pool_take(&context->env->frames, size, false);
    struct note *note = pool_at(&context->env->frames, handle, size);
    if (note) {
        *note = (struct note){.length = writer.length, .height = height, .state = state};
        memcpy(note->name, writer.bytes, writer.length);
    }
    notes_push(context, call, note ? handle : 0);
}

// libgcc and LLVM's unwinder both keep the stack pointer of the handler's frame in the exception.
// This gives a height just above that frame's callees, or 0 if the search found no handler.
static uint64_t exceptions_handler_frame(struct context *context, uint64_t exception)
{
    const uint64_t pointer =
        call_peek_word(context, exception + UNWIND_HANDLER_FRAME, sizeof(uint64_t));
    return pointer ? pointer + sizeof pointer - RETURN_SLOT_SIZE : 0;
}

// A personality routine sets register 0 to the exception before each cleanup and each handler. A
// call that has a note already keeps it: it is from this exception, or the call is one that an
// earlier exception left and that has not yet been seen to end.
static void exceptions_land(struct context *context, struct stack_place place)
{
    if ((uint32_t)exceptions_argument(context, 1) != 0)
        return;
    const uint64_t reach = exceptions_handler_frame(context, exceptions_argument(context, 2));
    // Other unwinders keep something else there.
    if (place.stack_id < GRANULE_STACK && reach > context->block->own_stack.end)
        return;
    struct open_call *call = trees_settle(context, place);
    uint64_t taken = 0;
    for (size_t i = 0; call && call->height < reach && taken < reach && i < MOST_OPEN_CALLS; i++) {
        const struct note *note = notes_peek(context, call);
        if (note && note->state == NOTE_UNWINDING)
            taken = max_u64(taken, note->height);
        if (call->height >= taken) {
            notes_drop(context, call);
            exceptions_note(context, call, NOTE_UNWINDING, reach);
            return;
        }
        call = open_call_at(context, call->parent);
    }
}

// std::terminate() is called with the exception caught, by a frame below any handler's.
static void exceptions_begin_catch(struct context *context, struct stack_place place)
{
    const uint64_t handler = exceptions_handler_frame(context, exceptions_argument(context, 0));
    if (!handler || place.height + sizeof(uint64_t) < handler)
        exceptions_note(context, trees_settle(context, place), NOTE_FATAL, 0);
}

static void exceptions_make_fatal(struct context *context, struct stack_place place)
{
    struct note *note = notes_peek(context, trees_settle(context, place));
    if (note)
        note->state = NOTE_FATAL;
}

__attribute__((noinline)) void exceptions_follow(struct context *context, const struct site *site)
{
    const struct stack_place place = shadow_place(context, site->convention);
    if (site->kind == HOOK_LANDING)
        exceptions_land(context, place);
    else if (site->kind == HOOK_BEGIN_CATCH)
        exceptions_begin_catch(context, place);
    else if (site->kind == HOOK_GO_FATAL)
        exceptions_make_fatal(context, place);
    else
        exceptions_note(context, trees_settle(context, place),
                        site->kind == HOOK_RUST_ABORT ? NOTE_FATAL : NOTE_PENDING, place.height);
}

static struct string note_name(const struct context *context, const struct note *note)
{
    const uint64_t length = min_u64(note->length, context->env->settings.strsize);
    const bool is_there = zone_reaches(&context->env->frames.zone, note->name + length);
    return (struct string){note->name, is_there ? length : 0};
}

static bool notes_agree(const struct context *context, const struct note *a, const struct note *b)
{
    const struct string first = note_name(context, a), second = note_name(context, b);
    return first.length == second.length && memcmp(first.bytes, second.bytes, first.length) == 0;
}

// Every panic that began below the place is over, and the newest is the one that was recovered. It
// may have replaced an older one, at a frame that is not known, so it reaches no further than where
// that began. A Goexit cannot be recovered: notes that include one are from a goroutine that ended.
void exceptions_recover(struct context *context, struct stack_place place)
{
    struct open_call *innermost = shadow_find(context, place), *call = innermost;
    uint32_t newest = 0;
    uint64_t reach = place.height;
    for (size_t i = 0; call && i < MOST_OPEN_CALLS; i++) {
        const struct note *note = notes_peek(context, call), *recovered = note_at(context, newest);
        if (!note || note->height >= place.height) {
            call = call->height < place.height ? open_call_at(context, call->parent) : NULL;
            continue;
        }
        if (!note->length)
            reach = 0;
        else if (recovered && !notes_agree(context, note, recovered))
            reach = min_u64(reach, note->height);
        const uint32_t handle = notes_pop(context, call);
        if (recovered)
            note_free(context, handle);
        else
            newest = handle;
    }
    struct note *note = note_at(context, newest);
    if (!note || !innermost || innermost->height >= reach) {
        note_free(context, newest);
        return;
    }
    note->state = NOTE_UNWINDING;
    note->height = reach;
    notes_push(context, innermost, newest);
}

void exceptions_abandon(struct context *context, struct stack_place place)
{
    struct open_call *call = shadow_find(context, place);
    for (size_t i = 0; call && call->height < place.height && i < MOST_OPEN_CALLS; i++) {
        notes_drop(context, call);
        call = open_call_at(context, call->parent);
    }
}

// A call that returns while an exception is unwinding is one of the unwinder's own.
__attribute__((noinline)) void exceptions_pass_on(struct context *context, struct open_call *call,
                                                  struct open_call *parent, bool has_returned)
{
    const struct note *note = notes_peek(context, call);
    if (note && parent &&
        (note->state == NOTE_FATAL ? !has_returned
                                   : note->state == NOTE_UNWINDING &&
                                         parent->height < note->height && !parent->has_notes))
        notes_push(context, parent, notes_pop(context, call));
    notes_drop(context, call);
}

// Lua's error is a message, which may hold secrets as a panic's may.
static uint64_t exceptions_of_script(struct context *context, uint64_t out, uint64_t form)
{
    struct string_writer writer = string_begin(context, out);
    const bool is_hidden =
        form == EXCEPTION_WITHOUT_TEXT && context->site && context->site->kind == HOOK_LUA;
    if (form != EXCEPTION_BARE && (is_hidden || context->exception_length))
        string_append_byte(&writer, is_hidden ? EXCEPTION_PANIC : EXCEPTION_TYPE);
    if (!is_hidden)
        string_append(&writer, (struct string){context->exception, context->exception_length});
    return string_finish(&writer);
}

uint64_t call_exception(struct context *context, uint64_t out, uint64_t form)
{
    if (context->exception)
        return exceptions_of_script(context, out, form);
    const struct note *note = notes_peek(context, context->call);
    const bool applies =
        note && (context->outcome == CALL_OUTCOME_UNWOUND
                     ? note->state == NOTE_UNWINDING
                     : context->outcome == CALL_OUTCOME_OPEN && note->state == NOTE_FATAL);
    if (!applies || form == EXCEPTION_BARE)
        return string_return_null(context, out);
    struct string name = note_name(context, note);
    if (name.length && name.bytes[0] == EXCEPTION_PANIC && form == EXCEPTION_WITHOUT_TEXT)
        name.length = 1;
    return string_return(context, out, name);
}
