#include "cores/ports/nt/stack.h"

#include "cores/ports/nt/breakpoint.h"
#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/logging.h"

NTSTATUS tracer_prepare_stacks(void)
{
    if (tracer_is_hosted()) {
        return STATUS_NOT_SUPPORTED;
    }
    breakpoint_prepare_guard();
    return tracer_start_image_map();
}

static bool is_user_address(uintptr_t address)
{
    return address < (uintptr_t)MmUserProbeAddress;
}

bool stack_read(struct stack_trace *trace, uintptr_t address, uintptr_t *word)
{
    bool is_read = !trace->is_in_user_mode || is_user_address(address);

    if (is_read && range_fits(address - trace->low, sizeof(*word), trace->high - trace->low)) {
        *word = *(const uintptr_t *)address;
    } else if (is_read) {
        is_read = trace->reach == STACK_MAY_PAGE_IN
                      ? tracer_access_memory(word, address, sizeof(*word), sizeof(*word), TRUE)
                      : breakpoint_read_word(address, word);
    }
    trace->is_cut |= !is_read;
    return is_read;
}

uintptr_t stack_real_address(uintptr_t address, uintptr_t slot)
{
    if (fbt_is_return_thunk(FBT_RETURNS, address)) {
        const bool were_enabled = tracer_disable_interrupts();

        address = fbt_real_return_address(&fbt_thunk_engine, slot) ?: address;
        tracer_restore_interrupts(were_enabled);
    }
    return address;
}

bool stack_add(struct stack_trace *trace, uintptr_t address, struct image_place place)
{
    if (address == 0 || trace->count == LOG_MAX_FRAMES) {
        trace->is_cut |= address != 0;
        return false;
    }
    trace->is_in_user_mode |= is_user_address(address);
    trace->frames[trace->count++] = (struct log_address){
        address, place.image ? place.image->key : 0, (uint32_t)(address - place.base)};
    return true;
}

void tracer_add_stack(struct log_items *items, const uintptr_t *slot, enum stack_reach reach)
{
    struct fbt_caller caller;

    if (log_items_room(items) < LOG_MAX_FRAMES * sizeof(struct log_address)) {
        return;
    }
    const bool were_enabled = tracer_disable_interrupts();

    tracer_identify(&caller);
    tracer_restore_interrupts(were_enabled);

    const bool is_own_stack = caller.stack_top - (uintptr_t)&caller <= caller.stack_size;
    struct stack_trace trace = {
        .reach = reach,
        .pid = caller.pid,
        .low = is_own_stack ? caller.stack_top - caller.stack_size : 0,
        .high = is_own_stack ? caller.stack_top : 0,
        .frames = (struct log_address *)log_items_next(items),
    };

    stack_walk(&trace, slot);
    log_items_add(items, LOG_ITEM_ADDRESSES, trace.is_cut ? LOG_STACK_IS_CUT : 0, NULL,
                  trace.count * sizeof(*trace.frames));
}
