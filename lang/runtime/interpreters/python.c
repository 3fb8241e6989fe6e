// CPython's frames. From 3.11, one native frame of _PyEval_EvalFrameDefault runs many of them, and
// is known by the mark that it keeps on the C stack, so no symbol is needed to place them. Before,
// it runs just one, so they are paired off in order.
#include "lang/runtime/interpreters/reading.h"

// What is the same in every known version.
enum {
    PY_STRING_IS_COMPACT = 1 << 3, // these two count from `string_kind_bit`
    PY_STRING_IS_ASCII = 1 << 4,
    PY_OWNER_GENERATOR = 1,
    PY_OWNER_C_STACK = 3,
    PY_LAST_OWNER = 4, // only in 3.14, and on the C stack too
    PY_CODE_UNIT = 2,
};

enum { PY_MOST_THREADS = 1 << 14, PY_MOST_RUN_FRAMES = 1 << 17, PY_MOST_LINE_BYTES = 1 << 22 };

// The anchor of a run whose place on the C stack is not known.
#define PY_UNMARKED (UINT64_MAX - 1)

static void python_append_character(struct script_text text, uint32_t point)
{
    // This is how Python holds the bytes of a file name that is not UTF-8.
    const bool is_raw_byte = point >= 0xdc80 && point <= 0xdcff;
    const unsigned extra = is_raw_byte ? 0 : (point >= 0x80) + (point >= 0x800) + (point > 0xffff);
    char bytes[4];
    for (unsigned i = extra; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(extra ? 0xff80 >> extra | point : point);
    script_append(text, bytes, extra + 1);
}

static void python_append_string(struct script_walk *walk, struct script_text text, uint64_t string,
                                 bool keeps_end)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint32_t state =
        script_int(walk, string + layout->string_state) >> layout->string_kind_bit;
    const size_t width = state & 7;
    const bool is_ascii = state & PY_STRING_IS_ASCII;
    uint64_t length = script_pointer(walk, string + layout->object_head);
    uint64_t data = state & PY_STRING_IS_COMPACT
                        ? string + (is_ascii ? layout->ascii_size : layout->compact_size)
                        : script_pointer(walk, string + layout->compact_size);
    if ((width != 1 && width != 2 && width != 4) || length > UINT32_MAX)
        walk->has_failed = true;
    if (keeps_end && length > text.capacity) {
        SCRIPT_APPEND(text, "...");
        const size_t kept = text.capacity / (is_ascii ? 1 : 4) - *text.length;
        data += (length - kept) * width;
        length = kept;
    }
    if (is_ascii) {
        script_append_remote(walk, text, data, length);
        return;
    }
    for (size_t i = 0; i < length && i <= text.capacity && !walk->has_failed; i++)
        python_append_character(text, script_number(walk, data + i * width, width));
}

// A code object's table of locations, read a piece at a time.
struct python_locations {
    struct script_walk *walk;
    uint64_t next, left;
    size_t at, size;
    uint64_t end;           // of the units of the last entry
    uint64_t bytes_covered; // the same in bytes, before 3.11
    uint32_t line;          // from which the next entry steps
    uint8_t piece[128];
};

// Returns -1 at the end.
static int python_location_byte(struct python_locations *table)
{
    if (table->at == table->size) {
        table->at = 0;
        table->size = min_u64(table->left, sizeof table->piece);
        if (!table->size || !script_read(table->walk, table->next, table->piece, table->size)) {
            table->size = table->left = 0;
            return -1;
        }
        table->next += table->size;
        table->left -= table->size;
    }
    return table->piece[table->at++];
}

