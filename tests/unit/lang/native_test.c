// What only native code has to get right: the thread's state, safe reads, and asking sonde.
#include "base/clock.h"
#include "base/page_size.h"
#include "lang/engine/state.h"
#include "tests/unit/support/rig.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void registers_flags_and_stack_are_kept(void **state)
{
    (void)state;
    static const char *const scripts[] = {
        "f:entry { @ = count(); }",
        "f:entry /arg3 < 5/ { @ = sum((int)arg0); }",
        "f:entry { @[arg2 & 1, arg3 < 0] = quantize(arg0 & 3); self->at = timestamp; }",
        "f:entry /arg1 == 1/ { trace(arg0); }",
        "f:entry { @[strjoin(probefunc, lltostr(arg0)), uregs[0]] = avg(timestamp); }",
        "f:entry { trace(copyinstr(arg2)); }",
        "f:entry { @a[arg0 & 1] = count(); n++; } f:entry { @[lltostr(arg1 & 1)] = max(9 / arg2); "
        "}",
    };
    uint64_t random = 1;
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        struct rig *rig = rig_create(rig_compile(scripts[i]));
        const struct rig_hook *hook = rig_point(rig);
        struct registers *registers = &rig->main.registers;
        const uint8_t *stub_stack = (const uint8_t *)registers->general[REG_STACK] - GUARD_SHIFT;
        for (int round = 0; round < 500; round++) {
            for (unsigned reg = 0; reg < REG_COUNT; reg++)
                if (reg != REG_STACK)
                    registers->general[reg] = rig_random_value(&random);
            registers->flags = PLAIN_FLAGS | (rig_random(&random) & VARIED_FLAGS);
            assert_true(rig_thread_run(rig, &rig->main, hook, NATIVE));
        }
        for (int offset = -LEAST_PAGE_SIZE; offset < GUARD_SHIFT; offset++)
            assert_true(stub_stack[offset] == 0 || (offset >= 0 && offset < GUARD_SAVED));
        rig_destroy(rig);
    }
}

static size_t emit_body_at(struct rig *rig, const struct hook *hook, struct assembler *as)
{
    native_emit_body(rig->native, as, hook, GUARD_SHIFT);
    return as->bytes.count;
}

static void bodies_are_small_and_the_same_anywhere(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create(rig_compile("f:entry /arg0/ { trace(0); } g:entry { @ = count(); }"));
    const struct hook *general = &rig_point(rig)->hook;
    struct assembler near = {.origin = (uintptr_t)rig->code}, far = {.origin = 0x10000};
    const size_t size = emit_body_at(rig, general, &near);
    assert_int_equal(emit_body_at(rig, general, &far), size);
    assert_memory_equal(near.bytes.items, far.bytes.items, size);
    assert_in_range(size, 1, LARGEST_GENERAL_BODY);

    // At another alignment only its data moves.
    SCOPED(asm_deinit) struct assembler odd = {.origin = 0x10000 + BREAKPOINT_LENGTH};
    assert_int_equal(emit_body_at(rig, general, &odd), size);

    const struct hook counting = {.kind = HOOK_ENTRY, .fired = rig_probe(rig, "g", "entry")};
    assert_in_range(emit_body_at(rig, &counting, &far) - size, 1, LARGEST_COUNTING_BODY);
    asm_deinit(&near);
    asm_deinit(&far);
    rig_destroy(rig);
}

// A signal handler can be given no argument.
static struct {
    struct rig *rig;
    int reads_failed, hooks_abandoned;
} recovery;

// Does what sonde does through ptrace.
static void recover(int signal, siginfo_t *info, void *closure)
{
    (void)signal;
    (void)info;
    struct registers registers = signal_context_registers(closure);
    if (native_recover(recovery.rig->native, recovery.rig->main.thread, &registers))
        recovery.reads_failed++;
    else
        recovery.hooks_abandoned++;
    signal_context_set(closure, &registers);
}

