# How Windows images are built: clang for the MSVC target, mingw-w64's DDK headers, and lld-link.
#
# Each function here builds its target once for each architecture, as NAME_x86 and NAME_x64. In any
# argument, <arch> stands for the architecture, and <subfolder> for "x86/" or, on x64, nothing.
find_path(NTSIM_MINGW_INCLUDE ddk/ntifs.h
    PATHS /usr/share/mingw-w64/include /usr/x86_64-w64-mingw32/include
          /usr/x86_64-w64-mingw32/sys-root/mingw/include
    NO_DEFAULT_PATH)
if(NOT NTSIM_MINGW_INCLUDE)
    message(FATAL_ERROR "ntsim needs mingw-w64's headers. Run ci/setup.sh.")
endif()

set(NTSIM_ARCHITECTURES x64 x86)
set(NTSIM_TARGET_x64 x86_64-pc-windows-msvc)
set(NTSIM_TARGET_x86 i686-pc-windows-msvc)
set(NTSIM_GUEST_DIR ${PROJECT_BINARY_DIR}/guest)
set(NTSIM_KERNEL_IMPORTS ${NTSIM_GUEST_DIR}/<arch>/ntoskrnl.lib)
set(NTSIM_HAL_IMPORTS ${NTSIM_GUEST_DIR}/<arch>/hal.lib)

add_library(guest_options INTERFACE)
target_compile_options(guest_options INTERFACE
    -O2 -g -gcodeview
    "$<$<COMPILE_LANGUAGE:C>:-ffreestanding;-nostdlibinc;-fno-strict-aliasing;-ffunction-sections>"
    # The DDK is written for GCC.
    "$<$<COMPILE_LANGUAGE:C>:-fno-ms-compatibility;-fgnuc-version=12.2.0;-U_MSC_VER>"
    "SHELL:-isystem ${NTSIM_MINGW_INCLUDE}" "SHELL:-isystem ${NTSIM_MINGW_INCLUDE}/ddk"
    "-Wno-#warnings"
    # NT fixes the parameters of its functions and callbacks.
    -Wno-unused-parameter
    # Every enum is signed in this ABI.
    -Wno-sign-conversion)
target_compile_definitions(guest_options INTERFACE
    __MINGW32__ __MSVCRT__ __declspec=__declspec
    __INTRINSIC_DEFINED_InterlockedBitTestAndSet __INTRINSIC_DEFINED_InterlockedBitTestAndReset
    # Leaves out the AVX intrinsics, which are most of what a kernel file would parse.
    __X86INTRIN_H)

add_library(guest_x64 INTERFACE)
target_link_libraries(guest_x64 INTERFACE guest_options)
target_compile_definitions(guest_x64 INTERFACE __MINGW64__)
target_compile_options(guest_x64 INTERFACE --target=${NTSIM_TARGET_x64}
    -fasynchronous-unwind-tables) # which -ffreestanding would turn off
set(NTSIM_LINK_x64 /machine:x64)

# With these options a function starts as MSVC's do: mov edi,edi; push ebp; mov ebp,esp.
add_library(guest_x86 INTERFACE)
target_link_libraries(guest_x86 INTERFACE guest_options)
target_compile_definitions(guest_x86 INTERFACE _X86_)
target_compile_options(guest_x86 INTERFACE --target=${NTSIM_TARGET_x86}
    "$<$<COMPILE_LANGUAGE:C>:-march=pentium3;-mno-sse;-mno-mmx;-fno-omit-frame-pointer>")
set(NTSIM_LINK_x86 /machine:x86 /safeseh:no)

# Code that interrupts other code, and saves only some of its vector registers or none.
set(NTSIM_NO_VECTORS $<$<COMPILE_LANGUAGE:C>:-mno-implicit-float>)
set(NTSIM_HOTPATCH $<$<COMPILE_LANGUAGE:C>:-fms-hotpatch>)

# Sets arg_KEYWORD for one architecture, from the arguments of the calling function.
macro(ntsim_guest_arguments arch)
    set(subfolder ${arch}/)
    if(${arch} STREQUAL x64)
        set(subfolder "")
    endif()
    string(REPLACE <arch> ${arch} arguments "${ARGN}")
    string(REPLACE <subfolder> "${subfolder}" arguments "${arguments}")
    cmake_parse_arguments(arg "" "OUTPUT"
        "SOURCES;ALL_OF;OBJECTS;COMPILE;LINK;LINK_x86;LINK_x64;DEPENDS;BYPRODUCTS;ONLY" ${arguments})
endmacro()

