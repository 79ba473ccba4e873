/* Names for what system calls are given. What has no name is a number. The caller frees each. */
#pragma once

#include <stdint.h>

/* "FILE_SHARE_READ|FILE_SHARE_WRITE|0x100" */
char *constants_flags_text(const char *set, uint32_t value);

char *constants_enum_text(const char *set, uint32_t value);

/* "FSCTL_LOCK_VOLUME", or "CTL_CODE(FILE_DEVICE_DISK, 0x800, METHOD_NEITHER, FILE_ANY_ACCESS)" */
char *constants_ioctl_text(uint32_t code);
