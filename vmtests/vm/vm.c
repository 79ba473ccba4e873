#include "vmtests/vm/vm.h"

#include <unistd.h>

#include "sim/base/text.h"
#include "vmtests/qemu/qemu.h"
#include "vmtests/vm/tool.h"

static const char *text_in_chain(const json_t *chain, size_t index, const char *key)
{
    return json_string_value(json_object_get(json_array_get(chain, index), key));
}

/* Finds the disk's format, and adds its backing files to `files`. */
static bool examine_disk(struct vm *vm, GStrvBuilder *files, GError **error)
{
    g_autofree char *text =
        TOOL(error, "qemu-img", "info", "--output=json", "--backing-chain", vm->path);

    if (!text) {
        return false;
    }
    g_autoptr(json_t) chain = json_loads(text, 0, NULL);

    vm->format = g_strdup(text_in_chain(chain, 0, "format"));
    for (size_t i = 1; text_in_chain(chain, i, "filename"); i++) {
        g_strv_builder_add(files, text_in_chain(chain, i, "filename"));
    }
    return vm->format || refuse(error, "%s: qemu-img does not tell its format", vm->options.image);
}

struct vm *vm_open(const struct vm_options *options, GError **error)
{
    if (access(options->image, R_OK) != 0) {
        refuse_errno(error, options->image, "cannot open");
        return NULL;
    }
    g_autoptr(vm_t) vm = g_new0(struct vm, 1);
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();

    vm->options = *options;
    vm->path = g_canonicalize_filename(options->image, NULL);
    g_strv_builder_add_many(files, vm->path, options->firmware, NULL);
    if (!text_has_extension(options->image, ".iso") && !examine_disk(vm, files, error)) {
        return NULL;
    }
    vm->files = g_strv_builder_end(files);
    return g_steal_pointer(&vm);
}

void vm_free(struct vm *vm)
{
    g_strfreev(vm->files);
    g_free(vm->format);
    g_free(vm->path);
    g_free(vm);
}

struct machine *vm_start(const struct vm *vm, struct machine_config config,
                         struct qemu_hardware hardware, GError **error)
{
    hardware.firmware = vm->options.firmware;
    config.hardware = &hardware;
    config.has_serial_port = true;
    config.memory_size = vm->options.mebibytes << 20;
    return qemu_create(&config, error);
}

struct machine *vm_boot(const struct vm *vm, struct machine_config config, GError **error)
{
    const struct qemu_hardware hardware = {
        .image = vm->path, .format = vm->format, .disc = -1, .saved_state = -1, .new_state = -1};

    return vm_start(vm, config, hardware, error);
}
