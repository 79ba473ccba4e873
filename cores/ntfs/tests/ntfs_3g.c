#include "cores/ntfs/tests/ntfs_3g.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Its headers want to be told what the system has. */
#define HAVE_SYS_STAT_H    1
#define __timespec_defined 1 /* NOLINT(bugprone-reserved-identifier) */
#include <ntfs-3g/attrib.h>
#include <ntfs-3g/dir.h>
#include <ntfs-3g/volume.h>

enum {
    FILES_IN_FOLDER = 250,
    FRAGMENTS = 2400,
    LINKS = 60,
    PIECE = 4096,
};

static ntfs_inode *create(ntfs_inode *folder, const char *name, mode_t type)
{
    g_autofree ntfschar *units = NULL;
    const int length = ntfs_mbstoucs(name, &units);
    ntfs_inode *inode = ntfs_create(folder, 0, units, (u8)length, type);

    g_assert(inode);
    return inode;
}

static void put(ntfs_attr *stream, s64 offset, size_t size)
{
    g_autofree char *bytes = g_malloc(size + 1);

    for (size_t i = 0; i < size; i++) {
        bytes[i] = FILE_CONTENTS[i % strlen(FILE_CONTENTS)];
    }
    g_assert(stream &&
             (size == 0 || ntfs_attr_pwrite(stream, offset, (s64)size, bytes) == (s64)size));
}

static void fill(ntfs_inode *inode, const char *stream_name, s64 offset, size_t size)
{
    g_autofree ntfschar *units = NULL;
    const int length = stream_name ? ntfs_mbstoucs(stream_name, &units) : 0;

    if (stream_name) {
        g_assert(ntfs_attr_add(inode, AT_DATA, units, (u8)length, NULL, 0) == 0);
    }
    ntfs_attr *stream = ntfs_attr_open(inode, AT_DATA, units ?: AT_UNNAMED, (u32)length);

    put(stream, offset, size);
    if (stream->data_flags & ATTR_COMPRESSION_MASK) {
        ntfs_attr_pclose(stream);
    }
    ntfs_attr_close(stream);
}

/* With every other piece left as a hole, it needs several records. */
static void add_fragmented(ntfs_inode *root)
{
    ntfs_inode *inode = create(root, "fragmented", S_IFREG);

    for (s64 piece = FRAGMENTS; piece-- > 0;) {
        if (piece % 2 != 0) {
            fill(inode, NULL, piece * PIECE, PIECE);
        }
    }
    g_assert(NInoAttrList(inode));
    ntfs_inode_close_in_dir(inode, root);
}

static void add_linked(ntfs_inode *root)
{
    ntfs_inode *inode = create(root, "linked", S_IFREG);

    fill(inode, NULL, 0, 10);
    fill(inode, "größer", 0, 20000);
    for (unsigned i = 0; i < LINKS; i++) {
        g_autofree char *name = g_strdup_printf("another name, which is \"%u\"", i);
        g_autofree ntfschar *units = NULL;
        const int length = ntfs_mbstoucs(name, &units);

        g_assert(ntfs_link(inode, root, units, (u8)length) == 0);
    }
    ntfs_inode_close_in_dir(inode, root);
}

static void add_compressed(ntfs_inode *root)
{
    ntfs_inode *folder = create(root, "compressed", S_IFDIR);

    NVolSetCompression(root->vol);
    folder->flags |= FILE_ATTR_COMPRESSED;

    ntfs_inode *inode = create(folder, "text", S_IFREG);

    fill(inode, NULL, 0, 300000);
    ntfs_inode_close_in_dir(inode, folder);
    ntfs_inode_close_in_dir(folder, root);
}

static void add_plain(ntfs_inode *folder, unsigned number)
{
    static const char *const stems[] = {"report", "résumé", "日本語", "Ελληνικά", "😀 face"};
    static const size_t sizes[] = {0, 1, 300, 700, 4096, 9000, 100};
    g_autofree char *name =
        g_strdup_printf("%s %u.txt", stems[number % G_N_ELEMENTS(stems)], number);
    ntfs_inode *inode = create(folder, name, S_IFREG);

    fill(inode, NULL, 0, sizes[number % G_N_ELEMENTS(sizes)]);
    inode->flags |= (number % 11 ? 0 : FILE_ATTR_HIDDEN) | (number % 13 ? 0 : FILE_ATTR_READONLY);
    ntfs_inode_mark_dirty(inode);
    ntfs_inode_close_in_dir(inode, folder);
}

/* Folders lie in chains of four. */
static ntfs_inode *next_folder(ntfs_volume *volume, ntfs_inode *latest, unsigned number)
{
    g_autofree char *name = g_strdup_printf("Ördner %u", number);
    ntfs_inode *parent = latest;

    if (number % 4 == 0) {
        ntfs_inode_close(latest);
        parent = ntfs_inode_open(volume, FILE_root);
    }
    ntfs_inode *folder = create(parent, name, S_IFDIR);

    ntfs_inode_close(parent);
    return folder;
}

