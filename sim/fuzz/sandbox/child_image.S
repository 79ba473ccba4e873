/* The child's executable, as data of ntsim. It is empty on a host that cannot run it. */
    .section .rodata
    .globl sandbox_child_image, sandbox_child_image_end
sandbox_child_image:
#ifdef SANDBOX_CHILD_PATH
    .incbin SANDBOX_CHILD_PATH
#endif
sandbox_child_image_end:

    .section .note.GNU-stack, "", %progbits