static struct rig *begin_recovering(const char *script)
{
    static uint8_t stack[1 << 16];
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL), 0);
    const struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    assert_int_equal(sigaction(SIGSEGV, &action, NULL), 0);
    recovery.reads_failed = recovery.hooks_abandoned = 0;
    return recovery.rig = rig_create(rig_compile(script));
}

static int end_recovering(void **state)
{
    (void)state;
    rig_destroy(recovery.rig);
    return sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

// Reads a page, takes it away, and reads it twice more.
static void read_stale_page(struct rig *rig)
{
    const struct rig_hook *hook = rig_point(rig);
    int *page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 77;
    rig_run(rig, hook, NATIVE, (uintptr_t)page, 0);
    assert_int_equal(mprotect(page, page_size(), PROT_NONE), 0);
    rig_run(rig, hook, NATIVE, (uintptr_t)page, 0);
    rig_run(rig, hook, NATIVE, (uintptr_t)page, 0);
    SCOPED_TEXT struct text expected = {0};
    text_printf(&expected, "77 ;fault 1 %zu ;fault 1 %zu ;", (size_t)page, (size_t)page);
    rig_expect(rig, text_string(&expected));
    munmap(page, page_size());
}

static void stale_page_fails_the_read(void **state)
{
    (void)state;
    read_stale_page(begin_recovering("f:entry { trace(*(int *)arg0); }"));
    assert_int_equal(recovery.reads_failed, 1);
}

static void unreadable_caller_is_taken_to_be_open(void **state)
{
    (void)state;
    struct rig *rig = begin_recovering("f:return { trace(calldepth); }");
    struct hook hook = {HOOK_ENTRY, .returns = rig_probe(rig, "f", "return"), .framed = true};
    const struct rig_hook *entry = rig_hook(rig, hook);
    hook.kind = HOOK_RETURN;
    const struct rig_hook *ret = rig_hook(rig, hook);
    const uint64_t stack = (uintptr_t)rig->main.stack;
    engine_set_thread_stack(rig->main.thread, (struct range){stack, stack + RIG_STACK_SIZE});
    const uint64_t page = stack + 8 * page_size(), caller = page + 64, callee = page - 256;
    *return_address_of(caller) = 1;
    registers_enter_call(&rig->main.registers, caller);
    rig_run(rig, entry, NATIVE, 0, 0);
    registers_enter_call(&rig->main.registers, callee);
    for (int i = 0; i < 2; i++) {
        rig_run(rig, entry, NATIVE, 0, 0);
        rig_run(rig, ret, NATIVE, 0, 0);
        assert_int_equal(mprotect((void *)page, page_size(), PROT_NONE), 0);
    }
    rig_expect(rig, "2 ;2 ;");
    assert_true(recovery.reads_failed > 0);
    assert_int_equal(recovery.hooks_abandoned, 0);
}

static void thread_that_blocks_faults_raises_none(void **state)
{
    (void)state;
    sigset_t all, old;
    sigfillset(&all);
    struct rig *rig = begin_recovering("f:entry { trace(*(int *)arg0); }");
    pthread_sigmask(SIG_BLOCK, &all, &old);
    read_stale_page(rig);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    assert_int_equal(recovery.reads_failed, 0);
}

static void damage_abandons_the_hook(void **state)
{
    (void)state;
    struct rig *rig = begin_recovering("f:entry { a[arg0] = 1; trace(arg0); }");
    const struct rig_hook *hook = rig_point(rig);
    ((struct block *)engine_thread_head(rig->main.thread))->stack_top = 0x100;
    rig_run(rig, hook, NATIVE, 1, 0);
    const int uses_top = recovery.hooks_abandoned; // not every processor's code reads that word
    rig->main.registers.general[THIRD_SPARE] = rig->main.registers.general[FIRST_SPARE] = 1234;
    assert_int_equal(mprotect(rig->globals.bytes, rig->globals.size, PROT_READ), 0);
    rig_run(rig, hook, NATIVE, 2, 0);
    assert_int_equal(mprotect(rig->globals.bytes, rig->globals.size, PROT_READ | PROT_WRITE), 0);
    rig_run(rig, hook, NATIVE, 3, 0);
    rig_expect(rig, uses_top ? "3 ;" : "1 ;3 ;");
    assert_int_equal(recovery.hooks_abandoned, uses_top + 1);
    assert_int_equal(rig->losses[LOSS_DAMAGE], uses_top + 1);
}

struct asker {
    struct rig *rig;
    const struct rig_hook *hook;
    pthread_t id;
};

static void *run_asker(void *closure)
{
    struct asker *asker = closure;
    rig_thread_enter(&asker->rig->main);
    rig_thread_run(asker->rig, &asker->rig->main, asker->hook, NATIVE);
    return NULL;
}

static struct request await_request(struct asker *asker)
{
    const uint32_t rung = asker->rig->signals->doorbell;
    assert_int_equal(pthread_create(&asker->id, NULL, run_asker, asker), 0);
    const uint64_t deadline = clock_now() + 20 * SECOND;
    while (asker->rig->signals->doorbell == rung) {
        assert_true(clock_now() < deadline);
        sched_yield();
    }
    return engine_thread_request(asker->rig->main.thread);
}

static void join_asker(const struct asker *asker)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 20;
    assert_int_equal(pthread_timedjoin_np(asker->id, NULL, &deadline), 0);
}

