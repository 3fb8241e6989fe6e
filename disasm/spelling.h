// Instructions as people read them.
#pragma once

#include "base/text.h"
#include "disasm/instruction.h"

// Appends it in AT&T syntax, or as its bytes if capstone does not know it.
void instruction_spell(const struct instruction *instruction, struct text *text);
