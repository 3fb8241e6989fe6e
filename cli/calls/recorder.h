// The job of `sonde calls`: a D program that records calls, and the report that prints their trees.
#pragma once

#include "cli/calls/selection.h"
#include "cli/job.h"

struct recorder_settings {
    struct call_settings common;
    uint64_t depth, max_size; // or 0
};

struct recorder;

// The settings and the selection must outlive it.
struct recorder *recorder_create(const struct recorder_settings *settings,
                                 struct selection *selection, const char *format);
void recorder_destroy(struct recorder *recorder);
struct job recorder_job(struct recorder *recorder);
