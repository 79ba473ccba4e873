function(ntsim_benchmark name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;DEPENDS")
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE ${arg_USES})
    target_compile_definitions(${name} PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    add_dependencies(${name} ntsim ${arg_DEPENDS})
endfunction()

ntsim_benchmark(ntsim-bench SOURCES probe_cost.c counting.c USES sim_trace DEPENDS probes_cost_x64 probes_cost_x86)
ntsim_benchmark(ntsim-bench-system SOURCES system_cost.c counting.c USES sim_trace DEPENDS counting_x64 counting_x86)
ntsim_benchmark(ntsim-bench-seeds SOURCES seeds.c USES sim_scenario DEPENDS demo_x64 demo_x86)

# These count instructions, so they do not depend on the host.
add_test(NAME probe_cost COMMAND ntsim-bench)
add_test(NAME system_cost COMMAND ntsim-bench-system)
set_tests_properties(system_cost PROPERTIES LABELS long)
