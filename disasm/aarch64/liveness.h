// There is no jump to a far address that needs no register. Code that must go back to anywhere
// therefore looks for one whose value can no longer matter there.
#pragma once

#include "disasm/idioms.h"

// A bit for each register that every path from the address replaces before reading it.
uint32_t liveness_dead_registers(byte_source *source, void *context, uint64_t address);
