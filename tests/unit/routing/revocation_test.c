/* What a child keeps of a principal's tokens, as its parent's copies go forward and back in time.
 */
#include "routing/access/revocation.h"

#include "routing/access/token.h"
#include "tests/unit/support/entities.h"

enum { NOW = 1000 };

static char first[SB_TOKEN_TEXT], second[SB_TOKEN_TEXT];

static struct sb_entity *with_one_token(void)
{
    struct sb_entity *principal = sb_entity_new(SB_PRINCIPAL, 99, "sensor");

    principal->stamp = (struct sb_stamp){TEST_EPOCH, 1};
    sb_strings_add(&principal->principal.certificates, "name:sensor");
    sb_token_issue(principal, &sb_system_random, first);
    return principal;
}

/* As a root that keeps no list would send it. */
static struct sb_entity *replaced(const struct sb_entity *old)
{
    struct sb_entity *next = sb_entity_new(SB_PRINCIPAL, old->id, old->name);

    next->stamp = (struct sb_stamp){old->stamp.epoch, old->stamp.counter + 1};
    sb_token_issue(next, &sb_system_random, second);
    return next;
}

static struct sb_entity *restored(const struct sb_entity *backup, uint64_t epoch)
{
    struct sb_entity *copy = sb_entity_copy(backup);

    copy->stamp = (struct sb_stamp){epoch, 500};
    return copy;
}

/* Takes over both references. */
static const struct sb_entity *receive(const struct sb_entity *held, const struct sb_entity *sent)
{
    const struct sb_entity *merged = sb_revocations_merge(sent, held, NOW);

    sb_entity_unref(held);
    sb_entity_unref(sent);
    return merged;
}

static void a_token_and_a_certificate_stay_revoked_through_two_restores(void **state)
{
    struct sb_entity *backup = with_one_token();
    const struct sb_entity *held = receive(sb_entity_ref(backup), replaced(backup));

    for (uint64_t epoch = 100; epoch < 102; epoch++) {
        held = receive(held, restored(backup, epoch));
        assert_null(sb_token_find(held, first));
        assert_int_equal(held->principal.certificates.count, 0);
        assert_int_equal(held->revoked.count, 1);
        assert_true(sb_revocation_is_undone(&held->revoked.items[0], backup, NOW));
    }
    held = receive(held, replaced(held));
    assert_false(sb_revocation_is_undone(&held->revoked.items[0], held, NOW));
    assert_non_null(sb_token_find(held, second));
    sb_entity_unref(held);
    sb_entity_unref(backup);
}

static void a_copy_without_secrets_revokes_nothing(void **state)
{
    struct sb_entity *whole = with_one_token(), *partial = replaced(whole);

    partial->partial = true;
    partial->principal.tokens.count = 0;

    const struct sb_entity *held = receive(receive(sb_entity_ref(whole), partial), whole);
    assert_non_null(sb_token_find(held, first));
    assert_int_equal(held->revoked.count, 0);
    sb_entity_unref(held);
}

static void only_the_latest_are_remembered(void **state)
{
    const struct sb_entity *held = with_one_token(), *recent = NULL;
    const struct sb_entity *oldest = sb_entity_ref(held);

    for (int i = 0; i <= SB_REVOCATIONS_MAX; i++) {
        held = receive(held, replaced(held));
        if (i == 0)
            recent = sb_entity_ref(held);
    }
    assert_int_equal(held->revoked.count, SB_REVOCATIONS_MAX);
    held = receive(held, restored(oldest, 100));
    assert_non_null(sb_token_find(held, first));
    held = receive(held, restored(recent, 101));
    assert_int_equal(held->principal.tokens.count, 0);
    sb_entity_unref(held);
    sb_entity_unref(recent);
    sb_entity_unref(oldest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_and_a_certificate_stay_revoked_through_two_restores),
        cmocka_unit_test(a_copy_without_secrets_revokes_nothing),
        cmocka_unit_test(only_the_latest_are_remembered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
