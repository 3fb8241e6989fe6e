#include "cli/output/consumer.h"

#include "base/clock.h"
#include "base/map.h"
#include "cli/output/backlog.h"
#include "cli/output/conversion.h"
#include "cli/output/report.h"
#include "cli/output/speculation.h"
#include "cli/output/trouble.h"
#include "cli/subprocess.h"

#include <string.h>

#define SHORTEST_INTERVAL (100 * MICROSECOND)

enum {
    COMMAND_OUTPUT_MEGABYTES = 64,
    MERGED_PER_AGGSIZE = 64, // an aggregation may grow to so many times aggsize
    MERGED_SIZE_LEAST = 64 << 20,
};

static const struct output_format *const formats[] = {&output_text, &output_jsonl};
static const struct output_format output_report = {.name = "report"};

struct consumer {
    struct engine *engine;
    const struct output_format *format;
    struct report report; // zeroed for a script
    struct sink sink;
    struct output output;
    struct trouble trouble;
    struct speculations speculations;
    struct backlog backlog;
    struct steps steps, committed_steps;
    VECTOR(struct table *) tables; // by aggregation id
    uint64_t rows_drained_at;
    bool rows_are_fresh; // they were drained after this batch of records was made
    bool is_interactive;
    int exit_status;
    struct map excused_sources;
};

static void lose(struct consumer *consumer, unsigned kind, uint64_t count)
{
    trouble_count(&consumer->trouble, kind, count);
    if (consumer->report.loss)
        consumer->report.loss(consumer->report.context,
                              kind < LOSS_COUNT         ? kind
                              : kind == LOSS_MERGED_ROW ? LOSS_AGGREGATION
                                                        : LOSS_RECORD,
                              count);
}

static void drain_rows(struct consumer *consumer)
{
    engine_drain_rows(consumer->engine, &consumer->sink);
    consumer->rows_drained_at = clock_now();
    consumer->rows_are_fresh = true;
}

// Gives a table to each aggregation that the program has gained.
static void add_tables(struct consumer *consumer)
{
    const struct aggregation *aggregation;
    while ((aggregation = engine_aggregation(consumer->engine, consumer->tables.count))) {
        vector_push(&consumer->tables, memory_zeroed(sizeof(struct table)));
        table_init(vector_last(&consumer->tables), aggregation);
    }
}

static struct table *table_of(struct consumer *consumer, const struct aggregation *aggregation)
{
    if (aggregation->id >= consumer->tables.count)
        add_tables(consumer);
    return consumer->tables.items[aggregation->id];
}

// Rows are drained once for a whole batch of records, so that nothing can arrive between a printa()
// and the trunc() after it, even from another clause.
static struct table *fresh_table(struct consumer *consumer, const struct aggregation *aggregation)
{
    if (!consumer->rows_are_fresh)
        drain_rows(consumer);
    return table_of(consumer, aggregation);
}

static struct table *step_table(struct consumer *consumer, const struct step *step, size_t index)
{
    return fresh_table(consumer, step->action->aggregations[index]);
}

struct table *consumer_table(struct consumer *consumer, const char *name)
{
    const struct aggregation *aggregation;
    for (size_t id = 0; (aggregation = engine_aggregation(consumer->engine, id)); id++)
        if (strcmp(aggregation->name, name) == 0)
            return fresh_table(consumer, aggregation);
    return NULL;
}

void consumer_stop(struct consumer *consumer)
{
    engine_exit(consumer->engine);
}

static void show_tables(struct consumer *consumer, struct table *const *tables, size_t count,
                        const struct format *format)
{
    SCOPED(listing_deinit) struct listing listing;
    listing_init(&listing, tables, count, &consumer->output.options);
    consumer->format->listing(&consumer->output, &listing, format);
    for (size_t i = 0; i < count; i++)
        tables[i]->was_printed |= listing.line_count > 0;
}

static int64_t first_number(const struct step *step)
{
    return step->action->field_count ? (int64_t)step->fields[0].word : 0;
}

static void act_data(struct consumer *consumer, const struct step *step)
{
    consumer->format->data(&consumer->output, step);
}

static void act_printa(struct consumer *consumer, const struct step *step)
{
    SCOPED_VECTOR VECTOR(struct table *) tables = {0};
    for (size_t i = 0; i < step->action->aggregation_count; i++)
        vector_push(&tables, step_table(consumer, step, i));
    show_tables(consumer, tables.items, tables.count, step->action->format);
}

