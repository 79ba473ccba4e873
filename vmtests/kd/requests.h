/* What can be asked of a kernel that has stopped. */
#pragma once

#include "cores/x86/decode.h"
#include "vmtests/kd/client.h"

bool kd_get_version(struct kd_client *client, struct kd_version *version, GError **error);

static inline size_t kd_pointer_size(const struct kd_version *version)
{
    return version->flags & KD_64_BIT_POINTERS ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* These fail unless all of it is resident. `api` is KD_READ_MEMORY or KD_READ_PHYSICAL. */
bool kd_read(struct kd_client *client, enum kd_api api, uint64_t address, void *buffer, size_t size,
             GError **error);
bool kd_write(struct kd_client *client, uint64_t address, const void *bytes, size_t size,
              GError **error);

struct kd_registers {
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t ip;
    uint64_t flags;
};

/* Of the CPU that has stopped. */
bool kd_get_registers(struct kd_client *client, const struct kd_version *version,
                      struct kd_registers *registers, GError **error);
bool kd_set_registers(struct kd_client *client, const struct kd_version *version,
                      const struct kd_registers *registers, GError **error);

/* Clear it before going on from it. */
bool kd_set_breakpoint(struct kd_client *client, uint64_t address, uint32_t *handle,
                       GError **error);
bool kd_clear_breakpoint(struct kd_client *client, uint32_t handle, GError **error);
