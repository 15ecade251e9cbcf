#include "tests/unit/support/unit.h"

#include "base/text.h"
#include "input/syslog/framing.h"
#include "input/syslog/wrong_protocol.h"

#define BYTES(literal) ((struct sb_bytes){literal, sizeof(literal) - 1})

enum { MOST = 2000 };

/* Appends each message, and '|'. */
static void take(struct sb_framer *framer, enum sb_framer_input input, struct sb_buf *out)
{
    struct sb_syslog_message message;

    while (sb_framer_next(framer, input, &message)) {
        assert_in_range(message.text.len, 1, MOST);
        sb_buf_add(out, message.text.data, message.text.len);
        sb_buf_puts(out, message.truncated ? "...|" : "|");
    }
    assert_in_range(sb_framer_held(framer).len, 0, 2 * MOST + 100);
}

/* The stream arrives in pieces of up to `max_len` bytes, each followed by `input`. */
static struct sb_buf messages_as(struct sb_bytes stream, size_t max_len, struct dice *dice,
                                 enum sb_framer_input input)
{
    struct sb_framer framer = {.max_len = MOST};
    struct sb_buf out = {0};

    for (size_t at = 0, len = 0; at < stream.len; at += len) {
        len = dice ? 1 + roll(dice, max_len) : max_len;
        len = SB_MIN(len, stream.len - at);
        sb_framer_add(&framer, (struct sb_bytes){stream.data + at, len});
        take(&framer, input, &out);
    }
    take(&framer, SB_FRAMER_CLOSED, &out);
    sb_framer_free(&framer);
    return out;
}

static struct sb_buf messages_in(struct sb_bytes stream, size_t max_len, struct dice *dice)
{
    return messages_as(stream, max_len, dice, SB_FRAMER_FLOWING);
}

/* What has come out once the sender has paused, and then once the rest is overdue or broken off. */
static void expect_waiting(const char *stream, enum sb_framer_input then, const char *wanted)
{
    struct sb_framer framer = {.max_len = MOST};
    struct sb_buf found = {0};

    sb_framer_add(&framer, sb_bytes_of(stream));
    take(&framer, SB_FRAMER_PAUSED, &found);
    sb_buf_puts(&found, "~");
    take(&framer, then, &found);
    assert_string_equal(sb_buf_text(&found), wanted);
    sb_framer_free(&framer);
    sb_buf_free(&found);
}

static void expect(struct sb_bytes stream, const char *wanted)
{
    const size_t sizes[] = {1, 2, 7, 1000, SIZE_MAX};

    for (size_t i = 0; i < SB_COUNT(sizes); i++) {
        struct sb_buf found = messages_in(stream, sizes[i], NULL);

        assert_string_equal(sb_buf_text(&found), wanted);
        sb_buf_free(&found);
    }
}

static void a_line_ends_at_lf_crlf_nul_or_the_end(void **state)
{
    expect(BYTES("<1>a\n<2>b\r\n<3>c\0<4>d\n\0\r\n \n<5>e \tf "), "<1>a|<2>b|<3>c|<4>d|<5>e \tf |");
    expect(BYTES("\xef\xbb\xbf<1>a\xef\xbb\xbf\xff\rb\n"), "<1>a\xef\xbb\xbf\xff\rb|");
}

static void a_counted_frame_may_hold_line_ends(void **state)
{
    expect(BYTES("6 <1>a\nb5 <2>c\n4 <3>d\r\n6 no pri<4>line\n"),
           "<1>a\nb|<2>c|<3>d|no pri|<4>line|");
}

static void a_line_may_start_with_digits(void **state)
{
    expect(BYTES("2018 Apr 20 a\n2023-03-18T20 b\n52: c\n0 <1>d\n12345678901 <1>e\n7\n8 "),
           "2018 Apr 20 a|2023-03-18T20 b|52: c|0 <1>d|12345678901 <1>e|7|8 |");
}

static void a_frame_that_is_cut_off_is_kept_and_marked(void **state)
{
    expect(BYTES("4 <1>a999999999 <2>b"), "<1>a|<2>b...|");
    expect_waiting("<1>half", SB_FRAMER_BROKEN, "~<1>half...|");
}

