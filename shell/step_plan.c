#include "shell/step_plan.h"

#include "base/address_set.h"
#include "probes/dwarf/stepping.h"
#include "shell/inspect/machine.h"
#include "shell/place.h"
#include "shell/selected_thread.h"
#include "trace/session/inspection.h"

#include <inttypes.h>
#include <unistd.h>

void stepped_init(struct stepped_thread *thread, struct session *session, pid_t pid, pid_t tid,
                  size_t most_frames)
{
    uint64_t bias;
    *thread = (struct stepped_thread){.session = session, .pid = pid, .tid = tid};
    session_halted_registers(session, tid, &thread->registers);
    const struct memory_reader memory = selected_thread_memory(&thread->tid);
    session_walk_stack(session, pid, &thread->registers, memory, most_frames, &thread->frames);
    struct module *module = session_module_holding(session, pid, thread->registers.pc, &bias);
    const struct function *function =
        module ? module_function_at(module, thread->registers.pc - bias) : NULL;
    thread->is_go = function && function->is_go;
    if (thread->is_go)
        thread->origin = machine_goroutine_stack_top(&thread->registers, memory);
}

void stepped_deinit(struct stepped_thread *thread)
{
    vector_deinit(&thread->frames);
}

stack_position stepped_position(const struct stepped_thread *thread, uint64_t address)
{
    return (stack_position)(address - thread->origin);
}

stack_position stepped_frame_top(const struct stepped_thread *thread, size_t frame)
{
    return frame + 1 < thread->frames.count
               ? stepped_position(thread, thread->frames.items[frame + 1].sp)
               : 0;
}

static void add_functions(const struct stepped_thread *thread, const char *name,
                          enum step_role role, step_site_vector *sites)
{
    SCOPED_VECTOR address_vector addresses = {0};
    session_find_functions(thread->session, thread->pid, name, &addresses);
    vector_each(address, &addresses)
        vector_push(sites, {role, *address, 0});
}

// The returns of a few outer frames catch an unwinding that nothing else tells of, such as a panic.
void step_plan_add_exits(const struct stepped_thread *thread, stack_position top,
                         step_site_vector *sites)
{
    enum { OUTER_FRAMES = 4 };
    static const char *const jumpers[] = {"longjmp", "siglongjmp", "__longjmp_chk"};
    size_t outer = 0;
    for (size_t i = 1; i < thread->frames.count && outer < OUTER_FRAMES; i++) {
        const stack_position sp = stepped_frame_top(thread, i - 1);
        if (top && sp >= top)
            vector_push(sites,
                        {sp == top ? ROLE_RETURN : ROLE_LANDING, thread->frames.items[i].pc, sp});
        outer += sp > top;
    }
    if (thread->is_go)
        return;
    add_functions(thread, "__cxa_begin_catch", ROLE_CATCH, sites);
    for (size_t i = 0; i < COUNT_OF(jumpers); i++)
        add_functions(thread, jumpers[i], ROLE_LONGJMP, sites);
}

// A call that the loader has yet to bind leads nowhere that is known.
static uint64_t pass_plt(const struct stepped_thread *thread, uint64_t address)
{
    const struct memory_reader memory = selected_thread_memory(&thread->tid);
    uint64_t bias, slot, destination = 0;
    bool binds;
    struct module *module = session_module_holding(thread->session, thread->pid, address, &bias);
    if (!module || !module_plt_slot(module, address - bias, &slot, &binds))
        return address;
    if (!binds)
        memory.read(memory.context, slot + bias, &destination, sizeof destination);
    return destination;
}

// Another module's debug information may be installed without its source, as the C library's is.
static bool add_body(const struct stepped_thread *thread, uint64_t callee, step_site_vector *sites)
{
    uint64_t bias;
    const char *file = NULL;
    const uint64_t start = pass_plt(thread, callee);
    const struct module *own =
        session_module_holding(thread->session, thread->pid, thread->registers.pc, &bias);
    struct module *module = session_module_holding(thread->session, thread->pid, start, &bias);
    const uint64_t body = module ? line_step_find_body(module, start - bias, &file) : 0;
    if (!body || (module != own && (!file || access(file, R_OK) != 0)))
        return false;
    vector_push(sites, {ROLE_BODY, body + bias, 0});
    return true;
}

