# These run under Wine, which here is only for x64.
set(folder ${PROJECT_BINARY_DIR}/tests/win32)
set(options ONLY x64 COMPILE -O1 -fno-inline -fno-optimize-sibling-calls ${NTSIM_HOTPATCH} LINK /functionpadmin)

ntsim_win32_image(win32_subject SOURCES subject.c OUTPUT ${folder}/subject.exe ${options} /entry:start)
ntsim_win32_image(win32_later SOURCES later.c OUTPUT ${folder}/later.dll ${options} /dll /noentry /export:count_letters)

foreach(test IN ITEMS agent controller)
    ntsim_host_test(win32_${test} SOURCES ${test}.c USES sim_test_support)
endforeach()
set_tests_properties(win32_agent PROPERTIES LABELS long)
