#include "vmtests/kd/client.h"

#include <inttypes.h>

enum {
    SENDS = 20,
    POLL_MILLISECONDS = 100,
    PATIENCE = KD_PATIENCE * 1000, /* us */
};

/* ---- Sending ---- */

static void send_again(struct kd_client *client)
{
    client->sent_at = client->now();
    kd_send_data(&client->port, &client->out, KD_FIRST_ID | client->next_bit);
}

static void send_new(struct kd_client *client, enum kd_type type, const void *head,
                     size_t head_size, const void *data, size_t size)
{
    client->out.header.type = (uint16_t)type;
    client->out.header.size = (uint16_t)(head_size + size);
    memcpy(client->out.bytes, head, head_size);
    memcpy(client->out.bytes + head_size, data, size);
    client->sends_left = SENDS;
    send_again(client);
}

static void take_as_acknowledged(struct kd_client *client)
{
    client->next_bit ^= client->sends_left != 0;
    client->sends_left = 0;
}

/* A target that has gone on does not listen, so its lost acknowledgement is never made up for. */
static void send_if_due(struct kd_client *client)
{
    if (client->sends_left == 0 || client->now() - client->sent_at < PATIENCE) {
        return;
    }
    if (client->sends_left == 1) {
        take_as_acknowledged(client);
    } else {
        client->sends_left--;
        send_again(client);
    }
}

/* ---- Receiving ---- */

static void restart(struct kd_client *client)
{
    client->is_in_step = true;
    client->is_stopped = false;
    client->last_header = (struct kd_header){0};
    client->next_bit = client->expected_bit = client->sends_left = 0;
}

static void on_control(struct kd_client *client, const struct kd_header *header)
{
    if (header->type == KD_ACKNOWLEDGE && header->id == (KD_FIRST_ID | client->next_bit)) {
        take_as_acknowledged(client);
    } else if (header->type == KD_RESEND && client->sends_left != 0) {
        send_again(client);
    } else if (header->type == KD_RESET && !client->is_in_step) {
        restart(client);
    } else if (header->type == KD_RESET && client->last_header.leader != 0) {
        /* Nobody has asked for this reset, so the next packet is answered with a real one. */
        client->is_in_step = false;
    }
}

/*
 * The checksum does not cover the type, but each API belongs to one type. APIs come in groups of
 * 256, from KD_EXCEPTION on, and the fourth group is not checked.
 */
static bool has_right_type(const struct kd_packet *packet)
{
    static const uint16_t types[] = {KD_STATE_CHANGE, KD_MANIPULATE, KD_DEBUG_IO, 0, KD_FILE_IO};
    const uint32_t group = (packet->io.api - KD_EXCEPTION) >> 8;

    return group >= G_N_ELEMENTS(types) || types[group] == 0 || types[group] == packet->header.type;
}

/* A file that the target offers to replace stays as it is. */
static void answer(struct kd_client *client, struct kd_packet *packet)
{
    if (packet->header.type == KD_FILE_IO) {
        packet->file.status = KD_STATUS_UNSUCCESSFUL;
        send_new(client, KD_FILE_IO, &packet->file, sizeof(packet->file), "", 0);
    } else if (packet->header.type == KD_DEBUG_IO && packet->io.api == KD_PROMPT) {
        packet->io.reply_size = 1;
        send_new(client, KD_DEBUG_IO, &packet->io, sizeof(packet->io), "i", 1);
    }
}

static void deliver(struct kd_client *client, const struct kd_packet *packet)
{
    const size_t size = packet->header.size;

    if (packet->header.type == KD_DEBUG_IO && size >= sizeof(packet->io)) {
        client->on_print(client->context, (const char *)packet->bytes + sizeof(packet->io),
                         MIN(packet->io.size, size - sizeof(packet->io)));
    } else if (packet->header.type == KD_STATE_CHANGE) {
        client->stop = *packet;
        client->is_stopped = true;
    } else if (packet->header.type == KD_MANIPULATE) {
        client->reply = *packet;
        client->has_reply = true;
    }
}

/* The target sends something new only once it has our last packet. */
static void on_data(struct kd_client *client, struct kd_packet *packet)
{
    const uint32_t id = packet->header.id;

    if ((id & KD_SYNC_ID) &&
        memcmp(&packet->header, &client->last_header, sizeof(packet->header)) != 0) {
        restart(client);
    }
    if (!client->is_in_step) {
        kd_send_control(&client->port, KD_RESET, 0);
        return;
    }
    const bool is_new = (id & 1) == client->expected_bit;

    if (is_new) {
        client->expected_bit ^= 1;
        client->last_header = packet->header;
        take_as_acknowledged(client);
        deliver(client, packet);
    }
    kd_send_control(&client->port, KD_ACKNOWLEDGE, id & ~KD_SYNC_ID);
    if (is_new) {
        answer(client, packet);
    }
}

