#include "tree/scout.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "net/poster.h"
#include "wire/routing.h"

#define ROUND (2 * SB_SECOND)

struct outpost {
    struct sb_scout *scout;
    const char *url;
    bool asked; /* And has not answered yet. */
};

struct sb_scout {
    struct sb_scout_setup setup;
    struct sb_poster *poster;
    struct sb_timer *timer;
    struct outpost *outposts, *present;
    int64_t generation; /* The present one's, or -1 while it is in doubt. */
};

static void on_answer(void *arg, const struct sb_reply *reply)
{
    struct outpost *outpost = arg;
    struct sb_scout *scout = outpost->scout;
    int64_t generation = sb_generation_read(reply->status, reply->body);

    outpost->asked = false;
    if (generation <= scout->generation)
        return;
    scout->generation = generation;
    if (outpost == scout->present)
        return;
    scout->present = outpost;
    scout->setup.moved(scout->setup.arg, outpost->url);
}

static void ask(struct outpost *outpost)
{
    const struct sb_scout *scout = outpost->scout;
    struct sb_buf url = {0};

    outpost->asked = true;
    sb_buf_printf(&url, "%s" SB_GENERATION_PATH, outpost->url);
    sb_poster_send(scout->poster, &(struct sb_post){.url = sb_buf_text(&url),
                                                    .body = sb_bytes_of(""),
                                                    .done = on_answer,
                                                    .arg = outpost,
                                                    .dial = *scout->setup.dial,
                                                    .get = true});
    sb_buf_free(&url);
}

static void ask_round(void *arg)
{
    struct sb_scout *scout = arg;

    for (struct outpost *at = scout->outposts; at < scout->outposts + scout->setup.urls->count;
         at++)
        if (!at->asked && (at != scout->present || scout->generation < 0))
            ask(at);
    sb_timer_set(scout->timer, scout->generation < 0 ? ROUND / 4 : ROUND);
}

struct sb_scout *sb_scout_new(const struct sb_scout_setup *setup)
{
    struct sb_scout *scout = SB_NEW(struct sb_scout);

    scout->setup = *setup;
    scout->poster = sb_poster_new(setup->loop);
    scout->timer = sb_timer_new(setup->loop, ask_round, scout);
    scout->present = scout->outposts = sb_calloc(setup->urls->count, sizeof *scout->outposts);
    scout->generation = -1;
    for (size_t i = 0; i < setup->urls->count; i++)
        scout->outposts[i] = (struct outpost){scout, .url = setup->urls->items[i]};
    return scout;
}

void sb_scout_start(struct sb_scout *scout)
{
    if (scout->setup.urls->count > 1)
        sb_timer_set(scout->timer, 0);
}

void sb_scout_doubt(struct sb_scout *scout)
{
    scout->generation = -1;
}

void sb_scout_stop(struct sb_scout *scout)
{
    sb_timer_cancel(scout->timer);
    sb_poster_abort(scout->poster, "the node is stopping");
}

void sb_scout_free(struct sb_scout *scout)
{
    sb_poster_free(scout->poster);
    sb_timer_free(scout->timer);
    free(scout->outposts);
    free(scout);
}
