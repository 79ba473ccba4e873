ntsim_guest_program(controller
    OUTPUT ${NTSIM_GUEST_DIR}/<arch>/ntsim-controller.exe
    SOURCES controller.c copy.c ../../cores/control/step.c)
