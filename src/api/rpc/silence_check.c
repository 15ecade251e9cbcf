#include "api/rpc/silence_check.h"

#include <stdlib.h>

#include "api/rpc/senders.h"
#include "base/clock.h"
#include "bus/senders/silence.h"

struct sb_silence_checker {
    struct sb_api *api;
    struct sb_timer *timer;
    json_t *overdue; /* The senders that other nodes are being asked about; or NULL. */
};

static void on_located(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_silence_checker *checker = arg;
    json_t *answer = reply->error.status == SB_OK
                         ? json_loadb(reply->body.data, reply->body.len, 0, NULL)
                         : NULL;

    if (!checker->api->stopped) {
        sb_senders_settle(checker->api->setup.bus, checker->overdue,
                          json_object_get(answer, "senders"));
        sb_senders_announce(checker->api->setup.bus);
    }
    json_decref(answer);
    json_decref(checker->overdue);
    checker->overdue = NULL;
}

static void check(void *arg)
{
    struct sb_silence_checker *checker = arg;
    struct sb_api *api = checker->api;

    if (api->stopped)
        return;
    sb_timer_set(checker->timer, SB_SECOND);
    sb_senders_announce(api->setup.bus);
    if (checker->overdue)
        return;

    json_t *overdue = sb_senders_find_overdue(api->setup.bus);
    if (json_array_size(overdue)) {
        checker->overdue = json_incref(overdue);
        sb_senders_locate(api, overdue, on_located, checker);
    }
    json_decref(overdue);
}

struct sb_silence_checker *sb_silence_checker_new(struct sb_api *api)
{
    struct sb_silence_checker *checker = SB_NEW(struct sb_silence_checker);

    checker->api = api;
    checker->timer = sb_timer_new(api->setup.loop, check, checker);
    return checker;
}

void sb_silence_checker_start(struct sb_silence_checker *checker)
{
    sb_timer_set(checker->timer, SB_SECOND);
}

void sb_silence_checker_free(struct sb_silence_checker *checker)
{
    sb_timer_free(checker->timer);
    json_decref(checker->overdue);
    free(checker);
}
