#include "cli/shell/inspector.h"

#include <inttypes.h>

struct inspector {
    struct scene *scene;
};

struct inspector *inspector_create(struct session *session, struct program *program)
{
    (void)session, (void)program;
    return memory_zeroed(sizeof(struct inspector));
}

void inspector_destroy(struct inspector *inspector)
{
    free(inspector);
}

void inspector_set_scene(struct inspector *inspector, struct scene *scene)
{
    inspector->scene = scene;
}

static bool show_registers(struct inspector *inspector, const char *operands, struct text *out,
                           struct error *error)
{
    static const char *const names[REG_COUNT] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp",
                                                 "rsi", "rdi", "r8",  "r9",  "r10", "r11",
                                                 "r12", "r13", "r14", "r15"};
    (void)operands;
    if (!inspector->scene)
        return error_set(error, "no thread is stopped; use break or snap first");
    const struct registers *registers = &inspector->scene->registers;
    for (size_t i = 0; i < REG_COUNT; i++)
        text_printf(out, "%-8s0x%" PRIx64 "\n", names[i], registers->general[i]);
    text_printf(out, "%-8s0x%" PRIx64 "\n", "rip", registers->pc);
    return true;
}

const struct inspector_command inspector_commands[] = {
    {"regs", NULL, "regs", "show the registers", "  regs\n", show_registers},
    {0},
};

void inspector_describe(struct inspector *inspector, const struct scene *scene, struct text *out)
{
    (void)inspector;
    text_printf(out, "0x%" PRIx64 "\n", scene->registers.pc);
}

bool inspector_selected_frame(struct inspector *inspector, struct open_frame *frame,
                              struct error *error)
{
    (void)inspector, (void)frame;
    return error_set(error, "the frame's caller cannot be found");
}

bool inspector_describe_result(struct inspector *inspector, const struct scene *scene, uint64_t pc,
                               struct text *out)
{
    (void)inspector, (void)pc;
    text_printf(out, "%" PRId64, (int64_t)scene->registers.general[RAX]);
    return true;
}

size_t inspector_complete(struct inspector *inspector, const char *expression, struct arena *arena,
                          string_vector *words)
{
    (void)inspector, (void)expression, (void)arena, (void)words;
    return 0;
}

void inspector_prepare_copy(struct inspector *inspector, const struct probe *probe)
{
    (void)inspector, (void)probe;
}

struct scene *inspector_copy(struct inspector *inspector, const struct scene *held)
{
    (void)inspector;
    const struct scene copy = {held->pid, held->tid, held->probe, .registers = held->registers};
    return memory_copy(&copy, sizeof copy);
}

void inspector_destroy_copy(struct scene *copy)
{
    free(copy);
}
