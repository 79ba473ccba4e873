/* The ETW parser against files that Windows wrote: two of PerfView's samples. */
#include "sim/trace/tests/etw.h"

struct buffer_header {
    uint32_t size;
    uint8_t unused[0x2c];
    uint32_t filled;
    uint16_t flags;
    uint8_t more_unused[0x12];
} WIRE_FORMAT;

enum {
    BUFFER_IS_COMPRESSED = 0x40,
    KERNEL_TYPES = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4 | 1 << 0x10 | 1 << 0x11,
};

struct tally {
    unsigned events;
    unsigned extended;
    char *self_describing; /* the last such event, as text */
};

/* MS-XCA's plain LZ77. Two long matches share a byte, of which `spare` is the second half. */
static size_t take_match_length(struct etw_bytes *in, size_t length, const uint8_t **spare)
{
    if (length == 7 && *spare) {
        length += **spare >> 4;
        *spare = NULL;
    } else if (length == 7) {
        *spare = etw_take(in, 1);
        length += **spare & 15;
    }
    if (length == 7 + 15) {
        length += *(const uint8_t *)etw_take(in, 1);
    }
    return 3 + (length == 7 + 15 + 255 ? load16(etw_take(in, sizeof(uint16_t))) : length);
}

static void decompress(struct etw_bytes in, GByteArray *out)
{
    const uint8_t *spare = NULL;

    for (const void *flags; (flags = etw_take(&in, sizeof(uint32_t))) != NULL;) {
        for (uint32_t bit = 1U << 31; bit != 0 && in.size != 0; bit >>= 1) {
            if (!(load32(flags) & bit)) {
                g_byte_array_append(out, etw_take(&in, 1), 1);
                continue;
            }
            const unsigned match = load16(etw_take(&in, sizeof(uint16_t)));
            const unsigned start = out->len;

            g_byte_array_set_size(out, start + (unsigned)take_match_length(&in, match & 7, &spare));
            for (unsigned i = start; i < out->len; i++) {
                out->data[i] = out->data[i - (match >> 3) - 1];
            }
        }
    }
}

static void check_event(const uint8_t *bytes, size_t size, struct tally *tally)
{
    struct etw_event event;

    assert_true(etw_parse(&event, bytes, size));
    assert_false(event.is_cut);
    tally->events++;
    tally->extended += event.header->flags & ETW_FLAG_EXTENDED;
    if (event.schema.data) {
        g_autofree char *fields = printed(bytes, size, false);

        assert_false(g_str_has_suffix(fields, "..."));
        g_free(tally->self_describing);
        tally->self_describing =
            g_strdup_printf("%s!%s(%s)", event.provider_name, event.name, fields);
    }
}

static void check_records(const GByteArray *records, struct tally *tally)
{
    for (size_t offset = 0;
         offset < records->len && load32(records->data + offset) != UINT32_MAX;) {
        const struct etw_header *header = (const void *)(records->data + offset);
        const size_t size = KERNEL_TYPES >> header->type & 1 ? header->flags : header->size;

        if (header->type == ETW_TYPE_32_BIT || header->type == ETW_TYPE_64_BIT) {
            check_event(records->data + offset, size, tally);
        }
        assert_int_not_equal(size, 0);
        offset += align_up(size, ETW_ITEM_ALIGNMENT);
    }
}

static struct tally check_file(const char *name)
{
    const char *corpus = g_getenv("NTSIM_CORPUS");
    struct tally tally = {0};

    if (!corpus) {
        print_message("NTSIM_CORPUS does not name a folder with etl/%s\n", name);
        skip();
    }
    g_autofree char *path = g_build_filename(corpus, "etl", name, NULL);
    g_autofree char *content = NULL;
    struct etw_bytes file;

    assert_true(g_file_get_contents(path, &content, &file.size, NULL));
    file.data = (const uint8_t *)content;
    for (const struct buffer_header *header; (header = etw_take(&file, sizeof(*header))) != NULL;) {
        const size_t size = header->size - sizeof(*header);
        const struct etw_bytes body = {etw_take(&file, size), size};
        g_autoptr(GByteArray) records = g_byte_array_new();

        if (header->flags & BUFFER_IS_COMPRESSED) {
            decompress(body, records);
        } else {
            g_byte_array_append(records, body.data, header->filled - (unsigned)sizeof(*header));
        }
        check_records(records, &tally);
    }
    print_message("%u events, %u with extended items\n", tally.events, tally.extended);
    return tally;
}

static void a_real_event_describes_itself(void **state)
{
    g_autofree char *text = check_file("SelfDescribingSingleEvent.etl").self_describing;

    assert_string_equal(text, "MySource!TestEvent(a={b=\"Hello\", c=\"World!\"})");
}

static void every_real_event_parses(void **state)
{
    const struct tally tally = check_file("net.4.5.2.x64.etl");

    assert_true(tally.events > 1000 && tally.extended > 100);
    g_free(tally.self_describing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_event_describes_itself),
        cmocka_unit_test(every_real_event_parses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
