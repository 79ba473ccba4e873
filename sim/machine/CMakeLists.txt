ntsim_host_library(sim_machine
    SOURCES access.c alignment.c apic.c ata.c attempt.c block.c block_cache.c board.c code_pages.c cpuid.c
            deliver.c emulator.c engine.c engine_hooks.c memory.c msr.c multiboot.c patch_check.c
            processor.c ram.c schedule.c simulator.c simulator_loop.c system_call.c task.c tlb.c
            translations.c update.c
            pt/code_history.c pt/encoder.c pt/output.c pt/registers.c pt/tracing.c pt/unit.c
    USES sim_base PkgConfig::unicorn ${NTSIM_ZYDIS})

foreach(name IN ITEMS apic deliver engine patch_check protected)
    ntsim_host_test(${name} SOURCES tests/${name}.c USES sim_machine)
endforeach()