static void a_wrong_count_is_repaired(void **state)
{
    expect(BYTES("7 <1>Zo\xc3\xab's4 <2>b4 <3>c"), "<1>Zo\xc3\xab's|<2>b|<3>c|");
    expect(BYTES("4 <1>a9 <2>b4 <3>c4 <4>d"), "<1>a|<2>b|<3>c|<4>d|");
    expect(BYTES("5 <1>port 2210 <2>port 234 <3>c"), "<1>port 22|<2>port 23|<3>c|");
    expect(BYTES("4 <1>a\n999999999 <2>b\n4 <3>c\n"), "<1>a|<2>b|<3>c|");
    expect(BYTES("0 <1>a4 <2>b"), "<1>a|<2>b|");
    expect(BYTES("<1>no count4 <2>b4 <3>c"), "<1>no count|<2>b|<3>c|");
}

static void a_line_that_looks_like_a_frame_is_a_line(void **state)
{
    expect(BYTES("12 <html> a\nb\nc\nd\n"), "12 <html> a|b|c|d|");
    expect(BYTES("500 <1>a\n<2>b\nc\n"), "500 <1>a|<2>b|c|");
    expect(BYTES("<1>a\n9 <2>b\n<3>c\n<4>d 4 <5>e\n"), "<1>a|9 <2>b|<3>c|<4>d 4 <5>e|");
    expect(BYTES("4 <1>a2018 Apr 20 b\n<3>c\n"), "<1>a|2018 Apr 20 b|<3>c|");
}

static void a_right_count_keeps_what_looks_like_frames(void **state)
{
    expect(BYTES("15 <1>a4 <2>b\n<3>c4 <4>d10 <5>e4 <6>f"), "<1>a4 <2>b\n<3>c|<4>d|<5>e4 <6>f|");
}

static void frames_that_a_count_swallows_are_split_once_the_sender_has_miscounted(void **state)
{
    expect(BYTES("9 <1>a4 <2>b16 <3>c4 <4>d4 <5>e4 <6>f"), "<1>a|<2>b|<3>c|<4>d|<5>e|<6>f|");
    expect(BYTES("4 <0>z\n9 <1>a\n4 <2>b\n16 <3>port 24 <4>d\n4 <5>e\n"),
           "<0>z|<1>a|<2>b|<3>port 2|<4>d|<5>e|");
    expect(BYTES("9 <1>a4 <2>b11 <3>c4 <4>d.4 <5>e"), "<1>a|<2>b|<3>c4 <4>d.|<5>e|");
}

static void a_message_that_ends_in_frames_is_pointed_out(void **state)
{
    struct sb_framer framer = {.max_len = MOST};
    struct sb_syslog_message message;
    struct sb_buf marks = {0};

    sb_framer_add(&framer, BYTES("4 <1>a11 <2>b4 <3>c.10 <4>d4 <5>e4 <6>f"));
    while (sb_framer_next(&framer, SB_FRAMER_CLOSED, &message))
        sb_buf_putc(&marks, message.ends_in_frames ? 'y' : 'n');
    assert_string_equal(sb_buf_text(&marks), "nnyn");
    sb_framer_free(&framer);
    sb_buf_free(&marks);
}

static void no_message_waits_for_more_than_it_must(void **state)
{
    expect_waiting("4 <1>a6 <2>b\nc", SB_FRAMER_OVERDUE, "<1>a|<2>b\nc|~");
    expect_waiting("<1>a\n500 <2>b\n<3>c\n", SB_FRAMER_OVERDUE, "<1>a|500 <2>b|<3>c|~");
    expect_waiting("500 <1>a\nb\n", SB_FRAMER_OVERDUE, "~500 <1>a|b|");
    expect_waiting("500 <1>a4 <2>b", SB_FRAMER_OVERDUE, "~<1>a|<2>b|");
    expect_waiting("4 <1>abc", SB_FRAMER_OVERDUE, "~<1>abc|");
    expect_waiting("4 <1>a500 <2>slow\nbut right\n", SB_FRAMER_OVERDUE, "<1>a|~");
}

