ntsim_guest_test(x86_helpers SOURCES helpers.c ONLY x86)

# Clang always asks for _except_handler3, but LLVM lays out frames for version 4 if its code does.
ntsim_guest_objects(exceptions_code SOURCES ../../../tests/exceptions.c COMPILE -S -emit-llvm ONLY x86)
set_target_properties(exceptions_code_x86 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_custom_command(OUTPUT exceptions4.obj
    COMMAND sed s/_except_handler3/_except_handler4/g $<TARGET_OBJECTS:exceptions_code_x86> > exceptions4.ll
    COMMAND ${CMAKE_C_COMPILER} --target=${NTSIM_TARGET_x86} -Wno-override-module -O2 -c exceptions4.ll
            -o exceptions4.obj
    DEPENDS exceptions_code_x86 $<TARGET_OBJECTS:exceptions_code_x86> VERBATIM)
ntsim_guest_test(exceptions4 SOURCES handler4.c LINK exceptions4.obj DEPENDS exceptions4.obj ONLY x86)
