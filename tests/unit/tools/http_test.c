// Conversations in both versions of HTTP. Each gives the same however its bytes are split.
#include "base/text.h"
#include "tools/http/conversation.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"
#define PARENT "00-" TRACE "-" SPAN "-01"
#define GET(path) "GET " path " HTTP/1.1\r\nHost: a\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

struct turn {
    enum direction direction;
    const char *bytes;
    size_t size;
    uint64_t missing;
};

// clang-format off
#define IN(text) {DIRECTION_READ, text, sizeof(text) - 1, 0}
#define OUT(text) {DIRECTION_WRITTEN, text, sizeof(text) - 1, 0}
#define OUT_WITH_GAP(text, missing) {DIRECTION_WRITTEN, text, sizeof(text) - 1, missing}
// clang-format on

// A frame's length, type, flags and stream are each given as one byte.
#define FRAME(length, type, flags, stream) "\0\0" length type flags "\0\0\0" stream
#define SETTINGS FRAME("\0", "\4", "\0", "\0")
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" SETTINGS
// From HPACK's static table.
#define GET_ROOT "\x82\x84"
#define STATUS_200 "\x88"

// Each exchange is described with the numbers of the turns of its four transfers.
static const struct example {
    const char *name;
    struct turn turns[8];
    const char *expected;
} examples[] = {
    {"keep-alive",
     {IN(GET("/a?key=secret")), OUT(OK), IN(GET("/b#part")), OUT(OK)},
     "GET /a 200 [1 1 2 2];GET /b 200 [3 3 4 4];"},
    {"pipelined",
     {IN(GET("/a") "\r\n" GET("/b") "HEAD /c HTTP/1.0\n\n"), OUT(OK OK),
      OUT("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")},
     "GET /a 200 [1 1 2 2];GET /b 200 [1 1 2 2];HEAD /c 200 [1 1 3 3];"},
    {"a body that looks like a request",
     {IN("POST /a HTTP/1.1\r\ncontent-LENGTH: 19\r\n\r\n"), IN("GET /x HTTP/1.1\r\n\r\n"), OUT(OK)},
     "POST /a 200 [1 2 3 3];"},
    {"chunks both ways",
     {IN("PUT /a HTTP/1.1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n3;x=y\r\n\r\n\r\r\n"),
      IN("0\r\ntraceparent: " PARENT "\r\n\r\n"),
      OUT("HTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0123456789\r\n"),
      OUT("0\r\n\r\n")},
     "PUT /a 201 [1 2 3 4];"},
    {"an interim response",
     {IN("POST /a HTTP/1.1\r\nContent-Length: 1\r\n\r\n"), OUT("HTTP/1.1 100 Continue\r\n\r\n"),
      IN("x"), OUT("HTTP/1.1 204 No Content\r\n\r\n")},
     "POST /a 204 [1 3 4 4];"},
    {"an answer before the body",
     {IN("POST /a HTTP/1.1\r\nContent-Length: 3\r\n\r\n"), OUT(OK), IN("abc" GET("/b")), OUT(OK)},
     "POST /a 200 [1 1 2 2];GET /b 200 [3 3 4 4];"},
    {"a body that ends at the close",
     {IN(GET("http://user:password@host/a?b")), OUT("HTTP/1.0 200 OK\r\n\r\n"), OUT("text")},
     "GET /a 200 [1 1 2 3];"},
    {"a close before the answer", {IN(GET("/a") "GE")}, "GET /a 0 [1 1 0 0] aborted;"},
    {"a tunnel",
     {IN(GET("/a")), OUT("HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n\1\2"), IN(GET("/b"))},
     "GET /a 101 [1 1 2 2];"},
    {"a gap in a body",
     {IN(GET("/a")), OUT_WITH_GAP("HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n", 900)},
     "GET /a 200 [1 1 2 2];"},
    {"a gap in a head",
     {IN(GET("/a")), OUT_WITH_GAP("HTTP/1.1 2", 900)},
     "GET /a 0 [1 1 2 2] open;!its framing"},
    {"a gap over the end of a chunk",
     {IN(GET("/a")), OUT_WITH_GAP(CHUNKED "900\r\n", 0x900 + 2), OUT("0\r\n\r\n")},
     "GET /a 200 [1 1 2 3];"},
    {"a gap over the size of a chunk",
     {IN(GET("/a")), OUT_WITH_GAP(CHUNKED "900\r\n", 0x900 + 7)},
     "GET /a 200 [1 1 2 2] open;!its framing"},
    {"a header after a bare return",
     {IN(GET("/a\rCookie:secret")), OUT(OK), IN(GET("/b\tsecret")), OUT(OK)},
     "GET /a 200 [1 1 2 2];GET /b 200 [3 3 4 4];"},
    {"a length that only some servers heed",
     {IN("POST /a HTTP/1.1\r\nContent-Length : 33\r\n\r\n" GET("/secret"))},
     "POST /a 0 [1 1 0 0] open;!it broke"},
    {"an answer to half a line",
     {IN("GET /aaaa"), OUT("HTTP/1.1 414 Too Long\r\n\r\n")},
     "!its server answered before"},
    {"a folded traceparent",
     {IN("GET / HTTP/1.1\r\ntraceparent: " PARENT "\r\n more\r\n\r\n"), OUT(OK)},
     "GET / 200 [1 1 2 2];"},
    {"two lengths",
     {IN("POST /a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")},
     "POST /a 0 [1 1 0 0] open;!it broke"},
    {"a proxy's line",
     {IN("PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\n"), IN("PROPFIND /a HTTP/1.1\r\n\r\n"), OUT(OK)},
     "PROPFIND /a 200 [2 2 3 3];"},
    {"a proxy's binary header",
     {IN("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"
         "GET /x\n\0\0\0\0\0" GET("/a")),
      OUT(OK)},
     "GET /a 200 [1 1 2 2];"},
    {"a proxy's line before TLS", {IN("PROXY UNKNOWN\r\n")}, ""},
    {"a blank line first", {IN("\r\n" GET("/a")), OUT(OK)}, "GET /a 200 [1 1 2 2];"},
    {"another protocol", {IN("\x16\3\1\2")}, "!it was not HTTP"},
    {"a client", {OUT(GET("/a")), IN(OK)}, "!it was not HTTP"},
    {"a traceparent",
     {IN("GET / HTTP/1.1\r\nTraceParent:\t" PARENT " \r\n\r\n"), OUT(OK)},
     "GET / 200 [1 1 2 2] " TRACE " " SPAN ";"},
    {"streams answered out of order",
     {OUT(SETTINGS), IN(PREFACE FRAME("\2", "\1", "\5", "\1") GET_ROOT),
      IN(FRAME("\x09", "\1", "\5", "\3") "\x83\x44\x06/b?c=d"),
      OUT(FRAME("\1", "\1", "\5", "\3") "\x8d"), OUT(FRAME("\1", "\1", "\4", "\1") STATUS_200),
      OUT_WITH_GAP(FRAME("\x20", "\0", "\1", "\1"), 0x20)},
     "POST /b 404 [3 3 4 4];GET / 200 [2 2 5 6];"},
    {"padding, priority, continuation and the dynamic table",
     {IN(PREFACE FRAME("\x0a", "\1", "\x29", "\1") "\2\0\0\0\0\1" GET_ROOT "\0\0"),
      IN(FRAME("\x45", "\x09", "\4", "\1") "\x40\x0btraceparent\x37" PARENT),
      IN(FRAME("\3", "\1", "\5", "\3") GET_ROOT "\xbe"),
      OUT(SETTINGS FRAME("\1", "\1", "\5", "\1") STATUS_200),
      IN(FRAME("\4", "\3", "\0", "\3") "\0\0\0\x08")},
     "GET / 200 [1 2 4 4] " TRACE " " SPAN ";GET / 0 [3 3 0 0] " TRACE " " SPAN " aborted;"},
    {"trailers both ways",
     {IN(PREFACE FRAME("\x47", "\1", "\4", "\1") GET_ROOT "\x40\x0btraceparent\x37" PARENT),
      IN(FRAME("\2", "\1", "\5", "\1") "\xbe\x85"),
      OUT(SETTINGS FRAME("\1", "\1", "\4", "\1") STATUS_200),
      OUT(FRAME("\1", "\1", "\5", "\1") "\x8d")},
     "GET / 200 [1 2 3 4] " TRACE " " SPAN ";"},
    {"an index beyond the table",
     {IN(PREFACE FRAME("\3", "\1", "\5", "\1") GET_ROOT "\xff"), IN("")},
     "GET / 0 [1 1 0 0] open;!its HTTP/2 headers"},
};

