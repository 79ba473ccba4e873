ntsim_host_test(conformance SOURCES conformance.c USES sim_test_support)
