# Without tail calls, every caller shows in a post-mortem's stack.
set(kernel_options -D_NTOSKRNL_ -D_NTSYSTEM_ -D_NTHALDLL_ -D_NTHAL_ -D_CRTIMP= ${NTSIM_NO_VECTORS}
    ${NTSIM_HOTPATCH} $<$<COMPILE_LANGUAGE:C>:-fno-optimize-sibling-calls>)

set(parts cm drivers etw ex io ipt kd ke mm ob ps rtl se trace)
list(TRANSFORM parts APPEND /*.c OUTPUT_VARIABLE sources)

ntsim_definitions(ntoskrnl_<arch>.def exports.def)
ntsim_guest_image(ntoskrnl
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/ntoskrnl.exe
    BYPRODUCTS ${NTSIM_KERNEL_IMPORTS}
    ALL_OF ${sources} arch/pc/*.c arch/pc/rtl/*.c arch/<arch>/*.[cS] arch/<arch>/rtl/*.[cS]
    OBJECTS guest_cores
    COMPILE ${kernel_options}
    LINK /debug /functionpadmin /entry:KiSystemStartup /def:ntoskrnl_<arch>.def
         /implib:${NTSIM_KERNEL_IMPORTS}
    LINK_x86 /base:0x80000000
    LINK_x64 /base:0xfffff80000000000
    DEPENDS ntoskrnl_<arch>.def)

# Windows has these in hal.dll, so that is where drivers built here import them from.
ntsim_import_library(${NTSIM_HAL_IMPORTS} ${CMAKE_CURRENT_SOURCE_DIR}/arch/<arch>/hal.def)
add_custom_target(hal_imports DEPENDS ${NTSIM_GUEST_DIR}/x86/hal.lib ${NTSIM_GUEST_DIR}/x64/hal.lib)

add_subdirectory(boot)
add_subdirectory(tests)
add_subdirectory(arch/x86/tests)
add_subdirectory(ntdll)
add_subdirectory(controller)
