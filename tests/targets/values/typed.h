// Many kinds of argument, result, variable and line, for each compiler and level of optimisation.
// It is compiled twice, the second time with SECOND_UNIT. Each function is called once, but for
// those that are there to be counted.
#include "../target.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT OPAQUE
#endif
#define INLINED static inline __attribute__((always_inline))

struct secret;
struct point {
    int x, y;
};
long use(long value);
struct secret *get_secret(void);
extern volatile long sink;
extern volatile double real_sink;

#ifdef SECOND_UNIT

struct secret {
    long code;
    struct point at;
};
volatile long sink;
volatile double real_sink;
static volatile int twin = 2;

KEPT long use(long value)
{
    return sink = value;
}

typedef struct setting {
    enum { USUAL = 21 } spare;
    int level;
} setting_t;

KEPT void second_setting(setting_t *setting)
{
    sink = setting->level;
}

KEPT struct secret *get_secret(void)
{
    static struct secret secret = {1234, {5, 6}};
    sink = twin;
    second_setting(&(setting_t){21, 22});
    return &secret;
}

#else

enum colour { RED, GREEN = 5, BLUE = -2 };
typedef struct {
    double weight;
    long count;
} mixed;
struct floats {
    float x, y, z;
};
struct big {
    long a, b, c;
};
struct __attribute__((packed)) tight {
    char tag;
    int value;
};
struct flags {
    unsigned low : 3;
    int negative : 5;
    unsigned long wide : 40;
    bool on : 1;
};
struct node {
    struct node *next;
    union {
        int id;
        unsigned char first;
    };
    char name[6];
    short grid[2][3];
};
struct packet {
    int length;
    char data[];
};

int counter = -7;
double ratio = 0.25;
char greeting[] = "hello";
struct point origin = {3, -4};
struct packet packet = {2, "ok"};
struct node ring = {&ring, {0x141}, "ring", {{1, 2, 3}, {4, 5, 6}}};
__thread int per_thread = 11;
__thread long per_thread_zero;
static volatile int twin = 1;
volatile int unknown = 10;

KEPT int integers(signed char c, unsigned short s, int i, long l, bool b, enum colour e,
                  int seventh, long eighth)
{
    sink = c + s + i + l + b + e + seventh + eighth;
    return i;
}

KEPT double reals(float f, int i, double d)
{
    return real_sink = f + i + d;
}

KEPT float many_reals(double a, double b, double c, double d, double e, double f, double g,
                      double h, double ninth)
{
    return real_sink = a + b + c + d + e + f + g + h + ninth;
}

KEPT mixed small(struct point p, mixed m, struct floats f, int after)
{
    real_sink = p.x + p.y + m.weight + m.count + f.x + f.y + f.z + after;
    return (mixed){m.weight * 2, m.count + 1};
}

KEPT struct big large(int before, struct big b, struct tight t, int after)
{
    sink = before + b.a + t.value + after;
    return (struct big){b.c, b.b, b.a};
}

KEPT long spilled(long a, long b, long c, long d, long e, long f, struct point p)
{
    return sink = a + b + c + d + e + f + p.y;
}

struct pair {
    long first, second;
};

// The pair no longer fits in registers, but the integer after it does.
KEPT struct pair crowded(long a, long b, long c, long d, long e, struct pair pair, long last)
{
    sink = a + b + c + d + e + last;
    return (struct pair){pair.second, pair.first};
}

KEPT long double wide(__int128 huge, long double extended, int after)
{
    sink = (long)(huge >> 64) + (long)huge + after;
    return extended;
}

KEPT const char *pointers(const char *text, const struct node *node, struct secret *secret,
                          long (*callback)(long), struct flags flags)
{
    sink =
        callback(node->id + (secret != NULL) + flags.low + flags.negative + flags.wide + flags.on);
    return text + 1;
}

KEPT void old_style(f, c) float f;
char c;
{
    real_sink = f + c;
}

KEPT int variadic(int count, ...)
{
    return sink = count;
}

KEPT int counted(void)
{
    static volatile int calls = 40;
    return ++calls;
}

// Optimisers drop the constant argument and the unused one.
static __attribute__((noinline)) void specialised(int constant, int unused, int kept)
{
    (void)unused;
    use(constant * kept);
    use(kept);
}

INLINED long doubled(long n)
{
    use(n);
    return use(n * 2);
}

// gcc gives the first turn of the caller's loop an entry of its own.
static inline int clamped(int value)
{
    if (value < 5)
        return 5;
    use(value);
    return value;
}

// gcc inlines the test, and makes the rest a function of its own.
int split(int value)
{
    if (__builtin_expect(value != 7, 1))
        return 0;
    use(value), use(value + 1), use(value + 2), use(value + 3), use(value * 3), use(value * 5);
    use(value - 1), use(value - 2), use(value - 3), use(value * 7), use(value * 9), use(-value);
    return 1;
}

// The other unit has a struct of the same name and size.
typedef struct setting {
    int level;
    enum { USUAL = 12 } spare;
} setting_t;

KEPT void first_setting(setting_t *setting)
{
    sink = setting->level;
}

#line 18 "lines.c"
INLINED int squared(int n)
{
    return n * n + 1;
}

// clang starts the copy of squared at the nops before the loop.
KEPT void aligned_loop(int more)
{
    int count = 9 + more;
    for (int i = 0; i < count; i++)
        use(squared(i));
}

#line 30 "lines.c"
KEPT void variable_length(int count)
{
    volatile int items[count];
    use(items[1] = 31);
    use(count);
    use(items[1]);
}

// clang peels five turns off the loop, and leaves nothing of clamped in them.
#line 50 "lines.c"
KEPT void loop(int limit)
{
    for (int i = 0; i < limit; i++) {
        use(clamped(i));
        split(i);
    }
}

#line 100 "lines.c"
KEPT long lines(int limit, double scale)
{
    long total = use(1000);
    for (int i = 0; i < limit; i++) {
        total += use(i) + use(1);

        if (i & 1)
            use(total);
    }
    {
        long limit = use(77);
        use(limit);
        use(limit);
    }
    real_sink = scale;
    return use(total + limit);
}
#line 200 "typed.h"

int main(void)
{
    wait_for_go();
    const int ten = unknown;
    optind = 9;
    per_thread_zero = 12;
    integers(-1, 65535, -3, -4000000000, true, BLUE, -7, 8);
    reals(1.5f, 2, -2.25);
    many_reals(1, 2, 3, 4, 5, 6, 7, 8, 9.5);
    small((struct point){1, -2}, (mixed){0.5, 7}, (struct floats){1, 2, 3}, 4);
    large(1, (struct big){10, 20, 30}, (struct tight){'t', -5}, 2);
    spilled(1, 2, 3, 4, 5, 0, (struct point){6, 7});
    crowded(1, 2, 3, 4, 5, (struct pair){6, 7}, 8);
    wide((__int128)5 << 64 | 6, 1, 7);
    pointers(greeting, &ring, get_secret(), use, (struct flags){5, -3, 1L << 39, true});
    old_style(2.5, 'c');
    variadic(2, 3, 4);
    counted();
    specialised(3, ten + 1, ten);
    doubled(use(ten));
    doubled(use(ten + 1));
    loop(ten);
    aligned_loop(ten - 9);
    first_setting(&(setting_t){11, 12});
    variable_length(ten);
    sink = twin;
    check(lines(ten, 0.5) == 1065, "wrong total");
    return ok(1, 1);
}

#endif
