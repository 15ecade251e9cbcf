/* A link's window, on simulated lines: it fills each, and keeps its queue short. */
#include "base/clock.h"
#include "event/batch.h"
#include "tests/unit/support/unit.h"
#include "tree/link/window.h"

enum { RING = 16 };

struct line {
    int64_t rate, round_trip; /* Bytes a second, and microseconds. */
};

struct result {
    int64_t rate, slowest_request;
};

/* Sends a backlog for five minutes, and measures the last four. */
static struct result run(struct sb_send_window *window, struct line line)
{
    const int64_t start = 60 * SB_SECOND, end = 300 * SB_SECOND;
    struct sb_send_window_request uses[RING];
    int64_t answer_at[RING], now = 0, line_free_at = 0, bytes = 0, slowest = 0;

    for (size_t sent = 0, answered = 0; now < end || answered < sent; answered++) {
        size_t size = SB_MIN(sb_send_window_request_size(window), SB_BATCH_BYTES);

        for (; now < end && size <= sb_send_window_available(window); sent++) {
            line_free_at = SB_MAX(line_free_at, now) + (int64_t)size * SB_SECOND / line.rate;
            uses[sent % RING] = sb_send_window_begin(window, size, now);
            answer_at[sent % RING] = line_free_at + line.round_trip;
        }

        struct sb_send_window_request use = uses[answered % RING];
        now = answer_at[answered % RING];
        sb_send_window_finish(window, use, true, now);
        if (now > start) {
            bytes += (int64_t)use.bytes;
            slowest = SB_MAX(slowest, now - use.sent_at);
        }
    }
    return (struct result){bytes * SB_SECOND / (now - start), slowest};
}

static void each_line_is_filled_and_its_queue_stays_short(void **state)
{
    static const struct line lines[] = {{8000, 200 * SB_MILLISECOND},
                                        {100000, 20 * SB_MILLISECOND},
                                        {1000000, 700 * SB_MILLISECOND},
                                        {100000000, SB_MILLISECOND}};

    for (size_t i = 0; i < SB_COUNT(lines); i++) {
        struct result result = run(&(struct sb_send_window){0}, lines[i]);

        assert_true(result.rate >= lines[i].rate * 9 / 10);
        assert_true(result.slowest_request <= 4 * SB_SECOND);
    }
}

static void a_long_round_trip_is_not_taken_for_a_thin_line(void **state)
{
    struct result result = run(&(struct sb_send_window){0}, (struct line){200000, 2 * SB_SECOND});

    assert_true(result.rate >= 180000);
}

static void a_line_that_becomes_thin_gets_a_small_window(void **state)
{
    struct sb_send_window window = {0};

    run(&window, (struct line){10000000, SB_MILLISECOND});
    run(&window, (struct line){8000, SB_MILLISECOND});
    assert_true(sb_send_window_request_size(&window) <= 16 * SB_KIB);
}

static void small_quick_requests_do_not_open_the_window(void **state)
{
    struct sb_send_window window = {0};

    for (int64_t now = 0; now < 1000 * SB_SECOND; now += SB_SECOND)
        sb_send_window_finish(&window, sb_send_window_begin(&window, 300, now), true,
                              now + SB_MILLISECOND);
    assert_true(sb_send_window_request_size(&window) <= 16 * SB_KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_line_is_filled_and_its_queue_stays_short),
        cmocka_unit_test(a_long_round_trip_is_not_taken_for_a_thin_line),
        cmocka_unit_test(a_line_that_becomes_thin_gets_a_small_window),
        cmocka_unit_test(small_quick_requests_do_not_open_the_window),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
