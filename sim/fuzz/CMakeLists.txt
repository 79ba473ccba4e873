ntsim_host_library(sim_sandbox SOURCES sandbox/child_image.S sandbox/sandbox.c USES sim_base)

# The sandbox's child is a program of its own, with no C library and no sanitizers.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    set(script ${CMAKE_CURRENT_SOURCE_DIR}/sandbox/child.ld)
    set(child ${CMAKE_CURRENT_BINARY_DIR}/sandbox_child)
    add_executable(sandbox_child sandbox/child.c sandbox/child_switch.S)
    target_compile_definitions(sandbox_child PRIVATE _GNU_SOURCE)
    target_compile_options(sandbox_child PRIVATE
        -O2 -ffreestanding -fno-pic -fno-stack-protector -Wno-unused-parameter)
    target_link_options(sandbox_child PRIVATE
        -nostdlib -static -s --ld-path=${NTSIM_LD_LLD} -T${script})
    set_target_properties(sandbox_child PROPERTIES LINK_DEPENDS ${script})
    set_source_files_properties(sandbox/child_image.S PROPERTIES
        COMPILE_DEFINITIONS SANDBOX_CHILD_PATH="${child}" OBJECT_DEPENDS ${child})
    add_dependencies(sim_sandbox sandbox_child)
endif()

ntsim_host_library(sim_fuzz
    SOURCES any_code.c code.c coverage.c decode.c decode_facts.c fuzz.c
            emulate/case.c emulate/compare.c emulate/generate_code.c emulate/generate_state.c
            emulate/model.c emulate/report.c emulate/subject.c emulate/target.c emulate/unicorn.c
            emulate/world.c
            patch/case.c patch/function.c patch/generate.c patch/judge.c patch/listing.c
            patch/target.c
    USES sim_sandbox PkgConfig::unicorn ${NTSIM_ZYDIS})

# ntsim_fuzz_test(NAME ...): as ntsim_host_test. It shows as skipped where the sandbox cannot run.
function(ntsim_fuzz_test name)
    ntsim_host_test(${name} ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "this host cannot run")
endfunction()

ntsim_fuzz_test(sandbox SOURCES tests/sandbox.c USES sim_sandbox)
ntsim_fuzz_test(fuzz_emulate SOURCES tests/emulate.c USES sim_test_support)
ntsim_fuzz_test(fuzz_patch SOURCES tests/patch.c USES sim_test_support)
ntsim_host_test(fuzz_decode SOURCES tests/decode.c USES sim_test_support)
ntsim_host_test(fuzz_leeway SOURCES tests/leeway.c USES sim_fuzz)

# One program for each fault in cores/tests/planted.cmake.
foreach(target IN ITEMS decode emulate patch)
    add_library(finds_${target} OBJECT tests/planted.c)
    target_compile_definitions(finds_${target} PRIVATE
        FUZZ_TARGET=fuzz_${target} NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
    target_link_libraries(finds_${target} PUBLIC sim_fuzz sim_test_support)

    get_property(faults GLOBAL PROPERTY NTSIM_PLANTED_${target})
    foreach(fault IN LISTS faults)
        ntsim_fuzz_test(planted_${fault} USES finds_${target} planted_${fault})
    endforeach()
endforeach()

add_subdirectory(readers)