// Six bits to a byte, lowest first, and the sign in the lowest of all.
static uint32_t python_location_step(struct python_locations *table)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint32_t value = 0;
    for (unsigned shift = 0, byte = MORE; byte & MORE && shift < 32; shift += BITS) {
        byte = python_location_byte(table);
        value |= byte % MORE << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has the top bit. It has the form, and how many units the entry covers.
static bool python_next_location(struct python_locations *table, uint32_t *line)
{
    enum { FIRST = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NOWHERE = 15 };
    int byte;
    do
        byte = python_location_byte(table);
    while (byte >= 0 && !(byte & FIRST));
    if (byte < 0)
        return false;
    const unsigned form = byte >> 3 & 15;
    if (form == NO_COLUMNS || form == LONG)
        table->line += python_location_step(table);
    else if (form > SAME_LINE && form < NO_COLUMNS)
        table->line += form - SAME_LINE;
    table->end += (byte & 7) + 1;
    *line = form == NOWHERE ? 0 : table->line;
    return true;
}

// Before 3.11 an entry is a count of bytes and a step in lines. In 3.10 those bytes are on the new
// line. In 3.9 they come before it, and the last line has all the rest. A count may be odd.
static bool python_next_pair(struct python_locations *table, uint32_t *line)
{
    const bool steps_first = table->walk->runtimes->python.minor == 10;
    const int size = python_location_byte(table);
    *line = table->line;
    if (size < 0) {
        const bool has_rest = !steps_first && table->end < UINT32_MAX;
        table->end = UINT32_MAX;
        return has_rest;
    }
    const int8_t step = (int8_t)python_location_byte(table);
    const bool is_nowhere = steps_first && step == INT8_MIN;
    table->bytes_covered += size;
    table->end = (table->bytes_covered + 1) / PY_CODE_UNIT;
    table->line += is_nowhere ? 0 : step;
    if (steps_first)
        *line = is_nowhere ? 0 : table->line;
    return true;
}

// Gives the line of the units from the last `end` to the new one, which is 0 if they have none.
static bool python_next_line(struct python_locations *table, uint32_t *line)
{
    return python_has_frame_objects(&table->walk->runtimes->python)
               ? python_next_pair(table, line)
               : python_next_location(table, line);
}

static void python_begin_lines(struct script_walk *walk, uint64_t code,
                               struct python_locations *table)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint64_t bytes = script_pointer(walk, code + layout->code_lines);
    *table = (struct python_locations){
        .walk = walk,
        .next = bytes + layout->bytes_data,
        .left = min_u64(script_pointer(walk, bytes + layout->object_head), PY_MOST_LINE_BYTES),
        .line = script_int(walk, code + layout->code_first_line),
    };
}

uint32_t python_line(struct script_walk *walk, uint64_t code, int64_t unit)
{
    struct python_locations table;
    python_begin_lines(walk, code, &table);
    if (unit < 0)
        return table.line;
    for (uint32_t line; python_next_line(&table, &line);)
        if ((uint64_t)unit < table.end)
            return line;
    return 0;
}

void python_each_line(struct script_walk *walk, uint64_t code,
                      void (*found)(void *context, uint32_t line), void *context)
{
    const uint16_t first = walk->runtimes->python.code_first_traceable;
    struct python_locations table;
    python_begin_lines(walk, code, &table);
    // What only starts the function is on the line of its definition.
    uint64_t start = first ? script_int(walk, code + first) + 1 : 0;
    for (uint32_t line; python_next_line(&table, &line); start = max_u64(start, table.end))
        if (line && table.end > start)
            found(context, line);
}

// The type is known by its name, since an executable may have its own copy of PyCode_Type.
static bool python_is_code(struct script_walk *walk, uint64_t object)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint64_t code = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24;
    const uint64_t type = script_pointer(walk, object + layout->object_type);
    if (type != walk->python_code_type &&
        script_number(walk, script_pointer(walk, type + layout->type_name), sizeof "code") == code)
        walk->python_code_type = type;
    return type && type == walk->python_code_type;
}

// The index of the frame's instruction, which is -1 before the first.
static int64_t python_unit(struct script_walk *walk, uint64_t frame, uint64_t code)
{
    const struct python_layout *layout = &walk->runtimes->python;
    if (python_has_frame_objects(layout)) {
        const int32_t last = (int32_t)script_int(walk, frame + layout->frame_instruction);
        return layout->minor == 9 && last > 0 ? last / PY_CODE_UNIT : last;
    }
    uint64_t bytecode = code + layout->code_bytecode;
    if (layout->code_bytecode_copies) {
        const uint64_t copies = script_pointer(walk, code + layout->code_bytecode_copies);
        const uint64_t index = script_int(walk, frame + layout->frame_bytecode_copy);
        bytecode = script_pointer(walk, copies + (1 + index) * sizeof(uint64_t));
    }
    const int64_t unit =
        (int64_t)(script_pointer(walk, frame + layout->frame_instruction) - bytecode) /
        PY_CODE_UNIT;
    if (unit > (int64_t)script_pointer(walk, code + layout->object_head))
        walk->has_failed = true;
    return unit;
}

static uint64_t python_code_of(struct script_walk *walk, uint64_t frame)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint64_t code =
        script_pointer(walk, frame + layout->frame_code) & ~(uint64_t)layout->reference_tags;
    if (!python_is_code(walk, code))
        walk->has_failed = true;
    return code;
}

