/* Private to the emulator. */
#pragma once

#include "cores/x86/emulate.h"

/* What to tell the user about a decoded instruction that matches no form. */
enum x86_refusal x86_refusal_without_form(const struct x86_prepared *prepared);
