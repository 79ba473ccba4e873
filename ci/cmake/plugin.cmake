# Building a plugin for the tracer, here or in a project of one's own. See docs/plugins.md.
#
#   ntsim_plugin(NAME SOURCES file... [COMPILE option...] [LINK option...] [ONLY arch...])
#
# makes NAME.dll and x86/NAME.dll, with their PDBs, in the current build folder.
cmake_path(SET NTSIM_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../..)

if(NOT COMMAND ntsim_guest_image)
    set(NTSIM_BUILD_DIR ${NTSIM_SOURCE_DIR}build CACHE PATH "Where ntsim has been built")
    include(${CMAKE_CURRENT_LIST_DIR}/guest.cmake)
    set(NTSIM_KERNEL_IMPORTS ${NTSIM_BUILD_DIR}/guest/<arch>/ntoskrnl.lib)
    set(NTSIM_HAL_IMPORTS ${NTSIM_BUILD_DIR}/guest/<arch>/hal.lib)
endif()

function(ntsim_plugin name)
    set(libraries ${NTSIM_HAL_IMPORTS} ${NTSIM_KERNEL_IMPORTS})
    if(TARGET hal_imports)
        set(makers hal_imports ntoskrnl_<arch>)
    endif()
    ntsim_guest_image(${name} ${ARGN}
        OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/<subfolder>${name}.dll
        COMPILE -I${NTSIM_SOURCE_DIR} ${NTSIM_HOTPATCH}
        LINK /dll /noentry /noimplib /debug /functionpadmin ${libraries}
        DEPENDS ${makers} ${libraries})
endfunction()
