cmake_minimum_required(VERSION 3.22)

# One clang builds both the host's code and the guest's. See docs/building.md.
include(ci/cmake/toolchain.cmake)
project(ntsim VERSION 0.1.0 LANGUAGES C ASM)

option(NTSIM_SANITIZE "Build the host's code with ASan and UBSan" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(
    -Wall -Wextra -Wconversion -Wshadow -Wvla -Wimplicit-fallthrough -Wstrict-prototypes -Werror)

include(ci/cmake/host.cmake)
include(ci/cmake/guest.cmake)
include(ci/cmake/plugin.cmake)
enable_testing()

add_subdirectory(cores)
add_subdirectory(fakekernel)
add_subdirectory(cores/ports/nt)
add_subdirectory(cores/ports/win32)
add_subdirectory(fixtures)
add_subdirectory(sim)
add_subdirectory(vmtests)
add_subdirectory(sim/conformance)
add_subdirectory(ci/package)

foreach(page IN ITEMS README.md docs/your-driver.md)
    cmake_path(GET page STEM name)
    add_test(NAME examples_${name}
        COMMAND ${PROJECT_SOURCE_DIR}/ci/examples.sh ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/${page})
    set_tests_properties(examples_${name} PROPERTIES TIMEOUT 600)
endforeach()
