// The formats, as their real readers see them.
#include "tests/live/harness.h"

// A name with markup, the end of a CDATA section, a control, U+FFFF and a byte that is not UTF-8.
#define HOSTILE "</script>]]>\\u001b\\uffff\xff\\\"'"

static const char samples[] =
    "{\"type\":\"sample\",\"stack\":[\"a<b>&c\",\"a<b>&c\",\"main\"],\"samples\":70000}\n"
    "{\"type\":\"sample\",\"stack\":[\"operator[]\",\"work\",\"main\"],\"samples\":19990}\n"
    "{\"type\":\"sample\",\"stack\":[\"narrow\",\"small\",\"main\"],\"samples\":10}\n"
    "{\"type\":\"sample\",\"stack\":[\"small\",\"main\"],\"samples\":990}\n"
    "{\"type\":\"sample\",\"stack\":[\"" HOSTILE "\",\"main\"],\"samples\":9010}\n";

static const char calls[] =
    "{\"type\":\"call\",\"id\":1,\"pid\":9,\"tid\":9,\"function\":\"outer\",\"outcome\":\"open\","
    "\"start_ns\":1700000000000000001,\"process\":\"shop\",\"args\":{\"o\":{\"id\":7,\"x\":0.5}}}\n"
    "{\"type\":\"call\",\"id\":2,\"parent\":1,\"pid\":9,\"tid\":9,\"function\":\"" HOSTILE "\","
    "\"outcome\":\"unwound\",\"start_ns\":1700000000000000124,\"duration_ns\":1001}\n";

static const char *render(struct test *test, const char *recording, const char *name)
{
    const char *saved = test_write_file(test, "saved.jsonl", recording);
    const char *path = test_path(test, name);
    program_expect_exit(sonde_run(test, ARGV("report", saved, "-o", path)), 0);
    return path;
}

static void expect_from_python(struct test *test, const char *script, const char *path,
                               const char *expected)
{
    struct program *python =
        program_run(test, ARGV(test_need_program(test, "python3"), "-c", script, path));
    program_expect_exit(python, 0);
    assert_string_equal(program_output(python), expected);
}

static void svg_is_xml_with_frames_and_no_links(struct test *test)
{
    static const char script[] =
        "import sys, xml.etree.ElementTree as tree\n"
        "root = tree.parse(sys.argv[1]).getroot()\n"
        "assert not any('href' in name or 'src' in name for e in root.iter() for name in "
        "e.attrib)\n"
        "for title in root.findall('{*}g/{*}g/{*}title')[:4]: print(title.text)\n";
    expect_from_python(test, script, render(test, samples, "flame.svg"),
                       "all (100,000 samples, 100.00%)\nmain (100,000 samples, 100.00%)\n"
                       "</script>]]>\\033\\357\\277\\277\\377\"' (9,010 samples, 9.01%)\n"
                       "a<b>&c (70,000 samples, 70.00%)\n");
    expect_from_python(test, script, render(test, "", "empty.svg"), "");
}

// Events go to whatever is at a point, as a user's would.
static const char browsing[] =
    "<script><![CDATA[\n"
    "const seen = [], text = (id) => document.getElementById(id).textContent;\n"
    "const boxOf = (name) => [...document.querySelectorAll('#frames g')]\n"
    "    .find((g) => g.firstChild.textContent.startsWith(name + ' ('))?.querySelector('rect')\n"
    "    .getBoundingClientRect();\n"
    "const width = (name) => boxOf(name) ? Math.round(100 * boxOf(name).width / "
    "boxOf('all').width)\n"
    "                                    : 'none';\n"
    "function point(type, box) {\n"
    "    const clientX = box.x + box.width / 2, clientY = box.y + box.height / 2;\n"
    "    document.elementFromPoint(clientX, clientY)\n"
    "        .dispatchEvent(new MouseEvent(type, {bubbles: true, clientX, clientY}));\n"
    "}\n"
    "function type(value) {\n"
    "    Object.assign(document.getElementById('search'), {value}).dispatchEvent(new "
    "Event('input'));\n"
    "    seen.push(`${text('status')} in ${document.querySelectorAll('.match').length}`);\n"
    "}\n"
    "const widths = () => seen.push(['a<b>&c', 'small', 'narrow'].map(width).join(' '));\n"
    "widths();\n"
    "point('mousemove', boxOf('a<b>&c'));\n"
    "seen.push(text('tooltip'));\n"
    "point('click', boxOf('small'));\n"
    "widths();\n"
    "point('click', document.getElementById('reset').getBoundingClientRect());\n"
    "widths();\n"
    "['a<b>&c', 'operator[', '^(work|small)$', 'narrow', 'WORK'].forEach(type);\n"
    "point('click', boxOf('work'));\n"
    "dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}));\n"
    "widths();\n"
    "document.documentElement.textContent = seen.join('|');\n"
    "]]></script></svg>\n";

