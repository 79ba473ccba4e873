# Each C file here is a driver of cmocka tests.
file(GLOB tests CONFIGURE_DEPENDS *.c)
foreach(test IN LISTS tests)
    cmake_path(GET test STEM name)
    ntsim_guest_test(${name} SOURCES ${test})
endforeach()
add_subdirectory(host)
