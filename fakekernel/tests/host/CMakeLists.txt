ntsim_host_test(kernel_exports SOURCES exports.c USES sim_inspect sim_test_support)
set_tests_properties(kernel_exports PROPERTIES SKIP_REGULAR_EXPRESSION "NTSIM_CORPUS does not name")
ntsim_host_test(kernel_conventions SOURCES conventions.c USES sim_inspect sim_test_support)
target_compile_definitions(test_kernel_conventions PRIVATE NTSIM_NM="llvm-nm-${NTSIM_LLVM_VERSION}")
ntsim_host_test(verifier SOURCES verifier.c
    USES sim_test_support)