static bool find_instruction(const struct stepped_thread *thread, uint64_t address,
                             struct instruction *instruction)
{
    uint64_t bias;
    struct module *module = session_module_holding(thread->session, thread->pid, address, &bias);
    const struct function *function = module ? module_function_at(module, address - bias) : NULL;
    const struct instruction *found =
        function ? flow_instruction_at(module_flow(module, function), address - bias) : NULL;
    if (found)
        *instruction = instruction_rebase(found, bias);
    return found != NULL;
}

bool step_plan_add_callee(const struct stepped_thread *thread, step_site_vector *sites)
{
    struct instruction call;
    uint64_t callee;
    return find_instruction(thread, thread->registers.pc, &call) &&
           operand_evaluate(call.operand, &thread->registers, selected_thread_memory(&thread->tid),
                            &callee) &&
           add_body(thread, callee, sites);
}

static void add_call(const struct stepped_thread *thread, uint64_t address, step_site_vector *sites)
{
    struct instruction call;
    if (!find_instruction(thread, address, &call))
        return;
    if (call.flow != FLOW_CALL_INDIRECT)
        add_body(thread, call.target, sites);
    else if (address == thread->registers.pc)
        step_plan_add_callee(thread, sites);
    else
        vector_push(sites, {ROLE_CALL, address, 0});
}

bool step_plan_add_line(const struct stepped_thread *thread, uint64_t within, bool enters_calls,
                        step_site_vector *sites, bool *has_arrived)
{
    SCOPED_LINE_STEP struct line_step line = {0};
    SCOPED_VECTOR address_vector ends = {0}, calls = {0};
    uint64_t bias;
    struct module *module = session_module_holding(thread->session, thread->pid, within, &bias);
    if (!module || !line_step_init(&line, module, within - bias))
        return false;
    const uint64_t pc = thread->registers.pc - bias;
    *has_arrived = line_step_ends_at(&line, pc, enters_calls);
    if (!*has_arrived)
        line_step_find_ends(&line, pc, enters_calls, &ends, &calls);
    vector_each(end, &ends)
        vector_push(sites, {ROLE_LINE, *end + bias, 0});
    // In Go, a call may first grow the stack, and that is no function to step into.
    for (size_t i = 0; enters_calls && i < calls.count; i++)
        if (!thread->is_go || pc != line.function->range.start)
            add_call(thread, calls.items[i] + bias, sites);
    return true;
}

bool step_plan_add_later_lines(const struct stepped_thread *thread, step_site_vector *sites)
{
    SCOPED(address_set_deinit) struct address_set seen = {0};
    SCOPED_VECTOR address_vector pending = {0}, calls = {0};
    uint64_t bias = 0;
    struct module *module =
        session_module_holding(thread->session, thread->pid, thread->registers.pc, &bias);
    const uint64_t pc = thread->registers.pc - bias;
    vector_push(&pending, pc);
    while (module && pending.count) {
        SCOPED_LINE_STEP struct line_step line = {0};
        const uint64_t address = pending.items[--pending.count];
        if (address_set_has(&seen, address))
            continue;
        address_set_add(&seen, address);
        if (address > pc)
            vector_push(sites, {ROLE_LINE, address + bias, 0});
        else if (line_step_init(&line, module, address))
            line_step_find_ends(&line, address, false, &pending, &calls);
        else if (address == pc)
            return false;
    }
    return module;
}

