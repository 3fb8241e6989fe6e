// sonde stats: one aggregation, keyed by probe, outcome and band of duration, so that a return
// costs one lookup. The report folds the bands into rows.
#include "base/clock.h"
#include "cli/calls/selection.h"
#include "cli/channel.h"
#include "cli/job.h"
#include "cli/status.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_GROUPS = 16 };

// What the key after the probe's id holds: an `outcome`, or else that an --error held.
enum { ENDING_FAILED = OUTCOME_OPEN + 1 };

struct stats_settings {
    struct call_settings common;
    bool only_counts;
    string_vector groups;
};

struct stats {
    const struct stats_settings *settings;
    const char *format;
    struct selection *selection;
    struct tally *shown; // of this window
    struct tally *whole; // for budgets: of the whole run, without tags
    struct consumer *consumer;
    struct output *output;
    struct tally_window window;
    uint64_t window_ends; // on the monotonic clock
    bool has_losses;
};

static void write_predicate(const struct stats *stats, struct text *script)
{
    const char *filter = selection_filter(stats->selection);
    const uint64_t least = stats->settings->common.slower_than;
    if (least)
        text_printf(script, "/duration >= %" PRIu64 "%s%s/\n", min_u64(least, INT64_MAX),
                    filter ? " && " : "", filter ? filter : "");
    else if (filter)
        text_printf(script, "/%s/\n", filter);
}

static bool write_script(void *context, struct session *session, struct text *script,
                         struct error *error)
{
    const struct stats *stats = context;
    const char *failure = selection_failure(stats->selection);
    // Each drain empties a thread's table, and filling it again takes the slow path.
    text_append_string(script, "#pragma D option aggrate=1s\n");
    if (!selection_begin_script(stats->selection, session, script, error))
        return false;
    selection_write_probes(stats->selection, stats->settings->only_counts ? "entry" : "return",
                           script);
    write_predicate(stats, script);
    text_append_string(script, "{ @calls[id");
    vector_each(key, &stats->settings->groups)
        text_printf(script, ", annotation(\"%s\")", *key);
    if (stats->settings->only_counts) {
        text_append_string(script, "] = count(); }\n");
        return true;
    }
    if (failure)
        text_printf(script, ", %s ? %d : outcome", failure, ENDING_FAILED);
    else
        text_append_string(script, ", outcome");
    text_append_string(script, ", __band(duration)] = __timing(duration, selftime); }\n");
    return true;
}

// The words come from memory that the target can write.
static bool read_calls(const struct stats *stats, uint64_t ending, const int64_t *words,
                       struct tally_calls *calls)
{
    *calls = (struct tally_calls){.count = words[0], .is_untimed = stats->settings->only_counts};
    if (calls->is_untimed)
        return words[0] >= 0;
    calls->outcome = ending < ENDING_FAILED ? (enum outcome)ending : OUTCOME_RETURNED;
    calls->failures = ending == ENDING_FAILED ? calls->count : 0;
    calls->total_ns = words[TIMING_TOTAL];
    calls->self_ns = words[TIMING_SELF];
    calls->min_ns = words[TIMING_MIN];
    calls->max_ns = words[TIMING_MAX];
    return ending <= ENDING_FAILED && words[0] > 0 && calls->min_ns <= calls->max_ns;
}

static bool take_row(struct stats *stats, const struct table *table, const struct row *row,
                     struct arena *arena)
{
    const string_vector *groups = &stats->settings->groups;
    struct field fields[1 + MOST_GROUPS + 2] = {0};
    struct tuple tuple = row->key;
    for (size_t i = 0; i < table->aggregation->key_count; i++)
        tuple_read(&tuple, table->aggregation->keys[i], &fields[i]);
    struct tally_key key;
    struct tally_calls calls;
    if (!selection_name_probe(stats->selection, fields[0].word, &key) ||
        !read_calls(stats, fields[1 + groups->count].word, row->words, &calls))
        return false;
    tally_add(stats->whole, &key, &calls);
    struct datum tags[MOST_GROUPS];
    for (size_t i = 0; i < groups->count; i++) {
        const struct field *field = &fields[1 + i];
        tags[i] = (struct datum){.name = groups->items[i],
                                 .kind = field->size ? DATUM_STRING : DATUM_UNKNOWN};
        if (field->size)
            tags[i].text = arena_copy_substring(arena, (const char *)field->bytes, field->size);
    }
    key.tags = tags;
    key.tag_count = groups->count;
    tally_add(stats->shown, &key, &calls);
    return true;
}

// Each row is in one drain only, so no call falls between two windows.
static void take_rows(struct stats *stats)
{
    struct table *table = consumer_table(stats->consumer, "calls");
    struct arena arena = {0};
    uint64_t damaged = 0;
    if (!table)
        return;
    vector_each(row, &table->rows)
        damaged += !take_row(stats, table, *row, &arena);
    table_keep_first(table, 0);
    arena_deinit(&arena);
    if (damaged)
        output_message(stats->output, "%" PRIu64 " damaged rows were skipped", damaged);
    stats->has_losses |= damaged > 0;
}

static uint64_t wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void print_window(struct stats *stats)
{
    const struct stats_settings *settings = stats->settings;
    stats->window.number++;
    stats->window.start_ns = stats->window.end_ns;
    stats->window.end_ns = max_u64(wall_clock(), stats->window.start_ns);
    take_rows(stats);
    if (!settings->groups.count)
        selection_add_named(stats->selection,
                            &(struct tally_calls){.is_untimed = settings->only_counts},
                            stats->shown);
    tally_print_window(stats->shown, stats->format, settings->common.every ? &stats->window : NULL,
                       &stats->output->data);
    tally_clear(stats->shown);
}

