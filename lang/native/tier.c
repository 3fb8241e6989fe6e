#include "lang/native/tier.h"

#include "base/map.h"
#include "lang/program/operations.h"
#include "lang/runtime/hooks.h"

// Hooks

static const char *add_runs(struct hook_work *work, struct probe_list probes, uint32_t first,
                            bool captures)
{
    for (uint32_t i = 0; i < probes.count; i++) {
        for (size_t j = 0; j < probes.items[i]->clause_count; j++) {
            const struct clause *clause = probes.items[i]->clauses[j];
            if (captures && !clause->capture)
                continue;
            if (work->run_count == WORK_MOST_RUNS)
                return "it runs more than eight clauses";
            work->runs[work->run_count++] = (struct clause_run){clause, first + i, captures};
        }
    }
    return NULL;
}

static const char *describe_frames(struct hook_work *work, const struct settings *settings,
                                   const struct hook *hook)
{
    const unsigned fired = probe_list_needs(hook->fired);
    const unsigned returns = hook->kind == HOOK_POINT ? 0 : probe_list_needs(hook->returns);
    const enum site_role role = site_role_for(fired | returns);
    const bool is_framed = hook->framed && hook->kind != HOOK_POINT;
    *work = (struct hook_work){
        .convention = hook->convention,
        .has_probe = is_framed && hook->returns.count,
        .has_frame = site_role_for(returns) == ROLE_MEMBER,
        .in_tree = is_framed && settings->uses_trees,
        .own_probe = hook->fired.count,
    };
    if (role == ROLE_TAGS)
        return "it uses tags in a call that is not timed";
    if (role == ROLE_MEMBER && !(is_framed && work->has_frame && !(fired & NEEDS_ENTRY)))
        return "it asks about a call whose return is not probed";
    if (work->has_frame && !settings->clock.rate)
        return "the processor's clock cannot be used here";
    if (work->has_frame && settings->uses_selftime)
        return "selftime is used at a prompt";
    if (hook->returns.count > 1 && (work->has_frame || hook->kind == HOOK_TAIL))
        return "several probes wait for one return";
    return NULL;
}

static const char *describe_tail(struct hook_work *work, const struct hook *hook)
{
    work->kind = WORK_TAIL;
    work->route = hook->route;
    if (!hook->framed || hook->route == ROUTE_LOST)
        return "a tail call cannot be followed";
    if (hook->route != ROUTE_UNKNOWN)
        return NULL;
    work->destination = hook->destination;
    work->destination.displacement = 0;
    return operand_has_segment(hook->destination) ? "a tail call is through a segment" : NULL;
}

const char *work_describe(struct hook_work *work, const struct settings *settings,
                          const struct hook *hook)
{
    const char *obstacle = describe_frames(work, settings, hook);
    if (hook->kind == HOOK_LOOP)
        return "the function branches back to its first byte";
    if (hook->kind > HOOK_TAIL || hook->convention == CONVENTION_SAMPLE)
        return "only the runtime knows this kind of hook";
    if (obstacle || hook->kind == HOOK_TAIL)
        return obstacle ?: describe_tail(work, hook);
    if (hook->kind == HOOK_RETURN) {
        work->kind = hook->framed ? WORK_RETURN : WORK_FIRE;
        work->is_returning = true;
        return add_runs(work, hook->returns, work->own_probe, false);
    }
    if (hook->kind == HOOK_ENTRY && (hook->framed || hook->may_loop))
        work->kind = WORK_ENTER;
    obstacle = add_runs(work, hook->fired, 0, false);
    return obstacle || !work->has_frame ? obstacle
                                        : add_runs(work, hook->returns, work->own_probe, true);
}

const char *work_describe_waiting(struct hook_work *work, const struct settings *settings,
                                  const struct hook *tail)
{
    const char *obstacle = describe_frames(work, settings, tail);
    work->kind = WORK_RESUME;
    work->is_returning = true;
    return obstacle ?: add_runs(work, tail->returns, 0, false);
}

