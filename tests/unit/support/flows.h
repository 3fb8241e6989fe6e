// The control flow of this very program's functions, found with and without their symbols.
#pragma once

#include "tests/unit/support/binaries.h"

extern struct module *self, *stripped;

// A group's setup and teardown.
int flows_open(void **state);
int flows_close(void **state);

const struct flow *flow_of(struct module *module, const char *name);
// Expects a whole flow. `exits` has their kinds in order, but with those of cold parts after a bar.
void flow_expect_exits(struct module *module, const char *name, const char *exits);
