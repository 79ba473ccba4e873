ntsim_host_library(vmtests_qemu SOURCES qemu/dump.c qemu/process.c qemu/qemu.c USES sim_base)

# A guest without a kernel, as a flat Multiboot image for each mode.
ntsim_host_test(privilege SOURCES tests/privilege.c USES sim_machine vmtests_qemu)
foreach(bits IN ITEMS 32 64)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/tests/privilege.S)
    set(image ${PROJECT_BINARY_DIR}/tests/privilege${bits}.bin)
    add_custom_command(OUTPUT ${image}
        COMMAND ${CMAKE_C_COMPILER} --target=x86_64-none-elf -DBITS=${bits} -c ${source}
                -o privilege${bits}.o
        COMMAND ${NTSIM_LD_LLD} --oformat=binary -Ttext=0x100000 -o ${image} privilege${bits}.o
        DEPENDS ${source} tests/bare.inc VERBATIM)
    target_sources(test_privilege PRIVATE ${image})
endforeach()
