#include "tests/unit/support/debugger.h"

#include "base/arena.h"
#include "base/map.h"
#include "trace/process/context.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POINTER_DEPTH = 1, SECONDS_ALLOWED = 30 };

struct debugger {
    pid_t pid;
    int memory;
    uint64_t uregs[UREG_COUNT]; // in the kernel's order
    uint64_t uregs_at_entry[UREG_COUNT];
    struct thread_context context;
    address_vector entries; // of the functions whose returns are points
    struct arena arena;
    struct loaded_module modules[2]; // the executable and libc
    VECTOR(struct point) points;
    struct text *text;
};

static void fetch(const struct debugger *debugger, uint64_t address, void *buffer, size_t size)
{
    assert_int_equal(pread(debugger->memory, buffer, size, (off_t)address), size);
}

static uint64_t extend(uint64_t word, uint64_t bits, bool is_signed)
{
    const unsigned spare = 64 - bits;
    return is_signed ? (uint64_t)((int64_t)(word << spare) >> spare) : word << spare >> spare;
}

static uint64_t combine(const struct term *term, uint64_t left, uint64_t right)
{
    switch (term->value) {
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        return left * right;
    case OP_AND:
        return left & right;
    case OP_SHIFT_LEFT:
        return left << right;
    case OP_SHIFT_RIGHT:
        return term->is_signed ? (uint64_t)((int64_t)left >> right) : left >> right;
    default:
        fail_msg("no test should need opcode %" PRId64, term->value);
        return 0;
    }
}

static uint64_t evaluate(const struct debugger *debugger, const struct term *term)
{
    uint64_t word = 0;
    switch (term->kind) {
    case TERM_CONSTANT:
        return term->value;
    case TERM_REGISTER:
        return debugger->uregs[term->value];
    case TERM_VECTOR:
        assert_true(context_read_vector_word(debugger->pid, term->value, &word));
        return word;
    case TERM_THREAD:
        return debugger->context.cpu.thread_pointer;
    case TERM_AT_ENTRY: {
        struct debugger earlier = *debugger;
        memcpy(earlier.uregs, earlier.uregs_at_entry, sizeof earlier.uregs);
        return evaluate(&earlier, term->left);
    }
    case TERM_LOAD:
        fetch(debugger, evaluate(debugger, term->left), &word, term->size);
        return extend(word, term->size * 8, term->is_signed);
    case TERM_EXTEND:
        return extend(evaluate(debugger, term->left), term->size * 8, term->is_signed);
    default:
        return combine(term, evaluate(debugger, term->left), evaluate(debugger, term->right));
    }
}

static void show(struct debugger *debugger, const struct type *type, const uint8_t *bytes,
                 int depth);

static void show_members(struct debugger *debugger, const struct type *type, const uint8_t *bytes,
                         int depth)
{
    text_append_string(debugger->text, "{");
    for (size_t i = 0; i < type->count; i++) {
        const struct member member =
            type->members
                ? type->members[i]
                : (struct member){.type = type->element, .offset = i * type->element->size};
        uint64_t word = 0;
        text_append_string(debugger->text, i ? "," : "");
        if (member.bit_width) {
            memcpy(&word, bytes + member.offset, member.type->size);
            word = extend(word >> member.bit_offset, member.bit_width, member.type->is_signed);
        }
        show(debugger, member.type, member.bit_width ? (uint8_t *)&word : bytes + member.offset,
             depth);
    }
    text_append_string(debugger->text, "}");
}

static void show_pointee(struct debugger *debugger, const struct type *type, uint64_t address,
                         int depth)
{
    text_append_string(debugger->text, "&");
    if (depth == POINTER_DEPTH || !type->is_complete || !address)
        return;
    uint8_t *bytes = arena_allocate(&debugger->arena, type->size);
    fetch(debugger, address, bytes, type->size);
    show(debugger, type, bytes, depth + 1);
}

