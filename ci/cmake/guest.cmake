# How Windows images are built: clang for the MSVC target, mingw-w64's DDK headers, and lld-link.
find_path(NTSIM_MINGW_INCLUDE ddk/ntifs.h
    PATHS /usr/share/mingw-w64/include /usr/x86_64-w64-mingw32/include
          /usr/x86_64-w64-mingw32/sys-root/mingw/include
    NO_DEFAULT_PATH)
if(NOT NTSIM_MINGW_INCLUDE)
    message(FATAL_ERROR "ntsim needs mingw-w64's headers. Run ci/setup.sh.")
endif()

set(NTSIM_GUEST_DIR ${PROJECT_BINARY_DIR}/guest)
set(NTSIM_KERNEL_IMPORTS ${NTSIM_GUEST_DIR}/x64/ntoskrnl.lib)

add_library(guest_x64 INTERFACE)
target_compile_options(guest_x64 INTERFACE
    --target=x86_64-pc-windows-msvc -O2 -g -gcodeview
    "$<$<COMPILE_LANGUAGE:C>:-ffreestanding;-nostdlibinc;-fno-strict-aliasing;-ffunction-sections>"
    -fasynchronous-unwind-tables # which -ffreestanding would turn off
    # The DDK is written for GCC.
    "$<$<COMPILE_LANGUAGE:C>:-fno-ms-compatibility;-fgnuc-version=12.2.0;-U_MSC_VER>"
    "SHELL:-isystem ${NTSIM_MINGW_INCLUDE}" "SHELL:-isystem ${NTSIM_MINGW_INCLUDE}/ddk"
    "-Wno-#warnings"
    # NT fixes the parameters of its functions and callbacks.
    -Wno-unused-parameter
    # Every enum is signed in this ABI.
    -Wno-sign-conversion)
target_compile_definitions(guest_x64 INTERFACE
    __MINGW32__ __MINGW64__ __MSVCRT__ __declspec=__declspec
    __INTRINSIC_DEFINED_InterlockedBitTestAndSet __INTRINSIC_DEFINED_InterlockedBitTestAndReset
    # Leaves out the AVX intrinsics, which are most of what a kernel file would parse.
    __X86INTRIN_H)

# Code that interrupts other code, and saves only some of its vector registers or none.
set(NTSIM_NO_VECTORS $<$<COMPILE_LANGUAGE:C>:-mno-implicit-float>)
set(NTSIM_HOTPATCH $<$<COMPILE_LANGUAGE:C>:-fms-hotpatch>)

# ntsim_guest_image(NAME OUTPUT file SOURCES file... [OBJECTS target...] [COMPILE option...]
#                   [LINK option...] [DEPENDS file...] [BYPRODUCTS file...])
function(ntsim_guest_image name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES;OBJECTS;COMPILE;LINK;DEPENDS;BYPRODUCTS")
    add_library(${name}_objects OBJECT ${arg_SOURCES})
    target_link_libraries(${name}_objects PRIVATE guest_x64)
    target_compile_options(${name}_objects PRIVATE ${arg_COMPILE})

    set(targets ${name}_objects ${arg_OBJECTS})
    list(TRANSFORM targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
    cmake_path(GET arg_OUTPUT PARENT_PATH folder)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${arg_OUTPUT} ${arg_BYPRODUCTS}
        COMMAND ${NTSIM_LLD_LINK} /nologo /nodefaultlib /WX /Brepro /subsystem:native /opt:ref
                /opt:noicf /pdbaltpath:%_PDB% /out:${arg_OUTPUT} ${arg_LINK} ${objects}
        DEPENDS ${targets} ${objects} ${arg_DEPENDS}
        COMMENT "Linking ${arg_OUTPUT}"
        COMMAND_EXPAND_LISTS VERBATIM)
    add_custom_target(${name} ALL DEPENDS ${arg_OUTPUT})
endfunction()

# As ntsim_guest_image, for a driver that imports from the kernel.
function(ntsim_guest_driver name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES;OBJECTS;COMPILE;LINK;DEPENDS")
    ntsim_guest_image(${name} OUTPUT ${arg_OUTPUT} SOURCES ${arg_SOURCES} OBJECTS ${arg_OBJECTS}
        COMPILE ${arg_COMPILE}
        LINK /driver /entry:DriverEntry /noimplib ${NTSIM_KERNEL_IMPORTS} ${arg_LINK}
        DEPENDS ntoskrnl ${NTSIM_KERNEL_IMPORTS} ${arg_DEPENDS})
endfunction()

# ntsim_guest_test(NAME SOURCES file... [OBJECTS target...] [LINK option...])
# A cmocka test as a driver. sim/cli/tests/guest.c runs every one on both machines.
function(ntsim_guest_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OBJECTS;LINK")
    ntsim_guest_driver(guest_test_${name} OUTPUT ${PROJECT_BINARY_DIR}/tests/guest/${name}.sys
        SOURCES ${arg_SOURCES} OBJECTS guest_cmocka ${arg_OBJECTS} LINK /debug ${arg_LINK})
endfunction()
