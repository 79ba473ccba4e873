#include "sim/debug/packets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "sim/base/text.h"

enum {
    TICK_MILLISECONDS = 100,
    CHECKSUM_DIGITS = 2,
    BREAK_IN = 0x03,
    ESCAPE = '}',
    ESCAPE_BIT = 0x20,
};

static bool is_readable(int socket, int milliseconds)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, milliseconds) > 0;
}

static bool listen_on(int listener, uint16_t port, GError **error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);

    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        return refuse(error, "--gdb: cannot listen on 127.0.0.1:%u: %s; 0 takes any free port",
                      port, g_strerror(errno));
    }
    warn("waiting for: gdb -ex 'target remote 127.0.0.1:%u'", ntohs(address.sin_port));
    return true;
}

bool connection_accept(struct connection *connection, uint16_t port,
                       const volatile sig_atomic_t *interrupted, GError **error)
{
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool listens = listen_on(listener, port, error);

    *connection = (struct connection){
        .socket = -1,
        .interrupted = interrupted,
        .is_closed = true,
        .acknowledges = true,
        .input = g_string_new(NULL),
        .last_sent = g_string_new(NULL),
    };
    while (listens && connection->socket < 0 && !*interrupted) {
        if (is_readable(listener, TICK_MILLISECONDS)) {
            connection->socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        }
    }
    if (connection->socket >= 0) {
        setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        connection->is_closed = false;
    }
    if (listener >= 0) {
        close(listener);
    }
    return listens;
}

void connection_close(struct connection *connection)
{
    if (connection->socket >= 0) {
        close(connection->socket);
    }
    g_string_free(connection->last_sent, TRUE);
    g_string_free(connection->input, TRUE);
}

static void write_bytes(struct connection *connection, const char *bytes, size_t size)
{
    if (!connection->is_closed &&
        send(connection->socket, bytes, size, MSG_NOSIGNAL) != (ssize_t)size) {
        connection->is_closed = true;
    }
}

/* What sends more than a packet can hold is not GDB. */
static void read_more(struct connection *connection, int milliseconds)
{
    char buffer[PACKET_MAX_SIZE];

    connection->is_closed |=
        *connection->interrupted || connection->input->len > 2 * sizeof(buffer);
    if (!connection->is_closed && is_readable(connection->socket, milliseconds)) {
        const ssize_t size = read(connection->socket, buffer, sizeof(buffer));

        connection->is_closed = size <= 0;
        g_string_append_len(connection->input, buffer, MAX(size, 0));
    }
}

static uint8_t checksum(const char *bytes, size_t size)
{
    uint8_t sum = 0;

    for (size_t i = 0; i < size; i++) {
        sum += (uint8_t)bytes[i];
    }
    return sum;
}

/* The input starts with a whole packet, up to `end`. Returns NULL if it is damaged. */
static char *take_packet(struct connection *connection, const char *end)
{
    GString *input = connection->input;
    const size_t size = (size_t)(end - input->str) - 1;
    char *packet = text_hex_pair(end + 1) == checksum(input->str + 1, size)
                       ? g_strndup(input->str + 1, size)
                       : NULL;

    g_string_erase(input, 0, end + 1 + CHECKSUM_DIGITS - input->str);
    if (connection->acknowledges) {
        write_bytes(connection, packet ? "+" : "-", 1);
    }
    return packet;
}

char *connection_receive(struct connection *connection)
{
    GString *input = connection->input;
    char *packet = NULL;

    while (!packet && !connection->is_closed) {
        const char *end = memchr(input->str, '#', input->len);

        if (input->len != 0 && input->str[0] != '$') {
            if (input->str[0] == '-') {
                write_bytes(connection, connection->last_sent->str, connection->last_sent->len);
            }
            g_string_erase(input, 0, 1);
        } else if (end && input->str + input->len - end > CHECKSUM_DIGITS) {
            packet = take_packet(connection, end);
        } else {
            read_more(connection, TICK_MILLISECONDS);
        }
    }
    return packet;
}

void connection_send(struct connection *connection, const GString *packet)
{
    GString *frame = g_string_assign(connection->last_sent, "$");

    for (size_t i = 0; i < packet->len; i++) {
        const char byte = packet->str[i];

        if (byte != '\0' && strchr("$#*}", byte)) {
            g_string_append_c(g_string_append_c(frame, ESCAPE), (char)(byte ^ ESCAPE_BIT));
        } else {
            g_string_append_c(frame, byte);
        }
    }
    g_string_append_printf(frame, "#%02x", checksum(frame->str + 1, frame->len - 1));
    write_bytes(connection, frame->str, frame->len);
}

bool connection_wants_stop(struct connection *connection)
{
    read_more(connection, 0);
    return connection->is_closed ||
           memchr(connection->input->str, BREAK_IN, connection->input->len);
}

void packet_add_hex(GString *packet, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        g_string_append_printf(packet, "%02x", ((const uint8_t *)bytes)[i]);
    }
}

uint64_t packet_take_number(const char **text)
{
    char *end;
    const uint64_t number = g_ascii_strtoull(*text, &end, 16);

    *text = end + (*end != '\0');
    return number;
}

GBytes *packet_take_hex(const char **text)
{
    GByteArray *bytes = g_byte_array_new();

    for (int byte; (byte = text_hex_pair(*text)) >= 0; *text += 2) {
        g_byte_array_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
    }
    *text += **text != '\0';
    return g_byte_array_free_to_bytes(bytes);
}