static void show(struct debugger *debugger, const struct type *type, const uint8_t *bytes,
                 int depth)
{
    union {
        uint64_t word;
        float single;
        double real;
    } value = {0};
    memcpy(&value, bytes, min_u64(type->size, sizeof value));
    if (type->kind == TYPE_ARRAY && type->element->is_char)
        text_printf(debugger->text, "'%.*s'", (int)type->size, (const char *)bytes);
    else if (type_is_by_reference(type))
        show_members(debugger, type, bytes, depth);
    else if (type->kind == TYPE_POINTER)
        show_pointee(debugger, type->element, value.word, depth);
    else if (type->kind == TYPE_FLOAT)
        text_printf(debugger->text, "%g", type->size == sizeof(float) ? value.single : value.real);
    else
        text_printf(debugger->text, "%" PRId64,
                    (int64_t)extend(value.word, type->size * 8, type->is_signed));
}

static void show_value(struct debugger *debugger, const struct target_value *value)
{
    uint8_t *bytes = arena_allocate(&debugger->arena, value->type->size);
    uint64_t done = 0;
    for (size_t i = 0; i < value->fragment_count; i++) {
        const struct fragment *fragment = &value->fragments[i];
        const uint64_t word = fragment->term ? evaluate(debugger, fragment->term) : 0;
        assert_true(fragment->size <= value->type->size - done);
        if (fragment->kind == FRAGMENT_IN_MEMORY)
            fetch(debugger, word, bytes + done, fragment->size);
        else if (fragment->kind == FRAGMENT_COMPUTED)
            memcpy(bytes + done, &word, fragment->size);
        done += fragment->size;
    }
    assert_int_equal(done, value->type->size);
    show(debugger, value->type, bytes, 0);
}

static bool find_scope(struct debugger *debugger, const char *suffix, struct loaded_module *loaded)
{
    SCOPED_TEXT struct text maps = {0};
    text_read_file(&maps, arena_printf(&debugger->arena, "/proc/%d/maps", debugger->pid), 1 << 20);
    for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (!string_ends_with(line, suffix))
            continue;
        size_t count;
        loaded->module = binary_open(strchr(line, '/'));
        loaded->bias =
            strtoull(line, NULL, 16) - module_segments(loaded->module, &count)->range.start;
        return true;
    }
    return false;
}

static void ask(struct debugger *debugger, const struct point *point,
                const struct value_query *query)
{
    struct loaded_module *modules = debugger->modules;
    const bool has_libc = modules[1].module || find_scope(debugger, "/libc.so.6", &modules[1]);
    struct probe_context probe_context = {
        point, modules, {modules, 1 + has_libc}, .arena = &debugger->arena};
    const struct value_resolver resolver = probe_context_resolver(&probe_context);
    struct target_value value;
    struct error error;
    const enum answer answer = resolver.find(resolver.context, query, &value, &error);
    if (answer == ANSWER_FOUND)
        show_value(debugger, &value);
    else
        text_append_string(debugger->text, answer == ANSWER_USUAL ? "usual" : error.text);
    text_append_string(debugger->text, " ");
}

// A return point becomes one for each of its exits, which keeps the exit's address in `interval`.
static void add_point(void *context, const struct point *found)
{
    struct debugger *debugger = context;
    struct point point = *found;
    point.function_name = arena_copy_string(&debugger->arena, point.function_name);
    point.interval = point.address;
    if (point.kind != POINT_RETURN) {
        vector_push(&debugger->points, point);
        return;
    }
    vector_push(&debugger->entries, point.function->range.start);
    const struct flow *flow = module_flow(debugger->modules->module, point.function);
    vector_each(exit, &flow->exits) {
        point.interval = exit->address;
        if (exit->kind == EXIT_RETURN)
            vector_push(&debugger->points, point);
    }
}

