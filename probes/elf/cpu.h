// What ELF, DWARF and the calling conventions say of the processor. Each processor's header
// defines:
//
//   MACHINE_NAME, MACHINE_ELF and the RELOCATION_ types
//   the registers of conventions, by DWARF's numbers, and the uregs[] that those numbers stand for
//   machine_thread_block_offset(), from the thread pointer to the executable's own variables
#pragma once

#include "disasm/cpu.h"

#include <elf.h>

#include CPU_HEADER(probes)
