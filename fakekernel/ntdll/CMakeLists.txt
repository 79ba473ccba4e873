ntsim_definitions(ntdll_<arch>.def ntdll.def)
ntsim_guest_image(ntdll
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/ntdll.dll
    BYPRODUCTS ${NTSIM_GUEST_DIR}/<arch>/ntdll.lib
    ALL_OF *.c <arch>/*.S ../rtl/*.c ../kd/print.c ../arch/pc/rtl/*.c ../arch/<arch>/rtl/*.[cS]
    OBJECTS guest_cores
    COMPILE ${kernel_options}
    LINK /dll /noentry /subsystem:console /debug /functionpadmin /def:ntdll_<arch>.def
         /implib:${NTSIM_GUEST_DIR}/<arch>/ntdll.lib
    LINK_x86 /base:0x77000000
    LINK_x64 /base:0x7ff800000000
    DEPENDS ntdll_<arch>.def)

# As ntsim_guest_image, for a program that imports from ntdll.dll and starts at NtProcessStartup.
function(ntsim_guest_program name)
    ntsim_guest_image(${name} ${ARGN}
        LINK /debug /entry:NtProcessStartup /noimplib ${NTSIM_GUEST_DIR}/<arch>/ntdll.lib
        DEPENDS ntdll_<arch> ${NTSIM_GUEST_DIR}/<arch>/ntdll.lib)
endfunction()

add_subdirectory(tests)
