#include "tests/unit/support/rig.h"

#include "lang/compile/compile.h"
#include "lang/engine/state.h"
#include "lang/runtime/buckets.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CODE_SIZE = 16 << 20 };

static void *map(size_t size, int protection, int sharing)
{
    void *bytes = mmap(NULL, size, protection, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(bytes != MAP_FAILED);
    return bytes;
}

static struct engine_memory map_shared(size_t size)
{
    return (struct engine_memory){map(size, PROT_READ | PROT_WRITE, MAP_SHARED), size};
}

static size_t read_self(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    const struct iovec to = {buffer, size}, from = {(void *)address, size};
    const ssize_t count = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    return count < 0 ? 0 : count;
}

static bool write_self(void *context, uint64_t address, const void *bytes, size_t size)
{
    (void)context;
    const struct iovec from = {(void *)bytes, size}, to = {(void *)address, size};
    return process_vm_writev(getpid(), &from, 1, &to, 1, 0) == (ssize_t)size;
}

struct program *rig_compile(const char *script)
{
    struct options options;
    options_init(&options);
    struct program *program = program_create(&options, NULL);
    rig_extend(program, script);
    return program;
}

void rig_extend(struct program *program, const char *script)
{
    const struct source source = {.text = script, .rightmost = FIELD_NAME};
    const struct compilation compilation = {
        .sources = &source, .source_count = 1, .has_target = true};
    struct error error;
    if (!program_compile(program, &compilation, &error))
        fail_msg("%s", error.text);
}

static struct probe *add_probe(struct rig *rig, uint32_t id, const char *function, const char *name)
{
    const struct clause **clauses =
        arena_allocate(&rig->arena, rig->program->clauses.count * sizeof *clauses);
    struct probe *probe = arena_new(&rig->arena, struct probe);
    *probe = (struct probe){id, "pid", "a.out", function, name, true, clauses, 0};
    vector_each(clause, &rig->program->clauses)
        if (!strcmp((*clause)->description.function, function) &&
            !strcmp((*clause)->description.name, name))
            clauses[probe->clause_count++] = *clause;
    assert_true(engine_add_probe(rig->engine, probe));
    return probe;
}

struct rig *rig_create(struct program *program)
{
    return rig_create_for(program, engine_create(program));
}

struct rig *rig_create_for(struct program *program, struct engine *engine)
{
    const struct process_facts facts = {.pid = RIG_PID, .ancestors = {30, 1}, .executable = "rig"};
    struct rig *rig = memory_zeroed(sizeof *rig);
    rig->program = program;
    rig->engine = engine;
    rig->globals = map_shared(engine_globals_size(rig->engine));
    rig->memory = map_shared(engine_arena_size(rig->engine, true));
    const uint64_t address = (uintptr_t)rig->memory.bytes;
    rig->signals = engine_adopt_globals(rig->engine, rig->globals,
                                        map_shared(engine_arena_size(rig->engine, false)));
    rig->signals->gate = 1;
    rig->process = engine_add_process(rig->engine, rig->memory, address, &facts);
    rig->native = native_create(rig->engine, (uintptr_t)rig->globals.bytes, address);
    rig->code = map(CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
    rig->access = (struct target_access){.memory.read = read_self, .write = write_self};
    rig->last_probe = add_probe(rig, PROBE_ERROR, "", "ERROR")->id;
    rig_thread_init(rig, &rig->main, RIG_PID);
    rig_thread_enter(&rig->main);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    rig_thread_deinit(&rig->main);
    native_destroy(rig->native);
    engine_destroy(rig->engine);
    munmap(rig->code, CODE_SIZE);
    map_each(entry, &rig->rows)
        free(entry->value);
    map_deinit(&rig->rows);
    text_deinit(&rig->log);
    arena_deinit(&rig->arena);
    program_destroy(rig->program);
    free(rig);
}

struct probe_list rig_probe(struct rig *rig, const char *function, const char *name)
{
    const struct probe *probe = add_probe(rig, ++rig->last_probe, function, name);
    return (struct probe_list){arena_copy(&rig->arena, &probe, sizeof probe), 1};
}

static bool write_code(void *context, uint64_t address, const void *bytes, size_t size)
{
    (void)context;
    memcpy((void *)address, bytes, size);
    __builtin___clear_cache((char *)address, (char *)address + size);
    return true;
}

const struct rig_hook *rig_hook(struct rig *rig, struct hook hook)
{
    struct rig_hook *result = arena_new(&rig->arena, struct rig_hook);
    struct assembler as = {.origin = (uintptr_t)(rig->code + rig->code_used)};
    native_prepare(rig->native, &as, &hook);
    *result = (struct rig_hook){hook, (void (*)(struct registers *))asm_here(&as)};
    driver_emit(&as, rig->native, &hook);
    assert_false(as.out_of_reach);
    assert_true(as.bytes.count <= CODE_SIZE - rig->code_used);
    write_code(NULL, as.origin, as.bytes.items, as.bytes.count);
    rig->code_used += as.bytes.count;
    asm_deinit(&as);
    assert_true(native_link(rig->native, (struct code_writer){write_code, NULL}));
    return result;
}

const struct rig_hook *rig_point(struct rig *rig)
{
    return rig_hook(rig, (struct hook){.kind = HOOK_POINT, .fired = rig_probe(rig, "f", "entry")});
}

void rig_fire_end(struct rig *rig)
{
    engine_fire(rig->engine, add_probe(rig, PROBE_END, "", "END"), NULL);
}

void rig_thread_init(struct rig *rig, struct rig_thread *thread, uint32_t tid)
{
    *thread = (struct rig_thread){
        .thread = engine_add_thread(rig->process, tid, false),
        .stack = map(RIG_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE),
        .registers.flags = PLAIN_FLAGS,
    };
    thread->registers.general[REG_STACK] = (uintptr_t)thread->stack + RIG_STACK_SIZE - 1024;
}

void rig_thread_deinit(struct rig_thread *thread)
{
    if (!thread->thread)
        return;
    engine_remove_thread(thread->thread);
    munmap(thread->stack, RIG_STACK_SIZE);
    thread->thread = NULL;
}

void rig_thread_enter(const struct rig_thread *thread)
{
    driver_set_block(engine_thread_address(thread->thread));
}

// The driver is not compiled code, so it has none of the signature that a sanitizer looks for.
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
bool rig_thread_run(struct rig *rig, struct rig_thread *thread, const struct rig_hook *hook,
                    enum way way)
{
    struct registers registers = thread->registers;
    if (way == INTERPRETED)
        engine_run_hook(thread->thread, &hook->hook, &registers, &rig->access);
    else
        hook->driver(&registers);
    return memcmp(&registers, &thread->registers, sizeof registers) == 0;
}

// Only the general path clears the context's exception.
void rig_run(struct rig *rig, const struct rig_hook *hook, enum way way, uint64_t arg0,
             uint64_t arg1)
{
    struct context *context =
        (void *)((uint8_t *)rig->main.thread->block + rig->engine->layout.block.context);
    context->exception = (const uint8_t *)"";
    rig->main.registers.general[FIRST_ARGUMENT] = arg0;
    rig->main.registers.general[SECOND_ARGUMENT] = arg1;
    assert_true(rig_thread_run(rig, &rig->main, hook, way));
    rig->general_hits += way == NATIVE && !context->exception;
    rig->fast_hits += way == NATIVE && context->exception;
}

static bool take_word(const struct record *record, size_t *at, uint64_t *word)
{
    if (record->size - *at < sizeof *word)
        return false;
    memcpy(word, record->body + *at, sizeof *word);
    *at += sizeof *word;
    return true;
}

static void log_field(struct text *log, const struct record *record, size_t *at,
                      enum type_kind kind)
{
    uint64_t word = 0;
    take_word(record, at, &word);
    if (kind < TYPE_STRING) {
        text_printf(log, "%" PRId64 " ", (int64_t)word);
        return;
    }
    const size_t size = min_u64(word, record->size - *at);
    for (size_t i = 0; i < size; i++)
        text_printf(log, kind == TYPE_STRING ? "%c" : "%02x", record->body[*at + i]);
    text_printf(log, " ");
    *at += align_up(size, sizeof word);
}

static void on_record(void *context, const struct record *record)
{
    struct rig *rig = context;
    rig->records++;
    rig->out_of_order += record->timestamp < rig->last_timestamp;
    rig->last_timestamp = record->timestamp;
    uint64_t id = 0;
    for (size_t at = 0; take_word(record, &at, &id) && engine_action(rig->engine, id);) {
        const struct action *action = engine_action(rig->engine, id);
        for (size_t i = 0; i < action->field_count; i++)
            log_field(&rig->log, record, &at, action->fields[i]->kind);
    }
    text_printf(&rig->log, ";");
}

static void on_fault(void *context, const struct fault_report *fault)
{
    struct rig *rig = context;
    rig->fault_places += (fault->clause->index + 1) * (fault->operation + 1);
    text_printf(&rig->log, "fault %d %" PRIu64 " ;", fault->fault, fault->value);
}

static void on_row(void *context, const struct aggregation *aggregation, const uint8_t *key,
                   size_t key_size, const int64_t *words)
{
    struct rig *rig = context;
    const uint64_t name = hash_bytes(key, key_size) + aggregation->id;
    struct rig_row *row = map_get(&rig->rows, name);
    if (!row) {
        row = memory_zeroed(sizeof *row + shape_words(&aggregation->shape) * sizeof *words);
        row->aggregation = aggregation;
        shape_clear(&aggregation->shape, row->words);
        map_put(&rig->rows, name, row);
    }
    if (row->aggregation == aggregation)
        shape_merge(&aggregation->shape, row->words, words);
}

static void on_loss(void *context, enum loss loss, uint64_t count)
{
    ((struct rig *)context)->losses[loss] += count;
}

void rig_drain(struct rig *rig, bool everything)
{
    const struct sink sink = {rig, on_record, on_fault, on_row, on_loss};
    engine_drain_rows(rig->engine, &sink);
    engine_drain_records(rig->engine, &sink, everything);
}

void rig_expect(struct rig *rig, const char *log)
{
    rig_drain(rig, true);
    assert_string_equal(text_string(&rig->log), log);
    text_truncate(&rig->log, 0);
}

int64_t rig_total(const struct rig *rig, uint32_t aggregation)
{
    int64_t total = 0;
    map_each(entry, &rig->rows) {
        const struct rig_row *row = entry->value;
        const size_t count = shape_words(&row->aggregation->shape);
        for (size_t i = 0; row->aggregation->id == aggregation && i < count; i++)
            total += row->words[i];
    }
    return total;
}

static bool have_same_rows(const struct rig *a, const struct rig *b)
{
    map_each(entry, &a->rows) {
        const struct rig_row *row = entry->value, *other = map_get(&b->rows, entry->key);
        if (!other || memcmp(row->words, other->words,
                             shape_words(&row->aggregation->shape) * sizeof *row->words))
            return false;
    }
    return a->rows.count == b->rows.count;
}

const char *rig_difference(struct rig *a, struct rig *b)
{
    rig_drain(a, true);
    rig_drain(b, true);
    if (a->log.length != b->log.length ||
        memcmp(text_string(&a->log), text_string(&b->log), a->log.length))
        return "records";
    if (a->fault_places != b->fault_places)
        return "places of faults";
    if (memcmp(a->losses, b->losses, sizeof a->losses))
        return "losses";
    return have_same_rows(a, b) ? NULL : "rows";
}

uint64_t rig_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    const uint64_t mixed = (*state ^ *state >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}

uint64_t rig_random_value(uint64_t *state)
{
    const uint64_t choice = rig_random(state), small = choice / 4 % 5 - 2;
    switch (choice % 4) {
    case 0:
        return small;
    case 1:
        return (UINT64_C(1) << ((8 << choice / 32 % 4) - choice / 128 % 2) % 64) + small;
    case 2:
        return choice / 4 % 100;
    default:
        return rig_random(state) >> choice / 4 % 2 * 33;
    }
}
