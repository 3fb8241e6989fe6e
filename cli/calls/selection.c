#include "cli/calls/selection.h"

#include "cli/calls/budget.h"
#include "cli/calls/conditions.h"
#include "cli/calls/typing.h"
#include "cli/status.h"
#include "probes/lens.h"
#include "probes/search.h"

#include <string.h>

// The functions of one name in one module, which share a row.
struct traced {
    struct tally_key key;
    bool is_named;   // by a FUNC that has no wildcard
    bool is_refused; // some probe of it is
    bool in_budget[];
};

struct selection {
    const struct options *options;
    struct arena arena;
    pick_vector picks;
    struct conditions conditions;
    VECTOR(struct budget) budgets;
    struct typing typing;
    struct lens lens;
    int own_lines; // of the script, before the subcommand's clauses

    pthread_mutex_t lock; // the tracer's thread adds to what follows, and the reporter's reads it
    VECTOR(struct traced *) traced;
    struct map by_name, by_probe;
};

static enum answer find(void *context, const struct sight *sight, const struct value_query *query,
                        struct target_value *value, struct error *error)
{
    return typing_find(&((struct selection *)context)->typing, sight, query, value, error);
}

static struct traced *add_traced(struct selection *selection, const struct probe *probe,
                                 const struct scope *scope)
{
    struct traced *traced =
        arena_allocate(&selection->arena, sizeof *traced + selection->budgets.count * sizeof(bool));
    traced->key.module = arena_copy_string(&selection->arena, probe->module);
    traced->key.function = arena_copy_string(&selection->arena, probe->function);
    vector_each(pick, &selection->picks)
        traced->is_named |=
            strcmp(pick->function, probe->function) == 0 && search_module(scope, pick->module);
    for (size_t i = 0; i < selection->budgets.count; i++)
        traced->in_budget[i] =
            pick_names(&selection->budgets.items[i].pick, scope, probe->function);
    vector_push(&selection->traced, traced);
    return traced;
}

// The clauses of --tag and --error may also be on other functions.
static bool is_traced(const struct selection *selection, const struct probe *probe)
{
    return probe->clauses[probe->clause_count - 1]->description.line > selection->own_lines;
}

static void note_enabled(void *context, const struct probe *probe, const struct scope *scope)
{
    struct selection *selection = context;
    SCOPED_TEXT struct text name = {0};
    if (!is_traced(selection, probe))
        return;
    text_printf(&name, "%s/%s", probe->module, probe->function);
    const uint64_t hash = hash_bytes(name.bytes, name.length);
    pthread_mutex_lock(&selection->lock);
    if (!map_get(&selection->by_name, hash))
        map_put(&selection->by_name, hash, add_traced(selection, probe, scope));
    map_put(&selection->by_probe, probe->id, map_get(&selection->by_name, hash));
    pthread_mutex_unlock(&selection->lock);
}

static void note_refused(void *context, const struct probe *probe)
{
    struct selection *selection = context;
    pthread_mutex_lock(&selection->lock);
    struct traced *traced = map_get(&selection->by_probe, probe->id);
    if (traced)
        traced->is_refused = true;
    pthread_mutex_unlock(&selection->lock);
}

static bool parse(struct selection *selection, const string_vector *operands,
                  const struct call_settings *settings, struct error *error)
{
    struct arena *arena = &selection->arena;
    vector_each(operand, operands) {
        vector_push(&selection->picks, {0});
        if (!pick_parse(&vector_last(&selection->picks), *operand, arena, error))
            return false;
    }
    vector_each(text, &settings->budgets) {
        vector_push(&selection->budgets, {0});
        if (!budget_parse(&vector_last(&selection->budgets), *text, arena, error))
            return false;
    }
    vector_each(name, &settings->redactions)
        if (!**name)
            return error_set(error, "--redact needs a name");
    return conditions_parse(&selection->conditions, settings, arena, error);
}

struct selection *selection_create(const struct arguments *arguments,
                                   const struct call_settings *settings, struct error *error)
{
    struct selection *selection = memory_zeroed(sizeof *selection);
    selection->options = &arguments->options;
    selection->lens = (struct lens){selection, true, find, note_enabled, note_refused};
    selection->typing.rules =
        (struct excerpt_rules){&settings->redactions, arguments->options.strsize};
    typing_init(&selection->typing);
    pthread_mutex_init(&selection->lock, NULL);
    if (parse(selection, &arguments->macro_arguments, settings, error))
        return selection;
    selection_destroy(selection);
    return NULL;
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    map_deinit(&selection->by_name);
    map_deinit(&selection->by_probe);
    vector_deinit(&selection->traced);
    pthread_mutex_destroy(&selection->lock);
    typing_deinit(&selection->typing);
    vector_deinit(&selection->budgets);
    conditions_deinit(&selection->conditions);
    vector_deinit(&selection->picks);
    arena_deinit(&selection->arena);
    free(selection);
}

void selection_want_only_entries(struct selection *selection)
{
    selection->lens.needs_returns = selection->conditions.tags.count > 0;
}

bool selection_has_tag(const struct selection *selection, const char *key)
{
    return conditions_have_tag(&selection->conditions, key);
}

static bool tell_if_inlined(void *session, const struct sight *sight)
{
    if (sight->point->instance)
        session_notify(session,
                       "the compiler has inlined %s in places, where its calls are not seen",
                       sight->point->function_name);
    return sight->point->instance != NULL;
}

