/* Making a probe's stub. It is apart from the probe's path, which needs no other core. */
#include "cores/probe/thunk.h"

static struct patch_writer begin_stub(struct fbt_stub *stub, uintptr_t stub_address,
                                      uintptr_t thunk)
{
    struct patch_writer writer = {
        .mode = x86_mode_for(sizeof(uintptr_t)),
        .bytes = stub->code,
        .capacity = sizeof(stub->code),
        .address = stub_address,
        .far_frame_marker = FBT_FAR_FRAME_MARKER,
    };

    if (thunk != 0) {
        patch_write_call(&writer, thunk);
    }
    return writer;
}

static enum patch_status write_stub(struct fbt_stub *stub, uintptr_t stub_address, uintptr_t thunk,
                                    const struct patch_site *site, const uint8_t *function)
{
    struct patch_writer writer = begin_stub(stub, stub_address, thunk);

    patch_move(&writer, function, site->displaced, (uintptr_t)function);
    return writer.status;
}

void fbt_prepare_forward(struct fbt_stub *stub, uintptr_t stub_address, uintptr_t thunk,
                         uintptr_t target)
{
    struct patch_writer writer = begin_stub(stub, stub_address, thunk);

    patch_write_any_jump(&writer, target);
}

enum patch_status fbt_prepare_by_way_of(struct fbt_stub *stub, uintptr_t stub_address,
                                        uintptr_t thunk, const struct patch_site *site,
                                        const uint8_t *function, struct patch *patch)
{
    const enum patch_status status = patch_prepare(x86_mode_for(sizeof(uintptr_t)), site, function,
                                                   (uintptr_t)function, stub_address, patch);

    return status == PATCH_OK ? write_stub(stub, stub_address, thunk, site, function) : status;
}

enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch)
{
    return fbt_prepare_by_way_of(stub, stub_address, (uintptr_t)fbt_entry_thunk, site, function,
                                 patch);
}

enum patch_status fbt_prepare_far(struct fbt_stub *stub, uintptr_t stub_address,
                                  const struct patch_site *site, const uint8_t *function,
                                  uintptr_t gateway, struct patch *patch)
{
    const enum patch_status status =
        patch_prepare_far(site, function, (uintptr_t)function, gateway, patch);

    return status == PATCH_OK
               ? write_stub(stub, stub_address, (uintptr_t)fbt_entry_thunk, site, function)
               : status;
}