static void describe(void *text, const struct exchange *exchange)
{
    static const char *const ends[] = {"", " aborted", " open"};
    text_printf(text, "%s %s%s %u [%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "]",
                exchange->method, exchange->path, exchange->path_is_cut ? "..." : "",
                exchange->status, exchange->first_read.start, exchange->last_read.start,
                exchange->first_write.start, exchange->last_write.start);
    if (*exchange->trace_id)
        text_printf(text, " %s %s", exchange->trace_id, exchange->parent_id);
    text_printf(text, "%s;", ends[exchange->end]);
}

static void converse(const struct turn *turns, size_t piece, struct text *told)
{
    struct conversation *conversation =
        conversation_create((struct exchange_sink){describe, told}, FOOTING_FIRST_BYTE, NULL);
    const char *failure = NULL;
    for (const struct turn *turn = turns; turn->bytes; turn++) {
        const struct transfer transfer = {.start = turn - turns + 1};
        for (size_t at = 0; at < turn->size; at += piece) {
            const size_t size = min_u64(piece, turn->size - at);
            failure = conversation_add(
                conversation, (struct payload){turn->direction, &transfer, turn->bytes + at, size,
                                               at + size == turn->size ? turn->missing : 0});
        }
    }
    conversation_destroy(conversation, true);
    if (failure)
        text_printf(told, "!%s", failure);
}