static void plant(const struct debugger *debugger, uint64_t address, bool is_set)
{
    const uint32_t breakpoint = BREAKPOINT_CODE;
    const void *bytes = is_set
                            ? (const void *)&breakpoint
                            : module_bytes(debugger->modules->module, address, BREAKPOINT_LENGTH);
    assert_int_equal(pwrite(debugger->memory, bytes, BREAKPOINT_LENGTH,
                            (off_t)(debugger->modules->bias + address)),
                     BREAKPOINT_LENGTH);
}

// Returns whether it stopped at a trap, and not at its end.
static bool resume(struct debugger *debugger, enum __ptrace_request request)
{
    for (int status, signal = 0;; signal = WSTOPSIG(status)) {
        ptrace(request, debugger->pid, NULL, (long)(signal == SIGURG ? 0 : signal));
        assert_int_equal(waitpid(debugger->pid, &status, 0), debugger->pid);
        if (!WIFSTOPPED(status)) {
            assert_int_equal(status, 0);
            return false;
        }
        if (WSTOPSIG(status) == SIGTRAP)
            return true;
    }
}

static size_t serve_hit(struct debugger *debugger, const struct value_query *query)
{
    size_t hits = 0;
    struct iovec uregs = {debugger->uregs, sizeof debugger->uregs};
    assert_true(context_load(debugger->pid, &debugger->context));
    debugger->context.cpu.pc -= BREAKPOINT_ADVANCE;
    assert_true(context_store(debugger->pid, &debugger->context));
    assert_int_equal(ptrace(PTRACE_GETREGSET, debugger->pid, (long)NT_PRSTATUS, &uregs), 0);
    const uint64_t address = debugger->context.cpu.pc - debugger->modules->bias;
    if (vector_find(entry, &debugger->entries, *entry == address))
        memcpy(debugger->uregs_at_entry, debugger->uregs, sizeof debugger->uregs);
    vector_each(point, &debugger->points) {
        hits += point->interval == address;
        if (query && point->interval == address)
            ask(debugger, point, query);
    }
    plant(debugger, address, false);
    resume(debugger, PTRACE_SINGLESTEP);
    plant(debugger, address, true);
    return hits;
}

static void launch(struct debugger *debugger, const char *path)
{
    int input[2], status;
    assert_true(pipe2(input, O_CLOEXEC) == 0 && write(input[1], "\n", 1) == 1);
    if ((debugger->pid = fork()) == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        alarm(SECONDS_ALLOWED);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(path, path, NULL);
        _exit(1);
    }
    close(input[0]);
    close(input[1]);
    assert_true(waitpid(debugger->pid, &status, 0) > 0 && WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, debugger->pid, NULL, (long)PTRACE_O_EXITKILL);
    debugger->memory =
        open(arena_printf(&debugger->arena, "/proc/%d/mem", debugger->pid), O_RDWR | O_CLOEXEC);
    debugger->modules->is_executable = true;
    assert_true(find_scope(debugger, strrchr(path, '/'), debugger->modules));
}

void debugger_observe(const char *path, const struct description *description,
                      const struct value_query *query, struct text *text)
{
    struct debugger debugger = {.text = text};
    struct error error;
    size_t hits = 0;
    launch(&debugger, path);
    assert_true(providers_match(description, debugger.modules, add_point, &debugger, &error));
    vector_each(point, &debugger.points)
        plant(&debugger, point->interval, true);
    vector_each(entry, &debugger.entries)
        plant(&debugger, *entry, true);
    // A Go function starts again if it is preempted, so only its first hit is looked at.
    const bool is_go = module_is_go(debugger.modules->module);
    while (resume(&debugger, PTRACE_CONT))
        hits += serve_hit(&debugger, is_go && hits ? NULL : query);
    if (!debugger.points.count) {
        providers_explain_mismatch(description, debugger.modules, 1, &error);
        text_append_string(text, error.text);
    } else if (!query) {
        text_printf(text, "%zu ", hits);
    }
    close(debugger.memory);
    module_close(debugger.modules[0].module);
    module_close(debugger.modules[1].module);
    vector_deinit(&debugger.points);
    vector_deinit(&debugger.entries);
    arena_deinit(&debugger.arena);
}
