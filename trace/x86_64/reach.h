// How far addresses and jumps go.
#pragma once

#include "disasm/x86_64/cpu.h"

// Above this, Linux maps only for a process that asks.
#define HIGHEST_ADDRESS (UINT64_C(1) << 47)
// Of a 32-bit displacement, less a margin.
#define JUMP_REACH ((UINT64_C(2) << 30) - (1 << 20))

enum { SHORT_JUMP_REACH = 128 + SHORT_JUMP_LENGTH };
