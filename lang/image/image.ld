/* Nothing relocates the image or gives it writable memory. The address is too high for a 32-bit
   absolute reference, so one of those fails the link, as data and tables of pointers do. */

SECTIONS
{
    . = 0x100000000000;
    .text : { KEEP(*(.exports)) *(.text .text.*) *(.rodata .rodata.*) }
    .data : { *(.data .data.* .bss .bss.* COMMON .got .tdata .tbss) }
    /DISCARD/ : { *(*) }
}

ASSERT(SIZEOF(.data) == 0, "the runtime must have no variables and no tables of pointers")
