/* What single sign-on decides by the clock, and by its limits. */
#include "api/oidc/pending.h"
#include "base/clock.h"
#include "tests/unit/support/unit.h"

#define MINUTE (60 * SB_SECOND)

static enum sb_status seal_and_take(struct sb_pending_flows *flows, unsigned number, int64_t now)
{
    struct sb_code_flow flow = {0}, taken;
    struct sb_buf sealed = {0};
    struct sb_error err;

    snprintf(flow.state, sizeof flow.state, "%u", number);
    sb_pending_flows_seal(flows, &flow, "root", now, &sealed);

    enum sb_status status =
        sb_pending_flows_take(flows, sb_buf_text(&sealed), flow.state, "root", now, &taken, &err);
    sb_buf_free(&sealed);
    return status;
}

static void a_flow_works_once_in_time_and_only_where_it_began(void **state)
{
    struct sb_code_flow flow = {"state", "nonce", "verifier", "https://signalbox.example/"}, taken;
    struct sb_pending_flows flows = {0}, restarted = {0};
    struct sb_buf sealed = {0};
    struct sb_error err;

    sb_pending_flows_seal(&flows, &flow, "east", 0, &sealed);

    const struct {
        struct sb_pending_flows *flows;
        const char *state, *node;
        int64_t now;
        enum sb_status status;
    } tries[] = {{&restarted, "state", "east", 0, SB_UNAUTHENTICATED},
                 {&flows, "other", "east", 0, SB_UNAUTHENTICATED},
                 {&flows, "state", "west", 0, SB_UNAUTHENTICATED},
                 {&flows, "state", "east", 0, SB_OK},
                 {&flows, "state", "east", 10 * MINUTE - 1, SB_UNAUTHENTICATED},
                 {&flows, "state", "east", 10 * MINUTE, SB_UNAUTHENTICATED}};
    for (size_t i = 0; i < sizeof tries / sizeof *tries; i++)
        assert_int_equal(sb_pending_flows_take(tries[i].flows, sb_buf_text(&sealed), tries[i].state,
                                               tries[i].node, tries[i].now, &taken, &err),
                         tries[i].status);
    assert_memory_equal(&taken, &flow, sizeof flow);
    sb_buf_free(&sealed);
    sb_pending_flows_free(&flows);
}

static void used_flows_are_bounded_and_then_forgotten(void **state)
{
    struct sb_pending_flows flows = {0};
    unsigned count = 0;

    while (count <= 10000 && seal_and_take(&flows, count, 0) == SB_OK)
        count++;
    assert_int_equal(count, 10000);
    assert_int_equal(seal_and_take(&flows, count, 10 * MINUTE), SB_OK);
    assert_int_equal(flows.used.entries.count, 1);
    sb_pending_flows_free(&flows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flow_works_once_in_time_and_only_where_it_began),
        cmocka_unit_test(used_flows_are_bounded_and_then_forgotten)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