bool kd_poll(struct kd_client *client, unsigned milliseconds)
{
    struct kd_packet packet;
    const enum kd_arrival arrival = kd_receive(&client->port, milliseconds, &packet);

    if (arrival == KD_DAMAGED || (arrival == KD_DATA && !has_right_type(&packet))) {
        client->tally.damaged++;
        kd_send_control(&client->port, KD_RESEND, 0);
    } else if (arrival == KD_DATA) {
        client->tally.packets++;
        on_data(client, &packet);
    } else if (arrival == KD_CONTROL) {
        client->tally.packets++;
        on_control(client, &packet.header);
    }
    client->tally.noise += arrival == KD_NOISE;
    send_if_due(client);
    return arrival != KD_SILENCE;
}

/* ---- Waiting ---- */

char *kd_diagnose(const struct kd_client *client, const struct kd_tally *before)
{
    const uint64_t packets = client->tally.packets - before->packets;
    const uint64_t damaged = client->tally.damaged - before->damaged;

    if (damaged != 0) {
        return g_strdup_printf("the serial line is garbled: %" PRIu64 " of %" PRIu64
                               " packets were damaged",
                               damaged, damaged + packets);
    }
    if (packets != 0) {
        return g_strdup("the kernel debugger's packets come, so the guest is slow or busy");
    }
    if (client->tally.noise != before->noise) {
        return g_strdup(
            "the first serial port carries something else than a kernel debugger's packets");
    }
    return g_strdup(client->tally.packets != 0
                        ? "the kernel has gone silent, as it does in a loop with interrupts off"
                        : "the first serial port is silent, as it is unless kernel debugging is "
                          "switched on for it");
}

/* It prods the target now and then. */
static bool await(struct kd_client *client, const bool *has_come, void (*prod)(struct kd_client *),
                  const char *what, GError **error)
{
    const struct kd_tally before = client->tally;
    const int64_t start = client->now();

    for (int64_t next_prod = start; !*has_come; kd_poll(client, POLL_MILLISECONDS)) {
        if (client->now() - start >= (int64_t)KD_TIMEOUT_SECONDS * G_USEC_PER_SEC) {
            g_autofree char *diagnosis = kd_diagnose(client, &before);

            return refuse(error, "the kernel did not answer %s in %d seconds: %s", what,
                          KD_TIMEOUT_SECONDS, diagnosis);
        }
        if (prod && client->now() >= next_prod) {
            prod(client);
            next_prod = client->now() + 2LL * PATIENCE;
        }
    }
    return true;
}

static void ask_for_reset(struct kd_client *client)
{
    if (!client->is_in_step) {
        kd_send_control(&client->port, KD_RESET, 0);
    }
}

static void ask_for_break(struct kd_client *client)
{
    client->break_ins++;
    client->port.send(client->port.context, &(uint8_t){KD_BREAK_IN_BYTE}, 1);
}

bool kd_break_in(struct kd_client *client, GError **error)
{
    return await(client, &client->is_stopped, ask_for_break, "a break-in", error);
}

bool kd_reset(struct kd_client *client, GError **error)
{
    client->is_in_step = client->is_stopped = false;
    client->sends_left = 0;
    return await(client, &client->is_stopped, ask_for_reset, "a reset", error);
}

void kd_continue(struct kd_client *client, uint32_t status)
{
    struct kd_manipulation request = {.api = KD_CONTINUE,
                                      .processor = client->stop.change.processor};

    request.resume.status = status;
    client->is_stopped = false;
    send_new(client, KD_MANIPULATE, &request, sizeof(request), "", 0);
}

bool kd_request(struct kd_client *client, struct kd_manipulation request, const void *data,
                size_t size, GError **error)
{
    request.processor = client->stop.change.processor;
    client->has_reply = false;
    send_new(client, KD_MANIPULATE, &request, sizeof(request), data ?: "", size);
    return await(client, &client->has_reply, NULL, "a request", error) &&
           ((client->reply.header.size >= sizeof(request) &&
             client->reply.manipulation.api == request.api) ||
            refuse(error, "the kernel's reply is not for the request 0x%x", request.api));
}