static bool python_is_frame(struct script_walk *walk, uint64_t frame)
{
    walk->has_failed = false;
    python_code_of(walk, frame);
    return !walk->has_failed;
}

static uint32_t python_name_place(struct script_walk *walk, uint64_t code, int64_t unit)
{
    const struct python_layout *layout = &walk->runtimes->python;
    if (walk->has_failed)
        return 0;
    python_append_string(walk, script_begin_function(walk),
                         script_pointer(walk, code + layout->code_name), false);
    python_append_string(walk, script_begin_file(walk),
                         script_pointer(walk, code + layout->code_file), true);
    return python_line(walk, code, unit);
}

static bool python_has_started(struct script_walk *walk, uint64_t code, int64_t unit)
{
    const struct python_layout *layout = &walk->runtimes->python;
    return python_has_frame_objects(layout) ||
           unit >= script_int(walk, code + layout->code_first_traceable);
}

uint32_t python_name_frame(struct script_walk *walk, const struct object_frame *frame)
{
    const uint64_t code = python_code_of(walk, frame->address);
    const int64_t unit =
        frame->position ? frame->position - 1 : python_unit(walk, frame->address, code);
    return python_name_place(walk, code, python_has_started(walk, code, unit) ? unit : -1);
}

// Leaves out what a traceback does: the interpreter's own frames, and one that has yet to start.
static void python_push_frame(struct script_walk *walk, uint64_t frame)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint8_t owner =
        python_has_frame_objects(layout) ? 0 : script_byte(walk, frame + layout->frame_owner);
    if (owner >= PY_OWNER_C_STACK && owner <= PY_LAST_OWNER)
        return;
    const uint64_t code = python_code_of(walk, frame);
    const int64_t unit = python_unit(walk, frame, code);
    if (owner > PY_LAST_OWNER || unit < -1)
        walk->has_failed = true;
    if (walk->has_failed || owner == PY_OWNER_GENERATOR || python_has_started(walk, code, unit))
        script_push_named(walk, &(struct object_frame){.address = frame},
                          python_name_place(walk, code, unit));
}

static struct python_run python_run_of_cframe(struct script_walk *walk, uint64_t cframe)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint64_t outer = script_pointer(walk, cframe + layout->cframe_previous);
    if (!outer) // the root, which belongs to no loop
        return (struct python_run){0};
    return (struct python_run){.first = script_pointer(walk, cframe + layout->cframe_frame),
                               .stop = script_pointer(walk, outer + layout->cframe_frame),
                               .anchor = cframe,
                               .outer = outer};
}

// A run whose mark cannot be found is given at the end of the stack.
static struct python_run python_run_of_frame(struct script_walk *walk, uint64_t first)
{
    const struct python_layout *layout = &walk->runtimes->python;
    uint64_t frame = first;
    for (size_t i = 0; frame && i < PY_MOST_RUN_FRAMES; i++) {
        const uint64_t previous = script_pointer(walk, frame + layout->frame_previous);
        if (script_byte(walk, frame + layout->frame_owner) == PY_OWNER_C_STACK)
            return (struct python_run){first, frame, frame, .outer = previous};
        frame = previous;
    }
    return (struct python_run){.first = first, .anchor = PY_UNMARKED};
}

// A frame that is not executing has no loop: throw() links those of the generators that it passes
// through. Nothing marks the loop, so only python_pass_loop() and the end of the stack give the
// run.
static struct python_run python_run_of_object(struct script_walk *walk, uint64_t first)
{
    const struct python_layout *layout = &walk->runtimes->python;
    const uint8_t executing = layout->minor == 9;
    uint64_t next = first;
    for (size_t i = 0; next && i < PY_MOST_RUN_FRAMES; i++) {
        const uint8_t state = script_byte(walk, next + layout->frame_state);
        next = script_pointer(walk, next + layout->frame_previous);
        if (state == executing)
            break;
    }
    return (struct python_run){first, next, PY_UNMARKED, .outer = next};
}

static struct python_run python_run_at(struct script_walk *walk, uint64_t link)
{
    if (!link)
        return (struct python_run){0};
    if (python_has_frame_objects(&walk->runtimes->python))
        return python_run_of_object(walk, link);
    return walk->runtimes->python.has_cframes ? python_run_of_cframe(walk, link)
                                              : python_run_of_frame(walk, link);
}

