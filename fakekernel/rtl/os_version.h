#pragma once

#include "fakekernel/nt.h"

/* The product suites of a workstation. */
enum {
    RtlSuiteMask = 1 << TerminalServer | 1 << SingleUserTS
};
