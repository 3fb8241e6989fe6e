#include "probes/interpreters/python_loop.h"

#include "disasm/idioms.h"
#include "disasm/paths.h"
#include "probes/module/contents.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

struct python_place python_argument_place(unsigned index)
{
    return (struct python_place){.reg = path_argument_place(index).base};
}

struct operand python_place_operand(struct python_place place)
{
    return place.is_memory ? at_reg(place.reg, (int64_t)place.words * WORD) : in_reg(place.reg);
}

// The table

static bool read_table(struct module *module, const struct flow *loop, uint64_t table,
                       uint64_t handlers[PYTHON_OPCODES])
{
    enum { FEWEST_IN_LOOP = 64 }; // the rest may be in a cold part that has lost its name
    size_t in_loop = 0;
    if (table % WORD || !module_bytes(module, table, PYTHON_OPCODES * (size_t)WORD))
        return false;
    for (size_t i = 0; i < PYTHON_OPCODES; i++) {
        if (!relocations_pointer_at(module_relocations(module), &module->file, table + i * WORD,
                                    &handlers[i]) ||
            !code_piece_at(module_code(module), handlers[i]))
            return false;
        in_loop += flow_contains(loop, handlers[i]);
    }
    return in_loop >= FEWEST_IN_LOOP;
}

static uint64_t address_named(const struct module *module, const struct instruction *instruction)
{
    uint64_t constants[2];
    if (instruction->relative_at)
        return instruction->target;
    const size_t count = module->file.is_fixed ? idiom_constants(instruction, constants) : 0;
    return count ? constants[count - 1] : 0;
}

// Where an address takes two instructions to make, a compiler may make one as an anchor for several
// variables. `anchors` has the one that each register was last given.
static uint64_t address_from_anchor(struct module *module, const struct instruction *instruction,
                                    uint64_t anchors[REG_COUNT])
{
    const struct effect effect = module_effect_of(module, instruction);
    const bool is_anchored = effect.kind == EFFECT_ADDRESS && effect.from.kind == PLACE_MEMORY &&
                             effect.from.number < REG_COUNT && anchors[effect.from.number];
    const uint64_t address = instruction->relative_at ? instruction->target
                             : is_anchored ? anchors[effect.from.number] + effect.from.offset
                                           : 0;
    if (effect.to.kind == PLACE_REGISTER && effect.to.number < REG_COUNT)
        anchors[effect.to.number] = idiom_takes_address(instruction) ? address : 0;
    return address;
}

// Before 3.11 the loop also has a switch, whose table may follow this one directly.
static bool find_table_by(struct module *module, const struct flow *loop, bool follows_anchors,
                          struct python_dispatch *dispatch)
{
    uint64_t handlers[PYTHON_OPCODES], anchors[REG_COUNT] = {0};
    dispatch->table = 0;
    vector_each(instruction, &loop->instructions) {
        const uint64_t address = follows_anchors ? address_from_anchor(module, instruction, anchors)
                                                 : address_named(module, instruction);
        if (!address || address == dispatch->table || !read_table(module, loop, address, handlers))
            continue;
        if (dispatch->table)
            return false;
        dispatch->table = address;
        memcpy(dispatch->handlers, handlers, sizeof handlers);
    }
    return dispatch->table;
}

static bool find_table(struct module *module, const struct flow *loop,
                       struct python_dispatch *dispatch)
{
    return find_table_by(module, loop, false, dispatch) ||
           (!dispatch->table && find_table_by(module, loop, true, dispatch));
}

// The variables

// What a place held at the start of a handler, plus a constant.
struct traced_word {
    bool is_known;
    struct python_place origin;
    int64_t offset;
};

struct trial {
    struct traced_word registers[REG_COUNT]; // by their numbers in DWARF
    struct traced_word stored, loaded;       // the addresses that the last instruction used
    struct traced_word value;                // that it stored
};

static struct traced_word symbol_in(const struct trial *trial, int number)
{
    return number >= 0 && number < REG_COUNT ? trial->registers[number] : (struct traced_word){0};
}

static struct traced_word address_of(const struct trial *trial, struct effect_place place)
{
    struct traced_word address =
        place.kind == PLACE_MEMORY ? symbol_in(trial, place.number) : (struct traced_word){0};
    address.offset += place.offset;
    return address;
}

// Only a variable that has been spilled to the stack is followed into memory.
static struct traced_word word_at(struct traced_word address)
{
    const struct python_place slot = {address.origin.reg, true, (int16_t)(address.offset / WORD)};
    const bool is_slot = address.is_known && !address.origin.is_memory &&
                         (slot.reg == REG_STACK || slot.reg == REG_FRAME) &&
                         (int64_t)slot.words * WORD == address.offset;
    return (struct traced_word){is_slot, slot, 0};
}

