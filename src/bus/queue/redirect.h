/* redirect.h - sends events by another link, because a node has changed its parent.
 *
 * For each home that a topic's events are sent toward, a channel remembers which link leads there.
 * When that changes, the old link may not have sent some of the home's events, or may have sent
 * them to a node that is now lost. That part of the log becomes a redirect. The new link gets an
 * extra reader for it (redirect_reader.h), so a redirect takes no space.
 *
 * A redirect first waits a moment for the old link's custody to be confirmed, so that a planned
 * change repeats little. It lasts until the new link's other end has confirmed its events. The
 * links and the redirects are stored as cursors of the log. So a change that came while the tier
 * was unavailable, or just before a crash, is found when the log is opened.
 *
 * Only the bus's thread uses this module.
 */
#ifndef SB_BUS_REDIRECT_H
#define SB_BUS_REDIRECT_H

#include "base/map.h"
#include "bus/queue/stored_value.h"
#include "routing/model/entity.h"

/* The events that a redirect has yet to send. Those that came in by the link that then led to the
 * home are left out, since the nodes that way answer for them. A link that is not known is 0. */
struct sb_redirect_range {
    uint64_t from, to;
    uint64_t old_link;
    uint64_t old_link_from, older_link; /* Before this event, that link led to the home. */
};

enum { SB_REDIRECT_STORED_VALUES = 8 };

/* One home, in one channel. */
struct sb_redirect {
    char home[SB_NAME_MAX + 1];
    uint64_t link; /* That leads there. 0 if no subscription is delivered there any more. */
    struct sb_redirect_range unsent;
    uint64_t unconfirmed_from; /* The redirect is over when this reaches the range's end. */
    uint64_t stream;           /* Of the reader that sends it. 0 while it waits for one. */

    uint64_t turned_from;    /* The old link, only while the route is being followed. */
    uint64_t old_link_until; /* The old link had sent the events before this. */
    int64_t waits_until;     /* Steady time. */

    /* What had been sent when the link's custody counted so many deliveries. */
    struct {
        uint64_t from, deliveries;
    } checkpoint;

    struct sb_stored_value stored[SB_REDIRECT_STORED_VALUES];
};

/* A channel's own part. Zeroed is ready. */
struct sb_redirects {
    struct sb_map by_home;
    bool is_loaded;
    bool any; /* Some redirect may not be over. */
};

static inline bool sb_redirect_has_unsent(const struct sb_redirect *redirect)
{
    return redirect->unsent.from < redirect->unsent.to;
}

/* Call when the channel has been opened, and when its topic has a new route, while the links of the
 * old route still read it. */
void sb_redirects_follow_route(struct sb_channel *channel);

/* Notes how far the readers have come, stores that, and ends the redirects that are over. */
void sb_redirects_store(struct sb_channel *channel);
void sb_redirects_store_again(struct sb_channel *channel); /* After its tier was recovered. */
void sb_redirects_free(struct sb_channel *channel);

/* What custody.h learns about a link */

/* Its other end has passed on all that its main reader sent before `until`. That was in the first
 * `confirmed` of its `deliveries` so far. */
void sb_redirects_note_confirmed(struct sb_channel *channel, uint64_t link, uint64_t until,
                                 uint64_t confirmed, uint64_t deliveries);

/* Its other end has lost what it had not confirmed. It has no delivery in flight. */
void sb_redirects_note_lost(struct sb_channel *channel, uint64_t link);

/* Nothing that it has sent need be kept. */
void sb_redirects_release(struct sb_channel *channel, uint64_t link);

/* Gives up its unconfirmed events that the log no longer has, and returns their number. */
uint64_t sb_redirects_note_trim(struct sb_channel *channel, uint64_t link);

/* What the log must keep */

uint64_t sb_redirects_count_unconfirmed(const struct sb_channel *channel, uint64_t link);

/* These return UINT64_MAX if there is no such event. */
uint64_t sb_redirects_first_unsent(const struct sb_channel *channel, bool blocking_only);
uint64_t sb_redirects_first_unconfirmed(const struct sb_channel *channel);

#endif
