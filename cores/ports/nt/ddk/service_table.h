/* The table of system services, which x86 kernels export. Include the DDK first. */
#pragma once

typedef struct _KSERVICE_TABLE_DESCRIPTOR {
    const VOID *const *Base;
    PULONG Count;
    ULONG Limit;
    const UCHAR *Number; /* each service's bytes of arguments */
} KSERVICE_TABLE_DESCRIPTOR;