static void try_effect(struct trial *trial, const struct instruction *instruction,
                       struct effect effect)
{
    const bool copies_word =
        effect.kind == EFFECT_COPY && effect.to.size == WORD && effect.from.size == WORD;
    struct traced_word result = {0};
    trial->stored = trial->loaded = (struct traced_word){0};
    if (copies_word && effect.from.kind == PLACE_REGISTER) {
        result = trial->value = symbol_in(trial, effect.from.number);
        trial->stored = address_of(trial, effect.to);
    } else if (copies_word) {
        result = word_at(trial->loaded = address_of(trial, effect.from));
    } else if (effect.kind == EFFECT_ADDRESS) {
        result = address_of(trial, effect.from);
    } else if (idiom_constant_added(instruction)) {
        result = symbol_in(trial, effect.to.number);
        result.offset += idiom_constant_added(instruction);
    }
    for (int number = 0; number < REG_COUNT; number++)
        if (effect.changes & register_bit(number))
            trial->registers[number] = (struct traced_word){0};
    if (effect.to.kind == PLACE_REGISTER && effect.to.number < REG_COUNT)
        trial->registers[effect.to.number] = result;
}

static bool is_stack_pointer(struct traced_word symbol)
{
    return symbol.origin.reg == REG_STACK && !symbol.origin.is_memory;
}

// Follows a handler until it stores or loads a word at that offset from one of its variables.
static bool try_handler(struct module *module, uint64_t address, bool stores, int64_t offset,
                        struct trial *trial)
{
    enum { MOST_INSTRUCTIONS = 48 };
    struct instruction instruction;
    for (int number = 0; number < REG_COUNT; number++)
        trial->registers[number] =
            (struct traced_word){true, {.reg = register_of_number(number)}, 0};
    for (int i = 0;
         i < MOST_INSTRUCTIONS && code_decode(module_code(module), address, &instruction); i++) {
        if (instruction.flow != FLOW_NEXT && !instruction_is_direct_jump(&instruction))
            break;
        const struct effect effect = module_effect_of(module, &instruction);
        struct effect parts[EFFECT_PARTS];
        for (size_t part = 0, count = effect_split(&effect, parts); part < count; part++) {
            try_effect(trial, &instruction, parts[part]);
            const struct traced_word used = stores ? trial->stored : trial->loaded;
            if (used.is_known && used.offset == offset && !is_stack_pointer(used))
                return true;
        }
        address =
            instruction.flow == FLOW_JUMP ? instruction.target : instruction_end(&instruction);
    }
    return false;
}

// NOP notes the instruction in the frame, and POP_TOP loads the top of the stack.
const char *python_find_dispatch(struct module *module, const struct flow *loop,
                                 const struct python_layout *layout,
                                 struct python_dispatch *dispatch)
{
    const struct python_opcodes *opcodes = python_opcodes_of(layout->minor);
    struct trial trial;
    if (!find_table(module, loop, dispatch))
        return "has no table of handlers, as when it is built with tail calls or without computed "
               "gotos";
    if (!try_handler(module, dispatch->handlers[opcodes->nop], true, layout->frame_instruction,
                     &trial) ||
        !trial.value.is_known || trial.value.offset)
        return "keeps its frame in a way that sonde does not recognise";
    dispatch->frame = trial.stored.origin;
    dispatch->instruction = trial.value.origin;
    if (!try_handler(module, dispatch->handlers[opcodes->pop_top], false, -WORD, &trial))
        return "keeps its stack in a way that sonde does not recognise";
    dispatch->stack = trial.loaded.origin;
    return NULL;
}

// Before 3.11

static struct python_place place_of(struct effect_place place)
{
    return (struct python_place){.reg = register_of_number(place.number)};
}

static bool is_register(struct effect_place place)
{
    return place.kind == PLACE_REGISTER && place.number < REG_COUNT && !place.offset;
}

static bool is_field(struct effect_place place, int64_t offset, size_t size)
{
    return place.kind == PLACE_MEMORY && place.offset == offset && place.size == size &&
           place.number < REG_COUNT && register_of_number(place.number) != REG_STACK;
}

enum { EXIT_REACH = 10, THREAD_DEPTH = 32 };

