// What a person would see on a terminal that a program has written to.
#pragma once

#include "tests/live/support/program.h"

// Every line so far, scrolled away or not, without blanks at their ends. It knows the controls that
// readline and sonde use, and fails the test at any other.
const char *screen_of(const struct program *program);
// Waits until the screen has the text.
void screen_await(struct program *program, const char *text);
// Waits until the last line is exactly this.
void screen_await_last_line(struct program *program, const char *line);
