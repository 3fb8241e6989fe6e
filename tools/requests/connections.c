#include "tools/requests/connections.h"

#include "base/clock.h"
#include "tools/http/conversation.h"

const char connections_unseen_tls[] = "its TLS was not that of a probed library";
static const char lost_records[] = "some of its records were lost; raise -b";

// When the flights of a TLS handshake crossed a socket. Each time is 0 until that has happened.
struct flights {
    uint64_t hello_arrived, hello_read;
    uint64_t reply_read; // the first read after a write, which has the client's Finished
    uint64_t last_written;
};

// A socket or an SSL object.
struct connection {
    struct connections *owner;
    uint32_t pid;
    uint64_t key, number, state;
    bool is_tls;
    enum footing footing;
    bool has_moved;    // some plaintext
    bool is_over;      // its further events are ignored
    uint64_t ended_at; // when it or the tracing of it ended; 0 if that was not seen
    struct conversation *conversation;
    struct connection *peer; // an SSL object's socket, and the reverse

    union tcp_sample tcp; // the latest
    uint64_t arrived;     // when data last came, according to that sample
    uint64_t blocked_at;  // when a write that has yet to succeed was first tried
    // By direction: the latest, and its slices so far. Another thread's may come between those.
    struct transfer transfers[2];
    unsigned slices[2];

    struct flights flights;
    bool was_paired;
    uint64_t handshake_start, handshake_end, accept_wait;
    bool handshake_is_estimate;
};

struct process_connections {
    struct map sockets, objects;
};

// Timelines

static uint64_t between(uint64_t start, uint64_t end)
{
    return end - min_u64(start, end);
}

static void add_handshake(struct connection *connection, const struct exchange *exchange,
                          struct http_request *request)
{
    if (exchange->ordinal || !connection->handshake_end)
        return;
    request->phases[PHASE_ACCEPT] = connection->accept_wait;
    request->phases[PHASE_HANDSHAKE] =
        between(connection->handshake_start, connection->handshake_end);
    request->handshake_is_estimate = connection->handshake_is_estimate;
    request->since_handshake_ns = between(connection->handshake_end, exchange->first_read.end);
}

static uint64_t unfinished_time(const struct connection *connection,
                                const struct exchange *exchange)
{
    const uint64_t end = exchange->reset_at ? exchange->reset_at : connection->ended_at;
    if (exchange->end == EXCHANGE_ANSWERED || !end)
        return NOT_KNOWN;
    return between(max_u64(exchange->last_read.end, exchange->first_write.start), end);
}

static void take_exchange(void *context, const struct exchange *exchange)
{
    struct connection *connection = context;
    const struct connections *owner = connection->owner;
    const struct transfer *first = &exchange->first_read, *last = &exchange->last_read;
    const struct transfer *reply = &exchange->first_write;
    const bool is_answered = exchange->end == EXCHANGE_ANSWERED;
    struct http_request request = {
        .pid = connection->pid,
        .tid = last->tid,
        .connection = connection->number,
        .version = exchange->version,
        .method = *exchange->method ? exchange->method : NULL,
        .path = exchange->lacks_path ? NULL : exchange->path,
        .trace_id = *exchange->trace_id ? exchange->trace_id : NULL,
        .parent_id = *exchange->parent_id ? exchange->parent_id : NULL,
        .is_tls = connection->is_tls,
        .path_is_cut = exchange->path_is_cut,
        .end = exchange->end,
        .status = exchange->status ? exchange->status : NOT_KNOWN,
        .request_bytes = exchange->request_bytes,
        .response_bytes = exchange->response_bytes,
        .read_at_ns = first->end + owner->wall_offset,
        .since_handshake_ns = NOT_KNOWN,
        .phases = {NOT_KNOWN, NOT_KNOWN, first->queue_ns, between(first->end, last->end),
                   reply->start ? between(last->end, reply->start) : NOT_KNOWN,
                   reply->start && is_answered
                       ? between(max_u64(reply->start, last->end), exchange->last_write.end)
                       : NOT_KNOWN,
                   unfinished_time(connection, exchange)},
        .queue_resolution_ns = first->queue_ns == NOT_KNOWN ? NOT_KNOWN : owner->tick,
        .rtt_ns = last->rtt_ns,
        .retransmits = last->retransmits,
    };
    add_handshake(connection, exchange, &request);
    owner->take(owner->context, &request);
}

