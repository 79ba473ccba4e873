/* Packets on a serial line, for both of its ends. */
#pragma once

#include "cores/kd/protocol.h"

struct kd_port {
    void (*send)(void *context, const void *bytes, size_t size);
    /* A byte, or -1 if none comes in time. */
    int (*receive)(void *context, unsigned milliseconds);
    void *context;
};

enum {
    KD_PATIENCE = 1000 /* ms, within a packet and for its acknowledgement */
};

enum kd_arrival {
    KD_SILENCE,
    KD_NOISE,   /* bytes that start no packet */
    KD_DAMAGED, /* a packet that is cut short, or has a wrong size, checksum or trailer */
    KD_CONTROL,
    KD_DATA,
};

/* Waits so long for the first byte. The rest of the payload becomes zeros. */
enum kd_arrival kd_receive(const struct kd_port *port, unsigned milliseconds,
                           struct kd_packet *packet);

void kd_send_control(const struct kd_port *port, enum kd_type type, uint32_t id);

/* It has its type and its size. */
void kd_send_data(const struct kd_port *port, struct kd_packet *packet, uint32_t id);