/* The first messages end in digits, which run into the next count. */
static void any_wrong_count_spares_the_other_frames(void **state)
{
    enum { FRAMES = 60, FRAME_BYTES = 47, BODY = 44 };

    for (int count = 0; count < FRAMES * FRAME_BYTES + MOST; count++) {
        struct sb_buf stream = {0}, later = {0};

        /* Such a count is right, for a message that quotes frames. */
        if (count > BODY && (count - BODY) % FRAME_BYTES == 0)
            continue;
        sb_buf_printf(&stream, "4 <1>a%d <2>%-*sport 22", count, BODY - 10, "odd");
        for (int i = 0; i < FRAMES; i++) {
            sb_buf_printf(&stream, "%d <3>%*d%c", BODY, BODY - 4, i, i < 3 ? '1' : '.');
            sb_buf_printf(&later, "|<3>%*d%c", BODY - 4, i, i < 3 ? '1' : '.');
        }

        struct sb_buf found = messages_in(sb_buf_bytes(&stream), 100, NULL);
        if (!strstr(sb_buf_text(&found), sb_buf_text(&later)) || !strstr(found.data, "<1>a|"))
            fail_msg("count %d: %s", count, found.data);
        sb_buf_free(&stream);
        sb_buf_free(&later);
        sb_buf_free(&found);
    }
}

static void right_frames_arrive_whole_whatever_they_hold_and_wherever_they_pause(void **state)
{
    static const char *const pieces[] = {"4 <1>a", "\n", "\n<2>", "12", " ", "b", "9 <3>"};

    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct dice dice = dice_seeded(seed);
        struct sb_buf stream = {0}, wanted = {0}, text = {0};

        for (int i = 0; i < 6; i++) {
            text.len = 0;
            sb_buf_puts(&text, "<13>");
            for (uint64_t left = roll(&dice, 8); left; left--)
                sb_buf_puts(&text, pieces[roll(&dice, SB_COUNT(pieces))]);
            sb_buf_puts(&text, "7");
            sb_buf_printf(&stream, "%zu %s%s", text.len, sb_buf_text(&text), seed % 2 ? "\n" : "");
            sb_buf_printf(&wanted, "%s|", text.data);
        }

        struct sb_buf found =
            messages_as(sb_buf_bytes(&stream), 1 + seed % 40, &dice, SB_FRAMER_PAUSED);
        assert_string_equal(sb_buf_text(&found), sb_buf_text(&wanted));
        sb_buf_free(&stream);
        sb_buf_free(&wanted);
        sb_buf_free(&text);
        sb_buf_free(&found);
    }
}

