// How much `sonde profile` slows a busy thread, with each sampler.
#pragma once

#include "tests/live/support/suite.h"

void sampling_add_rows(struct suite *suite);
void sampling_print(void);
