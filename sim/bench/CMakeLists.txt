add_executable(ntsim-bench probe_cost.c)
target_link_libraries(ntsim-bench PRIVATE sim_trace)
target_compile_definitions(ntsim-bench PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(ntsim-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ntsim-bench ntsim probes_cost_x64 probes_cost_x86)

add_test(NAME probe_cost COMMAND ntsim-bench)

add_executable(ntsim-bench-seeds seeds.c)
target_link_libraries(ntsim-bench-seeds PRIVATE sim_scenario)
target_compile_definitions(ntsim-bench-seeds PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(ntsim-bench-seeds PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ntsim-bench-seeds ntsim demo_x64 demo_x86)
