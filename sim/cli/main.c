#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "cores/base/bytes.h"
#include "sim/cli/cli.h"

static const struct command commands[] = {
    {"run", "FILE...", "Run a scenario, or drivers and programs, and trace them",
     "ntsim run demo.sys --probe 'fbt:demo:*' -o run.trace", command_run},
    {"test", "PATH...", "Run the scenarios in files and folders, in parallel",
     "ntsim test scenarios --junit results.xml", command_test},
    {"explore", "FILE...", "Run under many seeds, and stop at the first that fails",
     "ntsim explore hooker.sys --cpus 4 --seeds 10000", command_explore},
    {"sweep", "FILE...", "Run once for each function that --probe matches, and list the failures",
     "ntsim sweep demo.sys --unsafe-thunk --probe 'fbt:nt:Mm*'", command_sweep},
    {"minimize", "FILE...", "Cut a failing run's probes down to those that it needs, as a scenario",
     "ntsim minimize demo.sys --unsafe-thunk --probe 'fbt:nt:M*' -o crash.yaml", command_minimize},
    {"show", "TRACE", "Print a trace", "ntsim show run.trace --format summary", command_show},
    {"probes", "IMAGE", "List what can be probed in a PE file, or in the kernel (nt), and why not",
     "ntsim probes mydriver.sys", command_probes},
    {"exports", "[FILE...]", "List the kernel's exports, or the imports that files would miss",
     "ntsim exports mydriver.sys", command_exports},
    {"fuzz", "TARGET", "Check the decoder, the emulator or the patcher on generated cases",
     "ntsim fuzz emulate --arch x64 --cases 1000000", command_fuzz},
    {"pt", "decode TRACE", "Decode Intel PT; or with `images ETL`, list an ETL file's images",
     "ntsim pt decode trace.pt --image driver.sys@0xfffff80012340000 --format count", command_pt},
    {"ntfs", "VOLUME", "List an NTFS volume's files, with their sizes and extents",
     "ntsim ntfs volume.img --format jsonl", command_ntfs},
    {"vm", "boot IMAGE",
     "Boot Windows under a kernel debugger; or with `test IMAGE PATH...`, run scenarios there",
     "ntsim vm boot windows.qcow2 --until 'ready for a payload'", command_vm},
    {"doctor", "", "Say what is installed, what is missing, and how to get it", "ntsim doctor",
     command_doctor},
};

static void print_usage(FILE *out)
{
    fputs("Usage: ntsim COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(out, "  %-8s %-12s %s\n", commands[i].name, commands[i].operands,
                commands[i].summary);
    }
    fprintf(out, "\nExample: %s\n", commands[0].example);
    fputs("`ntsim COMMAND --help` lists a command's options, and `ntsim --version` the version.\n",
          out);
}

static enum outcome dispatch(int argc, const char **argv, GError **error)
{
    const char *name = argv[1];

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            argv[1] = "ntsim";
            return commands[i].main(&commands[i], argc - 1, argv + 1, error);
        }
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, name)) {
        print_usage(stdout);
    } else if (strcmp(name, "--version") == 0) {
        puts("ntsim " NTSIM_VERSION);
    } else {
        refuse(error, "there is no command '%s'; see `ntsim --help`", name);
        return OUTCOME_BAD_INPUT;
    }
    return OUTCOME_OK;
}

/*
 * A standard stream that the caller has closed would lend its number to the next file that opens,
 * and the guest's prints would go into a trace. Writes to these stand-ins fail, as they should.
 */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", O_RDONLY);
        }
    }
}

int main(int argc, const char **argv)
{
    g_autoptr(GError) error = NULL;

    occupy_closed_streams();
    setlocale(LC_CTYPE, "C.UTF-8"); /* so that a glob's ? is one character */
    signal(SIGPIPE, SIG_IGN);       /* These two become errors from write. */
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        print_usage(stderr);
        return OUTCOME_BAD_INPUT;
    }
    const enum outcome outcome = dispatch(argc, argv, &error);
    return cli_conclude(outcome, error);
}
