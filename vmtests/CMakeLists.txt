ntsim_host_library(vmtests_kd SOURCES kd/client.c kd/requests.c kd/session.c USES sim_base)
ntsim_host_library(vmtests_qemu SOURCES qemu/dump.c qemu/hardware.c qemu/process.c qemu/qemu.c USES sim_machine)
ntsim_host_library(vmtests_vm SOURCES vm/payload.c vm/snapshot.c vm/tool.c vm/vm.c vm/wine.c USES vmtests_kd vmtests_qemu)

ntsim_guest_objects(vm_programs SOURCES guest/programs.c)
ntsim_win32_image(vm_controller OUTPUT ${NTSIM_GUEST_DIR}/<arch>/ntsim-vm.exe
    SOURCES guest/drivers.c guest/main.c guest/setup.c OBJECTS vm_programs controller_requests guest_cores LINK /entry:start)
add_dependencies(ntsim vm_controller_x64 vm_controller_x86)

# A guest without a kernel, as a flat Multiboot image for each mode.
ntsim_host_test(privilege SOURCES tests/privilege.c USES sim_machine sim_test_support vmtests_qemu)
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

ntsim_host_test(kd_line SOURCES kd/tests/line.c USES vmtests_kd)
ntsim_host_test(kd_capture SOURCES kd/tests/capture.c USES vmtests_kd)
set_tests_properties(kd_capture PROPERTIES SKIP_RETURN_CODE 77)
ntsim_host_test(kd_target SOURCES kd/tests/target.c USES sim_scenario sim_test_support)
ntsim_host_test(vm SOURCES tests/vm.c USES sim_scenario sim_test_support)
ntsim_host_test(agreement SOURCES tests/agreement.c USES sim_test_support)
add_test(NAME agreement_x86 COMMAND test_agreement x86)
set_tests_properties(agreement agreement_x86 PROPERTIES LABELS long)
ntsim_host_test(vm_wine SOURCES tests/wine.c USES sim_test_support)
target_compile_definitions(test_vm_wine PRIVATE NTSIM_WINE_DLLS="${NTSIM_WINE_DLLS}")

set(samples ${PROJECT_BINARY_DIR}/fixtures/scenarios)
add_test(NAME samples_kd COMMAND ntsim test ${samples} --machine qemu --kd)
add_test(NAME windows COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/windows.sh $<TARGET_FILE:ntsim> ${samples})
set_tests_properties(windows PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 7200)
