/* A volume's metadata, as a line of JSON for each file. docs/ntfs.md defines the members. */
#pragma once

#include "cores/base/json.h"
#include "cores/ntfs/volume.h"

enum {
    NTFS_MAX_PATH = 32767
};

/* Some 3 MiB. It starts as zeros, but for the first three and the volume's reader. */
struct ntfs_snapshot {
    struct json_out out;
    /* The file is left out, or has a name without a path. It gets the context of `out`. */
    void (*on_damage)(void *context, uint64_t record, enum ntfs_status status);
    struct ntfs_volume volume;

    struct ntfs_file file;
    struct ntfs_file folder;
    /* The latest folder's path ends at NTFS_MAX_PATH, and a name goes behind it. */
    uint64_t latest_folder;
    enum ntfs_status path_status;
    size_t path_start;
    uint16_t path[NTFS_MAX_PATH + 1 + UINT8_MAX];
};

/* Fails if the MFT cannot be found, or read to its end. */
enum ntfs_status ntfs_snapshot_take(struct ntfs_snapshot *snapshot);
