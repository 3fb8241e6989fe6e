// What the benchmark has measured. A figure is the samples of one column, usually a tracer, in one
// row. Columns take turns within each round, so that a noisy moment does not fall on one alone.
#pragma once

#include <stdbool.h>

// How many samples to take: BENCH_RUNS, or 5.
long rounds(void);
// For a row whose samples take seconds.
long few_rounds(void);

void figure_add(const char *row, const char *column, const char *unit, double sample);
// False if the figure was not measured.
bool figure_median(const char *row, const char *column, double *median);
// Prints each median and range, by row.
void figures_print(void);
void figures_deinit(void);