// Lives of connections

// An SSL object may be freed long after its socket is closed.
static void note_end(struct connection *connection, uint64_t time)
{
    if (!connection || connection->ended_at)
        return;
    connection->ended_at = time;
    if (connection->peer && !connection->peer->ended_at)
        connection->peer->ended_at = time;
}

static void end_conversation(struct connection *connection, bool is_closed)
{
    conversation_destroy(connection->conversation, is_closed);
    connection->conversation = NULL;
    connection->is_over = true;
}

static void give_up(struct connection *connection, const char *reason)
{
    if (!connection->is_over)
        connection->owner->give_up(connection->owner->context, reason);
    connection->ended_at = 0;
    end_conversation(connection, false);
}

static void connection_destroy(struct connection *connection, bool is_closed)
{
    if (!connection)
        return;
    if (!connection->is_tls && connection->flights.reply_read && !connection->was_paired)
        give_up(connection, connections_unseen_tls);
    struct connection *peer = connection->peer;
    if (peer)
        peer->peer = NULL;
    if (peer && peer->is_tls && !connection->owner->sees_frees)
        end_conversation(peer, is_closed);
    end_conversation(connection, is_closed);
    free(connection);
}

static struct connection *connection_begin(struct connections *connections, struct map *map,
                                           const struct io_event *event, bool is_fresh)
{
    connection_destroy(map_remove(map, event->key), true);
    const struct connection connection = {
        .owner = connections,
        .pid = event->pid,
        .key = event->key,
        .state = event->state,
        .is_tls = event->kind >= EVENT_TLS_NEW,
        .footing = is_fresh ? FOOTING_FIRST_BYTE : FOOTING_NONE,
        .accept_wait = NOT_KNOWN,
    };
    map_put(map, event->key, memory_copy(&connection, sizeof connection));
    return map_get(map, event->key);
}

static void process_destroy(struct process_connections *process, bool is_closed, uint64_t now)
{
    if (!process)
        return;
    struct map *maps[] = {&process->objects, &process->sockets};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        map_each(entry, maps[i]) {
            note_end(entry->value, now);
            connection_destroy(entry->value, is_closed);
        }
        map_deinit(maps[i]);
    }
    free(process);
}

void connections_finish(struct connections *connections, uint64_t now)
{
    map_each(entry, &connections->processes)
        process_destroy(entry->value, false, now);
    map_deinit(&connections->processes);
}

void connections_settle(struct connections *connections, uint64_t time)
{
    map_each(entry, &connections->processes) {
        const struct process_connections *process = entry->value;
        const struct map *maps[] = {&process->objects, &process->sockets};
        for (size_t i = 0; i < COUNT_OF(maps); i++)
            map_each(each, maps[i])
                conversation_settle(((struct connection *)each->value)->conversation, time);
    }
}

uint64_t connections_gap(const struct connections *connections, const struct io_event *event)
{
    const struct process_connections *process = map_get(&connections->processes, event->pid);
    if (!process || event->kind >= EVENT_PROCESS_END)
        return 0;
    const struct connection *connection =
        map_get(event->kind >= EVENT_TLS_NEW ? &process->objects : &process->sockets, event->key);
    return connection ? event->state / SERIAL_STEP - connection->state / SERIAL_STEP - 1 : 0;
}

static bool check_serial(struct connection *connection, const struct io_event *event)
{
    const bool is_next = event->state / SERIAL_STEP == connection->state / SERIAL_STEP + 1;
    connection->state = event->state;
    if (!is_next)
        give_up(connection, lost_records);
    return is_next;
}

// Bytes

static uint64_t arrival_of(const struct io_event *event)
{
    return between(event->tcp.quiet_ms * MILLISECOND, event->sampled_at);
}

static void take_sample(struct connection *connection, const struct io_event *event)
{
    connection->tcp = event->tcp;
    connection->arrived = arrival_of(event);
}

// What came during the handshake has its wait counted there.
static struct transfer transfer_of(const struct connection *connection,
                                   const struct io_event *event)
{
    const union tcp_sample tcp = connection->tcp;
    const uint64_t arrived = max_u64(connection->arrived, connection->handshake_end);
    return (struct transfer){
        .start = event->start,
        .end = event->end,
        .tid = event->tid,
        .queue_ns = tcp.is_tcp ? between(arrived, event->end) : NOT_KNOWN,
        .rtt_ns = tcp.rtt_us ? tcp.rtt_us * MICROSECOND : NOT_KNOWN,
        .retransmits = tcp.is_tcp ? tcp.retransmits : NOT_KNOWN,
    };
}

