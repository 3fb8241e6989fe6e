// The distribution's nginx under wrk, with and without sonde requests.
#include "tests/bench/rows.h"
#include "tests/live/support/web.h"

static struct program *run_load(const struct web *web)
{
    struct test *test = web->server->test;
    struct program *load = program_run(
        test, ARGV(test_need_program(test, "wrk"), "-t1", "-c32", "-d1s", web_url(web, "/")));
    program_expect_exit(load, 0);
    return load;
}

static double rate_of(const struct program *load)
{
    return (double)program_number(load, "Requests/sec:");
}

static long requests_of(const struct program *load)
{
    const char *digits = strstr(program_output(load), " requests in");
    while (digits[-1] != ' ')
        digits--;
    return strtol(digits, NULL, 10);
}

// The load runs untraced just before and just after, since the machine's speed drifts.
static void measure_throughput(struct test *test)
{
    const char *row = "nginx with TLS under wrk", *path = test_path(test, "requests.jsonl");
    const struct web web = web_start_nginx(test, "https");
    double untraced = rate_of(run_load(&web));
    for (long round = rounds(); round > 0; round--) {
        struct program *sonde =
            sonde_start(test, ARGV("requests", "-p", pid_of(web.server), "--follow", "-o", path));
        sonde_await_armed(sonde);
        const struct program *load = run_load(&web);
        sonde_detach(sonde);
        program_expect_no_error(sonde, "undecodable");
        // wrk does not count those that were under way when it stopped.
        const long seen = program_number(program_run(test, ARGV("wc", "-l", path)), "");
        expect(seen >= requests_of(load) && seen <= requests_of(load) + 32,
               "sonde saw %ld requests, and wrk made %ld", seen, requests_of(load));
        const double earlier = untraced;
        untraced = rate_of(run_load(&web));
        figure_add(row, "untraced", "a second", untraced);
        figure_add(row, "sonde requests", "% kept", 200 * rate_of(load) / (earlier + untraced));
    }
}

void nginx_add_rows(struct suite *suite)
{
    suite_add(suite, measure_throughput, NULL, 0, "nginx/throughput");
}
