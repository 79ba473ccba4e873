# The boot loader is a flat 32-bit Multiboot image.
foreach(arch IN LISTS NTSIM_ARCHITECTURES)
    add_library(loader_objects_${arch} OBJECT entry.S loader.c tables.c ${arch}/exit.S
        ../rtl/memory.c ../../cores/pe/image.c ../../cores/pe/map.c)
    target_compile_options(loader_objects_${arch} PRIVATE --target=i386-none-elf -O2
        "$<$<COMPILE_LANGUAGE:C>:-ffreestanding;-fno-pic;-ffunction-sections;-mgeneral-regs-only>")

    set(loader ${NTSIM_GUEST_DIR}/${arch}/loader.bin)
    set(objects $<TARGET_OBJECTS:loader_objects_${arch}>)
    add_custom_command(OUTPUT ${loader}
        COMMAND ${NTSIM_LD_LLD} --oformat=binary --gc-sections
                -T ${CMAKE_CURRENT_SOURCE_DIR}/loader.ld -o ${loader} ${objects}
        DEPENDS loader_objects_${arch} ${objects} loader.ld
        COMMAND_EXPAND_LISTS VERBATIM)
    add_custom_target(loader_${arch} ALL DEPENDS ${loader})
endforeach()
