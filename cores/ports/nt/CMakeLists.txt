ntsim_guest_driver(tracer
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/tracer.sys
    SOURCES boot.c caller.c driver.c engine.c leavers.c modules.c requests.c system.c thread_state.c
            code.c events.c far.c images.c install.c probes.c remove.c survey.c visit.c
            quick.S quick_layout.c stubs.S unsafe.c
            breakpoint_entry.S breakpoint_guard.S breakpoint_hook.c breakpoint_memory.c
            breakpoint_trap.c tracepoints.c
            capture.c etw.c extension.c late.c service_calls.c services.c sources.c
            image_map.c logging.c stack.c
            plugin_apis.c plugin_calls.c plugin_events.c plugins.c
    ALL_OF system/*.c *_<arch>.c *_<arch>.S
    OBJECTS guest_cores guest_cores_probe
    COMPILE ${NTSIM_NO_VECTORS}
    LINK /debug /integritycheck /export:TraceInitSystem)

add_subdirectory(tests)