static void requests_wait_for_an_answer_or_the_gate(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile("f:return { trace(arg0); }"));
    struct asker asker = {.rig = rig};
    asker.hook = rig_hook(rig, (struct hook){.kind = HOOK_TAIL,
                                             .returns = rig_probe(rig, "f", "return"),
                                             .framed = true,
                                             .offset = 12,
                                             .destination = in_reg((enum reg)THIRD_SPARE)});
    rig->main.registers.general[THIRD_SPARE] = 0x7000;
    const struct request request = await_request(&asker);
    assert_int_equal(request.kind, REQUEST_ROUTE);
    assert_int_equal(request.destination, 0x7000);
    rig_expect(rig, "");
    engine_thread_answer(rig->main.thread);
    join_asker(&asker);
    rig_expect(rig, "12 ;");

    asker.hook = rig_hook(rig, (struct hook){.kind = HOOK_LOADER});
    assert_int_equal(await_request(&asker).kind, REQUEST_LOADER);
    rig->signals->gate = GATE_CLOSED;
    join_asker(&asker);
    rig_destroy(rig);
}

static void copyout_writes_only_what_is_writable(void **state)
{
    (void)state;
    struct rig *rig = rig_create(
        rig_compile("#pragma D option destructive\nf:entry { copyoutstr(\"new\", arg0, 8); }"));
    const struct rig_hook *hook = rig_point(rig);
    static const char constant[] = "old";
    char variable[] = "earlier";
    rig_run(rig, hook, NATIVE, (uintptr_t)variable, 0);
    rig_run(rig, hook, NATIVE, (uintptr_t)constant, 0);
    assert_memory_equal(variable, "new\0ier", sizeof variable);
    rig_drain(rig, true);
    assert_true(string_starts_with(text_string(&rig->log), "fault 1 "));

    struct system_call_use uses[16];
    const size_t count = native_system_calls(rig->engine, uses, COUNT_OF(uses));
    assert_string_equal(uses[count - 1].name, "process_vm_writev");
    rig_destroy(rig);
}

static void timestamps_follow_the_kernels_clock(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create(rig_compile("f:entry { @ = sum(timestamp); trace(timestamp - timestamp); }"));
    const struct rig_hook *hook = rig_point(rig);
    const uint64_t before = clock_now();
    rig_run(rig, hook, NATIVE, 0, 0);
    const uint64_t after = clock_now();
    rig_expect(rig, "0 ;");
    assert_in_range(rig_total(rig, 0), before - MILLISECOND, after + MILLISECOND);
    assert_int_equal(rig_total(rig, 0), rig->last_timestamp);
    rig_destroy(rig);
}

