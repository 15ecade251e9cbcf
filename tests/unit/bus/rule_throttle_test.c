/* rule_throttle_test.c - a throttle that lets two events of a key pass in ten seconds. */
#include "bus/route/rule_throttle.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/unit/support/unit.h"

static _Atomic uint64_t memory;
static struct sb_rule_throttle *throttle;
static struct sb_event event;

static int set_up(void **state)
{
    throttle = sb_rule_throttle_new((struct sb_throttle_rate){2, 10}, &memory);
    event = (struct sb_event){.path = "a", .publisher = "p", .sender = "", .origin = "root"};
    return 0;
}

static int tear_down(void **state)
{
    sb_rule_throttle_unref(throttle);
    assert_int_equal(memory, 0);
    return 0;
}

static struct sb_throttle_verdict judge(uint32_t number, int64_t seconds)
{
    unsigned char key[SB_HASH_SIZE];

    sb_sha256(&number, sizeof number, key);
    return sb_rule_throttle_judge(throttle, key, &event, SB_THROTTLE_DECIDES, seconds * SB_SECOND);
}

static bool passes(uint32_t number, int64_t seconds)
{
    struct sb_throttle_verdict verdict = judge(number, seconds);

    if (verdict.period)
        sb_rule_throttle_settle(throttle, verdict, 1, true);
    return !verdict.is_repeat;
}

/* The repeats of the periods that are over. */
static uint64_t collect(int64_t seconds)
{
    struct sb_list over = {0};
    uint64_t repeats = 0;

    sb_rule_throttle_collect(throttle, seconds * SB_SECOND, &over);
    SB_LIST_EACH (link, &over) {
        struct sb_throttle_period *period = SB_OWNER(link, struct sb_throttle_period, link);

        repeats += period->repeats;
        sb_throttle_period_free(period);
    }
    return repeats;
}

static void each_key_and_priority_has_a_period_of_its_own(void **state)
{
    for (int i = 0; i < 5; i++)
        assert_int_equal(passes(1, i), i < 2);
    assert_true(passes(2, 5));
    event.priority = SB_HIGH;
    assert_true(passes(1, 5));
    event.priority = SB_LOW;
    assert_int_equal(collect(9), 0);

    /* The next period begins before the last has been collected. */
    assert_true(passes(1, 10) && passes(1, 10));
    assert_int_equal(collect(10), 3);
    assert_false(passes(1, 11));
    assert_int_equal(collect(20), 1);
    assert_true(sb_rule_throttle_is_unused(throttle));
}

static void a_refused_event_gives_its_place_back_and_is_not_counted(void **state)
{
    assert_true(passes(1, 0));

    struct sb_throttle_verdict second = judge(1, 0), refused = judge(1, 0), stored = judge(1, 0);
    sb_rule_throttle_settle(throttle, second, 1, false);
    sb_rule_throttle_settle(throttle, refused, 1, false);
    assert_true(passes(1, 1));
    assert_int_equal(collect(10), 0);
    sb_rule_throttle_settle(throttle, stored, 1, true);
    assert_int_equal(collect(10), 1);
}

static void past_the_limit_on_keys_events_pass(void **state)
{
    for (uint32_t key = 0; key < SB_THROTTLE_KEYS_MAX; key++)
        assert_true(passes(key, 0) && passes(key, 0));
    for (int i = 0; i < 5; i++)
        assert_true(passes(SB_THROTTLE_KEYS_MAX, 1));
    assert_false(passes(0, 1));
    assert_int_equal(collect(10), 1);
    assert_non_null(judge(SB_THROTTLE_KEYS_MAX, 10).period);
}

static void past_the_limit_on_memory_events_pass(void **state)
{
    static const char payload[SB_PAYLOAD_MAX];
    uint64_t held = 0;

    event.payload = (struct sb_bytes){payload, sizeof payload};
    for (uint32_t key = 0; key < 100; key++)
        for (int i = 0; i < 3; i++)
            held += !passes(key, 0);
    assert_int_equal(held, SB_THROTTLE_BYTES_MAX / SB_PAYLOAD_MAX - 1);
    assert_true(memory <= SB_THROTTLE_BYTES_MAX);
    assert_int_equal(collect(10), held);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_key_and_priority_has_a_period_of_its_own),
        TEST(a_refused_event_gives_its_place_back_and_is_not_counted),
        TEST(past_the_limit_on_keys_events_pass), TEST(past_the_limit_on_memory_events_pass)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
