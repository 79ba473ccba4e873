/* Why code cannot be patched. */
#pragma once

enum patch_status {
    PATCH_OK,
    PATCH_UNDECODABLE,
    PATCH_STARTS_WITH_TRAP,
    PATCH_IMMOVABLE,
    PATCH_OUT_OF_REACH,
    PATCH_NO_ROOM,
    PATCH_SHORT_FIRST_INSTRUCTION,
    PATCH_BRANCH_INTO_PATCH,
    PATCH_NO_PADDING,
    PATCH_CODE_DIFFERS,
    PATCH_CANNOT_UNWIND,
    PATCH_NO_GATEWAY,
    PATCH_STATUS_COUNT,
};

/* A phrase that follows a function's name, such as "its first bytes are not an instruction". */
const char *patch_status_text(enum patch_status status);
