#include "sim/trace/tests/etw.h"

#include "sim/base/random.h"
#include "sim/base/text.h"

#define SPAN(literal) ((struct etw_bytes){BYTES(literal)})

static GByteArray *event;

static void append(const void *bytes, size_t size)
{
    g_byte_array_append(event, bytes, (unsigned)size);
    store16(event->data, (uint16_t)event->len);
}

static void begin(struct etw_header header)
{
    g_byte_array_set_size(event, 0);
    append(&header, sizeof(header));
}

static void append_item(uint16_t type, uint16_t linkage, struct etw_bytes start,
                        struct etw_bytes rest)
{
    static const uint8_t padding[ETW_ITEM_ALIGNMENT];
    const uint16_t size = (uint16_t)(sizeof(size) + start.size + rest.size);
    const size_t padded = align_up(size, ETW_ITEM_ALIGNMENT);

    append(&(struct etw_item){(uint16_t)(sizeof(struct etw_item) + padded), type, linkage, size},
           sizeof(struct etw_item));
    append(&size, sizeof(size));
    append(start.data, start.size);
    append(rest.data, rest.size);
    append(padding, padded - size);
}

static void write_self_describing(struct etw_bytes fields, struct etw_bytes payload)
{
    begin((struct etw_header){.flags = ETW_FLAG_EXTENDED});
    append_item(ETW_ITEM_TRAITS, ETW_ITEM_HAS_NEXT, SPAN("Lamp\0"), SPAN(""));
    append_item(ETW_ITEM_SCHEMA, 0, SPAN("\x81\x00Lit\0"), fields);
    append(payload.data, payload.size);
}

static void assert_is_json(size_t size)
{
    g_autofree char *text = printed(event->data, size, true);
    g_autoptr(json_t) value = json_loads(text, JSON_ALLOW_NUL, NULL);

    if (!value) {
        fail_msg("not JSON: %s", text);
    }
}

/* It also cuts the event at every byte, and damages it. */
static void assert_prints(const char *provider, const char *name, const char *expected)
{
    g_autofree char *text = printed(event->data, event->len, false);
    struct random random = random_for(1, event->len);
    struct etw_event parsed;

    assert_string_equal(text, expected);
    assert_true(etw_parse(&parsed, event->data, event->len));
    g_autofree char *provider_text = etw_provider_text(&parsed);
    g_autofree char *event_text = etw_event_text(&parsed);
    assert_string_equal(provider_text, provider);
    assert_string_equal(event_text, name);

    for (size_t size = 0; size < event->len; size++) {
        g_autofree char *cut = printed(event->data, size, false);

        assert_true(g_str_has_suffix(cut, "..."));
        assert_is_json(size + 1);
    }
    for (unsigned i = 0; i < 500; i++) {
        uint8_t *byte = &event->data[random_below(&random, event->len)];
        const uint8_t before = *byte;

        *byte = (uint8_t)random_edge(&random);
        assert_is_json(event->len);
        *byte = before;
    }
}

static void assert_fields(struct etw_bytes fields, struct etw_bytes payload, const char *expected)
{
    write_self_describing(fields, payload);
    assert_prints("Lamp", "Lit", expected);
}

static void numbers_are_decoded(void **state)
{
    assert_fields(SPAN("i\0\3j\0\6k\0\7l\0\12m\0\15n\0\24"),
                  SPAN("\xff\xff\xff\xfe\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\1\0\0\0"
                       "\x10\0\0\0"),
                  "i=-1, j=65535, k=-2, l=18446744073709551615, m=true, n=0x10");
    assert_fields(SPAN("x\0\13y\0\14z\0\13"),
                  SPAN("\xcd\xcc\xcc\x3d\0\0\0\0\0\0\xf8\x3f\0\0\x80\x7f"), "x=0.1, y=1.5, z=inf");
    assert_fields(SPAN("s\0\x87\x8e\x81\1p\0\x86\7i\0\x88\10"),
                  SPAN("\x22\0\0\xc0\0\x50\xc0\0\2\1"),
                  "s=STATUS_ACCESS_DENIED, p=80, i=192.0.2.1");
}

