/* How software programs Intel PT, after the Intel SDM, volume 3, "Trace Configuration". */
#pragma once

enum {
    IPT_CPUID_FEATURES = 0x07,
    IPT_CPUID_FEATURE = 1 << 25, /* in its EBX */
    IPT_CPUID_LEAF = 0x14,
    IPT_CPUID_TSC = 0x15, /* EBX ticks of the TSC take as long as EAX of the crystal clock */

    IPT_RANGE_COUNT = 4,
};

enum ipt_msr {
    IPT_MSR_GLOBAL_STATUS = 0x38e,
    IPT_MSR_GLOBAL_STATUS_RESET = 0x390,
    IPT_MSR_OUTPUT_BASE = 0x560,
    IPT_MSR_OUTPUT_MASK_PTRS = 0x561,
    IPT_MSR_CONTROL = 0x570,
    IPT_MSR_STATUS = 0x571,
    IPT_MSR_CR3_MATCH = 0x572,
    IPT_MSR_RANGES = 0x580, /* the first and the last address of each */
};

#define IPT_GLOBAL_TOPA_INTERRUPT (1ULL << 55)

enum ipt_control {
    IPT_CONTROL_TRACE = 1 << 0,
    IPT_CONTROL_CYC = 1 << 1,
    IPT_CONTROL_KERNEL = 1 << 2,
    IPT_CONTROL_USER = 1 << 3,
    IPT_CONTROL_CR3_FILTER = 1 << 7,
    IPT_CONTROL_TOPA = 1 << 8,
    IPT_CONTROL_MTC = 1 << 9,
    IPT_CONTROL_TSC = 1 << 10,
    IPT_CONTROL_WHOLE_RETURNS = 1 << 11, /* DisRETC */
    IPT_CONTROL_BRANCHES = 1 << 13,
};

/* Where its fields of four bits start. */
enum ipt_control_field {
    IPT_FIELD_MTC_PERIOD = 14,
    IPT_FIELD_CYC_THRESHOLD = 19,
    IPT_FIELD_PSB_PERIOD = 24,
    IPT_FIELD_RANGES = 32, /* one for each */
    IPT_FIELD_BITS = 4,
};

enum ipt_range_use {
    IPT_RANGE_UNUSED,
    IPT_RANGE_FILTERS,
    IPT_RANGE_STOPS,
};

enum ipt_status {
    IPT_STATUS_IN_RANGE = 1 << 0,   /* FilterEn */
    IPT_STATUS_IN_CONTEXT = 1 << 1, /* ContextEn */
    IPT_STATUS_TRIGGERED = 1 << 2,  /* TriggerEn */
    IPT_STATUS_ERROR = 1 << 4,
    IPT_STATUS_STOPPED = 1 << 5,
    IPT_STATUS_BYTES_SHIFT = 32, /* since the last PSB */
};

/* IPT_MSR_OUTPUT_MASK_PTRS has a ring's mask or an entry's index, and above them an offset. */
enum {
    IPT_PLACE_INDEX_SHIFT = 7,
    IPT_PLACE_LOW_BITS = 0x7f, /* always set */
    IPT_PLACE_OFFSET_SHIFT = 32,
};

/* An entry of a table of physical addresses. */
enum ipt_topa {
    IPT_TOPA_END = 1 << 0, /* It leads to the next table. */
    IPT_TOPA_INTERRUPT = 1 << 2,
    IPT_TOPA_STOP = 1 << 4,
    IPT_TOPA_SIZE_SHIFT = 6, /* four bits: 4 KiB << n */
};
