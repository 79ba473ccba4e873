#include "sim/scenario/read/keys.h"

#include "cores/base/bytes.h"
#include "sim/base/text.h"

/* Keys of the language that were written in a mapping that takes `neighbour`. */
static const struct {
    const char *neighbour;
    const char *keys;
    const char *place;
} misplaced[] = {
    {"drivers", KEYS_OF_RUN, "inside 'expect'"},
    {"expect", KEYS_OF_RESULTS " exit " KEYS_OF_PRINTS, "inside 'expect'"},
    {"expect", KEYS_OF_RUN, "in the 'expect' at the top level"},
    {"prints", KEYS_OF_RUN, "in the 'expect' at the top level"},
    {"outcome", KEYS_OF_RESULTS " exit", "in a step's 'expect'"},
    {"outcome", "code parameters", "inside 'bugcheck'"},
    {"data", KEYS_OF_BYTES, "inside 'data'"},
    {"in", "device function method access", "inside 'code'"},
};

/* Other words for a key, without dashes. The first row whose key is known counts. */
static const struct {
    const char *key;
    const char *words;
} synonyms[] = {
    {"description", "name title"},
    {"arch", "architecture architectures platform"},
    {"cpus", "cores processors"},
    {"advance", "sleep delay time pause"},
    {"start-probes", "start probe probes trace arm enable enableprobes"},
    {"stop-probes", "stop disarm disable disableprobes"},
    {"remove-probes", "remove unpatch unprobe deleteprobes"},
    {"repeat", "loop for while times"},
    {"times", "count rounds n iterations"},
    {"steps", "do body"},
    {"paired", "balanced matched pairs"},
    {"dropped", "lost drops"},
    {"run", "exec execute spawn program"},
    {"ioctl", "control deviceiocontrol"},
    {"path", "device file"},
    {"program", "path file name exe command"},
    {"driver", "path file name module device"},
    {"handle", "name device"},
    {"code", "name ioctl"},
    {"in", "input data"},
    {"data", "in input bytes hex"},
    {"out-length", "outlen outsize outputlength outputlen outputsize length len size"},
    {"length", "outlength outlen size count bytes"},
    {"out", "output data bytes"},
    {"prints", "out output stdout log console debug dbgprint contains"},
    {"information", "info length len size count written returned"},
    {"exit", "code exitcode exitstatus"},
    {"outcome", "result"},
    {"status", "result ntstatus"},
    {"at-least", "min minimum"},
    {"at-most", "max maximum"},
};

int keys_find(const char *words, const char *word)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);

    for (int i = 0; list[i]; i++) {
        if (g_ascii_strcasecmp(list[i], word) == 0) {
            return i;
        }
    }
    return -1;
}

static char *find_nearest(const char *key, const char *known)
{
    g_auto(GStrv) pieces = g_strsplit_set(key, "-_", -1);
    g_autofree char *joined = g_strjoinv(NULL, pieces);
    g_auto(GStrv) names = g_strsplit(known, " ", -1);

    for (size_t i = 0; keys_find(known, key) < 0 && i < COUNT_OF(synonyms); i++) {
        if (keys_find(known, synonyms[i].key) >= 0 && keys_find(synonyms[i].words, joined) >= 0) {
            return g_strdup(synonyms[i].key);
        }
    }
    return text_nearest(key, &(GPtrArray){(void **)names, g_strv_length(names)}, 1);
}

char *keys_advise(const char *key, const char *known)
{
    /* A known key in the wrong case is in the right place. */
    for (size_t i = 0; keys_find(known, key) < 0 && i < COUNT_OF(misplaced); i++) {
        if (keys_find(known, misplaced[i].neighbour) >= 0 &&
            keys_find(misplaced[i].keys, key) >= 0) {
            return g_strconcat("it belongs ", misplaced[i].place, NULL);
        }
    }
    g_autofree char *nearest = find_nearest(key, known);
    return g_strdup_printf("the nearest known key is '%s'", nearest);
}
