#pragma once

#include "tests/live/support/test.h"

// A TCP port of 127.0.0.1 that nothing is using.
const char *loopback_free_port(struct test *test);
