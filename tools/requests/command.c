// sonde requests. The script (script.h) records what a server's sockets and TLS library do, and
// connections.h makes requests of that. With FUNCs, a recorder's clauses join the script, and
// nesting.h puts each call under its request.
#include "base/clock.h"
#include "base/figure.h"
#include "output/stream/status.h"
#include "tools/functions/recorder.h"
#include "tools/requests/connections.h"
#include "tools/requests/nesting.h"
#include "tools/requests/script.h"
#include "tools/requests/sequencer.h"
#include "tools/results/requests/endpoints.h"
#include "trace/session/inspection.h"

#include <string.h>

static const char help[] =
    "sonde requests shows where each HTTP request to a server waited.\n"
    "\n"
    "  sonde requests -p 1234\n"
    "  sonde requests -p nginx --by path --duration 1m\n"
    "  sonde requests -p 1234 --follow --slower-than 100ms\n"
    "  sonde requests -p 1234 --trace-id 4bf92f3577b34da6a3ce929d0e0e4736\n"
    "  sonde requests -p 1234 handle 'db_*' -o spans.otlp.json\n"
    "\n"
    "It follows HTTP/1.1 and HTTP/2, plain or through OpenSSL, BoringSSL or Go's TLS.\n"
    "\n"
    "FUNC     [MODULE:]GLOB      nests its calls under the request\n"
    "         --redact NAME      never copy this argument or member\n"
    "Keep     --slower-than TIME --trace-id ID\n"
    "Sum      --by path|status|method                 may repeat\n"
    "Probe    --at SSL_read=[MODULE:]ADDRESS   a function of a stripped library\n"
    "         --copy SIZE        of each read or write, to find its framing\n"
    "Write    --format text|jsonl|chrome|otlp         -o FILE\n"
    "Target   -p PID|NAME        -c 'CMD', -- CMD...  --follow    --duration TIME\n"
    "\n"
    "The manual is sonde-requests(1).\n";

enum { USUAL_COPY = 250 << 10, GATHERED_COPY = 4 << 20, MOST_COPIED = 16 << 20 };

struct failure_count {
    const char *reason;
    uint64_t count;
};

struct requests_state {
    uint64_t slower_than, copy;
    string_vector trace_ids, by;

    const char *format;
    struct script_plan plan;
    struct output *output;
    struct survey survey;
    struct sequencer sequencer;
    struct connections connections;
    struct endpoints *endpoints; // or NULL
    struct timelines *timelines;
    VECTOR(struct failure_count) failures;
    uint64_t wall_offset, count;
    uint64_t latest; // the time of the last record, or 0 if there has been none since the last poll
    uint64_t seen_until; // no record from before this is still to come

    bool has_functions; // the rest is for them
    struct recorder recorder;
    struct job calls;
    struct nesting nesting;
};

// Each slice costs a little at every call, so only libuv's servers, such as node, get many: they
// gather all of a response's chunks or frames into one write.
static unsigned choose_slices(uint64_t copy, struct session *session)
{
    static const struct pick libuv = {.text = "libuv", .module = "", .function = "uv_try_write"};
    if (!copy)
        copy = pick_matches_any(&libuv, session) ? GATHERED_COPY : USUAL_COPY;
    return (copy + SLICE_SIZE - 1) / SLICE_SIZE;
}

static bool write_script(void *context, struct session *session, struct text *script,
                         struct error *error)
{
    struct requests_state *requests = context;
    requests->plan.slices = choose_slices(requests->copy, session);
    // A thread's turn means nothing where goroutines move between threads.
    if (requests->has_functions && session_has_go(session))
        return error_set(error, "in Go, calls cannot be put under their requests; leave out the "
                                "functions, and trace them with sonde calls");
    SCOPED_VECTOR pid_vector pids = {0};
    session_list_targets(session, &pids);
    survey_take(&requests->survey, &pids);
    return (!requests->has_functions ||
            requests->calls.write_script(&requests->recorder, session, script, error)) &&
           requests_write_script(&requests->plan, session, script, error);
}

