ntsim_host_library(sim_machine
    SOURCES alignment.c apic.c attempt.c block.c block_cache.c cpuid.c deliver.c engine.c
            memory.c multiboot.c processor.c simulator.c system_call.c task.c
    USES sim_base PkgConfig::unicorn ${NTSIM_ZYDIS})

foreach(name IN ITEMS apic deliver engine protected)
    ntsim_host_test(${name} SOURCES tests/${name}.c USES sim_machine)
endforeach()
