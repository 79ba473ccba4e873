#include "cores/patch/status.h"

const char *patch_status_text(enum patch_status status)
{
    static const char *const texts[PATCH_STATUS_COUNT] = {
        [PATCH_OK] = "no error",
        [PATCH_UNDECODABLE] = "its first bytes are not an instruction",
        [PATCH_STARTS_WITH_TRAP] = "it starts with a trap instruction, which must keep its address",
        [PATCH_IMMOVABLE] = "it starts with an instruction that cannot run at another address",
        [PATCH_OUT_OF_REACH] =
            "it starts with an instruction that cannot run more than 2 GB from its operand",
        [PATCH_NO_ROOM] = "it is shorter than a jump, and other code follows it directly",
        [PATCH_SHORT_FIRST_INSTRUCTION] =
            "its first instruction is one byte long, and the code may be running",
        [PATCH_BRANCH_INTO_PATCH] = "a branch leads into its first bytes",
        [PATCH_NO_PADDING] = "there is no padding within reach of a two-byte jump",
        [PATCH_CODE_DIFFERS] = "its code in memory differs from the file",
        [PATCH_CANNOT_UNWIND] =
            "its first bytes may fault where that takes its unwind data, which a stub lacks",
        [PATCH_NO_GATEWAY] = ("it lies more than 2 GB from the tracer, and its module has no 14 "
                              "unused bytes of code that stay in memory with it"),
    };
    return texts[status];
}
