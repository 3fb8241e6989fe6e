// Finds exceptions and their handlers.
#include "lang/runtime/python/firing.h"

enum {
    PYTHON_HANDLERS_PAST_CONSTANTS = 16, // in a code object
    PYTHON_BASE_BEFORE_DICT = 8,         // in a type
    PYTHON_EXCEPTION_FLAG = 1 << 30,
    PYTHON_LONGEST_CHAIN = 1 << 16,
};

// Six bits to a byte, highest first.
static uint64_t python_handler_number(const struct python_firing *firing, struct range *table)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint64_t number = 0;
    for (unsigned byte = MORE; byte & MORE && table->start < table->end; table->start++) {
        byte = python_peek_small(firing, table->start, 1);
        number = number << BITS | byte % MORE;
    }
    return number;
}

// Each entry has a start, a size, a target and a depth. They are in order.
bool python_has_handler(const struct python_firing *firing, int64_t unit)
{
    const struct python_layout *layout = firing->layout;
    const uint64_t bytes =
        python_peek(firing, firing->code + layout->code_constants + PYTHON_HANDLERS_PAST_CONSTANTS);
    struct range table = {bytes + layout->bytes_data, bytes + layout->bytes_data};
    table.end += (uint32_t)python_peek(firing, bytes + layout->object_head);
    while (table.start < table.end) {
        const int64_t start = (int64_t)python_handler_number(firing, &table);
        if (unit < start + (int64_t)python_handler_number(firing, &table))
            return unit >= start;
        python_handler_number(firing, &table);
        python_handler_number(firing, &table);
    }
    return false;
}

static bool python_is_running_on(const struct python_firing *firing, uint64_t thread)
{
    const struct python_layout *layout = firing->layout;
    if (!is_descriptor_of(host_try_word(firing->context, thread + layout->thread_id),
                          host_thread_pointer(firing->context)))
        return false;
    const uint64_t link = host_try_word(firing->context, thread + layout->thread_frame);
    return (layout->has_cframes ? host_try_word(firing->context, link + layout->cframe_frame)
                                : link) == firing->frame;
}

uint64_t python_thread_of(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    volatile uint64_t *last = &firing->context->block->python.state;
    const uint64_t runtime = script_runtimes_of(firing->context)->python_state;
    size_t budget = PYTHON_LONGEST_CHAIN;
    if (*last && python_is_running_on(firing, *last))
        return *last;
    for (uint64_t interpreter =
             host_try_word(firing->context, runtime + layout->runtime_interpreters);
         interpreter && budget > 0;
         interpreter = host_try_word(firing->context, interpreter + layout->interpreter_next)) {
        budget--;
        for (uint64_t thread =
                 host_try_word(firing->context, interpreter + layout->interpreter_threads);
             thread && budget > 0;
             thread = host_try_word(firing->context, thread + layout->thread_next), budget--)
            if (python_is_running_on(firing, thread))
                return *last = thread;
    }
    return 0;
}

static uint64_t python_class_of(const struct python_firing *firing, uint64_t object)
{
    return python_peek(firing, object + firing->layout->object_type);
}

static bool python_is_exception(const struct python_firing *firing, uint64_t object)
{
    return object &&
           python_peek(firing, python_class_of(firing, object) + firing->layout->type_flags) &
               PYTHON_EXCEPTION_FLAG;
}

// Whether the class is the other, or extends its layout.
static bool python_descends(const struct python_firing *firing, uint64_t class, uint64_t ancestor)
{
    for (size_t i = 0; class && class != ancestor && i < PYTHON_LONGEST_CHAIN; i++)
        class = python_peek(firing, class + firing->layout->type_dict - PYTHON_BASE_BEFORE_DICT);
    return class == ancestor;
}

// Before 3.12 the class is followed by a value, which may only be an argument for it.
uint64_t python_being_raised(const struct python_firing *firing, uint64_t thread)
{
    const uint64_t place = thread + firing->layout->thread_exception;
    const uint64_t raised = thread ? python_peek(firing, place) : 0;
    if (!raised || firing->layout->minor >= 12)
        return raised;
    const uint64_t value = python_peek(firing, place + sizeof(uint64_t));
    return python_is_exception(firing, value) &&
                   python_descends(firing, python_class_of(firing, value), raised)
               ? value
               : raised;
}

// The thread has a list of them, with one for each generator that it is running.
uint64_t python_being_handled(const struct python_firing *firing, uint64_t thread)
{
    const size_t words_raised = firing->layout->minor >= 12 ? 1 : 3;
    uint64_t item = thread ? python_peek(firing, thread + firing->layout->thread_exception +
                                                     words_raised * sizeof(uint64_t))
                           : 0;
    for (size_t i = 0; item && i < PYTHON_LONGEST_CHAIN; i++) {
        if (python_is_exception(firing, python_peek(firing, item)))
            return python_peek(firing, item);
        item = python_peek(firing, item + sizeof(uint64_t));
    }
    return 0;
}

enum { PYTHON_CLASS_NAME_SIZE = 256 };

// A class that is written in C has its module in its name.
static struct string python_class_name(const struct python_firing *firing, uint64_t class,
                                       uint8_t name[PYTHON_CLASS_NAME_SIZE])
{
    const uint64_t text = python_peek(firing, class + firing->layout->type_name);
    size_t length = 0;
    for (size_t i = 0; i < PYTHON_CLASS_NAME_SIZE; i++) {
        name[length] = python_peek_small(firing, text + i, 1);
        if (!name[length])
            break;
        length = name[length] == '.' ? 0 : length + 1;
    }
    return (struct string){name, length};
}

bool python_ends_async_iteration(const struct python_firing *firing, uint64_t exception)
{
    static const char wanted[] = "StopAsyncIteration";
    uint8_t buffer[PYTHON_CLASS_NAME_SIZE];
    uint64_t class = python_class_of(firing, exception);
    for (size_t i = 0; class && i < PYTHON_LONGEST_CHAIN; i++) {
        const struct string name = python_class_name(firing, class, buffer);
        if (name.length == sizeof wanted - 1 && !__builtin_memcmp(name.bytes, wanted, name.length))
            return true;
        class = python_peek(firing, class + firing->layout->type_dict - PYTHON_BASE_BEFORE_DICT);
    }
    return false;
}

void python_tell_raise(const struct python_firing *firing, uint64_t exception)
{
    uint8_t buffer[PYTHON_CLASS_NAME_SIZE];
    struct string name = {buffer, 0};
    const bool is_instance = python_is_exception(firing, exception);
    if (exception)
        name = python_class_name(
            firing, is_instance ? python_class_of(firing, exception) : exception, buffer);
    firing->context->script.exception = is_instance ? exception : 0;
    if (python_flags(firing) & PYTHON_IS_GENERATOR && name.length == sizeof PYTHON_CLOSING - 1 &&
        !__builtin_memcmp(name.bytes, PYTHON_CLOSING, name.length))
        script_close(firing->context, firing->function, firing->frame, name);
    else
        script_raise(firing->context, firing->function, firing->frame, 0, name);
}