static void begin(void *context, struct consumer *consumer, struct output *output)
{
    struct stats *stats = context;
    const uint64_t every = stats->settings->common.every;
    stats->consumer = consumer;
    stats->output = output;
    stats->window.end_ns = wall_clock();
    stats->window_ends = every ? clock_now() + min_u64(every, INT64_MAX) : NEVER;
}

static bool note_fault(void *context, const struct fault_report *fault)
{
    (void)fault;
    ((struct stats *)context)->has_losses = true;
    return false;
}

static void note_loss(void *context, enum loss loss, uint64_t count)
{
    (void)count;
    ((struct stats *)context)->has_losses |= loss != LOSS_STRING_CUT;
}

static void poll_window(void *context)
{
    struct stats *stats = context;
    const uint64_t now = clock_now(), every = stats->settings->common.every;
    if (now < stats->window_ends)
        return;
    stats->window_ends += ((now - stats->window_ends) / every + 1) * every;
    print_window(stats);
}

static int finish(void *context)
{
    struct stats *stats = context;
    print_window(stats);
    return selection_judge(stats->selection, stats->whole, stats->has_losses, stats->output);
}

static bool check_settings(const struct stats *stats, struct error *error)
{
    const struct stats_settings *settings = stats->settings;
    const struct call_settings *common = &settings->common;
    if (settings->only_counts && (common->slower_than || common->errors.count ||
                                  !selection_budgets_only_count(stats->selection)))
        return error_set(error, "--count sees no returns, so it cannot go with --slower-than, "
                                "--error, or a budget on anything but calls");
    if (common->every && strcmp(stats->format, "text") != 0 && strcmp(stats->format, "jsonl") != 0)
        return error_set(error, "--every needs the format text or jsonl, not %s", stats->format);
    if (settings->groups.count > MOST_GROUPS)
        return error_set(error, "--by may be given at most %d times", MOST_GROUPS);
    vector_each(key, &settings->groups)
        if (!selection_has_tag(stats->selection, *key))
            return error_set(error, "--by %s: no call has that tag; add --tag '%s=EXPR@FUNC'", *key,
                             *key);
    return true;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct stats stats = {.settings = arguments->settings, .format = arguments->format};
    stats.selection = selection_create(arguments, &stats.settings->common, &error);
    if (!stats.selection || !check_settings(&stats, &error)) {
        message_print("%s", error.text);
        selection_destroy(stats.selection);
        return STATUS_USAGE;
    }
    if (stats.settings->only_counts)
        selection_want_only_entries(stats.selection);
    stats.shown = tally_create();
    stats.whole = tally_create();
    const struct report report = {.context = &stats,
                                  .begin = begin,
                                  .fault = note_fault,
                                  .loss = note_loss,
                                  .poll = poll_window,
                                  .finish = finish};
    const int status =
        job_run(arguments, &(struct job){.write_script = write_script, .report = report});
    tally_destroy(stats.shown);
    tally_destroy(stats.whole);
    selection_destroy(stats.selection);
    return status;
}

static const struct setting settings[] = {
    CALL_SETTINGS,
    {"--count", NULL, SETTING_FLAG, offsetof(struct stats_settings, only_counts)},
    {"--by", "the key of a tag", SETTING_TEXTS, offsetof(struct stats_settings, groups)},
    {0},
};

const struct subcommand command_stats = {
    .name = "stats",
    .help = "sonde stats shows which functions are slow in themselves.\n"
            "\n"
            "  sonde stats -p 1234 handle 'db_*' libc:write --duration 10s\n"
            "  sonde stats -p 1234 'a.out:*' --count --every 5s\n"
            "  sonde stats -p 1234 query --tag 'tenant=copyinstr(arg1)@handle' --by tenant\n"
            "  sonde stats execute --budget 'execute.calls<=20' -- ./test\n"
            "\n"
            "Each FUNC is [module:]glob, or a signature such as 'int place(int id)'.\n"
            "\n"
            "  --every TIME          a fresh report for each window\n"
            "  --count               only count entries, which is cheapest\n"
            "  --error EXPR[@FUNC]   also an error if this holds at return: 'retval < 0'\n"
            "  --slower-than TIME    only calls that take at least so long\n"
            "  --tag KEY=EXPR@FUNC   tag the calls of FUNC, and the calls that they make\n"
            "  --where KEY=VALUE     only calls with that tag\n"
            "  --by KEY              a row for each value of that tag\n"
            "  --redact NAME         keep a tag's value out of the report\n"
            "  --budget 'F.p99<5ms'  exit with 3 unless so; also calls, errors, total,\n"
            "                        self, mean, min, max, p50\n"
            "  --format NAME         text, jsonl, folded or svg; -o FILE writes a file\n"
            "  -Z                    wait for a FUNC in a library that is not loaded yet\n"
            "\n"
            "More: man sonde-stats\n",
    .takes = TAKES_TRACING,
    .needs_target = true,
    .operand_name = "a function",
    .needs_operand = true,
    .formats = tally_formats,
    .settings = settings,
    .settings_size = sizeof(struct stats_settings),
    .run = run,
};