static bool resolve(struct selection *selection, struct pick *pick, struct session *session,
                    struct error *error)
{
    if (!pick->text)
        return true;
    if (!pick_resolve(pick, session, selection->options->zdefs, &selection->arena, error))
        return false;
    if (pick->signature)
        vector_push(&selection->typing.signatures, *pick);
    if (selection->lens.needs_returns)
        pick_each_function(pick, session, tell_if_inlined, session);
    return true;
}

// Whether some FUNC matches a function that another pick names.
struct overlap_search {
    const struct pick *other;
    bool is_found;
};

static bool try_overlap(void *visitor, const struct sight *sight)
{
    struct overlap_search *search = visitor;
    return search->is_found = pick_names(search->other, sight->scope, sight->point->function_name);
}

static bool check_traced(const struct selection *selection, const struct pick *other,
                         struct session *session, struct error *error)
{
    struct overlap_search search = {other, !other->text || selection->options->zdefs};
    vector_each(pick, &selection->picks)
        if (!search.is_found)
            pick_each_function(pick, session, try_overlap, &search);
    return search.is_found ||
           error_set(error, "%s is not among the traced functions; add it as a FUNC", other->text);
}

bool selection_begin_script(struct selection *selection, struct session *session,
                            struct text *script, struct error *error)
{
    selection->typing.session = session;
    session_set_lens(session, &selection->lens);
    vector_each(pick, &selection->picks)
        if (!resolve(selection, pick, session, error))
            return false;
    vector_each(tag, &selection->conditions.tags)
        if (!resolve(selection, &tag->pick, session, error))
            return error_prefix(error, "--tag '%s': ", tag->text);
    vector_each(each, &selection->conditions.errors)
        if (!resolve(selection, &each->pick, session, error) ||
            !check_traced(selection, &each->pick, session, error))
            return error_prefix(error, "--error '%s': ", each->text);
    vector_each(budget, &selection->budgets)
        if (!check_traced(selection, &budget->pick, session, error))
            return error_prefix(error, "--budget '%s': ", budget->text);
    if (!conditions_write(&selection->conditions, &selection->picks, selection->options, session,
                          script, error))
        return false;
    for (size_t i = 0; i < script->length; i++)
        selection->own_lines += script->bytes[i] == '\n';
    return true;
}

void selection_write_probes(const struct selection *selection, const char *name,
                            struct text *script)
{
    vector_each(pick, &selection->picks) {
        text_append_string(script, pick == selection->picks.items ? "" : ",\n");
        pick_write(pick, name, script);
    }
    text_append_string(script, "\n");
}

const char *selection_filter(const struct selection *selection)
{
    return selection->conditions.filter;
}

const char *selection_failure(const struct selection *selection)
{
    return selection->conditions.errors.count ? "(outcome == CALL_RETURNED && this->failed)" : NULL;
}

bool selection_decode(struct selection *selection, const struct step *step, struct arena *arena,
                      const struct datum **data, size_t *count)
{
    const struct excerpt *excerpt =
        step->action->kind == ACTION_EXCERPT && step->action->field_count
            ? typing_excerpt(&selection->typing, step->fields[0].word)
            : NULL;
    *data = excerpt ? excerpt_decode(excerpt, step, arena) : NULL;
    *count = *data ? excerpt->part_count : 0;
    return *data != NULL;
}

bool selection_name_probe(struct selection *selection, uint64_t id, struct tally_key *key)
{
    pthread_mutex_lock(&selection->lock);
    const struct traced *traced = map_get(&selection->by_probe, id);
    pthread_mutex_unlock(&selection->lock);
    if (traced)
        *key = traced->key;
    return traced != NULL;
}

void selection_add_named(struct selection *selection, const struct tally_calls *none,
                         struct tally *tally)
{
    pthread_mutex_lock(&selection->lock);
    vector_each(traced, &selection->traced)
        if ((*traced)->is_named && !(*traced)->is_refused)
            tally_add(tally, &(*traced)->key, none);
    pthread_mutex_unlock(&selection->lock);
}

bool selection_has_budgets(const struct selection *selection)
{
    return selection->budgets.count > 0;
}

bool selection_budgets_only_count(const struct selection *selection)
{
    vector_each(budget, &selection->budgets)
        if (!budget_only_counts(budget))
            return false;
    return true;
}

static int judge(struct selection *selection, size_t index, const struct tally *tally,
                 bool has_losses, struct output *output)
{
    const struct budget *budget = &selection->budgets.items[index];
    SCOPED_VECTOR VECTOR(struct tally_key) functions = {0};
    bool has_refusal = false;
    pthread_mutex_lock(&selection->lock);
    vector_each(traced, &selection->traced) {
        has_refusal |= (*traced)->in_budget[index] && (*traced)->is_refused;
        if ((*traced)->in_budget[index])
            vector_push(&functions, (*traced)->key);
    }
    pthread_mutex_unlock(&selection->lock);
    if (functions.count && !budget_holds(budget, tally, functions.items, functions.count, output))
        return STATUS_OVER_BUDGET;
    const char *doubt = !functions.count ? "it names no function that was traced"
                        : has_refusal    ? "a function that it names could not be probed"
                        : has_losses     ? "some calls were lost or faulted"
                                         : NULL;
    if (doubt)
        output_message(output, "budget '%s' cannot be judged: %s", budget->text, doubt);
    return doubt ? STATUS_FAILURE : STATUS_OK;
}

int selection_judge(struct selection *selection, const struct tally *tally, bool has_losses,
                    struct output *output)
{
    int worst = STATUS_OK;
    for (size_t i = 0; i < selection->budgets.count; i++) {
        const int status = judge(selection, i, tally, has_losses, output);
        worst = status > worst ? status : worst;
    }
    return worst;
}
