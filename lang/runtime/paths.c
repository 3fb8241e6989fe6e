// basename(), dirname() and cleanpath(), which work on the text alone.
#include "lang/runtime/calls.h"
#include "lang/runtime/strings.h"

// Goes back from `end` over slashes, or over all but slashes.
static size_t path_back_over(const uint8_t *path, size_t end, bool slashes)
{
    while (end > 0 && (path[end - 1] == '/') == slashes)
        end--;
    return end;
}

static uint64_t path_return_root_or_dot(struct context *context, uint64_t out, bool root)
{
    return string_return(context, out, (struct string){(const uint8_t *)(root ? "/" : "."), 1});
}

uint64_t call_basename(struct context *context, uint64_t out, uint64_t path)
{
    const struct string text = string_fetch(context, path, BUFFER_FIRST);
    const size_t end = path_back_over(text.bytes, text.length, true);
    if (end == 0)
        return path_return_root_or_dot(context, out, text.length > 0);
    return string_return(context, out,
                         string_slice(text, path_back_over(text.bytes, end, false), end));
}

uint64_t call_dirname(struct context *context, uint64_t out, uint64_t path)
{
    const struct string text = string_fetch(context, path, BUFFER_FIRST);
    size_t end = path_back_over(text.bytes, text.length, true);
    end = path_back_over(text.bytes, path_back_over(text.bytes, end, false), true);
    if (end == 0)
        return path_return_root_or_dot(context, out, text.length > 0 && text.bytes[0] == '/');
    return string_return(context, out, string_slice(text, 0, end));
}

static bool path_is_dots(struct string part, size_t count)
{
    return part.length == count && part.bytes[0] == '.' && part.bytes[count - 1] == '.';
}

// `fixed` is the length of what ".." cannot take back: the root, or leading ".." parts.
static void path_add(struct string_writer *writer, struct string part, bool rooted, size_t *fixed)
{
    const bool goes_up = path_is_dots(part, 2);
    if (goes_up && writer->length > *fixed) {
        const size_t end = path_back_over(writer->bytes, writer->length, false);
        writer->length = max_u64(path_back_over(writer->bytes, end, true), *fixed);
    } else if (part.length > 0 && !path_is_dots(part, 1) && !(goes_up && rooted)) {
        if (writer->length > (rooted ? 1 : 0))
            string_append_byte(writer, '/');
        string_append(writer, part);
        *fixed = goes_up ? writer->length : *fixed;
    }
}

uint64_t call_cleanpath(struct context *context, uint64_t out, uint64_t path)
{
    const struct string text = string_fetch(context, path, BUFFER_FIRST);
    struct string_writer writer = string_begin(context, out);
    const bool rooted = text.length > 0 && text.bytes[0] == '/';
    if (rooted)
        string_append_byte(&writer, '/');
    size_t fixed = writer.length;
    for (size_t start = 0, end = 0; end <= text.length; end++) {
        if (end == text.length || text.bytes[end] == '/') {
            path_add(&writer, string_slice(text, start, end), rooted, &fixed);
            start = end + 1;
        }
    }
    if (writer.length == 0 && text.length > 0)
        string_append_byte(&writer, '.');
    return string_finish(&writer);
}
