/* What a seed may do to the guest, beside choosing which CPU runs. */
#pragma once

#include <stdint.h>

enum disturbance {
    DISTURB_THREADS = 1, /* an interrupt that ends the thread's quantum */
    DISTURB_PAGING = 2,  /* an interrupt that takes pages away */
    DISTURB_NMIS = 4,
    DISTURB_INTERRUPTS = DISTURB_THREADS | DISTURB_PAGING | DISTURB_NMIS,
    DISTURB_UNLOADS = 8, /* It may tell the guest to leave out a period of grace. */
    DISTURB_ALL = DISTURB_INTERRUPTS | DISTURB_UNLOADS,
};

/* How the guest expects them. */
struct disturbance_wiring {
    uint8_t threads_vector;
    uint8_t paging_vector;
    uint16_t nmi_port;   /* On each CPU it reads as 1 once for each such NMI, and otherwise as 0. */
    uint16_t haste_port; /* reads as 1 if there is to be no grace */
};
