ntsim_guest_driver(tracer
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/tracer.sys
    SOURCES caller.c code.c driver.c engine.c events.c images.c install.c leavers.c modules.c
            probes.c quick.S quick_layout.c remove.c stubs.S survey.c system.c tracepoints.c unsafe.c visit.c
            breakpoint_entry.S breakpoint_guard.S breakpoint_hook.c breakpoint_memory.c
            breakpoint_trap.c far.c
            capture.c etw.c extension.c image_map.c late.c logging.c services.c stack.c thread_state.c
            plugin_apis.c plugin_calls.c plugin_events.c plugins.c
            boot.c requests.c
    ALL_OF system/*.c *_<arch>.c *_<arch>.S
    OBJECTS guest_cores guest_cores_probe
    COMPILE ${NTSIM_NO_VECTORS}
    LINK /debug /integritycheck /export:TraceInitSystem)

add_subdirectory(tests)
