/* An input of the target `ipt` is code for this address, and then a trace. */
#pragma once

enum {
    IPT_FUZZ_BASE = 0x1000,
    IPT_FUZZ_CODE_SIZE = 768,
};