static bool is_wanted(const struct requests_state *requests, const struct http_request *request)
{
    if (requests->endpoints && strcmp(requests->format, "text") == 0 && !requests->slower_than &&
        !requests->trace_ids.count && !requests->has_functions)
        return false;
    bool has_id = !requests->trace_ids.count;
    vector_each(id, &requests->trace_ids)
        has_id |= request->trace_id && strcasecmp(*id, request->trace_id) == 0;
    return has_id && request_total(request) >= requests->slower_than;
}

static void print_request(void *context, const struct http_request *request)
{
    struct requests_state *requests = context;
    requests->count++;
    timelines_count(requests->timelines, request);
    if (requests->endpoints)
        endpoints_count(requests->endpoints, request);
    if (is_wanted(requests, request))
        timelines_print(requests->timelines, request);
    output_relieve(requests->output);
}

static void take_request(void *context, const struct http_request *request)
{
    struct requests_state *requests = context;
    if (requests->has_functions)
        nesting_add_request(&requests->nesting, request);
    else
        print_request(requests, request);
}

static void take_tree(void *nesting, const struct call *root)
{
    nesting_add_tree(nesting, root);
}

// Each reason is told when it first arises, and with its count at the end.
static void note_failure(void *context, const char *reason)
{
    struct requests_state *requests = context;
    vector_each(failure, &requests->failures) {
        if (strcmp(failure->reason, reason) == 0) {
            failure->count++;
            return;
        }
    }
    vector_push(&requests->failures, {reason, 1});
    const bool is_unseen = reason == connections_unseen_tls;
    output_message(requests->output, "a connection is undecodable: %s%s%s", reason,
                   is_unseen ? "; " : "", is_unseen ? requests_tls_advice : "");
}

static void begin(void *context, struct consumer *consumer, struct output *output)
{
    struct requests_state *requests = context;
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    requests->wall_offset = clock_wall() - clock_now();
    if (requests->has_functions) {
        requests->calls.report.begin(&requests->recorder, consumer, output);
        requests->wall_offset = requests->recorder.wall_offset;
    }
    requests->output = output;
    requests->timelines = timelines_create(requests->format, true, &output->data);
    requests->connections = (struct connections){
        requests->wall_offset, tick.tv_nsec, requests->plan.slices, requests->plan.sees_frees,
        take_request,          note_failure, &requests->survey,     .context = requests};
    requests->sequencer = (struct sequencer){.connections = &requests->connections};
}

static bool decode_event(const struct record *record, const struct steps *steps,
                         struct io_event *event)
{
    const struct record_step *items = steps->list.items;
    if (!steps->list.count || !step_read_record(items, &io_event_layout, event))
        return false;
    event->end = record->timestamp;
    event->pid = record->pid;
    event->tid = record->tid;
    event->bytes = "";
    if (steps->list.count > 1 && items[1].action->kind == ACTION_TRACEMEM) {
        event->bytes = (const char *)items[1].fields->bytes;
        event->copied = items[1].fields->size;
    }
    return true;
}

static void take_record(void *context, const struct record *record, const struct steps *steps)
{
    struct requests_state *requests = context;
    struct io_event event;
    requests->latest = requests->seen_until = record->timestamp;
    if (decode_event(record, steps, &event)) {
        if (requests->has_functions && event.size &&
            (event.kind == EVENT_READ || event.kind == EVENT_TLS_READ))
            nesting_note_read(&requests->nesting, event.tid, event.key,
                              event.end + requests->wall_offset);
        if (requests->has_functions && (event.kind == EVENT_WRITE || event.kind == EVENT_TLS_WRITE))
            nesting_note_write(&requests->nesting, event.tid);
        sequencer_add(&requests->sequencer, &event);
    } else if (requests->has_functions) {
        requests->calls.report.record(&requests->recorder, record, steps);
    }
    nesting_release(&requests->nesting, record->timestamp + requests->wall_offset);
}

