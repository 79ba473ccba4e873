ntsim_host_test(conformance SOURCES conformance.c USES sim_test_support)
ntsim_host_test(whole_kernel SOURCES whole_kernel.c USES sim_trace sim_test_support)
target_compile_definitions(test_whole_kernel PRIVATE
    NTSIM_PDBUTIL="llvm-pdbutil-${NTSIM_LLVM_VERSION}")