static void act_clear(struct consumer *consumer, const struct step *step)
{
    table_clear(step_table(consumer, step, 0));
}

static void act_trunc(struct consumer *consumer, const struct step *step)
{
    listing_truncate(step_table(consumer, step, 0), first_number(step));
}

static void act_normalize(struct consumer *consumer, const struct step *step)
{
    struct table *table = step_table(consumer, step, 0);
    const int64_t divisor = step->action->kind == ACTION_NORMALIZE ? first_number(step) : 1;
    if (divisor)
        table->divisor = divisor;
    else
        output_message(&consumer->output, "normalize(@%s, 0) was ignored: it would divide by zero",
                       table->aggregation->name);
}

static void act_exit(struct consumer *consumer, const struct step *step)
{
    consumer->exit_status = (int)first_number(step);
}

static void act_setopt(struct consumer *consumer, const struct step *step)
{
    SCOPED_TEXT struct text name = {0}, value = {0};
    text_append(&name, step->fields[0].bytes, step->fields[0].size);
    if (step->action->field_count > 1)
        text_append(&value, step->fields[1].bytes, step->fields[1].size);
    struct error error;
    if (!options_set(&consumer->output.options, name.bytes, value.bytes, true, &error))
        output_message(&consumer->output, "setopt failed: %s", error.text);
}