static void follows_conversations_however_split(void **state)
{
    (void)state;
    for (const struct example *row = examples; row < examples + COUNT_OF(examples); row++) {
        for (size_t piece = 1; piece < 200; piece++) {
            SCOPED_TEXT struct text told = {0};
            converse(row->turns, piece, &told);
            if (strchr(row->expected, '!') ? !string_starts_with(text_string(&told), row->expected)
                                           : strcmp(text_string(&told), row->expected) != 0)
                fail_msg("%s, in pieces of %zu: %s", row->name, piece, text_string(&told));
        }
    }
}

#define HEADERS_OF(size, stream) FRAME(size, "\1", "\5", stream)

static void picks_up_midway(void **state)
{
    (void)state;
    static const struct {
        enum footing footing;
        struct turn turns[7];
        const char *expected;
        uint64_t missed;
    } rows[] = {
        {FOOTING_AT_REST, {IN(GET("/a")), OUT(OK)}, "GET /a 200 [1 1 2 2];", 0},
        {FOOTING_AT_REST, {IN(GET("/hung"))}, "GET /hung 0 [1 1 0 0] aborted;", 0},
        // The server spoke last only to ask for a body, which begins like a request.
        {FOOTING_AT_REST, {IN("GET /body HTTP/1.1\r\n"), OUT(OK)}, "", 1},
        {FOOTING_AT_REST, {IN(GET("/body") "and more"), OUT(OK)}, "", 1},
        {FOOTING_AT_REST,
         {IN(GET("/body") GET("/body")), OUT(OK), IN(GET("/a")), OUT(OK)},
         "GET /a 200 [3 3 4 4];",
         1},
        {FOOTING_NONE,
         {IN(GET("/body")), OUT(OK), IN(GET("/a")), OUT(OK)},
         "GET /a 200 [3 3 4 4];",
         1},
        {FOOTING_NONE, {OUT("HTTP/1.1 100 Continue\r\n\r\n"), IN(GET("/body")), OUT(OK)}, "", 1},
        {FOOTING_NONE, {OUT(OK), IN("ET /a HTTP/1.1\r\n\r\n"), OUT(OK)}, "", 2},
        // The server answers early, and goes on reading the body.
        {FOOTING_NONE, {OUT(OK), IN(GET("/body"))}, "", 2},
        {FOOTING_NONE, {OUT(OK), IN(GET("/body") GET("/a")), OUT(OK)}, "", 2},
        {FOOTING_AT_REST,
         {IN("POST /denied HTTP/1.1\r\nContent-Length: 22\r\n\r\n"), OUT(OK),
          IN("GET /body HTTP/1.1\r\n\r\n" GET("/a")), OUT(OK)},
         "GET /a 200 [3 3 4 4];",
         1},
        // What is never answered is reported only if it is sure, and otherwise counted.
        {FOOTING_AT_REST, {IN("GET /body HTTP/1.1\r\nfoo: bar\r\n")}, "", 1},
        {FOOTING_NONE, {IN(GET("/hung"))}, "", 1},
        {FOOTING_AT_REST,
         {IN(HEADERS_OF("\6", "\7") "\x82\x86\x44\2/a")},
         "GET /a 0 [1 1 0 0] aborted;",
         0},
        {FOOTING_NONE, {IN(HEADERS_OF("\6", "\7") "\x82\x86\x44\2/a")}, "", 1},
        {FOOTING_NONE,
         {OUT(OK), IN(GET("/body")), IN(GET("/a")), OUT(OK), IN(GET("/b")), OUT(OK)},
         "GET /b 200 [5 5 6 6];",
         2},
        // A client sends a response in its body, and gets a request in one.
        {FOOTING_NONE,
         {OUT(OK), IN("HTTP/1.1 200 OK\r\n\r\n"), IN(GET("/body")), OUT(GET("/a"))},
         "",
         1},
        // Index 62 is an entry that was missed, and then one that was seen.
        {FOOTING_NONE,
         {IN(HEADERS_OF("\3", "\5") "\x82\x86\xbe"), OUT(HEADERS_OF("\1", "\5") "\xbe"),
          IN(HEADERS_OF("\6", "\7") "\x82\x86\x44\2/a"),
          IN(HEADERS_OF("\3", "\x09") "\x83\x86\xbe"), OUT(HEADERS_OF("\1", "\x09") STATUS_200)},
         "GET  0 [1 1 2 2];POST /a 200 [4 4 5 5];GET /a 0 [3 3 0 0] aborted;",
         0},
        // Trailers, and then a client's view of a response.
        {FOOTING_NONE,
         {IN(HEADERS_OF("\1", "\5") "\xbe"), OUT(HEADERS_OF("\1", "\5") STATUS_200)},
         "",
         0},
        {FOOTING_NONE,
         {IN(HEADERS_OF("\1", "\5") STATUS_200), OUT(HEADERS_OF("\3", "\5") "\x82\x86\x84")},
         "",
         0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        SCOPED_TEXT struct text told = {0};
        uint64_t missed = 0, time = 0;
        struct conversation *conversation =
            conversation_create((struct exchange_sink){describe, &told}, rows[i].footing, &missed);
        for (const struct turn *turn = rows[i].turns; turn->bytes; turn++) {
            time++;
            const struct transfer transfer = {.start = time, .end = time};
            assert_null(
                conversation_add(conversation, (struct payload){turn->direction, &transfer,
                                                                turn->bytes, turn->size, 0}));
        }
        conversation_destroy(conversation, true);
        assert_string_equal(text_string(&told), rows[i].expected);
        assert_int_equal(missed, rows[i].missed);
    }
}

// One thread reads the reset while another is inside a write, which is seen as it returns.
static void counts_a_write_that_overlaps_a_reset(void **state)
{
    (void)state;
    static const struct turn turns[] = {
        IN(PREFACE HEADERS_OF("\2", "\1") GET_ROOT HEADERS_OF("\2", "\3") GET_ROOT),
        IN(FRAME("\4", "\3", "\0", "\1") "\0\0\0\x08" FRAME("\4", "\3", "\0", "\3") "\0\0\0\x08"),
        OUT(SETTINGS HEADERS_OF("\1", "\1") STATUS_200)};
    static const struct transfer transfers[] = {
        {.start = 1, .end = 2}, {.start = 4, .end = 5}, {.start = 3, .end = 6}};
    SCOPED_TEXT struct text told = {0};
    struct conversation *conversation =
        conversation_create((struct exchange_sink){describe, &told}, FOOTING_FIRST_BYTE, NULL);
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        assert_null(
            conversation_add(conversation, (struct payload){turns[i].direction, &transfers[i],
                                                            turns[i].bytes, turns[i].size, 0}));
    conversation_settle(conversation, 5);
    assert_string_equal(text_string(&told), "GET / 200 [1 1 3 3];");
    conversation_settle(conversation, 6);
    assert_string_equal(text_string(&told), "GET / 200 [1 1 3 3];GET / 0 [1 1 0 0] aborted;");
    conversation_destroy(conversation, true);
}

static void bounds_long_lines(void **state)
{
    (void)state;
    SCOPED_TEXT struct text request = {0}, told = {0}, expected = {0};
    text_append_string(&request, "GET /");
    text_repeat(&request, 'a', 100000);
    text_append_string(&request, " HTTP/1.1\r\nCookie: ");
    text_repeat(&request, 'b', 100000);
    text_append_string(&request, "\r\n\r\n");
    converse((struct turn[]){{DIRECTION_READ, request.bytes, request.length, 0}, OUT(OK), {0}}, 997,
             &told);
    text_printf(&expected, "GET %.*s... 200 [1 1 2 2];", LONGEST_PATH, request.bytes + 4);
    assert_string_equal(told.bytes, expected.bytes);
}

static void judges_traceparents(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        bool is_valid;
    } rows[] = {
        {PARENT, true},
        {"cc-" TRACE "-" SPAN "-00-later", true},
        {"cc-" TRACE "-" SPAN "-00.later", false},
        {PARENT "-later", false},
        {"ff-" TRACE "-" SPAN "-01", false},
        {"00-4BF92F3577B34DA6A3CE929D0E0E4736-" SPAN "-01", false},
        {"00-00000000000000000000000000000000-" SPAN "-01", false},
        {"00-" TRACE "-0000000000000000-01", false},
        {"00-" TRACE "-" SPAN "-0", false},
        {"00-" TRACE "_" SPAN "-01", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct exchange exchange = {0};
        exchange_add_traceparent(&exchange, rows[i].value, strlen(rows[i].value));
        assert_string_equal(exchange.trace_id, rows[i].is_valid ? TRACE : "");
        exchange_add_traceparent(&exchange, PARENT, strlen(PARENT));
        assert_string_equal(exchange.trace_id, "");
    }
}

static void keeps_no_secret_of_a_target(void **state)
{
    (void)state;
    static const struct {
        const char *target, *path;
    } rows[] = {
        {"/cart;jsessionid=secret", "/cart"},
        {"/a;v=secret/b;w=secret;x=secret/c/?q=secret", "/a/b/c/"},
        {"/;secret", "/"},
        {"/shop/(S(secret)F(secret))/cart", "/shop/cart"},
        {"/(S(secret", "/"},
        {"/wiki/(A)/Go_(game)", "/wiki/(A)/Go_(game)"},
        {"/a%3Bjsessionid%3Dsecret/b%3bsecret/c%253Bsecret", "/a/b/c"},
        {"/a%3Ftoken%3Dsecret/secret", "/a"},
        {"/a%23token=secret", "/a"},
        {"/wiki/C%23/why%3F/100%/@me/%2", "/wiki/C%23/why%3F/100%/@me/%2"},
        {"http://user:secret@host:80/@me;secret#secret", "/@me"},
        {"http://user:secret/secret@host/a", "/a"},
        {"http://[::1]/a", "/a"},
        {"//user:secret@host/a", "//host/a"},
        {"/fetch/https://user:se;cret@host/a", "/fetch/https://host/a"},
        {"user:secret@host:443", ""},
        {"*", "*"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct exchange exchange = {0};
        exchange_set_target(&exchange, rows[i].target, strlen(rows[i].target), false);
        assert_string_equal(exchange.path, rows[i].path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_conversations_however_split),
        cmocka_unit_test(picks_up_midway),
        cmocka_unit_test(counts_a_write_that_overlaps_a_reset),
        cmocka_unit_test(bounds_long_lines),
        cmocka_unit_test(judges_traceparents),
        cmocka_unit_test(keeps_no_secret_of_a_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
