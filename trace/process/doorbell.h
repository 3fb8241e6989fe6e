// The two futexes through which probe code and sonde know of each other. Probe code rings the
// doorbell to ask for something, and a thread of sonde's turns that into a readable descriptor.
// Stubs run their hooks only while the gate is open, and the kernel closes it if sonde dies.
#pragma once

#include "lang/engine/engine.h"
#include "trace/process/tracer.h"

// Opens the gate, in such a way that the kernel closes it if the calling thread dies, and starts a
// thread that listens for the bell.
bool doorbell_open(struct tracer *tracer, struct engine_signals *signals, struct error *error);
// An eventfd that is readable once the bell has rung; or -1.
int doorbell_descriptor(const struct tracer *tracer);
// Opens the gate again if a target has written over it, and returns whether one had.
bool doorbell_mend_gate(const struct tracer *tracer);
// Closes it for good, for the sake of a thread that cannot otherwise be kept from running hooks.
void doorbell_abandon_gate(struct tracer *tracer);
