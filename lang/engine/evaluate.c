// The expression runs with a block and buffers of its own, so it disturbs no thread, and is not
// held to the sizes that the program's clauses fixed.
#include "lang/engine/evaluate.h"

#include "lang/engine/state.h"
#include "lang/runtime/hooks.h"

#include <string.h>

static void resize(struct layout *layout, struct extent *buffer, uint64_t size)
{
    *buffer = (struct extent){align_up(layout->block.context_size, sizeof(uint64_t)),
                              align_up(size, sizeof(uint64_t))};
    layout->block.context_size = buffer->offset + buffer->size;
}

// The interpreter trusts these offsets, and a variable may have been declared that found no room.
static bool variables_fit(const struct routine *routine, const struct settings *settings)
{
    for (size_t i = 0; i < routine->length; i++) {
        const struct operation *each = &routine->operations[i];
        const uint64_t room = each->space == SPACE_GLOBALS  ? settings->globals_size
                              : each->space == SPACE_LOCALS ? settings->locals.size
                                                            : UINT64_MAX;
        if (each->opcode >= OP_GET && each->opcode <= OP_ATOMIC_ADD &&
            (uint64_t)each->immediate + each->size > room)
            return false;
    }
    return true;
}

bool expression_evaluate(struct engine *engine, const struct compiled_expression *compiled,
                         const struct expression_setting *setting, void *result,
                         struct fault_report *fault)
{
    const struct routine *routine = compiled->routine;
    struct layout layout = engine->layout;
    resize(&layout, &layout.settings.frame, routine->frame_size);
    resize(&layout, &layout.settings.tuples, routine->tuples_size);
    resize(&layout, &layout.settings.scratch, engine->clause_table.program->options.scratchsize);
    struct runtime_env env = engine->own_thread->process->env;
    env.settings = layout.settings;
    env.facts = setting->facts;
    SCOPED_MEMORY struct script_process *scripts =
        setting->runtimes ? memory_zeroed(sizeof *scripts) : NULL;
    if (scripts)
        scripts->runtimes = *setting->runtimes;
    env.scripts = scripts;

    SCOPED_MEMORY struct block *block = memory_zeroed(layout.block.context);
    block->tid = setting->tid;
    if (setting->thread) {
        block->owner = setting->thread->owner;
        for (size_t i = 0; i < SELF_WORDS; i++)
            block->self[i] = setting->thread->block->self[i];
    }
    const struct site site = {.address = setting->registers->pc};
    SCOPED_MEMORY struct interpreter *interpreter = interpreter_create(&layout);
    interpreter->target = setting->target;
    interpreter->thread_pointer = setting->registers->thread_pointer;
    struct context *context = &interpreter->context;
    *context = (struct context){
        .env = &env,
        .block = block,
        .site = &site,
        .argument_places = machine_argument_places(setting->convention, setting->is_returning),
        .probe = setting->probe_id,
        .script = setting->script,
        .exception = (const uint8_t *)setting->exception,
        .exception_length = setting->exception ? strlen(setting->exception) : 0,
    };
    memcpy(context->values, setting->registers->general, sizeof setting->registers->general);
    context->values[VALUE_FLAGS] = setting->registers->flags;

    if (variables_fit(routine, &env.settings))
        interpreter_run(context, routine);
    else
        context_fault(context, FAULT_ILLOP, 0);
    *fault = (struct fault_report){.fault = context->fault.fault, .value = context->fault.value};
    memcpy(result, context_buffer(context, env.settings.frame), compiled->result_size);
    return !context->state.faulted;
}