static void text_and_records_are_decoded(void **state)
{
    assert_fields(SPAN("w\0\1n\n\0\2x\0\26y\0\27z\0\16"),
                  SPAN("h\0i\0\0\0\xff\"\0\2\0k\0\1\0q\2\0\1\xab"),
                  "w=\"hi\", n\\x0a=\"\\xff\\x22\", x=\"k\", y=\"q\", z=<01ab>");
    assert_fields(SPAN("g\0\17t\0\21u\0\22s\0\23"),
                  SPAN("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20\1\x80\x3e\xd5\xde\xb1\x9d\1"
                       "\xd0\7\1\0\0\0\2\0\3\0\4\0\5\0\6\0\1\1\0\0\0\0\0\5\22\0\0\0"),
                  "g=04030201-0605-0807-090a-0b0c0d0e0f10, t=1970-01-01T00:00:00.0000001Z, "
                  "u=2000-01-02T03:04:05.006, s=S-1-5-18");
}

static void arrays_and_structs_nest(void **state)
{
    assert_fields(SPAN("k\0\x24\2\0s\0\xd8\2x\0\4y\0\x44t\0\xc4\2"),
                  SPAN("\1\2\2\0\3\1\0\4\5\0\0\2\0ok"),
                  "k=[1, 2], s=[{x=3, y=[4]}, {x=5, y=[]}], t=\"ok\"");
    assert_fields(SPAN("s\0\xd8\1t\0\x98\1x\0\4z\0\4u\0\xee\5\1\0?"), SPAN("\0\0\7\1\0\x2a"),
                  "s=[], z=7, u=<2a>");
    assert_fields(SPAN("x\0\4y\0\37"), SPAN("\1\2"), "x=1, data=<02>, ...");
}

static void empty_structs_do_not_go_on_for_ever(void **state)
{
    write_self_describing(SPAN("x\0\xb8\1\xff\xffy\0\xb8\1\xff\xffz\0\xb8\0\xff\xff"), SPAN(""));
    g_autofree char *text = printed(event->data, event->len, false);

    assert_true(g_str_has_suffix(text, "...") && strlen(text) < 2 << 20);
}

static void the_process_provider_is_known_in_both_widths(void **state)
{
    struct etw_header header = {
        .flags = ETW_FLAG_32_BIT,
        .provider = {0x22fb2cd6, 0x0e7b, 0x422b, {0xa0, 0xc7, 0x2f, 0xad, 0x1f, 0xd0, 0xe7, 0x16}},
        .id = 5,
    };
    static const char expected[] =
        "ImageBase=0x1000, ImageSize=0x2000, ProcessID=4, ImageCheckSum=0x5, TimeDateStamp=0x6, "
        "DefaultBase=0x7000, ImageName=\"a\"";

    begin(header);
    append((uint32_t[]){0x1000, 0x2000, 4, 5, 6, 0x7000, 'a'}, 7 * sizeof(uint32_t));
    assert_prints("Microsoft-Windows-Kernel-Process", "ImageLoad", expected);

    header.flags = ETW_FLAG_64_BIT;
    begin(header);
    append((uint32_t[]){0x1000, 0, 0x2000, 0, 4, 5, 6, 0x7000, 0, 'a'}, 10 * sizeof(uint32_t));
    assert_prints("Microsoft-Windows-Kernel-Process", "ImageLoad", expected);

    header.version = 9;
    begin(header);
    assert_prints("Microsoft-Windows-Kernel-Process", "ImageLoad", "id=5, level=0, keywords=0x0");
}

static void other_events_are_text_or_bytes(void **state)
{
    static const char guid[] = "00000001-0000-0000-0000-000000000000";

    begin((struct etw_header){.flags = ETW_FLAG_STRING_ONLY, .provider.first = 1});
    append(u"hello", sizeof(u"hello"));
    assert_prints(guid, "0", "\"hello\"");

    begin((struct etw_header){.provider.first = 1, .id = 12, .level = 4, .keywords = 0x30});
    append("\1\2", 2);
    assert_prints(guid, "12", "id=12, level=4, keywords=0x30, data=<0102>");

    g_byte_array_set_size(event, 0);
    append(&(struct etw_message_header){0, 0, ETW_MESSAGE_MARKER, 10,
                                        ETW_MESSAGE_SEQUENCE | ETW_MESSAGE_GUID | ETW_MESSAGE_TIME |
                                            ETW_MESSAGE_THREAD},
           sizeof(struct etw_message_header));
    append((uint32_t[]){99, 1, 0, 0, 0, 77, 77, 8, 4, 0x2a}, 10 * sizeof(uint32_t));
    assert_prints(guid, "10", "id=10, data=<2a000000>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_decoded),
        cmocka_unit_test(text_and_records_are_decoded),
        cmocka_unit_test(arrays_and_structs_nest),
        cmocka_unit_test(empty_structs_do_not_go_on_for_ever),
        cmocka_unit_test(the_process_provider_is_known_in_both_widths),
        cmocka_unit_test(other_events_are_text_or_bytes),
    };
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    event = bytes;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
