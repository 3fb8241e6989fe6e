// The choice of windows: each tactic on code made for it, and the invariants over all of libc.
#include "base/address_set.h"
#include "tests/unit/binaries.h"

#include <inttypes.h>
#include <string.h>

// Puts what follows out of a short jump's reach of any padding or host, on either side.
#define WALL ".rept 80; syscall; .endr;"
#define WALLED(name, body)                                                                         \
    ".balign 512\n" ASSEMBLED(name##_before, WALL "ret") ASSEMBLED(name, body)                     \
        ASSEMBLED(name##_after, WALL "ret")
#define PADDED(name, body)                                                                         \
    ".balign 512\n" ASSEMBLED(name##_before, WALL ".rept 15; cld; .endr; ret")                     \
        ASSEMBLED(name, body) ".balign 32\n" ASSEMBLED(name##_after, WALL "ret")
#define TWO "mov %edi, %eax;"
#define FIVE "mov $1, %eax;"

// The cases name places by their distance from the function, since a symbol is itself a landing.
// clang-format off
__asm__(IN_TEXT(
    WALLED(one_long, FIVE "ret")
    WALLED(several, TWO TWO TWO TWO "ret")
    WALLED(with_branch, "test %edi, %edi; jz 1f;" TWO "1: ret")
    WALLED(call_last, "push %rbx; call several; pop %rbx; ret")
    WALLED(lone_packed, "ret")
    PADDED(lone_padded, "ret")
    PADDED(loop_in_head, TWO "1: dec %edi; jnz 1b; ret")
    PADDED(falls_through, TWO "1: dec %edi; jnz 1b")
    PADDED(two_users, "jz 1f; 1: jz 2f; 2: jz 3f; 3: ret")
    WALLED(unoptimised, "jz 1f;" FIVE FIVE FIVE "1: pop %rbp; ret")
    WALLED(system_call, TWO "syscall; ret")
    WALLED(far_branch, TWO ".Lfar:" TWO TWO "ret")
    WALLED(pointed_at, TWO "1:" TWO TWO "ret;" IN_DATA(".quad 1b"))
    WALLED(near_branch, "jmp near_branch+4;" TWO TWO TWO "ret")
    WALLED(table_case, TWO "1:" TWO TWO "lea 2f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax;"
        IN_CONSTANTS("2: .long 1b-2b"))
    WALLED(label_offset, TWO "1:" TWO TWO "2: lea 2b(%rip), %rdx; lea 3f(%rip), %rax; movslq (%rax,%rdi,4), %rax;"
        "add %rdx, %rax; jmp *%rax;" IN_CONSTANTS("3: .long 1b-2b"))
    WALLED(computed, "1:" TWO TWO TWO "lea 1b(%rip), %rax; add %rdi, %rax; jmp *%rax")
    WALLED(landing_pad, ".cfi_lsda 0x1b, .Lcall_sites;" TWO "1:" TWO TWO "ret;"
        IN_CONSTANTS(".Lcall_sites: .byte 0xff, 0xff, 1, 4, 0, 2, 2, 0"))
    WALLED(restartable, FIVE FIVE "1:" FIVE "2:" FIVE "ret;"
        ".pushsection __rseq_cs,\"aw\"; .balign 32; .long 0, 0; .quad 1b, 2b-1b, 2b; .popsection")
    ASSEMBLED(far_source, "jmp .Lfar")
    ".balign 4096\n" ASSEMBLED(page_end, ".rept 2046; syscall; .endr;" FIVE "ret")
    ASSEMBLED(page_after, WALL "ret")));
// clang-format on

static void choose(struct module *module, struct window_request request, window_vector *windows)
{
    const address_vector none = {0};
    request.resume_points = request.resume_points ? request.resume_points : &none;
    module_choose_windows(module, &request, windows);
}

enum option { USUAL, HOSTS, SINGLE, RESUMES_AT_2, ONLY_JUMPS, ONLY_BREAKPOINTS, EVERY_INSTRUCTION };

// Each window as its kind, its distance from the function, and how many instructions it has.
static void describe(struct module *module, const char *name, uint64_t offset, enum option option,
                     struct text *text)
{
    static const char *const kinds[] = {"jump", "short", "breakpoint", "refused"};
    const uint64_t start = binary_address(module, name);
    const struct flow *flow = module_flow(module, module_function_at(module, start));
    SCOPED_VECTOR address_vector sites = {0}, resume_points = {0};
    SCOPED_VECTOR window_vector windows = {0};
    vector_each(instruction, &flow->instructions)
        if (option == EVERY_INSTRUCTION || instruction->address == start + offset)
            vector_push(&sites, instruction->address);
    if (option == RESUMES_AT_2)
        vector_push(&resume_points, start + 2);
    choose(module,
           (struct window_request){&sites, &resume_points, option != ONLY_BREAKPOINTS,
                                   option != ONLY_JUMPS, option == SINGLE, option == HOSTS},
           &windows);
    vector_each(window, &windows) {
        assert_non_null(window->reason);
        text_printf(text, "%s%s %" PRId64 "/%zu", text->length ? ", " : "", kinds[window->kind],
                    (int64_t)(window->instructions->address - start), window->count);
        if (window->island)
            text_printf(text, " to %" PRId64, (int64_t)(window->island - start));
    }
}

static void uses_each_tactic(void **state)
{
    (void)state;
    static const struct {
        const char *function;
        uint64_t offset;
        enum option option;
        const char *windows;
    } cases[] = {
        {"one_long", 0, USUAL, "jump 0/1"},
        {"one_long", 5, USUAL, "jump 0/2"},
        {"one_long", 0, SINGLE, "jump 0/1"},
        {"one_long", 0, ONLY_BREAKPOINTS, "breakpoint 0/1"},
        {"one_long", 0, EVERY_INSTRUCTION, "jump 0/2"},
        {"several", 0, USUAL, "jump 0/3"},
        {"several", 8, USUAL, "jump 4/3"},
        {"several", 0, EVERY_INSTRUCTION, "jump 0/5"},
        {"several", 0, SINGLE, "breakpoint 0/1"},
        {"several", 0, RESUMES_AT_2, "breakpoint 0/1"},
        {"with_branch", 0, USUAL, "jump 0/3"},
        {"call_last", 0, USUAL, "jump 0/2"},
        {"call_last", 7, USUAL, "breakpoint 7/1"},
        {"lone_packed", 0, USUAL, "breakpoint 0/1"},
        {"lone_packed", 0, ONLY_JUMPS, "refused 0/1"},
        {"lone_padded", 0, USUAL, "jump 0/1"},
        {"lone_padded", 0, SINGLE, "jump 0/1"},
        {"loop_in_head", 0, USUAL, "short 0/1 to 7"},
        {"falls_through", 4, USUAL, "breakpoint 4/1"},
        {"two_users", 0, EVERY_INSTRUCTION,
         "short 0/1 to 11, breakpoint 2/1, breakpoint 4/1, jump 6/1"},
        {"unoptimised", 18, USUAL, "breakpoint 18/1"},
        {"unoptimised", 18, HOSTS, "jump 0/3, short 17/2 to 5"},
        {"system_call", 0, EVERY_INSTRUCTION, "breakpoint 0/1, refused 2/1, breakpoint 4/1"},
        {"far_branch", 0, USUAL, "breakpoint 0/1"},
        {"pointed_at", 0, USUAL, "breakpoint 0/1"},
        {"near_branch", 2, USUAL, "breakpoint 2/1"},
        {"table_case", 0, USUAL, "breakpoint 0/1"},
        {"table_case", 2, USUAL, "jump 2/3"},
        {"label_offset", 0, USUAL, "breakpoint 0/1"},
        {"computed", 0, USUAL, "breakpoint 0/1"},
        {"landing_pad", 0, USUAL, "breakpoint 0/1"},
        {"landing_pad", 2, USUAL, "jump 2/3"},
        {"restartable", 0, EVERY_INSTRUCTION, "jump 0/1, refused 5/1, refused 10/1, jump 15/2"},
        {"page_end", 4092, USUAL, "breakpoint 4092/1"},
    };
    SCOPED_MODULE struct module *module = binary_open(SELF);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT struct text got = {0};
        describe(module, cases[i].function, cases[i].offset, cases[i].option, &got);
        if (strcmp(text_string(&got), cases[i].windows) != 0)
            fail_msg("%s has \"%s\", not \"%s\"", cases[i].function, text_string(&got),
                     cases[i].windows);
    }
}

struct audit {
    struct address_set targets, boundaries; // according to objdump
    struct address_set displaced, written;
};

static void claim(struct address_set *set, struct range range)
{
    if (address_set_first(set, range) != range.end)
        fail_msg("the bytes at %" PRIx64 " are used twice", range.start);
    address_set_add_range(set, range);
}

static void audit_patch(struct audit *audit, struct range patch, uint64_t first_unreachable)
{
    claim(&audit->written, patch);
    assert_int_equal(patch.start / 4096, (patch.end - 1) / 4096);
    if (address_set_first(&audit->targets, (struct range){first_unreachable, patch.end}) !=
        patch.end)
        fail_msg("a branch lands in the patch at %" PRIx64, patch.start);
}

static void audit_window(struct audit *audit, const struct window *window)
{
    const uint64_t start = window->instructions->address, end = window_end(window);
    claim(&audit->displaced, (struct range){start, end});
    if (window->kind != WINDOW_JUMP && window->kind != WINDOW_SHORT_JUMP)
        return;
    for (const struct instruction *each = window->instructions;
         each < window->instructions + window->count; each++) {
        assert_true(address_set_has(&audit->boundaries, each->address) ||
                    each[-1].bytes[0] == 0x9b);
        assert_false(each->is_pinned);
        assert_true(instruction_end(each) == end || each->flow == FLOW_NEXT ||
                    each->flow == FLOW_BRANCH);
    }
    assert_int_equal(address_set_first(&audit->targets, (struct range){start + 1, end}), end);
    const size_t size = window->kind == WINDOW_JUMP ? JUMP_LENGTH : SHORT_JUMP_LENGTH;
    audit_patch(audit, (struct range){start, start + size}, start + 1);
    assert_true(start + size <= end ||
                !instruction_falls_through(&window->instructions[window->count - 1]));
    if (window->kind == WINDOW_SHORT_JUMP) {
        assert_in_range(window->island - (start + size) + 128, 0, 255);
        audit_patch(audit, (struct range){window->island, window->island + JUMP_LENGTH},
                    window->island);
    }
}

// An island must lie in its host, or else where no function has an instruction.
static void audit_island(struct module *module, const struct audit *audit,
                         const struct window *window)
{
    for (uint64_t at = window->island; window->island && at < window->island + JUMP_LENGTH; at++) {
        const struct function *function = module_function_at(module, at);
        assert_int_equal(address_set_has(&audit->displaced, at), window->host != 0);
        assert_true(window->host || !function ||
                    !flow_instruction_holding(module_flow(module, function), at));
    }
}

// Returns the percentage of the sites that have jumps.
static size_t audit_sites(struct module *module, const listing *listed, const address_vector *sites)
{
    struct audit audit = {0};
    vector_each(instruction, listed) {
        address_set_add(&audit.boundaries, instruction->address);
        address_set_add(&audit.targets, instruction->target);
    }
    SCOPED_VECTOR window_vector windows = {0};
    choose(
        module,
        (struct window_request){.sites = sites, .jumps = true, .breakpoints = true, .hosts = true},
        &windows);
    size_t covered = 0, jumps = 0;
    vector_each(window, &windows) {
        assert_true(window == windows.items ||
                    window_end(window - 1) <= window->instructions->address);
        audit_window(&audit, window);
        for (size_t i = 0; i < window->count; i++) {
            const bool is_site = addresses_contain(sites, window->instructions[i].address);
            covered += is_site;
            jumps += is_site && window->kind <= WINDOW_SHORT_JUMP;
        }
    }
    assert_int_equal(covered, sites->count);
    vector_each(window, &windows)
        audit_island(module, &audit, window);
    address_set_deinit(&audit.targets);
    address_set_deinit(&audit.boundaries);
    address_set_deinit(&audit.displaced);
    address_set_deinit(&audit.written);
    return 100 * jumps / max_u64(covered, 1);
}

static void keeps_its_invariants_over_libc(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0};
    SCOPED_VECTOR listing listed = {0};
    binary_list(binary_library("libc.so.6", &path), &listed);
    SCOPED_MODULE struct module *module = binary_open_stripped(path.bytes);
    SCOPED_VECTOR address_vector ends = {0}, all = {0};
    vector_each(candidate, &listed) {
        const struct function *function = module_function_at(module, candidate->address);
        if (!function || function->range.start != candidate->address)
            continue;
        const struct flow *flow = module_flow(module, function);
        vector_push(&ends, function->range.start);
        vector_each(exit, &flow->exits)
            vector_push(&ends, exit->address);
        vector_each(instruction, &flow->instructions)
            vector_push(&all, instruction->address);
    }
    addresses_sort(&ends);
    addresses_sort(&all);
    assert_true(ends.count > 5000);
    assert_in_range(audit_sites(module, &listed, &ends), 97, 100);
    assert_in_range(audit_sites(module, &listed, &all), 85, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uses_each_tactic),
        cmocka_unit_test(keeps_its_invariants_over_libc),
    };
    return cmocka_run_group_tests_name("window", tests, NULL, NULL);
}