// The first hits give up for want of a row, and leave a time for the general path.
static void no_hit_sees_the_time_of_an_earlier_one(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile(
        "f:entry { @[timestamp > 0] = count(); } g:entry { trace(timestamp + 1000000 > arg0); }"));
    const struct rig_hook *lean = rig_point(rig);
    const struct rig_hook *general =
        rig_hook(rig, (struct hook){.kind = HOOK_POINT, .fired = rig_probe(rig, "g", "entry")});
    for (int round = 0; round < 3; round++) {
        rig_run(rig, lean, NATIVE, 0, 0);
        const struct timespec pause = clock_timespec(2 * MILLISECOND);
        nanosleep(&pause, NULL);
        rig_run(rig, general, NATIVE, clock_now(), 0);
    }
    rig_expect(rig, "1 ;1 ;1 ;");
    rig_destroy(rig);
}

static void a_fatal_signal_waits_for_the_records(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create(rig_compile("#pragma D option destructive\n"
                               "f:entry { raise(9); trace(1); } f:entry { trace(2); }"));
    const struct rig_hook *hook = rig_point(rig);
    const pid_t child = fork();
    if (child == 0)
        _exit(rig_thread_run(rig, &rig->main, hook, NATIVE));
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    rig_expect(rig, "1 ;2 ;");
    rig_destroy(rig);
}

// Each side of a call is native or interpreted by chance, so both must leave frames and rows alike.
static struct rig *run_calls(const char *script, bool mixes)
{
    static const char *const functions[] = {"f", "eight_ch", "a_name_that_is_longer_than_strsize"};
    struct rig *rig = rig_create(rig_compile(script));
    const struct rig_hook *hooks[COUNT_OF(functions)][2];
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct hook hook = {.kind = HOOK_ENTRY, .framed = true};
        hook.returns = rig_probe(rig, "f", "return");
        struct probe *probe = (struct probe *)hook.returns.items[0];
        struct probe *named = arena_copy(&rig->arena, probe, sizeof *probe);
        named->function = functions[i];
        assert_true(engine_add_probe(rig->engine, named));
        hook.returns.items = arena_copy(&rig->arena, &named, sizeof named);
        hooks[i][0] = rig_hook(rig, hook);
        hook.kind = HOOK_RETURN;
        hooks[i][1] = rig_hook(rig, hook);
    }
    uint64_t random = 1;
    for (int round = 0; round < 600; round++) {
        const uint64_t choice = rig_random(&random);
        for (unsigned side = 0; side < 2; side++)
            rig_run(rig, hooks[choice / 64 % COUNT_OF(functions)][side],
                    mixes && choice >> 3 * side & 7 ? NATIVE : INTERPRETED,
                    rig_random(&random) % 5 - 2, rig_random(&random) % 3);
    }
    rig_drain(rig, true);
    rig->losses[LOSS_STRING_CUT] = rig->losses[LOSS_STRING_CUT] > 0; // by the row, or by the hit
    return rig;
}

static void names_and_captures_make_the_same_keys(void **state)
{
    (void)state;
    static const char *const scripts[] = {
        "#pragma D option strsize=16\nf:return { @[probefunc] = count(); }",
        "f:return { @[entry(arg0), probefunc, entry((char)arg1)] = quantize(entry((short)arg0)); }",
        "f:return { @[probemod, 0x50defa9c00000004, probefunc] = max(entry(arg0)); }",
        "f:return { @[entry(arg1) ? \"f\" : probefunc] = count(); }",
        "f:return { n[probefunc]++; @[n[probefunc] & 1, probefunc] = count(); }",
        "f:return /entry(arg1)/ { @[entry(6 / (int)arg0)] = count(); }",
        "f:return { @a = count(); } f:return { @[entry(arg0)] = sum(entry(6 / (int)arg1)); }",
        "f:return { @a[entry(arg1)] = count(); } f:return { @[entry(arg0)] = count(); }",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        struct rig *interpreted = run_calls(scripts[i], false),
                   *mixed = run_calls(scripts[i], true);
        const char *difference = rig_difference(interpreted, mixed);
        if (difference)
            fail_msg("the %s of %s differ", difference, scripts[i]);
        assert_true(mixed->rows.count >= 3);
        rig_destroy(interpreted);
        rig_destroy(mixed);
    }
}

