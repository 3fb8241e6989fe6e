// The unwinder against the truth: a child is stepped, and each call and return is noted as it
// happens.
#include "base/map.h"
#include "base/text.h"
#include "lang/runtime/unwind/unwind.h"
#include "probes/module/module.h"
#include "probes/unwind/table.h"
#include "tests/unit/support/binaries.h"
#include "trace/process/context.h"

#include <alloca.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

enum { WORD = sizeof(uint64_t), MOST_STEPS = 200000 };

static struct unwind_map map;
static struct unwind_cache cache;
static struct range vdso;

static struct module *open_module(const struct dl_phdr_info *info)
{
    struct error error;
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (info->dlpi_addr == (uintptr_t)header)
        return module_open_image(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
                                 "vdso", &error);
    SCOPED_FD int fd = open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", O_RDONLY);
    return module_open(fd, info->dlpi_name, &error);
}

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    struct module *module = open_module(info);
    assert_non_null(module);
    size_t count, at = map.count++;
    const struct load_segment *segments = module_segments(module, &count);
    const struct unwind_module entry = {info->dlpi_addr + unwind_table_origin(module),
                                        info->dlpi_addr + segments[count - 1].memory_end,
                                        (uintptr_t)unwind_table_build(module), map.count, 0};
    for (; at && map.modules[at - 1].start > entry.start; at--)
        map.modules[at] = map.modules[at - 1];
    map.modules[at] = entry;
    if (entry.start == getauxval(AT_SYSINFO_EHDR))
        vdso = (struct range){entry.start, entry.end};
    module_close(module);
    return 0;
}

static int build_map(void **state)
{
    (void)state;
    map.generation = 1;
    return dl_iterate_phdr(add_module, NULL);
}

// What the child does

static volatile long sink;

void after_epilogue(void);
__asm__(IN_TEXT(".globl after_epilogue;" ASSEMBLED(after_epilogue, CODE_AFTER_EPILOGUE)));

static OPAQUE void use(void *memory)
{
    sink += (long)memory;
}

static void on_signal(int signal)
{
    use(&signal);
    sink++;
}

static int compare(const void *a, const void *b)
{
    return strverscmp(a, b);
}

// gcc gives this a frame whose CFA is in memory.
static OPAQUE long realigned(int size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(64) char aligned[64];
    use(aligned);
    use(alloca(size));
    raise(SIGUSR1);
    return a + b + c + d + e + on_stack;
}

// Nothing has called strverscmp or strfry yet, so they are bound through the PLT.
static OPAQUE void work(int size)
{
    char words[][8] = {"b10", "b9", "a"}, text[64];
    struct timespec now;
    use(alloca(size)); // so a wrong frame pointer in any callee shows
    after_epilogue();
    sink = realigned(size, 1, 2, 3, 4, 5, sink);
    // A clock is read again if a tick comes meanwhile, which an emulator that is stepped never
    // beats.
    (getenv("TEST_SLOWDOWN") ? clock_getres : clock_gettime)(CLOCK_MONOTONIC_COARSE, &now);
    qsort(words, COUNT_OF(words), sizeof *words, compare);
    snprintf(text, sizeof text, "%s %g", words[0], (double)now.tv_nsec);
    free(strdup(strfry(text)));
    kill(getpid(), SIGUSR2);
}

// The parent

struct call {
    uint64_t pc, sp; // with which its caller goes on
};

struct child {
    pid_t pid;
    int memory;
    struct thread_context context;
    VECTOR(struct call) calls; // outermost first
};

// As in a sample, what lies just below the stack pointer is not there.
static bool read_child(void *context, uint64_t address, uint64_t *word)
{
    const struct child *child = context;
    return child->context.cpu.general[REG_STACK] - address - 1 >= RED_ZONE &&
           pread(child->memory, word, WORD, (off_t)address) == WORD;
}

