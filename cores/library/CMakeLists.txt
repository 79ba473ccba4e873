# The cores for other projects, as ntsim::cores. This folder builds by itself.
cmake_minimum_required(VERSION 3.22)
project(ntsim_cores LANGUAGES C ASM)

cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH cores)
include(${cores}/sources.cmake)

set(sources ${portable_sources} ${ipt_sources} ${ntfs_sources})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND probe_sources probe/far_x64.c)
    list(APPEND sources ${probe_sources} probe/thunk_x64.S)
    list(TRANSFORM probe_sources PREPEND ${cores}/)
    set_source_files_properties(${probe_sources} PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
endif()
list(TRANSFORM sources PREPEND ${cores}/)

add_library(ntsim_cores STATIC ${sources})
add_library(ntsim::cores ALIAS ntsim_cores)
target_compile_features(ntsim_cores PUBLIC c_std_17)
target_compile_options(ntsim_cores PRIVATE -ffreestanding -Wno-unused-parameter)
target_include_directories(ntsim_cores PUBLIC $<BUILD_INTERFACE:${cores}/..> $<INSTALL_INTERFACE:include/ntsim>)
set_target_properties(ntsim_cores PROPERTIES EXPORT_NAME cores POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)

install(TARGETS ntsim_cores EXPORT ntsim ARCHIVE DESTINATION lib)
install(EXPORT ntsim NAMESPACE ntsim:: FILE ntsim-config.cmake DESTINATION lib/cmake/ntsim)
install(DIRECTORY ${cores} DESTINATION include/ntsim FILES_MATCHING PATTERN *.h
    PATTERN tests EXCLUDE PATTERN library EXCLUDE PATTERN ports EXCLUDE)