uint64_t work_hash(const struct hook_work *work)
{
    const struct operand *to = &work->destination;
    const uint8_t shape[] = {work->kind,      work->convention, work->is_returning, work->has_probe,
                             work->has_frame, work->in_tree,    work->route};
    uint64_t words[2 + 2 * WORK_MOST_RUNS] = {
        hash_bytes(shape, sizeof shape) ^ hash_bytes(to, sizeof *to), work->own_probe};
    for (size_t i = 0; i < work->run_count; i++) {
        words[2 + 2 * i] = work->runs[i].clause->index + UINT64_C(1);
        words[3 + 2 * i] = (uint64_t)work->runs[i].probe << 1 | work->runs[i].captures;
    }
    return hash_bytes(words, sizeof words);
}

// Steps

// The calls that can be repeated, since they write only to the tuple stack, the unpublished record,
// a frame that is not open yet, or where one argument points. A call that is not here is an effect.
enum { NO_ARGUMENT = 1, FIRST_ARGUMENT, SECOND_ARGUMENT, THIRD_ARGUMENT };

static const uint8_t written_by[CALL_COUNT] = {
    [CALL_VECTOR_WORD] = NO_ARGUMENT,
    [CALL_THREAD_POINTER] = NO_ARGUMENT,
    [CALL_UREG] = NO_ARGUMENT,
    [CALL_NAME] = FIRST_ARGUMENT,
    [CALL_COPY] = FIRST_ARGUMENT,
    [CALL_ZERO] = FIRST_ARGUMENT,
    [CALL_IS_ZERO] = NO_ARGUMENT,
    [CALL_MARK] = NO_ARGUMENT,
    [CALL_PUSH_WORD] = NO_ARGUMENT,
    [CALL_PUSH_STRING] = NO_ARGUMENT,
    [CALL_PUSH_BYTES] = NO_ARGUMENT,
    [CALL_PUSH_WALK] = SECOND_ARGUMENT,
    [CALL_ELEMENT_GET] = NO_ARGUMENT,
    [CALL_ELEMENT_GET_BYTES] = THIRD_ARGUMENT,
    [CALL_ELEMENT_GET_STRING] = THIRD_ARGUMENT,
    [CALL_ANNOTATION] = FIRST_ARGUMENT,
    [CALL_CAPTURE_SAVE] = NO_ARGUMENT,
    [CALL_CAPTURE_LOAD] = SECOND_ARGUMENT,
    [CALL_CAPTURE_SAVE_STRING] = NO_ARGUMENT,
    [CALL_CAPTURE_LOAD_STRING] = SECOND_ARGUMENT,
    [CALL_STRING_STORE] = FIRST_ARGUMENT,
    [CALL_STRING_IS_NULL] = NO_ARGUMENT,
    [CALL_STRING_COMPARE] = NO_ARGUMENT,
    [CALL_COPYINSTR] = FIRST_ARGUMENT,
    [CALL_COPY_TEXT] = FIRST_ARGUMENT,
    [CALL_TEXT_COMPARE] = NO_ARGUMENT,
    [CALL_PEEK_STRING] = FIRST_ARGUMENT,
    [CALL_PEEK_WORD] = NO_ARGUMENT,
    [CALL_STRLEN] = NO_ARGUMENT,
    [CALL_STRJOIN] = FIRST_ARGUMENT,
    [CALL_SUBSTR] = FIRST_ARGUMENT,
    [CALL_INDEX] = NO_ARGUMENT,
    [CALL_RINDEX] = NO_ARGUMENT,
    [CALL_STRCHR] = FIRST_ARGUMENT,
    [CALL_STRRCHR] = FIRST_ARGUMENT,
    [CALL_STRSTR] = FIRST_ARGUMENT,
    [CALL_BASENAME] = FIRST_ARGUMENT,
    [CALL_DIRNAME] = FIRST_ARGUMENT,
    [CALL_TOUPPER] = FIRST_ARGUMENT,
    [CALL_TOLOWER] = FIRST_ARGUMENT,
    [CALL_LLTOSTR] = FIRST_ARGUMENT,
    [CALL_STRTOLL] = NO_ARGUMENT,
    [CALL_BYTE_SWAP] = NO_ARGUMENT,
    [CALL_FLOAT_WIDEN] = NO_ARGUMENT,
    [CALL_FLOAT_NARROW] = NO_ARGUMENT,
    [CALL_FLOAT_OF] = NO_ARGUMENT,
    [CALL_FLOAT_TRUNCATE] = NO_ARGUMENT,
    [CALL_FLOAT_COMPARE] = NO_ARGUMENT,
    [CALL_FLOAT_CALCULATE] = NO_ARGUMENT,
    [CALL_BAND] = NO_ARGUMENT,
};