static void other_protocols_are_named_and_text_is_not(void **state)
{
    const struct {
        struct sb_bytes start;
        const char *name;
    } cases[] = {
        {BYTES("\x16\x03\x01\x02\x00\x01"), "TLS"},
        {BYTES("1 open 86 relp_version=0\nrelp_software=librelp"), "RELP"},
        {BYTES("POST /topics/a HTTP/1.1\r\nAuthorization: Bearer b\r\n"), "HTTP"},
        {BYTES("HEAD / HTTP/1.0\r\nAuthorization: Bearer b\r\n"), "HTTP"},
        {BYTES("POST http://node/topics/a HTTP/1.1\r\nAuthorization: Bearer b\r\n"), "HTTP"},
        {BYTES("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), "HTTP"},
        {BYTES("\x93\xa7"
               "app.log\x91\x92\xd7\0\x65\x90\xa1\xb2\x21\x34\x56\x78\x81\xa3log\xabhello world"),
         "Fluentd"},
        {BYTES("\x93\xa7"
               "app.log\xdb\0\0\0\x2c\x92\xce\x65\x90\xa1\xb2\x81\xa3log\xd9\x20"
               "a line that is mostly plain text"),
         "Fluentd"},
        {BYTES("--splunk-cooked-mode-v3--\0\0"), "Splunk"},
        {BYTES("\x30\x3d\x02\x01\x01\x04\x1c"
               "a-long-and-secret-community!\xa7\x1a\x02\x04\x41\x42\x43\x44"),
         "SNMP"},
        {BYTES("\x30\x82\x01\x2c\x02\x01\x00\x04\x06public\xa4"), "SNMP"},
        {BYTES("\x93\xa3"
               "5 a day\x94, it said\n"),
         NULL},
        {BYTES("\x1f\x8b\x08"), "gzip"},
        {BYTES("2W\0\0\0\x01"
               "2C\0\0\x01\x08x^"),
         "binary"},
        {BYTES("\0\x09\0\x01\0\0\x27\x10\x65\x90"), "binary"},
        {BYTES("<\0"
               "1\0"
               "3\0>\0a\0b\0"),
         "binary"},
        {BYTES("<13>\x01\x02\x03\x04\x05"), NULL},
        {BYTES("\0\0\0\n9 <13>\x01\x02\x03\x04\x05"), NULL},
        {BYTES("\xce\xf8\xe8\xe1\xea\xe0\0\xe2\xf5\xee\xe4\xe0\0\0\0\0"), NULL},
        {BYTES("\x1b[31mred\x1b[0m\ttab\x07"), NULL},
        {BYTES("1 open 2 closed\n"), NULL},
        {BYTES("GET /index.html HTTP/1.1 200\n"), NULL},
    };

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        const char *words = sb_syslog_wrong_protocol(cases[i].start), *name = cases[i].name;

        if (name ? !words || strncmp(words, name, strlen(name)) != 0 : words != NULL)
            fail_msg("case %zu: %s", i, words ? words : "syslog");
    }
}

static void only_what_is_past_the_limit_is_lost(void **state)
{
    for (size_t over = 0; over < 3 * (size_t)MOST; over += over < 150 ? 1 : 997) {
        struct sb_buf text = {0}, stream = {0}, wanted = {0};
        const char *mark = over ? "..." : "";
        int max_len = MOST;

        sb_buf_puts(&text, "<1>");
        memset(sb_buf_zeros(&text, max_len + over - 3), '<', max_len + over - 3);
        sb_buf_text(&text);
        sb_buf_printf(&stream, "%s\r\n%zu %s<2>next\n", text.data, text.len, text.data);
        sb_buf_printf(&wanted, "%.*s%s|%.*s%s|<2>next|", max_len, text.data, mark, max_len,
                      text.data, mark);
        expect(sb_buf_bytes(&stream), wanted.data);
        sb_buf_free(&text);
        sb_buf_free(&stream);
        sb_buf_free(&wanted);
    }
}

static void any_split_of_any_stream_gives_the_same_messages(void **state)
{
    static const char alphabet[] = "0112 <<>\n\r\0ab\xef\xbb\xbf";

    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct dice dice = dice_seeded(seed);
        struct sb_buf stream = {0};

        for (uint64_t left = roll(&dice, 300); left; left--) {
            sb_buf_putc(&stream, alphabet[roll(&dice, sizeof alphabet - 1)]);
            if (roll(&dice, 8) == 0)
                sb_buf_printf(&stream, "%d <1>", (int)roll(&dice, seed % 3 ? 30 : 2 * MOST));
            if (roll(&dice, 100) == 0) {
                size_t len = MOST - 20 + roll(&dice, 100);

                memset(sb_buf_zeros(&stream, len), 'x', len);
            }
        }

        struct sb_buf whole = messages_in(sb_buf_bytes(&stream), SIZE_MAX, NULL);
        struct sb_buf split = messages_in(sb_buf_bytes(&stream), 1 + seed % 40, &dice);
        if (whole.len != split.len ||
            memcmp(sb_buf_text(&whole), sb_buf_text(&split), whole.len) != 0)
            fail_msg("seed %d", (int)seed);
        sb_buf_free(&stream);
        sb_buf_free(&whole);
        sb_buf_free(&split);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_ends_at_lf_crlf_nul_or_the_end),
        cmocka_unit_test(a_counted_frame_may_hold_line_ends),
        cmocka_unit_test(a_line_may_start_with_digits),
        cmocka_unit_test(a_frame_that_is_cut_off_is_kept_and_marked),
        cmocka_unit_test(a_wrong_count_is_repaired),
        cmocka_unit_test(a_line_that_looks_like_a_frame_is_a_line),
        cmocka_unit_test(a_right_count_keeps_what_looks_like_frames),
        cmocka_unit_test(frames_that_a_count_swallows_are_split_once_the_sender_has_miscounted),
        cmocka_unit_test(a_message_that_ends_in_frames_is_pointed_out),
        cmocka_unit_test(no_message_waits_for_more_than_it_must),
        cmocka_unit_test(any_wrong_count_spares_the_other_frames),
        cmocka_unit_test(right_frames_arrive_whole_whatever_they_hold_and_wherever_they_pause),
        cmocka_unit_test(other_protocols_are_named_and_text_is_not),
        cmocka_unit_test(only_what_is_past_the_limit_is_lost),
        cmocka_unit_test(any_split_of_any_stream_gives_the_same_messages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
