/* Which misses share a lookup, and which answers are remembered. */
#include "routing/tree/misses.h"
#include "tests/unit/support/unit.h"

static const struct sb_lookup_key auth = {.kind = SB_TOPIC, .name = "auth"};
static struct sb_misses misses;
static struct sb_list_node links[SB_LOOKUPS_MAX + 2];
static struct sb_error err;

static enum sb_miss ask(const struct sb_lookup_key *key, size_t waiter, int64_t now)
{
    return sb_misses_add(&misses, key, &links[waiter], now, &err);
}

/* Returns how many were waiting. */
static size_t finish(const struct sb_lookup_key *key, enum sb_status status, int64_t now)
{
    struct sb_list waiters = {0};
    size_t count = 0;

    sb_misses_finish(&misses, key, &(struct sb_error){status, "the parent's words"}, now, &waiters);
    while (sb_list_pop(&waiters))
        count++;
    return count;
}

#define TOKEN(number) (&(struct sb_lookup_key){.kind = SB_PRINCIPAL, .id = (number)})

static int tear_down(void **state)
{
    sb_misses_free(&misses);
    memset(links, 0, sizeof links);
    return 0;
}

static void concurrent_misses_share_one_lookup(void **state)
{
    assert_int_equal(ask(&auth, 0, 0), SB_MISS_SEND);
    assert_int_equal(ask(&auth, 1, 0), SB_MISS_SHARED);
    assert_int_equal(ask(&auth, 2, 0), SB_MISS_SHARED);
    assert_int_equal(finish(&auth, SB_OK, 0), 3);
    assert_int_equal(finish(&auth, SB_NOT_FOUND, 0), 0);
    assert_int_equal(ask(&auth, 0, 0), SB_MISS_SEND);
}

static void keys_differ_by_kind_name_and_id(void **state)
{
    assert_int_equal(ask(&auth, 0, 0), SB_MISS_SEND);
    assert_int_equal(ask(&(struct sb_lookup_key){.kind = SB_SERVICE, .name = "auth"}, 1, 0),
                     SB_MISS_SEND);
    assert_int_equal(ask(&(struct sb_lookup_key){.kind = SB_TOPIC, .name = "fw"}, 2, 0),
                     SB_MISS_SEND);
    assert_int_equal(ask(TOKEN(1), 3, 0), SB_MISS_SEND);
    assert_int_equal(ask(TOKEN(1 + (UINT64_C(1) << 32)), 4, 0), SB_MISS_SEND);
    assert_int_equal(finish(&auth, SB_OK, 0), 1);
}

static void a_lookup_outlives_those_who_give_up(void **state)
{
    ask(&auth, 0, 0);
    sb_list_remove(&links[0]);
    assert_int_equal(ask(&auth, 1, 0), SB_MISS_SHARED);
    assert_int_equal(finish(&auth, SB_OK, 0), 1);
}

static void only_a_definite_refusal_is_remembered(void **state)
{
    for (enum sb_status status = SB_OK; status <= SB_IO; status++) {
        bool definite = status == SB_NOT_FOUND || status == SB_FORBIDDEN;

        ask(TOKEN(status), 0, 0);
        finish(TOKEN(status), status, 0);
        assert_int_equal(ask(TOKEN(status), 0, 0), definite ? SB_MISS_REFUSED : SB_MISS_SEND);
        if (definite) {
            assert_int_equal(err.status, status);
            assert_string_equal(err.text, "the parent's words");
        }
    }
}

static void a_refusal_ends_with_its_time_or_a_change(void **state)
{
    ask(&auth, 0, 0);
    finish(&auth, SB_NOT_FOUND, 5);
    assert_int_equal(ask(&auth, 0, 4 + SB_NEGATIVE_CACHE_TIME), SB_MISS_REFUSED);
    assert_int_equal(ask(&auth, 0, 5 + SB_NEGATIVE_CACHE_TIME), SB_MISS_SEND);
    finish(&auth, SB_NOT_FOUND, 5 + SB_NEGATIVE_CACHE_TIME);
    sb_misses_clear_cache(&misses);
    assert_int_equal(ask(&auth, 0, 5 + SB_NEGATIVE_CACHE_TIME), SB_MISS_SEND);
}

static void the_oldest_refusal_makes_space(void **state)
{
    for (uint64_t id = 0; id <= SB_NEGATIVE_CACHE_MAX; id++) {
        ask(TOKEN(id), 0, 0);
        finish(TOKEN(id), SB_NOT_FOUND, 0);
    }
    assert_int_equal(misses.negative_cache.entries.count, SB_NEGATIVE_CACHE_MAX);
    assert_int_equal(ask(TOKEN(1), 0, 0), SB_MISS_REFUSED);
    assert_int_equal(ask(TOKEN(0), 0, 0), SB_MISS_SEND);
}

static void one_lookup_too_many_may_be_tried_again(void **state)
{
    for (size_t i = 0; i < SB_LOOKUPS_MAX; i++)
        assert_int_equal(ask(TOKEN(i), i, 0), SB_MISS_SEND);
    assert_int_equal(ask(&auth, SB_LOOKUPS_MAX, 0), SB_MISS_REFUSED);
    assert_int_equal(err.status, SB_UNAVAILABLE);
    assert_int_equal(ask(TOKEN(0), SB_LOOKUPS_MAX + 1, 0), SB_MISS_SHARED);
    finish(TOKEN(0), SB_OK, 0);
    assert_int_equal(ask(&auth, SB_LOOKUPS_MAX, 0), SB_MISS_SEND);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(concurrent_misses_share_one_lookup),       TEST(keys_differ_by_kind_name_and_id),
        TEST(a_lookup_outlives_those_who_give_up),      TEST(only_a_definite_refusal_is_remembered),
        TEST(a_refusal_ends_with_its_time_or_a_change), TEST(the_oldest_refusal_makes_space),
        TEST(one_lookup_too_many_may_be_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
