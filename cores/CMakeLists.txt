# The same sources build natively and for the guest. They never link Unicorn.
set(portable_sources
    control/plan.c
    log/reader.c log/record.c
    patch/move.c patch/plan.c patch/site.c patch/status.c
    pdb/msf.c pdb/symbols.c
    pe/image.c pe/linkage.c pe/map.c pe/unwind.c pe/unwind_info.c
    x86/decode.c)

# What runs inside a probe must leave the vector registers alone.
set(probe_sources log/writer.c probe/fbt.c probe/shadow.c probe/thunk_x64.S)

ntsim_host_library(cores SOURCES ${portable_sources} log/writer.c probe/shadow.c)
target_compile_options(cores PRIVATE -ffreestanding)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    ntsim_host_library(cores_probe SOURCES ${probe_sources} USES cores)
    target_compile_options(cores_probe PRIVATE -ffreestanding ${NTSIM_NO_VECTORS})
endif()

add_library(guest_cores OBJECT ${portable_sources})
add_library(guest_cores_probe OBJECT ${probe_sources})
foreach(target IN ITEMS guest_cores guest_cores_probe)
    target_link_libraries(${target} PRIVATE guest_x64)
    target_compile_options(${target} PRIVATE ${NTSIM_NO_VECTORS})
endforeach()
target_compile_options(guest_cores PRIVATE ${NTSIM_HOTPATCH})