static int await_stop(struct child *child)
{
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    assert_true(WIFSTOPPED(status));
    assert_true(context_load(child->pid, &child->context));
    return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static struct unwinder unwinder_of(struct child *child)
{
    return (struct unwinder){&map, 0, UINT64_MAX, &cache, read_child, child};
}

static void note_first_calls(struct child *child)
{
    const struct unwinder unwinder = unwinder_of(child);
    struct unwind_cursor cursor;
    enum stack_end end;
    SCOPED_VECTOR VECTOR(struct call) calls = {0};
    unwind_begin(&cursor, &unwinder, child->context.cpu.general, child->context.cpu.pc, false);
    while (unwind_next(&cursor, &end))
        vector_push(&calls, {cursor.pc, cursor.sp});
    while (calls.count)
        vector_push(&child->calls, calls.items[--calls.count]);
}

static bool is_call_at(const struct child *child, uint64_t pc)
{
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    struct instruction instruction;
    const ssize_t size = pread(child->memory, bytes, sizeof bytes, (off_t)pc);
    return size > 0 && instruction_decode(bytes, size, pc, &instruction) &&
           instruction_is_call(&instruction);
}

static void note_step(struct child *child, const struct registers *before, bool entered_handler)
{
    struct thread_context caller = child->context;
    if (child->calls.count && vector_last(&child->calls).pc == caller.cpu.pc &&
        vector_last(&child->calls).sp == context_sp(&caller))
        child->calls.count--;
    if (entered_handler)
        vector_push(&child->calls, {before->pc, before->general[REG_STACK]});
    if (entered_handler || (before->pc != caller.cpu.pc && is_call_at(child, before->pc))) {
        context_return(&caller, child->pid);
        vector_push(&child->calls, {caller.cpu.pc, context_sp(&caller)});
    }
}

static bool walk_is_true(struct child *child)
{
    const struct unwinder unwinder = unwinder_of(child);
    struct unwind_cursor cursor;
    enum stack_end end;
    unwind_begin(&cursor, &unwinder, child->context.cpu.general, child->context.cpu.pc, false);
    for (size_t i = child->calls.count; i-- > 0;)
        if (!unwind_next(&cursor, &end) || cursor.pc != child->calls.items[i].pc)
            return false;
    return !unwind_next(&cursor, &end) && end == STACK_WHOLE;
}

static void is_true_at_every_instruction(void **state)
{
    (void)state;
    struct child child = {.pid = fork()};
    if (!child.pid) {
        signal(SIGUSR1, on_signal);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        work(100);
        _exit(0);
    }
    assert_int_equal(await_stop(&child), SIGSTOP);
    ptrace(PTRACE_SETOPTIONS, child.pid, NULL, PTRACE_O_EXITKILL);
    SCOPED_TEXT struct text path = {0}, wrong = {0};
    text_printf(&path, "/proc/%d/mem", child.pid);
    SCOPED_FD int memory = child.memory = open(path.bytes, O_RDONLY);
    note_first_calls(&child);

    size_t steps = 0, in_vdso = 0, handlers = 0;
    for (long signal = 0; signal != SIGUSR2 && steps < MOST_STEPS; steps++) {
        const struct registers before = child.context.cpu;
        const bool enters_handler = signal;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child.pid, NULL, signal), 0);
        signal = await_stop(&child);
        note_step(&child, &before, enters_handler);
        handlers += enters_handler;
        in_vdso += range_contains(vdso, child.context.cpu.pc);
        const struct unwinder unwinder = unwinder_of(&child);
        if (!walk_is_true(&child))
            text_printf(&wrong, " %" PRIx64, unwind_locate(&unwinder, child.context.cpu.pc));
    }
    kill(child.pid, SIGKILL);
    waitpid(child.pid, NULL, 0);
    vector_deinit(&child.calls);
    assert_true(memory >= 0);
    print_message("%zu instructions, %zu in the vDSO\n", steps, in_vdso);
    assert_string_equal(text_string(&wrong), "");
    assert_in_range(steps, 2000, MOST_STEPS - 1);
    assert_int_equal(handlers, 1);
    assert_true(in_vdso || !vdso.start);
}

static bool read_noise(void *context, uint64_t address, uint64_t *word)
{
    const uint64_t seed[] = {address, *(const uint64_t *)context};
    const uint64_t noise = hash_bytes(seed, sizeof seed);
    const struct unwind_module *module = &map.modules[noise % map.count];
    *word = noise >> 62 ? module->start + (noise >> 8) % (module->end - module->start) : address;
    return true;
}

// A target can write over its copy of the tables. A read beyond them would fail under ASan.
static void survives_damaged_tables(void **state)
{
    (void)state;
    static struct unwind_map damaged;
    const struct unwind_module *module = map.modules;
    while (!range_contains((struct range){module->start, module->end}, (uintptr_t)work))
        module++;
    const struct unwind_table *table = (const void *)module->table;
    const size_t size = WORD + table->size;
    SCOPED_MEMORY uint8_t *tables = memory_zeroed(size);
    damaged.count = 1;
    damaged.modules[0] = (struct unwind_module){module->start, module->end, WORD, 1, 0};
    size_t frames = 0;
    for (uint64_t round = 0; round < 2000; round++) {
        const struct unwinder unwinder = {&damaged, (uintptr_t)tables, size,
                                          &cache,   read_noise,        &round};
        memcpy(tables + WORD, table, table->size);
        for (uint64_t i = 0; i < round % 200; i++) {
            const uint64_t seed[] = {round, i}, noise = hash_bytes(seed, sizeof seed);
            tables[noise % size] = noise >> 56;
        }
        damaged.generation = 2 + round;
        struct unwind_cursor cursor;
        enum stack_end end;
        const uint64_t registers[UNWIND_REGISTERS] = {[REG_STACK] = 1 << 20, [REG_FRAME] = 2 << 20};
        unwind_begin(&cursor, &unwinder, registers, (uintptr_t)work + round, false);
        for (size_t i = 0; i < 100 && unwind_next(&cursor, &end); i++)
            frames++;
    }
    assert_true(frames > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_true_at_every_instruction),
        cmocka_unit_test(survives_damaged_tables),
    };
    return cmocka_run_group_tests(tests, build_map, NULL);
}
