/* Which predecessors the root deletes, given the answers to its drain checks. */
#include "routing/tree/predecessors.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buf.h"
#include "tests/unit/support/entities.h"

enum { DRAIN_CHECKS = 7 /* For the depth of new_tree. */ };

static struct sb_table *table;
static struct sb_entities family;
static struct sb_drain_checks drain_checks;
static struct sb_buf verdict;

/* Its id is its place in the family, from 1. */
static struct sb_subscription *add(const char *expression, const char *home)
{
    struct sb_entity *entity = new_subscription("s", expression, home);

    entity->id = family.count + 1;
    entity->subscription.family = 1;
    entity->subscription.since = 10 * family.count;
    entity->subscription.until = 10 * entity->id;
    sb_entities_add(&family, entity);
    sb_entity_unref(entity);
    return &entity->subscription;
}

/* Answers are digits. Gives the last drain check's deletions, as in "1 3>2 ", where 2 is the
 * adopter. */
static const char *judge(const char *digits, int count)
{
    char answers[8];

    for (size_t i = 0; i < family.count; i++)
        answers[i] = (char)(digits[i] - '0');
    for (int drain_check = 0; drain_check < count; drain_check++) {
        struct sb_drain_check_result result =
            sb_drain_checks_judge(&drain_checks, table, &family, answers);

        verdict.len = 0;
        for (const struct sb_retirement *one = result.items; result.count--; one++) {
            sb_buf_printf(&verdict, "%" PRIu64, one->id);
            if (one->adopter)
                sb_buf_printf(&verdict, ">%" PRIu64, one->adopter);
            sb_buf_puts(&verdict, " ");
        }
        sb_buf_puts(&verdict, result.again ? "again" : "");
        free(result.items);
    }
    return sb_buf_text(&verdict);
}

static int set_up(void **state)
{
    table = new_tree();
    add("auth", "root");
    add("auth", "root");
    return 0;
}

static int tear_down(void **state)
{
    sb_drain_checks_free(&drain_checks);
    sb_entities_free(&family);
    sb_buf_free(&verdict);
    sb_table_free(table);
    return 0;
}

static void it_takes_enough_clean_drain_checks_in_a_row(void **state)
{
    assert_string_equal(judge("01", DRAIN_CHECKS - 1), "again");
    assert_string_equal(judge("21", 1), "");
    assert_string_equal(judge("01", DRAIN_CHECKS - 1), "again");
    assert_string_equal(judge("01", 1), "1 ");
}

static void those_that_an_absent_site_never_knew_go_to_the_last_that_it_did(void **state)
{
    add("auth", "root");
    add("auth", "root");
    assert_string_equal(judge("2233", DRAIN_CHECKS - 1), "again");
    assert_string_equal(judge("2233", 1), "3>2 4>2 ");
}

static void an_adopter_must_have_drained(void **state)
{
    add("auth", "root");
    assert_string_equal(judge("133", DRAIN_CHECKS), "3>2 ");
    assert_string_equal(judge("213", DRAIN_CHECKS), "");
}

static void an_adopter_must_read_the_same_logs_and_come_just_before(void **state)
{
    add("fw", "root");
    add("fw", "east");
    add("fw", "east")->tier = SB_PERSISTENT;

    struct sb_subscription *after_gap = add("fw", "east");
    after_gap->tier = SB_PERSISTENT;
    after_gap->since++;
    assert_string_equal(judge("223333", DRAIN_CHECKS), "");
}

static void the_graver_answer_counts(void **state)
{
    assert_int_equal(sb_drain_combine(SB_DRAINED, SB_DRAINED), SB_DRAINED);
    assert_int_equal(sb_drain_combine(SB_UNKNOWN_TO_ABSENT, SB_DRAINED), SB_UNKNOWN_TO_ABSENT);
    assert_int_equal(sb_drain_combine(SB_UNKNOWN_TO_ABSENT, SB_KNOWN_TO_ABSENT),
                     SB_KNOWN_TO_ABSENT);
    assert_int_equal(sb_drain_combine(SB_OWED, SB_KNOWN_TO_ABSENT), SB_OWED);
    assert_int_equal(sb_drain_combine(SB_DRAINED, (enum sb_drain)99), SB_OWED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_takes_enough_clean_drain_checks_in_a_row),
        TEST(those_that_an_absent_site_never_knew_go_to_the_last_that_it_did),
        TEST(an_adopter_must_have_drained),
        TEST(an_adopter_must_read_the_same_logs_and_come_just_before),
        TEST(the_graver_answer_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