static bool leaves_depth_near(struct module *module, const struct flow *loop, size_t index,
                              int thread)
{
    const size_t end = min_u64(index + EXIT_REACH, loop->instructions.count);
    for (size_t i = index - min_u64(index, EXIT_REACH); i < end; i++) {
        const struct effect effect = module_effect_of(module, &loop->instructions.items[i]);
        if (is_field(effect.to, THREAD_DEPTH, sizeof(int)) && effect.to.number == thread)
            return true;
    }
    return false;
}

// Whether `thread->frame = frame->previous` begins there, beside `thread->depth--`.
static bool is_exit(struct module *module, const struct flow *loop,
                    const struct python_layout *layout, size_t index, struct python_spot *spot)
{
    const struct instruction *instructions = loop->instructions.items;
    const struct effect load = module_effect_of(module, &instructions[index]);
    if (load.kind != EFFECT_COPY || !is_register(load.to) ||
        !is_field(load.from, layout->frame_previous, WORD))
        return false;
    uint64_t changed = load.changes;
    for (size_t i = index + 1; i < min_u64(index + EXIT_REACH, loop->instructions.count); i++) {
        const struct effect store = module_effect_of(module, &instructions[i]);
        if (store.kind == EFFECT_COPY && is_register(store.from) &&
            store.from.number == load.to.number && is_field(store.to, layout->thread_frame, WORD)) {
            *spot = (struct python_spot){instructions[index].address, place_of(load.from),
                                         place_of(store.to)};
            return !(changed & register_bit(store.to.number)) &&
                   leaves_depth_near(module, loop, i, store.to.number);
        }
        if (instructions[i].flow != FLOW_NEXT || store.changes & load.changes)
            break;
        changed |= store.changes;
    }
    return false;
}

// Whether some handler leads to a return by way of none of the exits. A call is taken to end a
// path, unless the return comes with no other call between, since some calls do not come back.
static bool has_other_exit(const struct flow *loop, const struct python_dispatch *dispatch,
                           const python_spot_vector *exits)
{
    SCOPED(address_set_deinit) struct address_set seen = {0};
    SCOPED_VECTOR address_vector pending = {0};
    vector_each(exit, exits)
        address_set_add(&seen, exit->address);
    for (size_t i = 0; i < PYTHON_OPCODES; i++)
        vector_push(&pending, dispatch->handlers[i]);
    while (pending.count) {
        const uint64_t address = pending.items[--pending.count];
        const struct instruction *instruction = flow_instruction_at(loop, address);
        if (!instruction || address_set_has(&seen, address))
            continue;
        address_set_add(&seen, address);
        if (instruction->flow == FLOW_RETURN)
            return true;
        if (instruction_is_direct_jump(instruction))
            vector_push(&pending, instruction->target);
        if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH)
            vector_push(&pending, instruction_end(instruction));
    }
    return false;
}

const char *python_find_exits(struct module *module, const struct flow *loop,
                              const struct python_layout *layout, python_spot_vector *spots)
{
    struct python_dispatch dispatch;
    struct python_spot spot;
    for (size_t i = 0; i < loop->instructions.count; i++)
        if (is_exit(module, loop, layout, i, &spot))
            vector_push(spots, spot);
    return !spots->count ||
                   (find_table(module, loop, &dispatch) && has_other_exit(loop, &dispatch, spots))
               ? "leaves its frames in a way that sonde does not recognise"
               : NULL;
}

const char *python_find_steps(struct module *module, const struct flow *loop,
                              const struct python_layout *layout, python_spot_vector *spots)
{
    vector_each(instruction, &loop->instructions) {
        const struct effect effect = module_effect_of(module, instruction);
        if (effect.kind == EFFECT_COPY && is_register(effect.from) &&
            is_field(effect.to, layout->frame_instruction, sizeof(int)))
            vector_push(spots, {instruction->address, place_of(effect.to), place_of(effect.from)});
    }
    return spots->count ? NULL : "notes its instructions in a way that sonde does not recognise";
}

bool python_loop_calls(struct module *module, const struct flow *loop,
                       const struct function *callee)
{
    vector_each(call, &loop->instructions) {
        uint64_t slot = call->flow == FLOW_CALL_INDIRECT && call->relative_at ? call->target : 0;
        bool binds;
        if (call->flow == FLOW_CALL && call->target == callee->range.start)
            return true;
        if (call->flow == FLOW_CALL && !module_plt_slot(module, call->target, &slot, &binds))
            continue;
        const Elf64_Rela *relocation =
            slot ? relocations_find(module_relocations(module), slot) : NULL;
        if (relocation && relocation_names_own(relocation, &module->file, callee->range.start))
            return true;
    }
    return false;
}
