#include "tests/bench/figures.h"

#include "tests/live/harness.h"

struct figure {
    char *row, *column;
    const char *unit;
    VECTOR(double) samples; // in order
};

static VECTOR(struct figure) figures;

long rounds(void)
{
    return environment_number("BENCH_RUNS", 5);
}

long few_rounds(void)
{
    return rounds() / 2 + 1;
}

// With no column, finds the row's first figure.
static struct figure *find(const char *row, const char *column)
{
    vector_each(figure, &figures)
        if (strcmp(figure->row, row) == 0 && (!column || strcmp(figure->column, column) == 0))
            return figure;
    return NULL;
}

static int compare_doubles(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

void figure_add(const char *row, const char *column, const char *unit, double sample)
{
    if (!find(row, column))
        vector_push(&figures, {memory_copy_string(row), memory_copy_string(column), unit, {0}});
    struct figure *figure = find(row, column);
    vector_push(&figure->samples, sample);
    vector_sort(&figure->samples, compare_doubles);
}

static double median_of(const struct figure *figure)
{
    const size_t count = figure->samples.count;
    return (figure->samples.items[(count - 1) / 2] + figure->samples.items[count / 2]) / 2;
}

bool figure_median(const char *row, const char *column, double *median)
{
    const struct figure *figure = find(row, column);
    if (figure)
        *median = median_of(figure);
    return figure != NULL;
}

static void print_figure(const struct figure *figure)
{
    const double median = median_of(figure);
    const int decimals = (median < 100) + (median < 10);
    printf("  %-34s %10.*f %-9s (%.*f to %.*f)\n", figure->column, decimals, median, figure->unit,
           decimals, figure->samples.items[0], decimals, vector_last(&figure->samples));
}

void figures_print(void)
{
    vector_each(first, &figures) {
        if (first != find(first->row, NULL))
            continue;
        printf("\n%s\n", first->row);
        vector_each(figure, &figures)
            if (strcmp(figure->row, first->row) == 0)
                print_figure(figure);
    }
}

void figures_deinit(void)
{
    vector_each(figure, &figures) {
        free(figure->row);
        free(figure->column);
        vector_deinit(&figure->samples);
    }
    vector_deinit(&figures);
}
