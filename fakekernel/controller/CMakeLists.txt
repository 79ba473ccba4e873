ntsim_guest_objects(controller_requests SOURCES copy.c requests.c)
ntsim_guest_program(controller
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/ntsim-controller.exe
    SOURCES controller.c ../../cores/control/step.c OBJECTS controller_requests)
