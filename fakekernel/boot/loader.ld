/* Data gets pages of its own: an emulator is slow to write to a page that holds code. */
ENTRY(loader_entry)
SECTIONS
{
    . = 0x100000;
    loader_image_start = .;
    .text : { KEEP(*(.multiboot)) *(.text*) *(.rodata*) }
    .data : { *(.data*) }
    loader_image_end = .;
    .bss ALIGN(4096) : { *(.bss*) }
    loader_bss_end = .;
    /DISCARD/ : { *(.eh_frame) *(.comment) *(.note*) }
}
