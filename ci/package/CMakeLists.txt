# What `cmake --install` and CPack put where. The program finds its guest images beside itself.
set(home lib/ntsim)

install(TARGETS ntsim DESTINATION ${home})
# One search path serves before and after installing. CMake's own way pads the first with an empty
# entry, which would load libraries from the current folder.
set_target_properties(ntsim PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
file(CREATE_LINK ../${home}/ntsim ${CMAKE_CURRENT_BINARY_DIR}/ntsim SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ntsim DESTINATION bin)
list(GET unicorn_LINK_LIBRARIES 0 unicorn_library)
cmake_path(GET unicorn_library PARENT_PATH unicorn_folder)
if(NOT unicorn_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    file(GLOB own_unicorn ${unicorn_folder}/libunicorn.so.*)
    file(COPY ${own_unicorn} DESTINATION ${PROJECT_BINARY_DIR})
    install(FILES ${own_unicorn} DESTINATION ${home})
endif()

install(DIRECTORY ${NTSIM_GUEST_DIR} ${PROJECT_BINARY_DIR}/windows DESTINATION ${home})
install(FILES ${PROJECT_SOURCE_DIR}/vmtests/windows/prepare.cmd DESTINATION ${home}/windows)
install(FILES ${PROJECT_SOURCE_DIR}/cores/ports/nt/plugin.h DESTINATION include/ntsim/cores/ports/nt)
install(FILES ntsim.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ntsim)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/ntsim)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/ntsim)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ntsim project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Test harness and simulator for Windows drivers and kernel tracers")
set(CPACK_PACKAGE_DESCRIPTION "It runs drivers against an NT-compatible kernel in an emulator, traces them, and explains crashes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "qemu-system-x86, qemu-utils, xorriso, osslsigncode, openssl")
include(CPack)

# The example, for the benchmark and the lint. The test builds it as its users would.
if(TARGET cores_probe)
    add_executable(ntsim-embed ${PROJECT_SOURCE_DIR}/cores/library/example/embed.c)
    target_link_libraries(ntsim-embed PRIVATE ntsim::cores)
    set_target_properties(ntsim-embed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(NOT NTSIM_SANITIZE)
    add_test(NAME packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties(packages PROPERTIES TIMEOUT 600 ENVIRONMENT CC=${CMAKE_C_COMPILER})
    add_test(NAME fresh_clone COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fresh-clone.sh ${PROJECT_SOURCE_DIR})
    set_tests_properties(fresh_clone PROPERTIES TIMEOUT 1800 LABELS long)
endif()
