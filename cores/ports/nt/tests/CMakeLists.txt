set(folder ${PROJECT_BINARY_DIR}/tests/tracer)

ntsim_guest_driver(tracer_test_control SOURCES control.c subjects.S ../code.c
    OUTPUT ${folder}/<subfolder>control.sys
    OBJECTS guest_cores guest_cmocka guest_cmocka_driver LINK /debug)
configure_file(control.yaml ${folder}/control.yaml COPYONLY)
add_test(NAME tracer_control COMMAND ntsim test ${folder})
