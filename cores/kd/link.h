/* The target's end of the line: it sends and receives one packet at a time, and waits for each. */
#pragma once

#include "cores/kd/wire.h"

enum {
    KD_TRIES = 20 /* silent ones, after which nobody is taken to be there */
};

struct kd_link {
    struct kd_port port;
    uint32_t next_id;     /* KD_FIRST_ID | KD_SYNC_ID, at first */
    uint32_t expected_id; /* KD_FIRST_ID */
    bool has_arrival;     /* It has come in place of an acknowledgement. */
    struct kd_packet in;
    struct kd_packet out;
};

enum kd_delivery {
    KD_DELIVERED,
    KD_UNHEARD,
    KD_WAS_RESET, /* The host has forgotten all. A stopped target begins again with its state
                     change. */
};

/* Sends `out`. */
enum kd_delivery kd_link_send(struct kd_link *link);

/* Waits for `in`, without a limit. False after a reset. */
bool kd_link_receive(struct kd_link *link);
