// Random D programs must give the same records, rows, faults and losses in the interpreter, as
// native code, and when firings take either way.
#include "lang/runtime/machine.h"
#include "tests/unit/support/rig.h"

#include <inttypes.h>
#include <string.h>

enum { SEEDS = 200, FIRINGS = 120, DEEPEST = 5 };

// A capital letter after a $ stands for a random choice from that rule. Choices are separated by
// backquotes. Deep in an expansion only `leaves` are chosen, so that it ends.
struct rule {
    char name;
    const char *leaves, *others;
};

static const struct rule grammar[] = {
    {'Z', "20`256", NULL},
    {'N', "0`1`2`7`-1`-3`63`255`0x80000000`2147483647`0x7fffffffffffffff", NULL},
    {'T', "char`uint8_t`short`uint16_t`int`uint32_t`long`uint64_t", NULL},
    {'O', "+`-`*`&`|`^`<<`>>`==`!=`<`<=`>`>=`&&`||`^^", NULL},
    {'C', "==`!=`<`<=`>`>=", NULL},
    {'A', "arg0`arg1`arg3`($T)arg0`($T)arg1`small`wide`self->word", NULL},
    {'V', "small`wide`self->word`self->half`this->local`pair.first`self->pair.second",
     "table[$I & 3]`self->table[$S]`row[($I + arg0) & 7]`pairs[$I & 1].second"},
    {'I', "$N`$A`$V`arg7`uregs[5]",
     "($I $O $I)`($I $O $I)`($I $O $I)`($I / ($I + arg0))`($I % ($I + arg1))`(($T)$I)`(- $I)`(~$I)`"
     "(!$I)`($I ? $I : $I)`($V += $I)`($V++)`(--$V)`*($T *)(arg2 + ($I & 7))`strlen($S)`"
     "index($S, $S, $I)`rindex($S, $S)`($S $C $S)`strtoll($S)`htonl($I)`"
     "((char *)copyin(arg2, 8))[$I & 15]"},
    {'W', "text`self->text`this->text`names[arg0 & 1]", NULL},
    {'S', "\"\"`\"/a//b/../c\"`\"12,b\"`probefunc`copyinstr(arg2)`$W",
     "strjoin($S, $S)`substr($S, $I, $I)`lltostr($I)`toupper($S)`basename($S)`dirname($S)`"
     "cleanpath($S)`strstr($S, $S)`strrchr($S, '/')`strtok($S, \"/,\")`($I ? $S : $S)`"
     "copyinstr(arg2, $I)"},
    {'G', "@hits = count();`@total = sum($A);`@plain = quantize($A);",
     "@counts[$S] = count();`@sums[(long)$I & 3] = sum($I);`@least = min($I);`"
     "@most[(long)$I, $S] = max($I);`@mean[$S] = avg($I);`@spread = stddev($I);`"
     "@powers[$S] = quantize($I, $I);`@steps = lquantize($I, -10, 100, 7);`"
     "@orders[(long)$I & 1] = llquantize($I, 10, 0, 4, 20);"},
    {'X', "trace($I);`$V = $I;`$V = 0;`$W = $S;`$W = NULL;`trace($S);`$G`$G",
     "printf(\"%d %s\", $I, $S);`pairs[$I & 1] = pair;`self->pair = pairs[$I & 1];`trace(pair);`"
     "if ($I) { $X } else { $X }`$X $X`$X $X"},
    {'P', "this->local = arg1; this->text = probename;", NULL},
    {'K', "{ $X $X }`/($I)/ { $X }", NULL},
    // The rest make clauses that native code can do in a hook's body, or as lean code.
    {'Q',
     "/$A $C $N/ { @hits = count(); }`/$A/ { @total = sum($A); }`/!($A $C $N)/ { trace(arg0); }`"
     "{ @total = sum($N); }`/$A $C $N && $A/ { @hits = count(); }",
     NULL},
    {'J', "$N`$A`$A`arg2`tid`pid`(*(short *)arg2)",
     "($J $O $J)`($J % 4)`($J / 8)`($J % 3)`($J ? $J : $J)`(7 / ($J + arg0))`strlen($U)`($U $C $U)`"
     "table[$J & 3]`(self->half++)`uregs[$R]`arg6`epid"},
    {'R', "0`1`2`3`4`5`6`7`8`9`10`11`12`13`14`18", NULL},
    {'U', "copyinstr(arg2)`copyinstr(arg2 + ($J & 31))`\"12,b\"`probename`self->text",
     "strjoin($U, $U)`lltostr($J)`substr($U, 3, $J)"},
    {'L',
     "@sums[(long)$J & 3] = sum($J);`@plain = quantize($J, $J);`@many[(long)$J] = count();`"
     "@two[(long)$J & 1, tid] = quantize($J);`@total = sum($J);`self->word = $J;`wide += $J;`"
     "@counts[copyinstr(arg2)] = count();`@powers[copyinstr(arg2 + ($J & 31))] = quantize($J);`"
     "@least = min($J);`@most[(long)$J & 1, $U] = max($J);`@mean[$U] = avg($J);`wide++;`small = "
     "$J;`"
     "@inner[$U, (long)$J & 1, $U] = count();`self->word += $J;`trace($J);`"
     "printf(\"%s %d %s\", $U, $J, $U);`this->text = $U; trace(this->text);",
     NULL},
    {'Y', "$J`$J`entry(arg0)`entry(strlen(copyinstr(arg2)))`strlen(entry(copyinstr(arg2)))", NULL},
    {'M',
     "{ $L }`{ $L $L $L }`/$J/ { $L }`{ $L $L }`/$J/ { $P $X }`{ if ($J) { trace($J); } else { $L "
     "} }",
     NULL},
};

