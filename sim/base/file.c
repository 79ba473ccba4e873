#include "sim/base/file.h"

#include <sys/stat.h>

GBytes *file_read(const char *path, size_t limit, const char *kind, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0) {
        refuse_errno(error, path, "cannot open");
        return NULL;
    }
    size_t size = (size_t)status.st_size;
    g_autofree void *data = NULL;

    if (size <= limit) {
        const size_t room = (S_ISREG(status.st_mode) ? size : limit) + 1;

        data = g_malloc(room);
        size = fread(data, 1, room, file);
    }
    if (ferror(file)) {
        refuse_errno(error, path, "cannot read");
        return NULL;
    }
    if (size > limit) {
        refuse(error, "%s: it is too large: %s may have up to %zu MiB", path, kind, limit >> 20);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

GBytes *file_map(const char *path, const char *kind, GError **error)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        refuse(error, "%s: %s must be a file, and this is %s", path, kind,
               S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
        return NULL;
    }
    g_autoptr(FILE) file = fopen(path, "rbe");

    if (!file) {
        refuse_errno(error, path, "cannot open");
        return NULL;
    }
    g_autoptr(GMappedFile) mapping = g_mapped_file_new_from_fd(fileno(file), FALSE, NULL);

    if (!mapping) {
        refuse_errno(error, path, "cannot read");
    }
    return mapping ? g_mapped_file_get_bytes(mapping) : NULL;
}

FILE *file_create(const char *path, GError **error)
{
    FILE *file = fopen(path, "wbe");

    if (!file) {
        refuse_errno(error, path, "cannot create");
    }
    return file;
}

bool file_close(FILE *file, const char *path, GError **error)
{
    const bool failed_before = ferror(file);

    if (fclose(file) != 0 || failed_before) {
        return refuse_errno(error, path, "cannot write");
    }
    return true;
}

bool file_is_same(const char *left, const char *right)
{
    struct stat first;
    struct stat second;

    return stat(left, &first) == 0 && stat(right, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
