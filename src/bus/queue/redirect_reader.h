/* redirect_reader.h - gives a link an extra reader, which sends the redirects of redirect.h.
 *
 * A link has one such reader at a time in a channel. It serves the redirects that were due when it
 * began, and those that come later wait for the next. Each reader has a stream of its own, so the
 * other end can recognise a repeat by its mark, even after a restart.
 *
 * The reader sends each event as a copy that only the named homes take, even if the original came
 * in by the same link. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_REDIRECT_READER_H
#define SB_BUS_REDIRECT_READER_H

#include "bus/queue/redirect.h"

struct sb_reader;

/* The subscriptions that one delivery serves. Those of one home are next to each other. */
struct sb_redirect_targets {
    struct sb_redirect_target {
        const struct sb_entity *subscription; /* Borrowed from the topic's current route. */
        struct sb_redirect_range range;
    } * items;
    size_t count;
};

/* Removes the readers that are done, and starts those that are due. */
void sb_redirect_readers_maintain(struct sb_channel *channel);

bool sb_redirect_reader_serves(const struct sb_reader *reader, const char *home);
struct sb_redirect_targets sb_redirect_reader_targets(const struct sb_reader *reader);

/* The most that the names of homes add to one of its copies. */
size_t sb_redirect_reader_names_bytes(const struct sb_reader *reader);

/* For any reader of a link: it must not send for now. */
bool sb_redirect_reader_delays(const struct sb_reader *reader);

#endif
