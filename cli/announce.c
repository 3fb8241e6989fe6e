#include "cli/announce.h"

#include <string.h>

struct tally {
    const struct arguments *arguments;
    size_t *counts; // for each script
};

static void count_probe(void *context, const struct probe *probe)
{
    const struct tally *tally = context;
    for (size_t i = 0; i < probe->clause_count; i++) {
        const size_t source = probe->clauses[i]->description.source;
        // One --uprobe line may have become several clauses.
        tally->counts[source] += !tally->arguments->scripts.items[source].is_uprobe || i == 0 ||
                                 probe->clauses[i - 1]->description.source != source;
    }
}

void announce_scripts(const struct session *session, const struct arguments *arguments,
                      struct reporter *reporter)
{
    SCOPED_MEMORY size_t *counts = memory_zeroed(arguments->scripts.count * sizeof *counts);
    session_each_armed_probe(session, count_probe, &(struct tally){arguments, counts});
    for (size_t i = 0; i < arguments->scripts.count; i++) {
        const struct script_argument *script = &arguments->scripts.items[i];
        SCOPED_TEXT struct text message = {0};
        if (script->is_file)
            text_printf(&message, "script '%s'", script->value);
        else if (script->is_uprobe)
            text_printf(&message, "uprobe '%.*s'", (int)strcspn(script->value, " \t\n"),
                        script->value);
        else
            text_printf(&message, "description '%.*s'", (int)strcspn(script->value, "{/\n"),
                        script->value);
        text_printf(&message, " matched %zu probe%s", counts[i], counts[i] == 1 ? "" : "s");
        reporter_post(reporter, message.bytes);
    }
}

static void count_any_probe(void *count, const struct probe *probe)
{
    *(size_t *)count += probe->id > PROBE_ERROR;
}

void announce_job(const struct session *session, struct reporter *reporter)
{
    size_t count = 0;
    SCOPED_TEXT struct text message = {0};
    session_each_armed_probe(session, count_any_probe, &count);
    text_printf(&message, "matched %zu probe%s", count, count == 1 ? "" : "s");
    reporter_post(reporter, message.bytes);
}
