/* The stub that a patched function jumps to. */
#include "cores/probe/thunk.h"

enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch)
{
    const enum x86_mode mode = x86_mode_for(sizeof(uintptr_t));
    struct patch_writer writer = {mode, stub->code, sizeof(stub->code), 0, stub_address, PATCH_OK};
    const enum patch_status status =
        patch_prepare(mode, site, function, (uintptr_t)function, stub_address, patch);

    if (status != PATCH_OK) {
        return status;
    }
    patch_write_call(&writer, (uintptr_t)fbt_entry_thunk);
    patch_move(&writer, function, site->displaced, (uintptr_t)function);
    return writer.status;
}