static bool find_successor(const struct stepped_thread *thread,
                           const struct instruction *instruction, enum flow_kind flow,
                           uint64_t *successor)
{
    const struct memory_reader memory = selected_thread_memory(&thread->tid);
    struct registers registers = thread->registers;
    *successor = instruction->target;
    switch (flow) {
    case FLOW_JUMP:
    case FLOW_CALL:
        return true;
    case FLOW_JUMP_INDIRECT:
    case FLOW_CALL_INDIRECT:
        return operand_evaluate(instruction->operand, &registers, memory, successor);
    case FLOW_RETURN:
        return operand_evaluate(RETURN_SLOT_SIZE ? at_reg(REG_STACK, 0) : instruction->operand,
                                &registers, memory, successor);
    default:
        if (flow != FLOW_BRANCH || !instruction_take_branch(instruction, &registers))
            *successor = instruction_end(instruction);
        return flow != FLOW_STOP;
    }
}

// A thunk and a PLT entry have no room for a waypoint, so the step goes through them.
bool step_plan_add_instruction(const struct stepped_thread *thread, bool enters_calls,
                               step_site_vector *sites, struct error *error)
{
    const uint64_t pc = thread->registers.pc;
    struct instruction instruction;
    uint64_t successor;
    if (!find_instruction(thread, pc, &instruction))
        return error_set(error,
                         "0x%" PRIx64
                         " is in no function that can be probed, so there can be no step from it",
                         pc);
    enum flow_kind flow =
        instruction.thunk && instruction.flow != FLOW_BRANCH ? instruction.thunk : instruction.flow;
    if (instruction_is_call(&instruction) && !enters_calls) {
        step_plan_add_exits(thread, stepped_frame_top(thread, 0), sites);
        flow = FLOW_NEXT;
    }
    if (!find_successor(thread, &instruction, flow, &successor))
        return error_set(error, "this instruction will raise a signal; use continue");
    successor = pass_plt(thread, address_unsigned(successor));
    uint64_t ignored;
    if (!successor || pass_plt(thread, successor) != successor ||
        !session_module_holding(thread->session, thread->pid, successor, &ignored))
        return error_set(error, "this leads outside every module, or to a function that the loader "
                                "has yet to bind; use nexti or finish");
    const bool is_call = flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT;
    vector_push(sites, {is_call ? ROLE_PLACE : ROLE_LINE, successor, 0});
    return true;
}

struct place_search {
    struct module_map module_map;
    enum step_role role;
    step_site_vector *sites;
};

static void add_point(void *context, const struct point *point)
{
    struct place_search *search = context;
    if (point->kind != POINT_ENTRY && point->kind != POINT_OFFSET)
        return;
    vector_each(loaded, &search->module_map.modules)
        if (point->function &&
            module_function_at(loaded->module, point->address) == point->function)
            vector_push(search->sites, {search->role, loaded->bias + point->address, 0});
}

bool step_plan_add_place(const struct stepped_thread *thread, const char *place,
                         enum step_role role, step_site_vector *sites, struct error *error)
{
    struct place_search search = {.role = role, .sites = sites};
    const size_t before = sites->count;
    module_map_init(&search.module_map, thread->session, thread->pid,
                    selected_thread_memory(&thread->tid));
    const bool is_found = place_each_point(thread->session, place, add_point, &search, error);
    module_map_deinit(&search.module_map);
    return is_found && (sites->count > before ||
                        error_set(error, "that is no function, line or address; use tbreak"));
}

bool step_plan_add_way_out(const struct stepped_thread *thread, const struct open_frame *frame,
                           step_site_vector *sites)
{
    SCOPED_LINE_STEP struct line_step line = {0};
    SCOPED_VECTOR address_vector ends = {0};
    uint64_t bias;
    struct module *module = session_module_holding(thread->session, thread->pid, frame->pc, &bias);
    if (!module || !line_step_init(&line, module, frame->pc - bias) ||
        frame->inlining > line.inlined.count)
        return false;
    // An outer frame's address is the last byte of its call.
    const bool is_outer =
        stepped_position(thread, frame->return_sp) != stepped_frame_top(thread, 0);
    line_step_find_way_out(&line, frame->inlining - 1, frame->pc + is_outer - bias, &ends);
    vector_each(end, &ends)
        vector_push(sites, {ROLE_LINE, *end + bias, 0});
    return true;
}
