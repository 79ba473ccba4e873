# The same sources build natively and for the guest. They never link Unicorn.
include(sources.cmake)

ntsim_host_library(cores SOURCES ${portable_sources})
target_compile_options(cores PRIVATE -ffreestanding)

# No guest image links the Intel PT decoder. It is compiled for them to keep it portable.
ntsim_host_library(cores_ipt SOURCES ${ipt_sources} USES cores)
target_compile_options(cores_ipt PRIVATE -ffreestanding)
ntsim_guest_objects(guest_cores_ipt SOURCES ${ipt_sources})

ntsim_host_library(cores_ntfs SOURCES ${ntfs_sources})
target_compile_options(cores_ntfs PRIVATE -ffreestanding)
ntsim_guest_objects(guest_cores_ntfs SOURCES ${ntfs_sources})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    ntsim_host_library(cores_probe SOURCES ${probe_sources} probe/far_x64.c probe/thunk_x64.S
        USES cores)
    target_compile_options(cores_probe PRIVATE -ffreestanding ${NTSIM_NO_VECTORS})
    if(NTSIM_SANITIZE) # ASan copies structs through a routine that uses vector registers.
        set_source_files_properties(probe/fbt.c probe/shadow.c PROPERTIES
            COMPILE_OPTIONS -fno-sanitize=address)
    endif()
endif()

ntsim_guest_objects(guest_cores SOURCES ${portable_sources}
    COMPILE ${NTSIM_NO_VECTORS} ${NTSIM_HOTPATCH})
ntsim_guest_objects(guest_cores_probe SOURCES ${probe_sources} probe/thunk_<arch>.S
    ALL_OF probe/*_<arch>.c COMPILE ${NTSIM_NO_VECTORS})

# These tests run natively and inside the kernel.
foreach(test IN ITEMS control/tests/plan log/tests/log patch/tests/edit patch/tests/gateway
        patch/tests/move patch/tests/patch pe/tests/epilogue
        pe/tests/unwind probe/tests/addresses probe/tests/tp probe/tests/tp_site x86/tests/decode
        x86/tests/emulate x86/tests/prepare)
    cmake_path(GET test FILENAME name)
    ntsim_host_test(${name} SOURCES ${test}.c USES cores)
    ntsim_guest_test(${name} SOURCES ${test}.c OBJECTS guest_cores)
endforeach()

ntsim_guest_test(fbt SOURCES probe/tests/fbt.c probe/tests/subjects_<arch>.S
    OBJECTS guest_cores guest_cores_probe LINK /section:.arena,RWE)
if(TARGET cores_probe)
    ntsim_host_test(fbt SOURCES probe/tests/fbt.c probe/tests/subjects_x64.S USES cores_probe)
endif()

ntsim_host_test(log_threads SOURCES log/tests/threads.c USES cores)

find_library(NTSIM_LIBNTFS ntfs-3g)
if(NTSIM_LIBNTFS)
    ntsim_host_test(ntfs SOURCES ntfs/tests/snapshot.c ntfs/tests/ntfs_3g.c
        USES sim_test_support ${NTSIM_LIBNTFS})
else()
    add_test(NAME ntfs COMMAND sh -c "echo 'There is no libntfs-3g. Run ci/setup.sh --dev.'; exit 1")
endif()

include(tests/planted.cmake)

ntsim_guest_objects(pe_layout_check SOURCES pe/tests/layout.c ONLY x64)

add_subdirectory(library)
