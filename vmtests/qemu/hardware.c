#include "vmtests/qemu/hardware.h"

#include <glib.h>
#include <unistd.h>

static bool file_matches(const char *path, const char *pattern)
{
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0);
}

/* Some hosts have a /dev/kvm without hardware behind it, which is far slower than TCG. */
const char *qemu_why_no_kvm(void)
{
    if (!file_matches("/proc/cpuinfo", "^flags.* (vmx|svm)\\b")) {
        return "the CPU shows neither vmx nor svm";
    }
    return access("/dev/kvm", R_OK | W_OK) == 0 ? NULL
                                                : "/dev/kvm cannot be opened; join the group kvm";
}

const char *qemu_why_no_pt(void)
{
    if (qemu_why_no_kvm() || !file_matches("/proc/cpuinfo", "^flags.* intel_pt\\b")) {
        return "it takes KVM, on a CPU that has Intel PT";
    }
    return file_matches("/sys/module/kvm_intel/parameters/pt_mode", "^1")
               ? NULL
               : "load kvm_intel with pt_mode=1";
}