// Each call passes the address of a pointer to a string, of any length up to past what lean code
// copies. The strings end at the end of a page, or are followed by other characters.
static struct rig *run_strings(const char *script, const char *page, bool mixes)
{
    struct rig *rig = rig_create(rig_compile(script));
    struct hook hook = {
        .kind = HOOK_ENTRY, .framed = true, .returns = rig_probe(rig, "f", "return")};
    const struct rig_hook *entry = rig_hook(rig, hook);
    hook.kind = HOOK_RETURN;
    const struct rig_hook *exit = rig_hook(rig, hook);
    static const char *string;
    uint64_t random = 1;
    for (int round = 0; round < 4000; round++) {
        const uint64_t choice = rig_random(&random), length = rig_random(&random) % 72;
        string = choice / 64 % 16
                     ? page + (choice & 1024 ? page_size() : page_size() / 2) - 1 - length
                     : NULL;
        rig_run(rig, entry, mixes && choice & 7 ? NATIVE : INTERPRETED, (uintptr_t)&string, length);
        rig_run(rig, exit, mixes && choice >> 3 & 7 ? NATIVE : INTERPRETED, 0, 0);
    }
    rig_drain(rig, true);
    return rig;
}

static void strings_make_the_same_keys(void **state)
{
    (void)state;
    static const char *const scripts[] = {
        "f:return { @[entry(copyinstr(*(uintptr_t *)arg0))] = count(); }",
        "f:return { @[entry(arg1 & 1), entry(copyinstr(*(uintptr_t *)arg0))] = "
        "quantize(entry(arg1)); }",
        "f:return { @[entry(copyinstr(*(uintptr_t *)arg0)), 1] = sum(entry((long)**(int8_t "
        "**)arg0)); }",
        "f:return { @[entry(copyinstr(*(uintptr_t *)arg0, 9))] = count(); }",
        "f:return { @[entry(**(uint16_t **)arg0)] = sum(entry((long)**(int8_t **)arg0)); }",
        "#pragma D option strsize=64\nf:return { @[entry(copyinstr(*(uintptr_t *)arg0))] = "
        "count(); }",
    };
    char *page =
        mmap(NULL, 2 * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < page_size(); i++)
        page[i] = (char)((i + 1) % (page_size() / 2) ? 1 + i * 37 % 255 : 0);
    assert_int_equal(mprotect(page + page_size(), page_size(), PROT_NONE), 0);
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        struct rig *interpreted = run_strings(scripts[i], page, false),
                   *mixed = run_strings(scripts[i], page, true);
        const char *difference = rig_difference(interpreted, mixed);
        if (difference)
            fail_msg("the %s of %s differ", difference, scripts[i]);
        assert_true(mixed->rows.count >= 72);
        rig_destroy(interpreted);
        rig_destroy(mixed);
    }
    munmap(page, 2 * page_size());
}

