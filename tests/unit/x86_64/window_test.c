// The choice of windows: each tactic on code made for it, and the invariants over all of libc.
#include "base/address_set.h"
#include "disasm/idioms.h"
#include "disasm/x86_64/chooser.h"
#include "tests/unit/support/x86_64/listing.h"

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
    WALLED(calls_later, FIVE TWO "call several; ret")
    PADDED(calls_or_not, "test %edi, %edi; jz 1f; call several; 1: ret")
    WALLED(calls_from_red_zone, FIVE "{disp32} call *-8(%rsp); ret")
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
    WALLED(borrows, "jz 1f; 1: ret; or $0, %al;" FIVE FIVE FIVE FIVE "ret")
    WALLED(lends, "jz 1f; 1: ret; .rept 16;" FIVE ".endr; ret")
    WALLED(hops, "jz 1f; 1:" TWO ".rept 55; syscall; .endr;" TWO FIVE ".rept 30; syscall; .endr;" FIVE FIVE "ret")
    WALLED(opaque_nop, "1: lea 1b(%rip), %rax; add %rdi, %rax; jmp *%rax; .byte 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0; ret")
    WALLED(only_branches, "jz 1f; jc 2f; jmp 1f; 2:" TWO "1: ret")
    WALLED(after_call, "jz 1f; call several; 1: ret")
    WALLED(shared_return, "jz 1f;" TWO "1: .Lshared: ret")
    WALLED(stored_return, "jz 1f;" TWO "1: ret;" IN_DATA(".quad 1b"))
    ASSEMBLED(sharer, "jmp .Lshared")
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