// Only when no record is waiting does the clock say how long a request has been held.
static void release_when_idle(void *context)
{
    struct requests_state *requests = context;
    if (!requests->latest) {
        requests->seen_until = clock_now();
        sequencer_release(&requests->sequencer, requests->seen_until);
        nesting_release(&requests->nesting, requests->seen_until + requests->wall_offset);
    }
    requests->latest = 0;
}

static int finish(void *context)
{
    struct requests_state *requests = context;
    sequencer_release(&requests->sequencer, NEVER);
    connections_finish(&requests->connections, requests->seen_until);
    if (requests->has_functions) {
        requests->calls.report.finish(&requests->recorder);
        nesting_release(&requests->nesting, NEVER);
    }
    timelines_finish(requests->timelines);
    if (requests->endpoints)
        endpoints_write(requests->endpoints, &requests->output->data);
    if (requests->connections.missed)
        output_message(
            requests->output,
            "requests left out while connections from before the attach were picked up: %s",
            figure_count(requests->connections.missed).text);
    vector_each(failure, &requests->failures)
        output_message(requests->output, "%s connection%s undecodable: %s",
                       figure_count(failure->count).text, failure->count == 1 ? " was" : "s were",
                       failure->reason);
    if (requests->nesting.forgotten)
        output_message(requests->output,
                       "requests shown without their calls, for want of room: %s; name fewer FUNCs",
                       figure_count(requests->nesting.forgotten).text);
    if (!requests->count && !requests->failures.count && !requests->connections.missed)
        output_message(requests->output, "no request was seen; if other processes serve them, name "
                                         "those with -p, or use --follow");
    return STATUS_OK;
}

static bool prepare(void *state, const struct invocation *invocation, struct job *job,
                    struct error *error)
{
    static const struct record_layout *const layouts[] = {
        &io_event_layout, &call_begin_layout, &call_end_layout, &call_failure_layout, NULL};
    struct requests_state *requests = state;
    if (requests->by.count &&
        !(requests->endpoints = endpoints_create(&requests->by, invocation->format, error)))
        return false;
    vector_each(id, &requests->trace_ids)
        if (strspn(*id, "0123456789abcdefABCDEF") != TRACE_ID_DIGITS || (*id)[TRACE_ID_DIGITS])
            return error_set(error,
                             "--trace-id needs 32 hexadecimal digits, the second part of a "
                             "traceparent, not '%s'",
                             *id);
    if (requests->copy > MOST_COPIED)
        return error_set(error, "--copy can be at most 16m");
    if (!requests_parse_locations(&requests->plan, error))
        return false;
    requests->format = invocation->format;
    *job = (struct job){
        write_script,
        .report = {requests, begin, take_record, .poll = release_when_idle, .finish = finish},
        .layouts = layouts};
    requests->has_functions = invocation->operands.count;
    requests->nesting = (struct nesting){print_request, .context = requests};
    requests->recorder.take = take_tree;
    requests->recorder.take_context = &requests->nesting;
    requests->calls = recorder_job(&requests->recorder);
    return !requests->has_functions || recorder_init(&requests->recorder, invocation, error);
}

static const struct setting settings[] = {
    {"--slower-than", "a time", SETTING_TIME, offsetof(struct requests_state, slower_than)},
    {"--trace-id", "an id", SETTING_TEXTS, offsetof(struct requests_state, trace_ids)},
    {"--by", "path, status or method", SETTING_TEXTS, offsetof(struct requests_state, by)},
    {"--at", "NAME=ADDRESS", SETTING_TEXTS, offsetof(struct requests_state, plan.locations)},
    {"--copy", "a size", SETTING_SIZE, offsetof(struct requests_state, copy)},
    {"--redact", "a name", SETTING_TEXTS,
     offsetof(struct requests_state, recorder.settings.redactions)},
    {0},
};

const struct subcommand command_requests = {
    .name = "requests",
    .summary = "where did a request wait?",
    .help = help,
    .takes = TAKES_TRACING,
    .needs_target = true,
    .operand_name = "a function",
    .formats = timeline_formats,
    .settings = settings,
    .state = &(struct requests_state){0},
    .bufsize = 32 << 20, // records hold the bytes that were moved
    .prepare = prepare,
};