static void svg_zooms_and_searches_in_a_browser(struct test *test)
{
    const char *chromium = test_need_program(test, "chromium");
    const char *graph = test_read_file(test, render(test, samples, "flame.svg"));
    const int length = (int)(strlen(graph) - strlen("</svg>\n"));
    const char *page =
        test_write_file(test, "page.svg", test_format(test, "%.*s%s", length, graph, browsing));
    test->patience *= 3;
    struct program *browser = program_run(
        test, ARGV(chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                   "--disable-background-networking", "--disable-component-update",
                   "--disable-sync", "--window-size=1200,800", "--dump-dom",
                   test_format(test, "--user-data-dir=%s", test_path(test, "browser")),
                   test_format(test, "file://%s", page), geteuid() == 0 ? "--no-sandbox" : NULL));
    program_expect_exit(browser, 0);
    program_expect_output(browser,
                          ">70 1 none|"
                          "a&lt;b&gt;&amp;cTotal: 70,000 samples, 70.00%\nSelf: 0 samples, 0.00%|"
                          "none 100 1|70 1 none|"
                          "Matched: 70,000 samples, 70.00% in 2|"
                          "Matched: 19,990 samples, 19.99% in 1|"
                          "Matched: 20,990 samples, 20.99% in 2|"
                          "Matched: 10 samples, 0.01% in 0|"
                          "Nothing matches in 0|70 1 none<");
}

static struct program *run_pprof(struct test *test, const char *recording)
{
    struct program *pprof = program_run(test, ARGV(test_need_program(test, "go"), "tool", "pprof",
                                                   "-top", render(test, recording, "cpu.pprof")));
    program_expect_exit(pprof, 0);
    return pprof;
}

static void pprof_opens_in_go(struct test *test)
{
    struct program *pprof = run_pprof(test, samples);
    program_expect_output(pprof, "70000 70.00% 70.00%      70000 70.00%  a<b>&c\n");
    program_expect_output(pprof, "100000   100%  main\n");
    assert_string_equal(program_errors(pprof), "");
    pprof = run_pprof(test, "{\"type\":\"sample\",\"stack\":[\"f\"],\"samples\":3,"
                            "\"period_ns\":10000000}\n");
    program_expect_output(pprof, "of 30ms total");
    pprof = run_pprof(test, "{\"type\":\"heap\",\"stack\":[\"f\"],\"live_bytes\":2048,"
                            "\"live_blocks\":1,\"total_bytes\":9999}\n");
    program_expect_output(pprof, "of 2kB total");
    program_expect_output(run_pprof(test, ""), "of 0 total");
}

static void chrome_keeps_nanoseconds_in_doubles(struct test *test)
{
    static const char script[] =
        "import json, sys\n"
        "trace = json.load(open(sys.argv[1], encoding='utf-8'))\n"
        "for event in trace['traceEvents']:\n"
        "    if event['ph'] == 'X':\n"
        "        start = int(trace['otherData']['origin_ns']) + round(event['ts'] * 1000)\n"
        "        print(start, event['dur'], event['pid'], event['tid'], "
        "event['args']['outcome'])\n";
    expect_from_python(test, script, render(test, calls, "trace.json"),
                       "1700000000000000001 1.124 9 9 open\n"
                       "1700000000000000124 1.001 9 9 unwound\n");
    expect_from_python(test, script, render(test, "", "empty.json"), "");
}

static void otlp_links_spans_within_a_trace(struct test *test)
{
    static const char script[] =
        "import json, re, sys\n"
        "ids = set()\n"
        "for line in open(sys.argv[1], encoding='utf-8'):\n"
        "    [batch] = json.loads(line)['resourceSpans']\n"
        "    outer, inner = batch['scopeSpans'][0]['spans']\n"
        "    assert re.fullmatch('[0-9a-f]{32} [0-9a-f]{16}', '{traceId} "
        "{spanId}'.format(**inner))\n"
        "    assert inner['traceId'] == outer['traceId'] and 'parentSpanId' not in outer\n"
        "    assert inner['parentSpanId'] == outer['spanId']\n"
        "    ids |= {outer['traceId'], outer['spanId'], inner['spanId']}\n"
        "print(len(ids), repr(inner['endTimeUnixNano']), inner['status'], 'status' in outer)\n"
        "for item in batch['resource']['attributes'][:1] + outer['attributes'][:2]:\n"
        "    print(item['key'], item['value'])\n";
    const char *twice = test_format(test, "%s%s", calls, calls);
    expect_from_python(test, script, render(test, twice, "spans.otlp"),
                       "6 '1700000000000001125' {'code': 2, 'message': 'unwound'} False\n"
                       "service.name {'stringValue': 'shop'}\n"
                       "args.o.id {'intValue': '7'}\nargs.o.x {'doubleValue': 0.5}\n");
}

int main(int argc, char **argv)
{
    unsetenv("OTEL_SERVICE_NAME");
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, svg_is_xml_with_frames_and_no_links);
    SUITE_ADD(&suite, svg_zooms_and_searches_in_a_browser);
    SUITE_ADD(&suite, pprof_opens_in_go);
    SUITE_ADD(&suite, chrome_keeps_nanoseconds_in_doubles);
    SUITE_ADD(&suite, otlp_links_spans_within_a_trace);
    return suite_run(&suite);
}