static const char outline[] =
    "#pragma D option strsize=$Z\n"
    "struct pair { int first; long second; } pair; self struct pair pair; struct pair "
    "pairs[long];\n"
    "int8_t small; uint64_t wide; self long word; self uint16_t half; this int local; int row[6];\n"
    "int table[long]; self long table[string];\n"
    "string text; self string text; this string text; string names[long];\n"
    "f:entry { $P }\n"
    "f:entry $K\nf:entry $K\nf:entry $K\nf:entry $K\nERROR { trace(arg2); trace(arg3); }\n"
    "g:entry $Q\ng:entry $Q\nh:entry $M\nh:entry $M\nh:return $M\n"
    "timed:entry $M\ntimed:return /duration >= 0 && $J/ { $L }\ntimed:return /$Y/ { trace($Y); $L "
    "}";

static size_t count_choices(const char *choices)
{
    size_t count = 1;
    for (; *choices; choices++)
        count += *choices == '`';
    return count;
}

static const char *choose(char name, unsigned depth, uint64_t *random)
{
    const struct rule *rule = grammar;
    while (rule->name != name)
        rule++;
    const size_t leaves = count_choices(rule->leaves);
    const size_t others = depth < DEEPEST && rule->others ? count_choices(rule->others) : 0;
    const size_t index = rig_random(random) % (leaves + others);
    const char *choice = index < leaves ? rule->leaves : rule->others;
    for (size_t skipped = index < leaves ? 0 : leaves; skipped < index; skipped++)
        choice = strchr(choice, '`') + 1;
    return choice;
}

static void expand(struct text *script, const char *pattern, unsigned depth, uint64_t *random)
{
    for (; *pattern && *pattern != '`'; pattern++) {
        if (*pattern == '$')
            expand(script, choose(*++pattern, depth, random), depth + 1, random);
        else
            text_append(script, pattern, 1);
    }
}

// The bits of `ways` choose the way of each firing.
static struct rig *run_script(const char *script, uint64_t seed, uint64_t ways)
{
    static const char data[128] = "some/text, longer than a small strsize";
    struct rig *rig = rig_create(rig_compile(script));
    const struct probe_list timed = rig_probe(rig, "timed", "return");
    const struct hook hooks[] = {
        {.kind = HOOK_POINT, .fired = rig_probe(rig, "f", "entry")},
        {.kind = HOOK_ENTRY, .fired = rig_probe(rig, "g", "entry")},
        {.kind = HOOK_ENTRY, .fired = rig_probe(rig, "h", "entry"), .framed = seed % 2},
        {.kind = HOOK_RETURN,
         .returns = rig_probe(rig, "h", "return"),
         .framed = seed % 2,
         .offset = 9},
        {.kind = HOOK_ENTRY,
         .fired = seed % 3 ? (struct probe_list){0} : rig_probe(rig, "timed", "entry"),
         .returns = timed,
         .framed = true},
        {.kind = HOOK_RETURN, .returns = timed, .framed = true, .offset = 5},
    };
    const struct rig_hook *armed[COUNT_OF(hooks)];
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        armed[i] = rig_hook(rig, hooks[i]);
    for (unsigned i = 0; i < FIRINGS; i++) {
        uint64_t *registers = rig->main.registers.general;
        const struct rig_hook *hook = armed[i % COUNT_OF(hooks)];
        const uint8_t *places =
            machine_argument_places(CONVENTION_C, hook->hook.kind == HOOK_RETURN);
        for (unsigned reg = 0; reg < REG_COUNT; reg++)
            if (reg != REG_STACK)
                registers[reg] = rig_random_value(&seed);
        registers[places[2]] = i % 11 == 7 ? 0 : (uintptr_t)data + i / 10;
        rig_run(rig, hook, ways >> i % 64 & 1, registers[FIRST_ARGUMENT],
                registers[SECOND_ARGUMENT]);
        if (i == FIRINGS / 2)
            rig_drain(rig, true);
    }
    return rig;
}

static void all_ways_agree(void **state)
{
    (void)state;
    uint64_t records = 0, rows = 0, fast_hits = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t random = seed;
        SCOPED_TEXT struct text script = {0};
        expand(&script, outline, 0, &random);
        struct rig *interpreted = run_script(text_string(&script), seed, 0);
        struct rig *other =
            run_script(text_string(&script), seed, seed % 4 ? UINT64_MAX : rig_random(&random));
        const char *difference = rig_difference(interpreted, other);
        if (difference)
            fail_msg("the %s differ for seed %" PRIu64 ":\n%s", difference, seed, script.bytes);
        records += other->records;
        rows += other->rows.count;
        fast_hits += other->fast_hits;
        rig_destroy(interpreted);
        rig_destroy(other);
    }
    assert_true(records > 10 * SEEDS && rows > 2 * SEEDS);
    assert_true(fast_hits > (HAS_WHOLE_LEAN_TIER ? SEEDS * FIRINGS / 5 : 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(all_ways_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
