# Programs of cmocka tests, which run in ring 3.
foreach(name IN ITEMS bad_calls exceptions objects processes runtime services threads)
    ntsim_guest_program(guest_test_user_${name} SOURCES ${name}.c program.c
        OUTPUT ${PROJECT_BINARY_DIR}/tests/guest/<subfolder>user_${name}.exe
        OBJECTS guest_cmocka)
endforeach()
