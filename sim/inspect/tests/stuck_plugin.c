/* A plugin whose callback never returns, so that it cannot be unloaded. */
#include "cores/ports/nt/plugin.h"

static KEVENT never;

void StpInitialize(struct stp_apis *apis)
{
    KeInitializeEvent(&never, NotificationEvent, FALSE);
    apis->set_callback("QuerySystemTime", 0);
    apis->set_callback("DelayExecution", 1);
}

bool StpIsTarget(struct stp_caller *caller)
{
    return true;
}

void StpCallbackEntry(ULONG_PTR service, uint32_t id, struct stp_machine_state *state,
                      struct stp_caller *caller)
{
    KeWaitForSingleObject(&never, Executive, KernelMode, FALSE, NULL);
}
