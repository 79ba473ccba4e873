# The programs for Windows itself. They go into build/windows/ARCH, with the tracer.
set(folder ${PROJECT_BINARY_DIR}/windows/<arch>)

set(triple_x64 x86_64-w64-mingw32)
set(triple_x86 i686-w64-mingw32)
foreach(arch IN LISTS NTSIM_ARCHITECTURES)
    find_path(NTSIM_WIN32_LIBRARIES_${arch} libkernel32.a NO_DEFAULT_PATH
        PATHS /usr/${triple_${arch}}/lib /usr/${triple_${arch}}/sys-root/mingw/lib)
    if(NOT NTSIM_WIN32_LIBRARIES_${arch})
        message(FATAL_ERROR "ntsim needs mingw-w64's import libraries. Run ci/setup.sh.")
    endif()
endforeach()

set(NTSIM_WIN32_OPTIONS -D__USE_MINGW_ANSI_STDIO=0 -D__CRT__NO_INLINE CACHE INTERNAL "")

# As ntsim_guest_image, for Win32. It imports its C library from msvcrt.dll, and has no start-up code.
function(ntsim_win32_image name)
    set(libraries kernel32 msvcrt-os ntdll advapi32 shell32 user32)
    list(TRANSFORM libraries REPLACE ".+" "lib\\0.a")
    set(helpers ${NTSIM_GUEST_DIR}/<arch>/ntdll.lib) # __chkstk and the like, which every ntdll exports
    ntsim_guest_image(${name} ${ARGN} COMPILE ${NTSIM_WIN32_OPTIONS}
        LINK /subsystem:console /debug /noimplib ${libraries} ${helpers} DEPENDS ntdll_<arch> ${helpers}
        LINK_x64 /libpath:${NTSIM_WIN32_LIBRARIES_x64}
        LINK_x86 /libpath:${NTSIM_WIN32_LIBRARIES_x86})
endfunction()

ntsim_guest_objects(win32_common SOURCES spec.c symbols.c COMPILE ${NTSIM_WIN32_OPTIONS})
ntsim_win32_image(agent OUTPUT ${folder}/ntsim-agent.dll
    ALL_OF agent/*.c ../nt/unwind_<arch>.c OBJECTS win32_common guest_cores guest_cores_probe
    COMPILE ${NTSIM_NO_VECTORS}
    LINK /dll /noentry
    LINK_x64 /export:agent_start /export:agent_stop
    LINK_x86 /export:agent_start=_agent_start@4 /export:agent_stop=_agent_stop@4)
ntsim_win32_image(ntsimctl OUTPUT ${folder}/ntsimctl.exe
    ALL_OF controller/*.c OBJECTS win32_common guest_cores guest_cores_ntfs LINK /entry:start)

foreach(arch IN LISTS NTSIM_ARCHITECTURES)
    set(copy ${PROJECT_BINARY_DIR}/windows/${arch}/tracer.sys)
    add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_COMMAND} -E copy ${NTSIM_GUEST_DIR}/${arch}/tracer.sys ${copy}
        DEPENDS tracer_${arch} ${NTSIM_GUEST_DIR}/${arch}/tracer.sys)
    add_custom_target(windows_tracer_${arch} ALL DEPENDS ${copy})
endforeach()

add_subdirectory(tests)