static void relay_messages(struct output *output, const char *lines)
{
    while (*lines) {
        const size_t length = strcspn(lines, "\n");
        output_message(output, "system: %.*s", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void expand_format(const struct consumer *consumer, const struct step *step,
                          struct text *out)
{
    conversion_append_all(out, step->action->format,
                          (struct conversion_input){step->fields, step->action->field_count,
                                                    ESCAPE_NOTHING, &consumer->output.stacks});
}

static void act_system(struct consumer *consumer, const struct step *step)
{
    struct output *output = &consumer->output;
    SCOPED_TEXT struct text command = {0};
    expand_format(consumer, step, &command);
    output_flush(output);
    SCOPED(subprocess_deinit)
    struct subprocess shell = {.argv =
                                   (const char *[]){"/bin/sh", "-c", text_string(&command), NULL},
                               .limit = COMMAND_OUTPUT_MEGABYTES << 20};
    struct error error;
    if (!subprocess_run(&shell, &error))
        output_message(output, "system: %s", error.text);
    consumer->format->command_output(output, &shell.out);
    relay_messages(output, text_string(&shell.err));
    if (shell.overflowed)
        output_message(output, "system: the output was cut at %d MB", COMMAND_OUTPUT_MEGABYTES);
}

static void act_freopen(struct consumer *consumer, const struct step *step)
{
    struct output *output = &consumer->output;
    SCOPED_TEXT struct text path = {0};
    if (step->action->format)
        expand_format(consumer, step, &path);
    output_flush(output);
    output->streams.reopen(output->streams.context, text_string(&path));
}

static void act_ftruncate(struct consumer *consumer, const struct step *step)
{
    (void)step;
    struct output *output = &consumer->output;
    output_flush(output);
    output->streams.truncate(output->streams.context);
}

// Commits and discards are not here, since they are no part of what a record shows.
static void (*const acts[ACTION_COUNT])(struct consumer *, const struct step *) = {
    [ACTION_TRACE] = act_data,      [ACTION_PRINTF] = act_data,
    [ACTION_TRACEMEM] = act_data,   [ACTION_PRINT] = act_data,
    [ACTION_PRINTA] = act_printa,   [ACTION_CLEAR] = act_clear,
    [ACTION_TRUNC] = act_trunc,     [ACTION_NORMALIZE] = act_normalize,
    [ACTION_EXIT] = act_exit,       [ACTION_DENORMALIZE] = act_normalize,
    [ACTION_SETOPT] = act_setopt,   [ACTION_SYSTEM] = act_system,
    [ACTION_FREOPEN] = act_freopen, [ACTION_FTRUNCATE] = act_ftruncate,
};

static bool is_visible(const struct steps *steps)
{
    vector_each(step, &steps->list)
        if (acts[step->action->kind])
            return true;
    return steps->list.count == 0;
}

static void show_record(struct consumer *consumer, const struct record *record,
                        const struct steps *steps)
{
    consumer->output.record = record;
    if (consumer->format->open_record)
        consumer->format->open_record(&consumer->output);
    vector_each(step, &steps->list)
        if (acts[step->action->kind])
            acts[step->action->kind](consumer, step);
    consumer->format->close_record(&consumer->output);
    consumer->output.record = NULL;
    output_relieve(&consumer->output);
}

// Returns whether the record is to be shown now.
static bool apply_policy(struct consumer *consumer, const struct record *record)
{
    const struct options *options = &consumer->output.options;
    switch (options->bufpolicy) {
    case BUFFER_FILL:
        if (record->probe->id == PROBE_END ||
            backlog_fill(&consumer->backlog, record, options->bufsize))
            return true;
        engine_exit(consumer->engine);
        return false;
    case BUFFER_RING:
        if (!backlog_keep(&consumer->backlog, record, options->bufsize))
            lose(consumer, LOSS_RECORD, 1);
        return false;
    default:
        return true;
    }
}

// The status of an exit() counts even if its record is never shown.
static void admit_record(struct consumer *consumer, const struct record *record,
                         const struct steps *steps)
{
    if (consumer->report.record)
        consumer->report.record(consumer->report.context, record, steps);
    if (consumer->format == &output_report || !is_visible(steps))
        return;
    if (apply_policy(consumer, record)) {
        show_record(consumer, record, steps);
        return;
    }
    vector_each(step, &steps->list)
        if (step->action->kind == ACTION_EXIT)
            act_exit(consumer, step);
}

static void show_backlog(struct consumer *consumer)
{
    for (struct record record; backlog_take(&consumer->backlog, &record);)
        if (steps_decode(&consumer->steps, consumer->engine, &record))
            show_record(consumer, &record, &consumer->steps);
}

static void commit_record(void *context, const struct record *record)
{
    struct consumer *consumer = context;
    if (steps_decode(&consumer->committed_steps, consumer->engine, record))
        admit_record(consumer, record, &consumer->committed_steps);
}

static void take_record(void *context, const struct record *record)
{
    struct consumer *consumer = context;
    const struct options *options = &consumer->output.options;
    if (record->speculation > options->nspec ||
        !steps_decode(&consumer->steps, consumer->engine, record)) {
        lose(consumer, LOSS_DAMAGE, 1);
        return;
    }
    if (!record->speculation)
        admit_record(consumer, record, &consumer->steps);
    else if (!speculations_hold(&consumer->speculations, record, options->specsize))
        lose(consumer, LOSS_SPECULATIVE_RECORD, 1);
    vector_each(step, &consumer->steps.list) {
        const enum action_kind kind = step->action->kind;
        if (kind == ACTION_COMMIT || kind == ACTION_DISCARD)
            speculations_release(&consumer->speculations, first_number(step),
                                 kind == ACTION_COMMIT ? commit_record : NULL, consumer);
    }
}

static void take_fault(void *context, const struct fault_report *fault)
{
    struct consumer *consumer = context;
    if (consumer->report.fault && consumer->report.fault(consumer->report.context, fault))
        return;
    if (!map_get(&consumer->excused_sources, fault->clause->description.source))
        trouble_fault(&consumer->trouble, fault);
}

static void take_row(void *context, const struct aggregation *aggregation, const uint8_t *key,
                     size_t key_size, const int64_t *words)
{
    struct consumer *consumer = context;
    const size_t limit =
        max_u64(MERGED_PER_AGGSIZE * consumer->output.options.aggsize, MERGED_SIZE_LEAST);
    SCOPED_TEXT struct text scratch = {0};
    const struct tuple settled = stack_settle_key(consumer->output.stacks.namer, aggregation,
                                                  (struct tuple){key, key_size}, &scratch);
    const enum table_outcome outcome =
        table_merge(table_of(consumer, aggregation), settled, words, limit);
    if (outcome != TABLE_MERGED)
        lose(consumer, outcome == TABLE_FULL ? LOSS_MERGED_ROW : LOSS_DAMAGE, 1);
}

static void take_loss(void *context, enum loss loss, uint64_t count)
{
    lose(context, loss, count);
}

static const struct output_format *find_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

bool consumer_check_format(const char *format, struct error *error)
{
    if (find_format(format))
        return true;
    SCOPED_TEXT struct text names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        text_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
    return error_set(error, "unknown format '%s'; the formats are %s", format, names.bytes);
}

static void tell_of_lowering(void *output, const char *name, const char *limit)
{
    output_message(output, "%s lowered to %s", name, limit);
}

struct consumer *consumer_create(const struct program *program, struct engine *engine,
                                 const char *format, const struct consumer_streams *streams)
{
    struct consumer *consumer = memory_zeroed(sizeof *consumer);
    *consumer = (struct consumer){
        .engine = engine,
        .format = find_format(format),
        .sink = {consumer, take_record, take_fault, take_row, take_loss},
        .output = {.streams = *streams, .options = program->options},
        .trouble = {.output = &consumer->output, .format = find_format(format)},
        .is_interactive = program->is_interactive,
    };
    consumer->output.stacks.options = &consumer->output.options;
    if (!program->options.quietresize)
        options_each_lowered(&program->options, tell_of_lowering, &consumer->output);
    return consumer;
}

void consumer_use_namer(struct consumer *consumer, struct namer *namer)
{
    consumer->output.stacks.namer = namer;
}

void consumer_use_report(struct consumer *consumer, const struct report *report)
{
    consumer->format = consumer->trouble.format = &output_report;
    consumer->report = *report;
    if (report->begin)
        report->begin(report->context, consumer, &consumer->output);
}

struct engine *consumer_engine(const struct consumer *consumer)
{
    return consumer->engine;
}

void consumer_excuse_faults(struct consumer *consumer, size_t source)
{
    map_put(&consumer->excused_sources, source, consumer);
}

void consumer_destroy(struct consumer *consumer)
{
    if (!consumer)
        return;
    map_deinit(&consumer->excused_sources);
    vector_each(table, &consumer->tables) {
        table_deinit(*table);
        free(*table);
    }
    vector_deinit(&consumer->tables);
    steps_deinit(&consumer->steps);
    steps_deinit(&consumer->committed_steps);
    backlog_deinit(&consumer->backlog);
    speculations_deinit(&consumer->speculations);
    output_deinit(&consumer->output);
    free(consumer);
}

uint64_t consumer_poll(struct consumer *consumer)
{
    const struct options *options = &consumer->output.options;
    consumer->rows_are_fresh = false;
    const uint64_t patience = engine_drain_records(consumer->engine, &consumer->sink, false);
    if (clock_now() - consumer->rows_drained_at >= options->aggrate)
        drain_rows(consumer);
    if (consumer->report.poll)
        consumer->report.poll(consumer->report.context);
    trouble_poll(&consumer->trouble, clock_now());
    output_flush(&consumer->output);
    const uint64_t idle = min_u64(options->switchrate, options->aggrate);
    return max_u64(min_u64(idle, patience), SHORTEST_INTERVAL);
}

void consumer_catch_up(struct consumer *consumer)
{
    consumer->rows_are_fresh = false;
    engine_drain_records(consumer->engine, &consumer->sink, true);
    output_flush(&consumer->output);
}

void consumer_show(struct consumer *consumer, const char *name)
{
    drain_rows(consumer);
    add_tables(consumer);
    vector_each(table, &consumer->tables)
        if (!*name || strcmp((*table)->aggregation->name, name) == 0)
            show_tables(consumer, table, 1, NULL);
    output_flush(&consumer->output);
}

static void show_remains(struct consumer *consumer)
{
    show_backlog(consumer);
    if (consumer->format->end && !consumer->is_interactive)
        consumer->format->end(&consumer->output);
    add_tables(consumer);
    const size_t count = consumer->tables.count;
    for (size_t i = 0; i < count; i++) {
        struct table *table =
            consumer->tables.items[consumer->output.options.aggsortrev ? count - 1 - i : i];
        if (!table->was_printed)
            show_tables(consumer, &table, 1, NULL);
    }
}

void consumer_finish(struct consumer *consumer)
{
    drain_rows(consumer);
    engine_drain_records(consumer->engine, &consumer->sink, true);
    if (consumer->report.finish)
        consumer->exit_status = consumer->report.finish(consumer->report.context);
    else
        show_remains(consumer);
    trouble_finish(&consumer->trouble);
    output_flush(&consumer->output);
}

int consumer_exit_status(const struct consumer *consumer)
{
    return consumer->exit_status;
}