// A this-> variable has no value until its firing sets one, so setting it twice does not show.
static bool lasts_one_firing(uint64_t space)
{
    return space == SPACE_FRAME || space == SPACE_LOCALS;
}

static enum step_effect call_effect(const struct step *step)
{
    const int64_t call = step->operation.immediate;
    const unsigned written = written_by[call];
    if (call == CALL_AGGREGATE)
        return step->result_is_used ? EFFECT_LASTING : EFFECT_POSTPONED;
    if (call == CALL_ELEMENT_SET || call == CALL_ELEMENT_ADD)
        return step_self_index(step) >= 0 ? EFFECT_UNDONE : EFFECT_LASTING;
    if (written == NO_ARGUMENT || call == CALL_RECORD || call == CALL_RECORD_ACTION ||
        call == CALL_TREE_FACT)
        return EFFECT_NONE;
    const struct step_input *out = written ? &step->inputs[written - FIRST_ARGUMENT] : NULL;
    return out && out->is_constant && lasts_one_firing((out->constant - SPACE_TAG) >> 32)
               ? EFFECT_NONE
               : EFFECT_LASTING;
}

enum step_effect step_effect(const struct step *step)
{
    const struct operation *operation = &step->operation;
    if (operation->opcode == OP_CALL)
        return call_effect(step);
    if (operation->opcode == OP_STORE)
        return EFFECT_LASTING;
    if (!step_is_variable(step) || operation->opcode == OP_GET ||
        lasts_one_firing(operation->space))
        return EFFECT_NONE;
    return operation->space == SPACE_GLOBALS && !step->result_is_used ? EFFECT_POSTPONED
                                                                      : EFFECT_LASTING;
}

const char *step_obstacle(const struct step *step)
{
    static const char *const calls[] = {
#define ROW(call, function, arguments, traits) "a clause needs the runtime's " #function,
#include "lang/abi/calls.def"
    };
    const int64_t call = step->operation.immediate;
    if (step_is_variable(step))
        return "a clause reads a global variable that the same hit writes";
    if (step->operation.opcode == OP_STORE)
        return "a clause writes through a pointer";
    if (step->operation.opcode != OP_CALL)
        return "a clause has a step that lean code lacks";
    if (operation_traits(&step->operation) & CALL_UNWINDS)
        return "a clause walks the stack";
    switch (call) {
    case CALL_AGGREGATE:
        return "an aggregation is stddev(), lquantize() or llquantize(), or has a long key";
    case CALL_ELEMENT_SET:
    case CALL_ELEMENT_ADD:
    case CALL_ELEMENT_SET_BYTES:
    case CALL_ELEMENT_SET_STRING:
        return "a clause sets an associative array, or a self-> variable that is not a number";
    case CALL_ALLOCA:
        return "a clause uses copyin() or alloca()";
    case CALL_ANNOTATE:
        return "a clause sets a tag";
    case CALL_RECORD_ACTION:
        return "a clause makes a record";
    case CALL_EXIT:
        return "a clause calls exit()";
    case CALL_RESULT_WORD:
    case CALL_OVERRIDE:
    case CALL_CHILL:
        return "a clause calls override() or chill()";
    case CALL_FAULT:
        return "a clause faults";
    default:
        return calls[call];
    }
}
