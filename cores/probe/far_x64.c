#include "cores/probe/thunk.h"

void fbt_on_far_entry(uintptr_t *place)
{
    *place = (uintptr_t)address_table_find(&fbt_thunk_engine.far_stubs, *place);
}
