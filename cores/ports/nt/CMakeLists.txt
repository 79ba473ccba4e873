ntsim_guest_driver(tracer
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/tracer.sys
    SOURCES driver.c engine.c install.c requests.c stubs.S threads.c unsafe.c
    ALL_OF *_<arch>.c
    OBJECTS guest_cores guest_cores_probe
    COMPILE ${NTSIM_NO_VECTORS}
    LINK /debug)
