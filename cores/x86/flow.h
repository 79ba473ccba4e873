/* Private to the decoder. */
#pragma once

#include "cores/x86/decode.h"

/* The effect on control flow of an instruction whose opcode and fields are known. */
enum x86_flow x86_flow_of(const uint8_t *code, const struct x86_insn *insn);
