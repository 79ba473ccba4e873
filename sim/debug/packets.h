/* The framing of GDB's remote protocol, over one connection on loopback. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "sim/base/error.h"

enum {
    PACKET_MAX_SIZE = 0x4000
};

struct connection {
    int socket;
    const volatile sig_atomic_t *interrupted; /* It closes the connection. */
    bool is_closed;
    bool acknowledges;
    GString *input; /* not yet taken */
    GString *last_sent;
};

/* Says where it listens, and waits for GDB. Close the connection even if this fails. */
bool connection_accept(struct connection *connection, uint16_t port,
                       const volatile sig_atomic_t *interrupted, GError **error);
void connection_close(struct connection *connection);

/* Waits for a packet. NULL once the connection is closed. */
char *connection_receive(struct connection *connection);

/* It escapes what needs that. */
void connection_send(struct connection *connection, const GString *packet);

/* True if GDB has asked for a stop, or has gone. It does not wait. */
bool connection_wants_stop(struct connection *connection);

void packet_add_hex(GString *packet, const void *bytes, size_t size);

/* Takes a number in hex, and the one separator after it. */
uint64_t packet_take_number(const char **text);

/* Takes pairs of hex digits, and the one separator after them. */
GBytes *packet_take_hex(const char **text);