static void add_slice(struct connection *connection, const struct io_event *event,
                      enum direction direction)
{
    if (!connection->conversation)
        return;
    const bool is_last =
        ++connection->slices[direction] >= connection->owner->slices || !event->copied;
    const char *failure = conversation_add(
        connection->conversation,
        (struct payload){direction, &connection->transfers[direction], event->bytes, event->copied,
                         is_last ? between(event->copied, event->size) : 0});
    if (failure)
        give_up(connection, failure);
}

// It is of the latest transfer by the same thread.
static void add_further_slice(struct connection *connection, const struct io_event *event)
{
    const struct transfer *read = &connection->transfers[DIRECTION_READ];
    const struct transfer *written = &connection->transfers[DIRECTION_WRITTEN];
    const bool is_read =
        read->tid == event->tid && (written->tid != event->tid || read->end > written->end);
    add_slice(connection, event, is_read ? DIRECTION_READ : DIRECTION_WRITTEN);
}

static void begin_conversation(struct connection *connection)
{
    connection->has_moved = true;
    if (connection->is_over)
        return;
    connection->number = ++connection->owner->count;
    connection->conversation =
        conversation_create((struct exchange_sink){take_exchange, connection}, connection->footing,
                            &connection->owner->missed);
}

static void add_transfer(struct connection *connection, const struct io_event *event,
                         enum direction direction)
{
    const bool is_write = direction == DIRECTION_WRITTEN;
    if (is_write && !connection->blocked_at)
        connection->blocked_at = event->start;
    if (!event->size)
        return;
    if (!connection->has_moved)
        begin_conversation(connection);
    connection->transfers[direction] = transfer_of(connection, event);
    if (is_write) {
        connection->transfers[direction].start = connection->blocked_at;
        connection->blocked_at = 0;
    }
    connection->slices[direction] = 0;
    add_slice(connection, event, direction);
}

// Sockets

static void note_flight(struct flights *flights, const struct io_event *event)
{
    if (event->kind == EVENT_CIPHER_WRITE) {
        flights->last_written = event->end;
    } else if (!flights->hello_read) {
        flights->hello_read = event->end;
        flights->hello_arrived = event->tcp.is_tcp ? arrival_of(event) : 0;
    } else if (flights->last_written && !flights->reply_read) {
        flights->reply_read = event->end;
    }
}

static void add_socket_event(struct connections *connections, struct map *sockets,
                             const struct io_event *event)
{
    struct connection *socket = map_get(sockets, event->key);
    const bool is_cipher = (event->state & USE_MASK) == USE_CIPHER;
    if (event->kind == EVENT_ACCEPT || event->kind == EVENT_PICK_UP) {
        socket = connection_begin(connections, sockets, event, event->kind == EVENT_ACCEPT);
        if (event->kind == EVENT_PICK_UP &&
            survey_was_at_rest(connections->survey, (pid_t)event->pid, (int)event->key, event->size,
                               is_cipher))
            socket->footing = FOOTING_AT_REST;
        return;
    }
    if (!socket && (is_cipher || event->kind == EVENT_CLOSE))
        return;
    if (!socket)
        socket = connection_begin(connections, sockets, event, false);
    socket->is_over |= is_cipher && event->state / SERIAL_STEP != socket->state / SERIAL_STEP + 1;
    check_serial(socket, event);
    if (event->kind == EVENT_CLOSE) {
        note_end(socket, event->end);
        connection_destroy(map_remove(sockets, event->key), true);
    } else if (is_cipher) {
        note_flight(&socket->flights, event);
    } else if (event->kind == EVENT_MORE) {
        add_further_slice(socket, event);
    } else {
        if (event->kind == EVENT_READ)
            take_sample(socket, event);
        add_transfer(socket, event, event->kind == EVENT_READ ? DIRECTION_READ : DIRECTION_WRITTEN);
    }
}

// SSL objects

