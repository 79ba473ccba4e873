/* The host's end of a kernel debugger's line. */
#pragma once

#include "cores/kd/wire.h"
#include "sim/base/error.h"

struct kd_client {
    struct kd_port port;
    int64_t (*now)(void); /* in microseconds */
    /* The target waits until it returns. It also gets prompts, which are answered with "i". */
    void (*on_print)(void *context, const char *text, size_t size);
    void *context;

    /* The rest starts as zeros. */
    bool is_stopped;
    struct kd_packet stop; /* its state change */

    unsigned break_ins; /* that it has asked for. Each may yet stop the target. */

    bool is_in_step;   /* about the ids */
    uint32_t next_bit; /* of our ids */
    uint32_t expected_bit;
    struct kd_header last_header;
    struct kd_packet out;
    unsigned sends_left; /* 0 once it is acknowledged */
    int64_t sent_at;
    bool has_reply;
    struct kd_packet reply;

    struct kd_tally {
        uint64_t packets;
        uint64_t damaged;
        uint64_t noise;
    } tally;
};

enum {
    KD_TIMEOUT_SECONDS = 30
};

/* Takes at most one packet, and sends again what is due. False if nothing came in time. */
bool kd_poll(struct kd_client *client, unsigned milliseconds);

/* A clause that says what the line has carried since `before`. */
char *kd_diagnose(const struct kd_client *client, const struct kd_tally *before);

/* These two wait for a stop. A reset makes a stopped target tell of it again. */
bool kd_break_in(struct kd_client *client, GError **error);
bool kd_reset(struct kd_client *client, GError **error);

/* With KD_HANDLED or KD_NOT_HANDLED. It does not wait. */
void kd_continue(struct kd_client *client, uint32_t status);

/* A stopped target's reply, which may be a failure, is in `client->reply` until the next call. */
bool kd_request(struct kd_client *client, struct kd_manipulation request, const void *data,
                size_t size, GError **error);