// What -lv says of a hook is what its hits do, once the rows and the spare frames are there.
static void hits_take_the_tier_that_is_listed(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        enum hook_tier tier, partial_tier; // the second is for want of HAS_WHOLE_LEAN_TIER
    } cases[] = {
        {"f:return { @ = count(); } f:return /arg1 > 0/ { @sum = sum(arg1); }", TIER_INLINE,
         TIER_INLINE},
        {"f:return { @ = quantize(duration); } f:return { @other[arg1] = avg(duration); }",
         TIER_LEAN, TIER_LEAN},
        {"f:return { @a[1] = count(); @b[2] = min(duration); self->n++; n++; }", TIER_LEAN,
         TIER_LEAN},
        {"f:entry { @a[arg1] = count(); } f:return { @ = quantize(duration); }", TIER_LEAN,
         TIER_LEAN},
        {"f:return { @[entry(copyinstr(arg0)), 1, entry(arg1)] = max(duration); }", TIER_LEAN,
         TIER_GENERAL},
        {"f:entry { printf(\"%s\", copyinstr(arg0)); } f:entry { trace(arg7); }", TIER_LEAN,
         TIER_GENERAL},
        {"f:entry /copyinstr(arg0) != \"\"/ { @[strjoin(probefunc, \"!\")] = count(); }", TIER_LEAN,
         TIER_GENERAL},
        {"f:return { @[annotation(\"tag\"), calldepth] = sum(selftime); }", TIER_LEAN,
         TIER_GENERAL},
        {"f:entry { seen[arg1] = 1; }", TIER_GENERAL, TIER_GENERAL},
        {"f:return { @ = stddev(duration); }", TIER_GENERAL, TIER_LEAN},
        {"long n; f:entry { n = n + 1; @[n & 1] = count(); }", TIER_GENERAL, TIER_LEAN},
    };
    static _Alignas(64) const char text[] = "text";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_create(rig_compile(cases[i].script));
        const uint64_t stack = (uintptr_t)rig->main.stack;
        engine_set_thread_stack(rig->main.thread, (struct range){stack, stack + RIG_STACK_SIZE});
        struct hook hook = {HOOK_ENTRY, .fired = rig_probe(rig, "f", "entry"),
                            .returns = rig_probe(rig, "f", "return")};
        hook.framed = probe_needs_entry(hook.returns.items[0]);
        const struct rig_hook *sides[2] = {rig_hook(rig, hook)};
        hook.kind = HOOK_RETURN;
        hook.fired.count = 0;
        sides[1] = rig_hook(rig, hook);
        struct tier_choice slowest = {TIER_INLINE, NULL};
        bool is_needed[2];
        for (size_t side = 0; side < 2; side++) {
            const struct hook *each = &sides[side]->hook;
            const struct probe *probe = (side ? each->returns : each->fired).items[0];
            const struct tier_choice choice = native_tier(rig->native, each);
            is_needed[side] = probe->clause_count || each->framed;
            if (is_needed[side] && choice.tier > slowest.tier)
                slowest = choice;
        }
        for (int hit = 0; hit < 16; hit++) {
            rig->general_hits *= hit > 8;
            if (is_needed[hit % 2])
                rig_run(rig, sides[hit % 2], NATIVE, (uintptr_t)text, 1);
        }
        const bool is_general = slowest.tier == TIER_GENERAL;
        const enum hook_tier tier = HAS_WHOLE_LEAN_TIER ? cases[i].tier : cases[i].partial_tier;
        if ((slowest.tier != tier && rig->engine->layout.settings.clock.rate) ||
            is_general != (rig->general_hits > 0) || is_general != (slowest.reason != NULL))
            fail_msg("%s is in tier %d (%s), and had %d general hits", cases[i].script,
                     slowest.tier, slowest.reason ?: "", (int)rig->general_hits);
        rig_destroy(rig);
    }
}

static void replace_ureg(const struct routine *routine, enum runtime_call call)
{
    for (size_t i = 0; routine && i < routine->length; i++)
        if (routine->operations[i].opcode == OP_CALL &&
            routine->operations[i].immediate == CALL_UREG)
            ((struct operation *)routine->operations)[i].immediate = call;
}

// Only debug information makes the compiler emit these calls, so uregs[] stands in for them.
static struct rig *create_calling(enum runtime_call call, const char *script)
{
    struct program *program = rig_compile(script);
    replace_ureg(program->clauses.items[0]->body, call);
    replace_ureg(program->clauses.items[0]->capture, call);
    return rig_create(program);
}

