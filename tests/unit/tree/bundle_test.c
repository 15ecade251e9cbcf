/* Bundles and acknowledgements: what is written is read back, and anything else is refused. */
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/unit/support/unit.h"
#include "tree/link/bundle.h"

static struct sb_bytes items[SB_BUNDLE_PACKETS_MAX];
static size_t count;
static struct sb_error err;

static struct sb_buf bundle_of(size_t packets)
{
    struct sb_buf wire = {0};

    sb_bundle_begin(&wire);
    for (size_t i = 0; i < packets; i++) {
        size_t start = sb_bundle_begin_item(&wire);

        sb_buf_printf(&wire, "packet %zu", i);
        sb_bundle_end_item(&wire, start);
    }
    return wire;
}

static void a_bundle_holds_from_two_packets_to_the_limit(void **state)
{
    for (size_t packets = 0; packets <= SB_BUNDLE_PACKETS_MAX + 1; packets++) {
        struct sb_buf wire = bundle_of(packets);
        bool fits = packets >= 2 && packets <= SB_BUNDLE_PACKETS_MAX;

        assert_int_equal(sb_bundle_read(sb_buf_bytes(&wire), items, &count, &err),
                         fits ? SB_OK : SB_INVALID);
        if (fits) {
            assert_int_equal(count, packets);
            assert_int_equal(items[1].len, strlen("packet 1"));
            assert_memory_equal(items[1].data, "packet 1", items[1].len);
        }
        sb_buf_free(&wire);
    }
}

/* From memory of exactly that size, so that a sanitizer sees any read beyond it. */
static void a_truncated_bundle_is_refused(void **state)
{
    struct sb_buf wire = bundle_of(2);

    for (size_t len = 0; len < wire.len; len++) {
        char *copy = memcpy(sb_calloc(SB_MAX(len, 1), 1), wire.data, len);

        assert_int_equal(sb_bundle_read((struct sb_bytes){copy, len}, items, &count, &err),
                         SB_INVALID);
        free(copy);
    }
    sb_buf_free(&wire);
}

static void an_ack_arrives_whole_or_is_refused(void **state)
{
    for (int in_bundle = 0; in_bundle < 2; in_bundle++) {
        const struct sb_packet_ack sent = {!in_bundle, {"\1\0\0\0\7\0\0\0", 8}, {"why", 3}};
        struct sb_packet_ack got;
        struct sb_buf wire = {0};

        sb_packet_ack_write(sent, in_bundle, &wire);
        for (size_t len = 0; len < wire.len - sent.reason.len; len++)
            assert_false(sb_packet_ack_read((struct sb_bytes){wire.data, len}, in_bundle, &got));
        assert_true(sb_packet_ack_read(sb_buf_bytes(&wire), in_bundle, &got));
        assert_int_equal(got.stored, sent.stored);
        assert_int_equal(got.refused.len, 8);
        assert_memory_equal(got.refused.data, sent.refused.data, 8);
        assert_int_equal(got.reason.len, 3);
        assert_memory_equal(got.reason.data, "why", 3);
        sb_buf_free(&wire);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bundle_holds_from_two_packets_to_the_limit),
        cmocka_unit_test(a_truncated_bundle_is_refused),
        cmocka_unit_test(an_ack_arrives_whole_or_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