void ntfs_3g_fill(const char *image, unsigned file_count)
{
    ntfs_volume *volume = ntfs_mount(image, 0);
    g_autofree ntfschar *units = NULL;
    const int length = ntfs_mbstoucs("deleted", &units);

    g_assert(volume && ntfs_volume_get_free_space(volume) == 0);

    ntfs_inode *folder = ntfs_inode_open(volume, FILE_root);

    add_fragmented(folder);
    add_linked(folder);
    add_compressed(folder);
    for (unsigned i = 0; i < file_count; i++) {
        folder = i % FILES_IN_FOLDER ? folder : next_folder(volume, folder, i / FILES_IN_FOLDER);
        add_plain(folder, i);
    }
    /* This closes both. */
    g_assert(ntfs_delete(volume, NULL, create(folder, "deleted", S_IFREG), folder, units,
                         (u8)length) == 0);
    g_assert(ntfs_umount(volume, FALSE) == 0);
}

/* ---- Listing ---- */

struct walk {
    ntfs_volume *volume;
    const char *path;
    GPtrArray *lines;
};

static char *to_utf8(const ntfschar *units, int length)
{
    return g_utf16_to_utf8(units, length, NULL, NULL, NULL);
}

static void list_stream(const struct walk *walk, ntfs_inode *inode, const char *start,
                        ATTR_RECORD *record)
{
    ntfschar *units = (void *)((uint8_t *)record + record->name_offset);
    ntfs_attr *stream = ntfs_attr_open(
        inode, record->type, record->name_length ? units : AT_UNNAMED, record->name_length);
    g_autofree char *name = to_utf8(units, record->name_length);
    GString *line = g_string_new(start);

    g_string_append_printf(line, ":%s %lld %lld", name, (long long)stream->data_size,
                           record->non_resident ? (long long)stream->allocated_size : 0);
    if (record->non_resident && ntfs_attr_map_whole_runlist(stream) == 0) {
        for (const runlist_element *run = stream->rl; run->length != 0; run++) {
            for (s64 i = 0; run->lcn >= 0 && i < run->length; i++) {
                g_string_append_printf(line, " %" G_GINT64_FORMAT "=%" G_GINT64_FORMAT,
                                       run->vcn + i, run->lcn + i);
            }
        }
    }
    ntfs_attr_close(stream);
    g_ptr_array_add(walk->lines, g_string_free(line, FALSE));
}

static ntfs_filldir_t list_entry;

static void list_file(const struct walk *walk, MFT_REF reference)
{
    ntfs_inode *inode = ntfs_inode_open(walk->volume, reference);
    ntfs_attr_search_ctx *search = ntfs_attr_get_search_ctx(inode, NULL);
    const bool is_folder = inode->mrec->flags & MFT_RECORD_IS_DIRECTORY;
    char *start = g_strdup_printf("%s #%llu %s 0x%x", *walk->path ? walk->path : "\\",
                                  (unsigned long long)inode->mft_no, is_folder ? "folder" : "file",
                                  inode->flags);

    g_ptr_array_add(walk->lines, start);
    while (ntfs_attrs_walk(search) == 0) {
        ATTR_RECORD *record = search->attr;

        if ((record->type == AT_DATA || record->type == AT_INDEX_ALLOCATION) &&
            (!record->non_resident || record->lowest_vcn == 0)) {
            list_stream(walk, inode, start, record);
        }
    }
    ntfs_attr_put_search_ctx(search);
    g_assert(!is_folder || ntfs_readdir(inode, &(s64){0}, (void *)walk, list_entry) == 0);
    ntfs_inode_close(inode);
}

static int list_name(void *context, const ntfschar *units, const int length, const int namespace,
                     const s64 position, const MFT_REF reference, const unsigned type)
{
    struct walk walk = *(const struct walk *)context;
    g_autofree char *name = to_utf8(units, length);
    g_autofree char *path = g_strconcat(walk.path, "\\", name, NULL);

    walk.path = path;
    if (namespace != FILE_NAME_DOS && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
        list_file(&walk, reference);
    }
    return 0;
}

static ntfs_filldir_t list_entry = list_name;

GPtrArray *ntfs_3g_list(const char *image)
{
    const struct walk walk = {ntfs_mount(image, NTFS_MNT_RDONLY), "",
                              g_ptr_array_new_with_free_func(g_free)};

    g_assert(walk.volume);
    list_file(&walk, FILE_root);
    ntfs_umount(walk.volume, FALSE);
    return walk.lines;
}