// The socket that the thread read last, in this call or just before it.
static struct connection *socket_of(struct process_connections *process,
                                    const struct io_event *event)
{
    struct connection *socket =
        event->sampled_at ? map_get(&process->sockets, event->socket) : NULL;
    return socket && socket->state >> CLOCK_SHIFT == event->socket_state >> CLOCK_SHIFT ? socket
                                                                                        : NULL;
}

static void pair_with_socket(struct connection *object, struct connection *socket)
{
    object->peer = socket;
    socket->peer = object;
    object->was_paired = socket->was_paired = true;
    if (object->footing == FOOTING_NONE)
        object->footing = socket->footing;
}

// A handshake that a read performs has no call to mark its end, so the flights must tell.
static void end_handshake(struct connection *object, const struct io_event *event)
{
    const struct connection *socket = object->peer;
    const struct flights flights =
        socket && !socket->is_over ? socket->flights : (struct flights){0};
    object->handshake_is_estimate = event->kind != EVENT_TLS_HANDSHAKE;
    if (!object->handshake_is_estimate)
        object->handshake_end = event->end;
    else if (flights.reply_read)
        object->handshake_end = max_u64(flights.reply_read, flights.last_written);
    if (!flights.hello_read)
        return;
    object->handshake_start = min_u64(object->handshake_start, flights.hello_read);
    if (flights.hello_arrived)
        object->accept_wait = between(flights.hello_arrived, object->handshake_start);
}

static void add_call(struct connection *object, struct connection *socket,
                     const struct io_event *event)
{
    const bool is_midway = socket && socket->footing != FOOTING_FIRST_BYTE;
    if (socket && !socket->was_paired && !object->was_paired &&
        (!object->has_moved || (is_midway && object->footing == FOOTING_NONE)))
        pair_with_socket(object, socket);
    if (event->sampled_at && socket == object->peer)
        take_sample(object, event);
    if (!object->handshake_start)
        object->handshake_start = event->start;
    if (event->size && !object->handshake_end && !object->has_moved &&
        object->footing == FOOTING_FIRST_BYTE)
        end_handshake(object, event);
    if (event->kind != EVENT_TLS_HANDSHAKE)
        add_transfer(object, event,
                     event->kind == EVENT_TLS_READ ? DIRECTION_READ : DIRECTION_WRITTEN);
}

// OpenSSL clears an object itself as a handshake starts, which is no new connection.
static bool starts_again(const struct connection *object, const struct connection *socket,
                         const struct io_event *event)
{
    if (event->kind == EVENT_TLS_CLEAR)
        return object->footing != FOOTING_FIRST_BYTE || object->is_over || object->has_moved ||
               object->handshake_end;
    return !object->owner->sees_frees && !object->peer && object->was_paired && socket &&
           !socket->was_paired;
}

static void add_tls_event(struct connections *connections, struct process_connections *process,
                          const struct io_event *event)
{
    struct map *objects = &process->objects;
    struct connection *object = map_get(objects, event->key), *socket = socket_of(process, event);
    if (object && event->kind != EVENT_TLS_NEW)
        check_serial(object, event);
    if (event->kind == EVENT_TLS_FREE) {
        note_end(object, event->end);
        connection_destroy(map_remove(objects, event->key), true);
        return;
    }
    const bool is_start = event->kind == EVENT_TLS_NEW || event->kind == EVENT_TLS_CLEAR;
    if (!object || event->kind == EVENT_TLS_NEW || starts_again(object, socket, event)) {
        object = connection_begin(connections, objects, event, is_start);
        // The script begins to count at an object's first event.
        const bool is_first = (event->state & ((1 << CLOCK_SHIFT) - 1)) / SERIAL_STEP == 1;
        if (!is_start && !is_first && connections->sees_frees)
            give_up(object, lost_records);
    }
    if (event->kind == EVENT_TLS_MORE)
        add_further_slice(object, event);
    else if (!is_start)
        add_call(object, socket, event);
}

void connections_add(struct connections *connections, const struct io_event *event)
{
    struct process_connections *process = map_get(&connections->processes, event->pid);
    if (!process)
        map_put(&connections->processes, event->pid, process = memory_zeroed(sizeof *process));
    if (event->kind >= EVENT_PROCESS_END)
        process_destroy(map_remove(&connections->processes, event->pid), true, event->end);
    else if (event->kind >= EVENT_TLS_NEW)
        add_tls_event(connections, process, event);
    else
        add_socket_event(connections, &process->sockets, event);
}
