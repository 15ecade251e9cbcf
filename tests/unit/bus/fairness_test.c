/* fairness_test.c - the disk among topics, and a full topic among its senders. */
#include "bus/route/fairness.h"

#include "tests/unit/support/unit.h"

enum { LIMIT = 1600000, LOCAL = 0 };

static void full_topics_always_leave_another_some_of_the_disk(void **state)
{
    uint64_t taken = 0;

    assert_int_equal(sb_disk_ceilings(LIMIT, 0).routine, LIMIT / 10 * 8);
    for (int topic = 0; topic < 10; topic++) {
        struct sb_ceilings ceilings = sb_disk_ceilings(LIMIT, taken);

        assert_true(ceilings.routine > 0 && ceilings.urgent > ceilings.routine);
        taken += ceilings.routine;
    }
    assert_true(taken < LIMIT / 10 * 9);
    assert_true(sb_disk_ceilings(LIMIT, LIMIT - 100).urgent > 0);
    assert_int_equal(sb_disk_ceilings(LIMIT, 2 * (uint64_t)LIMIT).urgent, 0);
}

static void headroom_keeps_urgent_events_ahead(void **state)
{
    const struct sb_ceilings ceilings = {900, 1000};

    assert_int_equal(sb_ceiling_for(ceilings, SB_HIGH, 0), 1000);
    assert_true(sb_ceiling_for(ceilings, SB_HIGH, 5000) > sb_ceiling_for(ceilings, SB_NORMAL, 0));
    assert_int_equal(sb_ceiling_for(ceilings, SB_NORMAL, 5000), 450);
}

static void only_competing_senders_leave_headroom(void **state)
{
    struct sb_senders senders = {0};

    sb_senders_note_refused(&senders, LOCAL, 100, LIMIT, 0);
    sb_senders_note_stored(&senders, LOCAL, 4000, 0);
    assert_int_equal(sb_senders_headroom(&senders, LOCAL), 0);
    sb_senders_note_stored(&senders, 7, 1000, 0);
    assert_int_equal(sb_senders_headroom(&senders, LOCAL), LIMIT / 8);
    assert_int_equal(sb_senders_headroom(&senders, 7), LIMIT / 32);

    sb_senders_note_refused(&senders, LOCAL, 100, LIMIT, SB_CONTENTION_TIME);
    sb_senders_expire(&senders, SB_CONTENTION_TIME + 1);
    assert_int_equal(senders.headroom, 0);
    sb_senders_expire(&senders, 2 * SB_CONTENTION_TIME + 1);
    assert_int_equal(senders.by_link.entries.count, 0);
}

/* Each wants all that it can get. They try every 1, 5 and 20 ticks, and the first goes first. */
static void senders_get_equal_shares_however_often_they_try(void **state)
{
    const struct sb_ceilings ceilings = {LIMIT, LIMIT};
    const int periods[] = {1, 5, 20};
    const uint64_t sizes[] = {1000, 50000, 100000};
    struct sb_senders senders = {0};
    uint64_t used = LIMIT, stored[3] = {0}, sum = 0;

    for (int tick = 0; tick < 20000; tick++) {
        used -= tick % 50 ? 0 : LIMIT / 16;
        for (uint64_t link = 0; link < 3; link++) {
            if (tick % periods[link])
                continue;
            while (used + sizes[link] <=
                   sb_ceiling_for(ceilings, SB_NORMAL, sb_senders_headroom(&senders, link))) {
                used += sizes[link];
                sum += sizes[link];
                stored[link] += sizes[link];
                sb_senders_note_stored(&senders, link, sizes[link], tick);
            }
            sb_senders_note_refused(&senders, link, sizes[link], LIMIT, tick);
        }
    }
    for (int link = 0; link < 3; link++)
        assert_in_range(stored[link], sum / 6, sum / 2);
    sb_senders_free(&senders);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_topics_always_leave_another_some_of_the_disk),
        cmocka_unit_test(headroom_keeps_urgent_events_ahead),
        cmocka_unit_test(only_competing_senders_leave_headroom),
        cmocka_unit_test(senders_get_equal_shares_however_often_they_try),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