// A thread has a state in each interpreter that it has entered. The one in use has the innermost
// mark. That also tells threads apart if there is no thread pointer, which is what pthread_self()
// returns.
void python_begin(struct script_walk *walk, uint64_t sp)
{
    const struct python_layout *layout = &walk->runtimes->python;
    size_t budget = PY_MOST_THREADS;
    if (python_has_frame_objects(layout) && !walk->thread_pointer) {
        walk->lacks_python = true;
        return;
    }
    for (uint64_t interpreter =
             script_pointer(walk, walk->runtimes->python_state + layout->runtime_interpreters);
         interpreter && budget > 0;
         interpreter = script_pointer(walk, interpreter + layout->interpreter_next)) {
        budget--;
        for (uint64_t thread = script_pointer(walk, interpreter + layout->interpreter_threads);
             thread && budget > 0;
             thread = script_pointer(walk, thread + layout->thread_next), budget--) {
            if (walk->thread_pointer &&
                !is_descriptor_of(script_pointer(walk, thread + layout->thread_id),
                                  walk->thread_pointer))
                continue;
            const struct python_run run =
                python_run_at(walk, script_pointer(walk, thread + layout->thread_frame));
            // Counting from `sp` puts the stacks that lie below it last.
            if (run.anchor && (!walk->python.anchor || run.anchor - sp < walk->python.anchor - sp))
                walk->python = run;
            if (run.anchor && walk->thread_pointer)
                break;
        }
    }
    walk->lacks_python = walk->has_failed && !walk->python.anchor;
    if (walk->python.first && !python_has_frame_objects(layout))
        walk->python.is_headless = !python_is_frame(walk, walk->python.first);
}

// Returns 0 unless they lead to its end.
static size_t python_count_frames(struct script_walk *walk, struct python_run run)
{
    size_t count = 0;
    for (uint64_t frame = run.first; frame != run.stop; count++) {
        if (count == PY_MOST_RUN_FRAMES || !python_is_frame(walk, frame))
            return 0;
        frame = script_pointer(walk, frame + walk->runtimes->python.frame_previous);
    }
    return count;
}

// Neither the new generator's frame has started, nor the loop's own.
static bool python_may_be_caller(struct script_walk *walk, uint64_t frame)
{
    walk->has_failed = false;
    const uint64_t code = python_code_of(walk, frame);
    return !walk->has_failed && python_has_started(walk, code, python_unit(walk, frame, code)) &&
           script_byte(walk, frame + walk->runtimes->python.frame_owner) < PY_OWNER_C_STACK;
}

// To make a generator, the loop frees the current frame before it names another, and in a deep
// stack that may unmap it. Meanwhile the loop may hold the caller's frame in a register. What it
// calls for this has only small native frames, and no later loop may be taken for it.
void python_mend_run(struct script_walk *walk, const struct script_held *held, struct range stack)
{
    enum { SMALLEST_LOOP_FRAME = 96 };
    if (stack.end - stack.start < SMALLEST_LOOP_FRAME)
        return;
    walk->python.is_headless = false;
    size_t most = 0;
    for (size_t i = 0; i < held->count; i++) {
        if (!python_may_be_caller(walk, held->values[i]))
            continue;
        struct python_run run = walk->runtimes->python.has_cframes
                                    ? walk->python
                                    : python_run_of_frame(walk, held->values[i]);
        run.first = held->values[i];
        const size_t count = range_contains(stack, run.anchor) ? python_count_frames(walk, run) : 0;
        if (count > most) {
            most = count;
            walk->python = run;
        }
    }
}

static void python_push_run(struct script_walk *walk, struct python_run run)
{
    const size_t before = walk->count;
    uint64_t frame = run.first;
    walk->has_failed = false;
    for (size_t i = 0; frame && frame != run.stop && !walk->has_failed; i++) {
        if (walk->is_cut || i == STACK_MOST_FRAMES * 2)
            return;
        python_push_frame(walk, frame);
        frame = script_pointer(walk, frame + walk->runtimes->python.frame_previous);
    }
    // The loop publishes its mark before it fills that in, so this chain may be an old one.
    if (frame != run.stop || walk->has_failed) {
        walk->count = before;
        script_push(walk, script_word(SCRIPT_UNREADABLE, 0));
    }
}

void python_pass(struct script_walk *walk, struct range stack)
{
    for (size_t i = 0; i < STACK_MOST_FRAMES && !walk->is_cut; i++) {
        if (!walk->python.anchor || !range_contains(stack, walk->python.anchor))
            return;
        python_pass_loop(walk);
    }
}

void python_pass_loop(struct script_walk *walk)
{
    if (!walk->python.anchor)
        return;
    python_push_run(walk, walk->python);
    walk->python = python_run_at(walk, walk->python.outer);
}
