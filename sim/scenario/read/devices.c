/* The kernel's own devices: disks and the keyboard. */
#include "sim/scenario/read/steps.h"

enum {
    SECTORS_PER_MEBIBYTE = (1 << 20) / ATA_SECTOR_SIZE,
    SMALLEST_DISK = 4, /* MiB. These are FAT16's bounds, in round numbers. */
    LARGEST_DISK = 2000,
    USUAL_DISK = 32,
    MOST_KEYS = 512,
    LAST_SCAN_CODE = 0xe07f, /* with the prefix of an extended key */
};

/* D or D:, in either case; or else 0. */
static char letter_of(const char *text)
{
    return g_ascii_isalpha(text[0]) && (text[1] == '\0' || strcmp(text + 1, ":") == 0)
               ? g_ascii_toupper(text[0])
               : '\0';
}

uint32_t reader_find_disk(const struct reader *reader, char letter)
{
    for (uint32_t i = 0; i < reader->scenario->disk_count; i++) {
        if (reader->scenario->disks[i].letter == g_ascii_toupper(letter)) {
            return i;
        }
    }
    return PLAN_NONE;
}

static void read_disk(struct reader *reader, const struct node *node, struct scenario_disk *disk)
{
    const bool is_short = node->kind != NODE_MAPPING && !node_is_null(node);
    const struct node *image = is_short ? node : node_get(node, "image");

    if (!is_short) {
        read_mapping(reader, node, "image size write-back");
    }
    disk->line = node->key_line;
    disk->is_written = read_flag(reader, node_get(node, "write-back"), false);
    disk->sector_count =
        SECTORS_PER_MEBIBYTE * (uint32_t)read_number(reader, node_get(node, "size"), SMALLEST_DISK,
                                                     LARGEST_DISK, USUAL_DISK);
    if (image ? node_get(node, "size") != NULL : disk->is_written) {
        reader_fail(reader, disk->line,
                    "'size' is for an empty disk, and 'write-back' for an 'image'");
    }
    disk->path = read_data_path(reader, image);
}

void read_disks(struct reader *reader, const struct node *node)
{
    struct scenario *scenario = reader->scenario;

    for (size_t i = 0; read_mapping(reader, node, NULL) && i < node->items->len; i++) {
        const struct node *disk = node->items->pdata[i];
        const char letter = letter_of(disk->key);

        if (letter == '\0' || letter == 'C' || reader_find_disk(reader, letter) != PLAN_NONE) {
            reader_fail(reader, disk->key_line, "'%.80s' is not a free drive letter, such as D",
                        disk->key);
        } else if (i == ATA_DISK_COUNT) {
            reader_fail(reader, disk->key_line, "a scenario may have %d disks", ATA_DISK_COUNT);
        } else {
            scenario->disks[scenario->disk_count].letter = letter;
            read_disk(reader, disk, &scenario->disks[scenario->disk_count++]);
        }
    }
}

void read_plug(struct reader *reader, const struct draft *draft)
{
    const struct node *node = draft_require(reader, draft, "device");
    const char *name = read_name(reader, node);
    struct step *step = step_new(draft->kind->operation);
    struct plan_plug *plug = &step->head.operands.plug;

    plug->letter = (uint32_t)letter_of(name);
    plug->device = g_ascii_strcasecmp(name, "keyboard") == 0
                       ? PLAN_KEYBOARD
                       : reader_find_disk(reader, letter_of(name));
    plug->change = read_removal(reader, draft_get(draft, "how"));
    if (node && plug->device == PLAN_NONE) {
        reader_want(reader, node, "keyboard, or the letter of one of 'disks'");
    }
    reader->scenario->has_keyboard |= plug->device == PLAN_KEYBOARD;
    draft_finish(reader, draft, step);
}

/* `layout` has a US keyboard's keys by scan code, and \1 for others. A capital is the same key. */
static void add_keys(struct reader *reader, const struct node *node, GArray *codes)
{
    static const char layout[] =
        "\1\0331234567890-=\b\tqwertyuiop[]\n\1asdfghjkl;'`\1\\zxcvbnm,./\1\1\1 ";

    for (const char *next = read_text(reader, node); *next != '\0'; next++) {
        const char *key = *next != '\1' ? strchr(layout, g_ascii_tolower(*next)) : NULL;

        if (!key) {
            reader_want(reader, node,
                        "text that a US keyboard has keys for; give others as 'codes'");
            return;
        }
        g_array_append_vals(codes, &(uint16_t){(uint16_t)(key - layout)}, 1);
    }
}

void read_press_keys(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(PLAN_PRESS_KEYS);
    g_autoptr(GArray) codes = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    const struct node *item;

    add_keys(reader, draft_get(draft, "text"), codes);
    FOR_EACH_ITEM (item, reader, draft_get(draft, "codes")) {
        g_array_append_vals(
            codes, &(uint16_t){(uint16_t)read_number(reader, item, 1, LAST_SCAN_CODE, 1)}, 1);
    }
    if (codes->len == 0 || codes->len > MOST_KEYS) {
        reader_fail(reader, draft->item->line,
                    "'press-keys' takes 1 to %d keys, as 'text' or as 'codes'", MOST_KEYS);
    }
    step->parts[PLAN_INPUT] = g_bytes_new(codes->data, codes->len * sizeof(uint16_t));
    reader->scenario->has_keyboard = true;
    draft_finish(reader, draft, step);
}
