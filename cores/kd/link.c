#include "cores/kd/link.h"

static bool is_control(const struct kd_link *link, enum kd_arrival arrival, enum kd_type type)
{
    return arrival == KD_CONTROL && link->in.header.type == type;
}

/* Answers what needs no decision. A repeated packet becomes noise. */
static enum kd_arrival listen(struct kd_link *link)
{
    const enum kd_arrival arrival = kd_receive(&link->port, KD_PATIENCE, &link->in);

    if (is_control(link, arrival, KD_RESET)) {
        link->next_id = link->expected_id = KD_FIRST_ID;
        kd_send_control(&link->port, KD_RESET, 0);
    } else if (arrival == KD_DAMAGED) {
        kd_send_control(&link->port, KD_RESEND, 0);
    } else if (arrival == KD_DATA) {
        const uint32_t id = link->in.header.id & ~KD_SYNC_ID;

        kd_send_control(&link->port, KD_ACKNOWLEDGE, id);
        if (id != link->expected_id) {
            return KD_NOISE;
        }
        link->expected_id ^= 1;
    }
    return arrival;
}

enum kd_delivery kd_link_send(struct kd_link *link)
{
    const uint32_t id = link->next_id & ~KD_SYNC_ID;

    link->has_arrival = false;
    kd_send_data(&link->port, &link->out, link->next_id);
    for (unsigned silences = 0; silences < KD_TRIES;) {
        const enum kd_arrival arrival = listen(link);

        if (arrival == KD_DATA ||
            (is_control(link, arrival, KD_ACKNOWLEDGE) && link->in.header.id == id)) {
            link->has_arrival = arrival == KD_DATA;
            link->next_id = id ^ 1;
            return KD_DELIVERED;
        }
        if (is_control(link, arrival, KD_RESET)) {
            return KD_WAS_RESET;
        }
        silences += arrival == KD_SILENCE;
        if (arrival == KD_SILENCE || is_control(link, arrival, KD_RESEND)) {
            kd_send_data(&link->port, &link->out, link->next_id);
        }
    }
    return KD_UNHEARD;
}

bool kd_link_receive(struct kd_link *link)
{
    enum kd_arrival arrival = link->has_arrival ? KD_DATA : KD_SILENCE;

    link->has_arrival = false;
    while (arrival != KD_DATA && !is_control(link, arrival, KD_RESET)) {
        arrival = listen(link);
    }
    return arrival == KD_DATA;
}
