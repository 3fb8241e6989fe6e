#include "probes/demangle.h"

bool demangle_applies(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

#ifdef WITH_LIBIBERTY

#define HAVE_DECL_BASENAME 1 // or libiberty declares its own
#include <libiberty/demangle.h>

#include <setjmp.h>

enum { NAME_LIMIT = 8192 };

// A short symbol can expand exponentially. The demanglers that call back hold nothing but their
// stack, so they can be left in mid-run.
struct sink {
    struct text *text;
    jmp_buf too_long;
};

static void receive(const char *bytes, size_t length, void *context)
{
    struct sink *sink = context;
    if (sink->text->length + length > NAME_LIMIT)
        longjmp(sink->too_long, 1);
    text_append(sink->text, bytes, length);
}

static bool run_demanglers(const char *symbol, enum demangled_form form, struct sink *sink)
{
    // Rust's older symbols are also valid C++, with a hash for their last part.
    text_truncate(sink->text, 0);
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, receive, sink))
        return true;
    text_truncate(sink->text, 0);
    const int parameters = form == DEMANGLED_SIGNATURE ? DMGL_PARAMS | DMGL_RET_DROP : 0;
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | parameters, receive, sink);
}

bool demangle(const char *symbol, enum demangled_form form, struct text *text)
{
    if (!demangle_applies(symbol))
        return false;
    struct sink sink = {.text = text};
    if (setjmp(sink.too_long))
        return false;
    return run_demanglers(symbol, form, &sink);
}

#else

bool demangle(const char *symbol, enum demangled_form form, struct text *text)
{
    (void)symbol, (void)form, (void)text;
    return false;
}

#endif
