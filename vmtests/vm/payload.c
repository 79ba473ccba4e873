#include "vmtests/vm/payload.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "sim/base/file.h"
#include "vmtests/guest/layout.h"
#include "vmtests/vm/tool.h"

enum {
    LARGEST_CONTROLLER = 16 << 20
};

static bool write_bytes(const char *path, GBytes *bytes, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);

    return g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0700,
                                    error);
}

/* With test signing on, Windows takes any certificate. So the key lasts for one payload. */
static bool write_signed(const char *folder, const char *path, GBytes *bytes, GError **error)
{
    g_autofree char *key = g_build_filename(folder, "key.pem", NULL);
    g_autofree char *certificate = g_build_filename(folder, "certificate.pem", NULL);
    g_autofree char *plain = g_build_filename(folder, "unsigned", NULL);

    return (g_file_test(certificate, G_FILE_TEST_EXISTS) ||
            tool_has_worked(TOOL(error, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes",
                                 "-subj", "/CN=ntsim test signing", "-addext",
                                 "extendedKeyUsage=codeSigning", "-keyout", key, "-out",
                                 certificate))) &&
           write_bytes(plain, bytes, error) &&
           tool_has_worked(TOOL(error, "osslsigncode", "sign", "-h", "sha256", "-certs",
                                certificate, "-key", key, "-in", plain, "-out", path));
}

static bool write_file(const char *folder, const char *name, struct payload_file file,
                       GError **error)
{
    g_autofree char *path = g_build_filename(folder, PAYLOAD_FOLDER, name, NULL);

    return !file.bytes || (file.is_signed ? write_signed(folder, path, file.bytes, error)
                                          : write_bytes(path, file.bytes, error));
}

char *payload_write(const char *controller, GBytes *plan, const struct payload_file *files,
                    size_t count, GError **error)
{
    g_autoptr(GBytes) program = file_read(controller, LARGEST_CONTROLLER, "the controller", error);
    char *folder = program ? g_dir_make_tmp("ntsim-XXXXXX", error) : NULL;
    g_autofree char *inner = g_build_filename(folder, PAYLOAD_FOLDER, NULL);
    bool is_sound =
        folder && (g_mkdir(inner, 0700) == 0 || refuse_errno(error, inner, "cannot create")) &&
        write_file(folder, PAYLOAD_CONTROLLER, (struct payload_file){program, false}, error) &&
        write_file(folder, PAYLOAD_PLAN, (struct payload_file){plan, false}, error);

    for (size_t i = 0; is_sound && i < count; i++) {
        g_autofree char *name = g_strdup_printf("%zu", i);

        is_sound = write_file(folder, name, files[i], error);
    }
    if (!is_sound) {
        g_clear_pointer(&folder, tool_remove_folder);
    }
    return folder;
}

int payload_make_disc(const char *folder, GError **error)
{
    g_autofree char *inner = g_build_filename(folder, PAYLOAD_FOLDER, NULL);
    g_autofree char *path = g_build_filename(folder, "payload.iso", NULL);

    if (!tool_has_worked(TOOL(error, "xorriso", "-outdev", path, "-joliet", "on", "-map", inner,
                              "/" PAYLOAD_FOLDER))) {
        return -1;
    }
    const int disc = open(path, O_RDONLY | O_CLOEXEC);

    if (disc < 0) {
        refuse_errno(error, path, "cannot open");
    }
    return disc;
}
