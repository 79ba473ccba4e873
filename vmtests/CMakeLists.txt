ntsim_host_library(vmtests_qemu SOURCES qemu/dump.c qemu/process.c qemu/qemu.c USES sim_base)
