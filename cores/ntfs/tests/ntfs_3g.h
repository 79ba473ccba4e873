/* ntfs-3g's library fills a volume that mkntfs has made, and then says what is on it. */
#pragma once

#include <glib.h>

/* Also makes files that are fragmented, sparse, compressed, linked, deleted or have streams. */
void ntfs_3g_fill(const char *image, unsigned file_count);

/* Walks the folders. A line for each stream under each name, as describe_streams in snapshot.c. */
GPtrArray *ntfs_3g_list(const char *image);

#define FILE_CONTENTS "what the file holds "
