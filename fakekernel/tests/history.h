/* For tests of the order in which routines run. Each routine notes a letter. */
#pragma once

#include "fixtures/cmocka/driver.h"

static char history[64];

static inline void note(int letter)
{
    history[strlen(history)] = (char)letter;
}

static inline void forget_history(void)
{
    RtlZeroMemory(history, sizeof(history));
}