static bool read_vector_word(void *words, unsigned word, uint64_t *value)
{
    *value = ((const uint64_t *)words)[word];
    return true;
}

static void pass_with_vectors(struct rig *rig, const struct rig_hook *hook, enum way way,
                              uint64_t first, uint64_t arg0)
{
    uint64_t words[VECTOR_WORDS];
    for (size_t i = 0; i < VECTOR_WORDS; i++)
        words[i] = first + i;
    rig->access = (struct target_access){.vector_word = read_vector_word, .context = words};
    rig->main.registers.general[FIRST_ARGUMENT] = arg0;
    if (way == NATIVE)
        driver_run_with_vectors(hook->driver, &rig->main.registers, words);
    else
        rig_run(rig, hook, way, arg0, 0);
    for (size_t i = 0; i < VECTOR_WORDS; i++)
        assert_int_equal(words[i], first + i);
}

static void vector_registers_are_read_and_kept(void **state)
{
    (void)state;
    struct rig *rig = create_calling(
        CALL_VECTOR_WORD, "f:return { trace(entry(uregs[arg0])); trace(uregs[arg0 + 31]); }");
    struct hook hook = {
        .kind = HOOK_ENTRY, .returns = rig_probe(rig, "f", "return"), .framed = true};
    const struct rig_hook *entry = rig_hook(rig, hook);
    hook.kind = HOOK_RETURN;
    const struct rig_hook *leave = rig_hook(rig, hook);
    for (unsigned i = 0; i < WAY_COUNT * (VECTOR_WORDS + 1); i++) {
        const unsigned word = i / WAY_COUNT;
        char expected[32] = "fault 11 32 ;";
        if (word < VECTOR_WORDS)
            snprintf(expected, sizeof expected, "%u 231 ;", 100 + word);
        pass_with_vectors(rig, entry, i % WAY_COUNT, 100, word);
        pass_with_vectors(rig, leave, i % WAY_COUNT, 200, 0);
        rig_expect(rig, expected);
    }
    rig_destroy(rig);
}

static void the_thread_pointer_is_the_firing_threads(void **state)
{
    (void)state;
    struct rig *rig =
        create_calling(CALL_THREAD_POINTER, "f:entry, END { trace(uregs[0] == arg0); }");
    const struct rig_hook *hook = rig_point(rig);
    rig->main.registers.thread_pointer = (uintptr_t)__builtin_thread_pointer();
    for (enum way way = 0; way < WAY_COUNT; way++)
        rig_run(rig, hook, way, rig->main.registers.thread_pointer, 0);
    rig_fire_end(rig);
    rig_expect(rig, "1 ;1 ;1 ;");
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_flags_and_stack_are_kept),
        cmocka_unit_test(bodies_are_small_and_the_same_anywhere),
        cmocka_unit_test_teardown(stale_page_fails_the_read, end_recovering),
        cmocka_unit_test_teardown(unreadable_caller_is_taken_to_be_open, end_recovering),
        cmocka_unit_test_teardown(thread_that_blocks_faults_raises_none, end_recovering),
        cmocka_unit_test_teardown(damage_abandons_the_hook, end_recovering),
        cmocka_unit_test(requests_wait_for_an_answer_or_the_gate),
        cmocka_unit_test(copyout_writes_only_what_is_writable),
        cmocka_unit_test(timestamps_follow_the_kernels_clock),
        cmocka_unit_test(no_hit_sees_the_time_of_an_earlier_one),
        cmocka_unit_test(a_fatal_signal_waits_for_the_records),
        cmocka_unit_test(names_and_captures_make_the_same_keys),
        cmocka_unit_test(strings_make_the_same_keys),
        cmocka_unit_test(hits_take_the_tier_that_is_listed),
        cmocka_unit_test(vector_registers_are_read_and_kept),
        cmocka_unit_test(the_thread_pointer_is_the_firing_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