# ntsim_guest_objects(NAME [SOURCES file...] [ALL_OF glob...] [COMPILE option...] [ONLY arch...])
function(ntsim_guest_objects name)
    foreach(arch IN LISTS NTSIM_ARCHITECTURES)
        ntsim_guest_arguments(${arch} ${ARGN})
        if(arg_ONLY AND NOT arch IN_LIST arg_ONLY)
            continue()
        endif()
        set(found "")
        if(arg_ALL_OF)
            file(GLOB found CONFIGURE_DEPENDS ${arg_ALL_OF})
        endif()
        add_library(${name}_${arch} OBJECT ${arg_SOURCES} ${found})
        target_link_libraries(${name}_${arch} PRIVATE guest_${arch})
        target_compile_options(${name}_${arch} PRIVATE ${arg_COMPILE})
    endforeach()
endfunction()

# As ntsim_guest_objects, and links them:
#   OUTPUT file [OBJECTS name...] [LINK option...] [LINK_x86 option...] [LINK_x64 option...]
#   [DEPENDS file...] [BYPRODUCTS file...]
function(ntsim_guest_image name)
    ntsim_guest_objects(${name}_objects ${ARGN})
    foreach(arch IN LISTS NTSIM_ARCHITECTURES)
        ntsim_guest_arguments(${arch} ${ARGN})
        if(arg_ONLY AND NOT arch IN_LIST arg_ONLY)
            continue()
        endif()
        set(targets ${name}_objects ${arg_OBJECTS})
        list(TRANSFORM targets APPEND _${arch})
        list(TRANSFORM targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
        cmake_path(GET arg_OUTPUT PARENT_PATH folder)
        file(MAKE_DIRECTORY ${folder})
        add_custom_command(OUTPUT ${arg_OUTPUT} ${arg_BYPRODUCTS}
            COMMAND ${NTSIM_LLD_LINK} /nologo /nodefaultlib /WX /Brepro /subsystem:native /opt:ref
                    /opt:noicf /pdbaltpath:%_PDB% ${NTSIM_LINK_${arch}} /out:${arg_OUTPUT}
                    ${objects} ${arg_LINK} ${arg_LINK_${arch}}
            DEPENDS ${targets} ${objects} ${arg_DEPENDS}
            COMMENT "Linking ${arg_OUTPUT}"
            COMMAND_EXPAND_LISTS VERBATIM)
        add_custom_target(${name}_${arch} ALL DEPENDS ${arg_OUTPUT})
    endforeach()
endfunction()

# As ntsim_guest_image, for a driver that imports from the kernel.
function(ntsim_guest_driver name)
    ntsim_guest_image(${name} ${ARGN}
        LINK /driver /entry:DriverEntry /noimplib ${NTSIM_HAL_IMPORTS} ${NTSIM_KERNEL_IMPORTS}
        DEPENDS hal_imports ${NTSIM_HAL_IMPORTS} ntoskrnl_<arch> ${NTSIM_KERNEL_IMPORTS})
endfunction()

# As ntsim_guest_driver, for a cmocka test. Every one runs on both machines.
function(ntsim_guest_test name)
    ntsim_guest_driver(guest_test_${name} ${ARGN}
        OUTPUT ${PROJECT_BINARY_DIR}/tests/guest/<subfolder>${name}.sys
        OBJECTS guest_cmocka guest_cmocka_driver LINK /debug)
endfunction()

# ntsim_import_library(FILE DEFINITIONS): a .lib from a .def file, for a module that is not built.
# On x86 a line is as in "Name@8 EXPORTAS Name".
function(ntsim_import_library file definitions)
    foreach(arch IN LISTS NTSIM_ARCHITECTURES)
        ntsim_guest_arguments(${arch} OUTPUT ${file} SOURCES ${definitions})
        add_custom_command(OUTPUT ${arg_OUTPUT}
            COMMAND ${NTSIM_LLD_LINK} /nologo /lldmingw /machine:${arch}
                    /implib:${arg_OUTPUT} /def:${arg_SOURCES}
            DEPENDS ${arg_SOURCES} VERBATIM)
    endforeach()
endfunction()

# ntsim_definitions(FILE SOURCE): a .def file for the linker, from one with preprocessor lines.
function(ntsim_definitions file source)
    foreach(arch IN LISTS NTSIM_ARCHITECTURES)
        ntsim_guest_arguments(${arch} OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${file})
        add_custom_command(OUTPUT ${arg_OUTPUT}
            COMMAND ${CMAKE_C_COMPILER} --target=${NTSIM_TARGET_${arch}} -x c -E -P -Werror
                    -I ${PROJECT_SOURCE_DIR} -MD -MF ${arg_OUTPUT}.d -MT ${arg_OUTPUT}
                    -o ${arg_OUTPUT} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            DEPFILE ${arg_OUTPUT}.d VERBATIM)
    endforeach()
endfunction()