enum option { USUAL, HOSTS, SINGLE, RESUMES_AT_2, ONLY_BREAKPOINTS, EVERY_INSTRUCTION };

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
                                   option == SINGLE, option == HOSTS, false},
           &windows);
    vector_each(window, &windows) {
        assert_non_null(window->reason);
        text_printf(text, "%s%s %" PRId64 "/%zu", text->length ? ", " : "", kinds[window->kind],
                    (int64_t)(window->instructions->address - start), window->count);
        if (window->is_punned)
            text_append_string(text, " punned");
        if (window->is_call)
            text_append_string(text, " as a call");
        if (window->prefix)
            text_printf(text, " after %x", window->prefix);
        if (window->hop.address)
            text_printf(text, " by %" PRId64, (int64_t)(window->hop.address - start));
        if (window->island.address)
            text_printf(text, " to %" PRId64, (int64_t)(window->island.address - start));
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
        {"call_last", 0, USUAL, "jump 0/2 as a call"},
        {"calls_later", 7, USUAL, "jump 7/1 as a call"},
        {"calls_later", 5, RESUMES_AT_2, "jump 5/2"},
        {"calls_or_not", 0, USUAL, "short 0/2 to 10"},
        {"calls_from_red_zone", 5, USUAL, "jump 5/1"},
        {"call_last", 7, USUAL, "breakpoint 7/1"},
        {"lone_packed", 0, USUAL, "breakpoint 0/1"},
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
        {"borrows", 2, HOSTS, "short 2/1 punned to 16, jump 10/3"},
        {"lends", 2, HOSTS, "short 2/1 punned to 68, jump 3/2 after 40, jump 63/2"},
        {"lends", 2, USUAL, "breakpoint 2/1"},
        {"hops", 2, HOSTS, "short 2/1 by 119 to 186, jump 114/2, jump 181/2"},
        {"opaque_nop", 10, USUAL, "short 10/1 to 15"},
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

static void finds_edges_only_if_all_are_known(void **state)
{
    (void)state;
    static const struct {
        const char *function, *edges;
    } cases[] = {
        {"only_branches", " taken 0 taken 4 after 6"},
        {"after_call", NULL},
        {"shared_return", NULL},
        {"stored_return", NULL},
        {"system_call", NULL},
        {"lone_packed", NULL},
    };
    SCOPED_MODULE struct module *module = binary_open(SELF);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_VECTOR incoming_edge_vector ways = {0};
        SCOPED_TEXT struct text got = {0};
        const struct range range =
            module_function_at(module, binary_address(module, cases[i].function))->range;
        assert_int_equal(module_edges_to_return(module, range.end - 1, &ways),
                         cases[i].edges != NULL);
        vector_each(way, &ways)
            text_printf(&got, " %s %" PRIu64, way->edge == EDGE_TAKEN ? "taken" : "after",
                        way->address - range.start);
        if (cases[i].edges)
            assert_string_equal(text_string(&got), cases[i].edges);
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
    if (!window->is_punned) // which leaves all but its first byte able to run
        assert_int_equal(address_set_first(&audit->targets, (struct range){start + 1, end}), end);
    const size_t size = window_patch_size(window);
    audit_patch(audit, (struct range){start + window->lead, start + size}, start + 1);
    assert_true(start + size <= end ||
                !instruction_falls_through(&window->instructions[window->count - 1]));
}

static uint64_t first_stop(const struct window *window)
{
    return window->hop.address ? window->hop.address : window->island.address;
}

// Room must be within reach, and lie in its host or else where no instruction can mind.
static void audit_room(struct module *module, struct audit *audit, uint64_t jump, struct room room,
                       size_t size)
{
    assert_in_range(room.address - (jump + SHORT_JUMP_LENGTH) + 128, 0, 255);
    audit_patch(audit, (struct range){room.address, room.address + size}, room.address);
    for (uint64_t at = room.address; at < room.address + size; at++) {
        const struct function *function = module_function_at(module, at);
        const struct instruction *holder =
            function ? flow_instruction_holding(module_flow(module, function), at) : NULL;
        assert_true(!holder || (room.host && address_set_has(&audit->displaced, at)) ||
                    range_contains(idiom_unused_bytes(holder), at));
    }
}

static void audit_short_jump(struct module *module, struct audit *audit,
                             const struct window *window)
{
    const uint64_t jump = window->instructions->address + (window->prefix != 0);
    if (window->hop.address)
        audit_room(module, audit, jump, window->hop, SHORT_JUMP_LENGTH);
    audit_room(module, audit, window->hop.address ? window->hop.address : jump, window->island,
               JUMP_LENGTH);
}

// The borrowed byte, as it will be, must lead to the hop or the island.
static void audit_pun(struct module *module, struct audit *audit, const struct window *window,
                      const struct window *next)
{
    const uint64_t borrowed = window->instructions->address + 1;
    uint8_t byte = *module_bytes(module, borrowed, 1);
    if (next && next->instructions->address == borrowed) {
        assert_true(window_is_jump(next));
        byte = next->prefix ? next->prefix : idiom_jump_opcode(next->kind == WINDOW_SHORT_JUMP);
    } else {
        claim(&audit->written, (struct range){borrowed, borrowed + 1});
    }
    assert_int_equal(borrowed + 1 + (int8_t)byte, first_stop(window));
}

// Returns how many sites in a thousand have jumps.
static size_t audit_sites(struct module *module, const listing *listed, const address_vector *sites,
                          bool uprobes)
{
    struct audit audit = {0};
    vector_each(instruction, listed) {
        address_set_add(&audit.boundaries, instruction->address);
        address_set_add(&audit.targets, instruction->target);
    }
    SCOPED_VECTOR window_vector windows = {0};
    choose(
        module,
        (struct window_request){.sites = sites, .jumps = true, .hosts = true, .uprobes = uprobes},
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
    vector_each(window, &windows) {
        if (window->kind == WINDOW_SHORT_JUMP)
            audit_short_jump(module, &audit, window);
        if (window->is_punned)
            audit_pun(module, &audit, window, window == &vector_last(&windows) ? NULL : window + 1);
    }
    address_set_deinit(&audit.targets);
    address_set_deinit(&audit.boundaries);
    address_set_deinit(&audit.displaced);
    address_set_deinit(&audit.written);
    return 1000 * jumps / max_u64(covered, 1);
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
    for (int uprobes = false; uprobes <= true; uprobes++) {
        assert_in_range(audit_sites(module, &listed, &ends, uprobes), 998, 1000);
        assert_in_range(audit_sites(module, &listed, &all, uprobes), 990, 1000);
    }
}

static void list_written(const window_vector *windows, struct address_set *written)
{
    vector_each(window, windows) {
        const uint64_t start = window->instructions->address;
        const uint64_t island = window->island.address, hop = window->hop.address;
        if (window_is_jump(window))
            address_set_add_range(
                written, (struct range){start + window->lead, start + window_patch_size(window)});
        address_set_add_range(written, (struct range){island, island ? island + JUMP_LENGTH : 0});
        address_set_add_range(written, (struct range){hop, hop ? hop + SHORT_JUMP_LENGTH : 0});
    }
}

// A uprobe that has come and gone leaves the file's first byte, and the window then runs in place.
static void leaves_most_entries_of_libc_fit_for_uprobes(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0};
    SCOPED_VECTOR listing listed = {0};
    binary_list(binary_library("libc.so.6", &path), &listed);
    SCOPED_MODULE struct module *module = binary_open_stripped(path.bytes);
    SCOPED_VECTOR address_vector entries = {0}, ends = {0};
    vector_each(candidate, &listed) {
        const struct function *function = module_function_at(module, candidate->address);
        if (!function || function->range.start != candidate->address)
            continue;
        vector_push(&entries, candidate->address);
        vector_push(&ends, candidate->address);
        vector_each(exit, &module_flow(module, function)->exits)
            vector_push(&ends, exit->address);
    }
    addresses_sort(&entries);
    addresses_sort(&ends);
    SCOPED_VECTOR window_vector windows = {0};
    SCOPED(address_set_deinit) struct address_set written = {0};
    choose(module,
           (struct window_request){.sites = &ends, .jumps = true, .hosts = true, .uprobes = true},
           &windows);
    list_written(&windows, &written);
    size_t fit = 0;
    vector_each(window, &windows) {
        const struct instruction *first = window->instructions;
        const struct range rest = {first->address + 1,
                                   window->lead ? instruction_end(first) : window_end(window)};
        fit += addresses_contain(&entries, first->address) &&
               address_set_first(&written, rest) == rest.end;
    }
    assert_in_range(100 * fit / entries.count, 80, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uses_each_tactic),
        cmocka_unit_test(finds_edges_only_if_all_are_known),
        cmocka_unit_test(keeps_its_invariants_over_libc),
        cmocka_unit_test(leaves_most_entries_of_libc_fit_for_uprobes),
    };
    return cmocka_run_group_tests_name("window", tests, NULL, NULL);
}
