# The host's libraries, and how its code and tests are built.
if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang" OR CMAKE_C_COMPILER_VERSION VERSION_LESS 19)
    message(FATAL_ERROR "ntsim needs clang 19 or later, not ${CMAKE_C_COMPILER}. Run ci/setup.sh.")
endif()

# For the names of the LLVM tools that tests check against.
string(REGEX MATCH "^[0-9]+" NTSIM_LLVM_VERSION ${CMAKE_C_COMPILER_VERSION})

find_package(PkgConfig REQUIRED)
foreach(package IN ITEMS glib-2.0 jansson popt yaml-0.1 libzstd cmocka)
    pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_library(NTSIM_ZYDIS Zydis REQUIRED)

# ci/setup.sh puts conda-forge's Unicorn here when the system's is too old.
list(PREPEND CMAKE_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.deps/unicorn)
pkg_check_modules(unicorn IMPORTED_TARGET unicorn>=2.1)
if(NOT unicorn_FOUND)
    message(FATAL_ERROR "ntsim needs Unicorn 2.1 or later. Run ci/setup.sh.")
endif()

add_library(host_options INTERFACE)
target_compile_definitions(host_options INTERFACE _GNU_SOURCE)
target_compile_options(host_options INTERFACE -Wmissing-prototypes -Wformat=2 -Wno-unused-parameter)
if(NTSIM_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(host_options INTERFACE ${sanitizers} -fno-omit-frame-pointer)
    target_link_options(host_options INTERFACE ${sanitizers})
endif()

# ntsim_host_library(NAME SOURCES file... [USES library...])
function(ntsim_host_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_library(${name} STATIC ${arg_SOURCES})
    target_link_libraries(${name} PUBLIC host_options ${arg_USES})
endfunction()

# ntsim_host_test(NAME SOURCES file... [USES library...])
function(ntsim_host_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_executable(test_${name} ${arg_SOURCES})
    target_compile_definitions(test_${name} PRIVATE
        NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}" NTSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(test_${name} PRIVATE host_options PkgConfig::cmocka ${arg_USES})
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()
