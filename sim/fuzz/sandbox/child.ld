/* The sandbox's child lies at SANDBOX_OWN_START, and its exits come first. */
ENTRY(child_start)

SECTIONS
{
    . = 0x5a000000;
    .text : { KEEP(*(.exits)) *(.text*) *(.rodata*) }
    . = ALIGN(4096);
    .data : { *(.data*) }
    .bss : { *(.bss*) }
    ASSERT(. <= 0x5a100000, "the child reaches CHILD_SHARED_START")
    /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
