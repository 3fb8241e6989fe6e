#include "tests/live/support/screen.h"

#include <string.h>

struct screen {
    VECTOR(struct text) lines;
    size_t row, column;
};

// The cursor's line, made long enough to reach the cursor.
static struct text *present_line(struct screen *screen)
{
    while (screen->lines.count <= screen->row)
        vector_push(&screen->lines, {0});
    struct text *line = &screen->lines.items[screen->row];
    if (line->length <= screen->column)
        text_repeat(line, ' ', screen->column + 1 - line->length);
    return line;
}

static void erase_below(struct screen *screen)
{
    while (screen->lines.count > screen->row + 1)
        text_deinit(&screen->lines.items[--screen->lines.count]);
}

// Returns the sequence's last byte, or the text's if it is not all there yet.
static const char *obey_sequence(struct screen *screen, const char *sequence)
{
    const char *last = sequence + 1 + strspn(sequence + 1, "[0123456789;?");
    if (!*last)
        return last - 1;
    const size_t count = max_u64(strtoul(sequence + 2, NULL, 10), 1);
    struct text *line = present_line(screen);
    if (*last == 'K' || *last == 'J')
        text_truncate(line, screen->column);
    if (*last == 'J')
        erase_below(screen);
    else if (*last == 'C')
        screen->column += count;
    else if (*last == 'A')
        screen->row -= min_u64(count, screen->row);
    else if (*last == 'P') {
        const size_t removed = min_u64(count, line->length - screen->column);
        char *at = line->bytes + screen->column;
        memmove(at, at + removed, line->length - screen->column - removed);
        text_truncate(line, line->length - removed);
    } else {
        expect(strchr("Km", *last), "unknown terminal control ESC%.8s", sequence + 1);
    }
    return last;
}

static void draw(struct screen *screen, const char *output)
{
    for (const char *at = output; *at; at++) {
        if (*at == '\033')
            at = obey_sequence(screen, at);
        else if (*at == '\r')
            screen->column = 0;
        else if (*at == '\n')
            screen->row++;
        else if (*at == '\b')
            screen->column -= screen->column > 0;
        else if (*at != '\a')
            present_line(screen)->bytes[screen->column] = *at, screen->column++;
    }
    present_line(screen);
}

const char *screen_of(const struct program *program)
{
    struct screen screen = {0};
    struct text shown = {0};
    draw(&screen, program_output(program));
    vector_each(line, &screen.lines) {
        while (line->length && line->bytes[line->length - 1] == ' ')
            text_truncate(line, line->length - 1);
        text_printf(&shown, "\n%s", text_string(line));
        text_deinit(line);
    }
    vector_deinit(&screen.lines);
    return test_own(program->test, shown.bytes);
}

void screen_await(struct program *program, const char *text)
{
    test_await(program->test, strstr(screen_of(program), text));
}

void screen_await_last_line(struct program *program, const char *line)
{
    test_await(program->test, strcmp(strrchr(screen_of(program), '\n') + 1, line) == 0);
}
