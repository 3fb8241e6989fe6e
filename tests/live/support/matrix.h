// The programs of tests/targets/matrix, each of which is built by gcc and clang at -O0 and -O2.
#pragma once

#include "tests/live/support/sonde.h"

// Adds a test for each build in the default mode, and for two of them with breakpoints.
void suite_add_matrix(struct suite *suite, void (*function)(struct test *), const void *row,
                      const char *name, const char *row_name);
#define SUITE_ADD_MATRIX(suite, function) suite_add_matrix(suite, function, NULL, #function, NULL)
#define SUITE_ADD_ROWS_AND_MATRIX(suite, function, table)                                          \
    for (size_t suite_row = 0; suite_row < COUNT_OF(table); suite_row++)                           \
    suite_add_matrix(suite, function, &(table)[suite_row], #function, (table)[suite_row].name)

// For such a test: the name of its build of a target, as target_start takes it, and its mode.
const char *matrix_target(struct test *test, const char *name);
enum mode matrix_mode(const struct test *test);
