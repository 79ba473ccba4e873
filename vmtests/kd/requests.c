#include "vmtests/kd/requests.h"

#include <inttypes.h>

/* Where a CONTEXT has them. Both keep the flags in 32 bits. */
static const struct context_layout {
    size_t pointer_size;
    size_t general_count;
    uint16_t general[X86_REGISTER_COUNT];
    uint16_t ip;
    uint16_t flags;
    uint16_t least_size;
} layouts[] = {
    {
        .pointer_size = 4,
        .general_count = 8,
        .general = {0xb0, 0xac, 0xa8, 0xa4, 0xc4, 0xb4, 0xa0, 0x9c},
        .ip = 0xb8,
        .flags = 0xc0,
        .least_size = 0xcc,
    },
    {
        .pointer_size = 8,
        .general_count = 16,
        .general = {0x78, 0x80, 0x88, 0x90, 0x98, 0xa0, 0xa8, 0xb0, 0xb8, 0xc0, 0xc8, 0xd0, 0xd8,
                    0xe0, 0xe8, 0xf0},
        .ip = 0xf8,
        .flags = 0x44,
        .least_size = 0x100,
    },
};

static bool ask(struct kd_client *client, struct kd_manipulation request, const void *data,
                size_t size, const char *purpose, GError **error)
{
    return kd_request(client, request, data, size, error) &&
           (client->reply.manipulation.status == 0 ||
            refuse(error, "the kernel refused to %s, with the status 0x%x", purpose,
                   client->reply.manipulation.status));
}

static uint8_t *reply_data(struct kd_client *client)
{
    return client->reply.bytes + sizeof(struct kd_manipulation);
}

static size_t reply_size(const struct kd_client *client)
{
    return client->reply.header.size - sizeof(struct kd_manipulation);
}

bool kd_get_version(struct kd_client *client, struct kd_version *version, GError **error)
{
    const bool has_come = ask(client, (struct kd_manipulation){.api = KD_GET_VERSION}, NULL, 0,
                              "tell its version", error);

    *version = client->reply.manipulation.version;
    return has_come;
}

/* It moves the first part, and returns its size or 0. */
static size_t transfer(struct kd_client *client, enum kd_api api, uint64_t address,
                       const void *written, size_t size, GError **error)
{
    struct kd_manipulation request = {.api = api};

    request.memory.address = address;
    request.memory.size = (uint32_t)MIN(size, KD_MAX_TRANSFER);
    if (!kd_request(client, request, written, written ? request.memory.size : 0, error)) {
        return 0;
    }
    const size_t done = MIN(client->reply.manipulation.memory.done,
                            written ? request.memory.size : MIN(reply_size(client), size));

    if (done == 0) {
        set_error(error, "the kernel has no memory at 0x%" PRIx64, address);
    }
    return done;
}

bool kd_read(struct kd_client *client, enum kd_api api, uint64_t address, void *buffer, size_t size,
             GError **error)
{
    for (size_t offset = 0, done; offset < size; offset += done) {
        done = transfer(client, api, address + offset, NULL, size - offset, error);
        if (done == 0) {
            return false;
        }
        memcpy((uint8_t *)buffer + offset, reply_data(client), done);
    }
    return true;
}

bool kd_write(struct kd_client *client, uint64_t address, const void *bytes, size_t size,
              GError **error)
{
    size_t done = 1;

    for (size_t offset = 0; offset < size && done != 0; offset += done) {
        done = transfer(client, KD_WRITE_MEMORY, address + offset, (const uint8_t *)bytes + offset,
                        size - offset, error);
    }
    return done != 0;
}

/* It is then the reply's data. */
static const struct context_layout *get_context(struct kd_client *client,
                                                const struct kd_version *version, GError **error)
{
    const struct context_layout *layout = &layouts[kd_pointer_size(version) == sizeof(uint64_t)];

    return ask(client, (struct kd_manipulation){.api = KD_GET_CONTEXT}, NULL, 0,
               "give its registers", error) &&
                   (reply_size(client) >= layout->least_size ||
                    refuse(error, "the kernel's CONTEXT has only %zu bytes", reply_size(client)))
               ? layout
               : NULL;
}

bool kd_get_registers(struct kd_client *client, const struct kd_version *version,
                      struct kd_registers *registers, GError **error)
{
    const struct context_layout *layout = get_context(client, version, error);

    if (!layout) {
        return false;
    }
    *registers = (struct kd_registers){.flags = load32(reply_data(client) + layout->flags)};
    memcpy(&registers->ip, reply_data(client) + layout->ip, layout->pointer_size);
    for (size_t i = 0; i < layout->general_count; i++) {
        memcpy(&registers->general[i], reply_data(client) + layout->general[i],
               layout->pointer_size);
    }
    return true;
}

bool kd_set_registers(struct kd_client *client, const struct kd_version *version,
                      const struct kd_registers *registers, GError **error)
{
    const struct context_layout *layout = get_context(client, version, error);

    if (!layout) {
        return false;
    }
    memcpy(reply_data(client) + layout->flags, &registers->flags, sizeof(uint32_t));
    memcpy(reply_data(client) + layout->ip, &registers->ip, layout->pointer_size);
    for (size_t i = 0; i < layout->general_count; i++) {
        memcpy(reply_data(client) + layout->general[i], &registers->general[i],
               layout->pointer_size);
    }
    return ask(client, (struct kd_manipulation){.api = KD_SET_CONTEXT}, reply_data(client),
               reply_size(client), "take its registers", error);
}

bool kd_set_breakpoint(struct kd_client *client, uint64_t address, uint32_t *handle, GError **error)
{
    struct kd_manipulation request = {.api = KD_SET_BREAKPOINT};

    request.breakpoint.address = address;

    const bool is_set = ask(client, request, NULL, 0, "set a breakpoint", error);

    *handle = client->reply.manipulation.breakpoint.handle;
    return is_set;
}

bool kd_clear_breakpoint(struct kd_client *client, uint32_t handle, GError **error)
{
    struct kd_manipulation request = {.api = KD_CLEAR_BREAKPOINT};

    request.cleared_handle = handle;
    return ask(client, request, NULL, 0, "clear a breakpoint", error);
}
