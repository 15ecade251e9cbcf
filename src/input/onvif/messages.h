/* messages.h - finds the NotificationMessages in a producer's document, and turns them into events.
 * It does no I/O.
 *
 * Each message is found by its tags and parsed alone, so a mistake in one does not affect the
 * others. A malformed message becomes a text event, with its bytes unchanged. A message that can
 * never be stored is found by halving the batch, and only it is dropped.
 */
#ifndef SB_INPUT_ONVIF_MESSAGES_H
#define SB_INPUT_ONVIF_MESSAGES_H

#include "input/source/source.h"

/* Zeroed is none. */
struct sb_messages {
    struct sb_buf document;
    struct sb_bytes *items;
    size_t count;
    struct sb_buf scope; /* The namespace declarations around them. */

    /* If the document could not be converted as a whole, each message is converted by these. */
    bool unconverted;
    struct sb_media_type type;
    struct sb_bytes declaration;

    size_t next, batch_size; /* The first that is not stored, and how many to try at once. */
    struct sb_source_counts counts;
};

/* Copies the document, and appends to `rest`, if that is not NULL, all that is not in a message. */
void sb_messages_find(struct sb_messages *messages, struct sb_bytes document,
                      const struct sb_media_type *type, struct sb_buf *rest);
void sb_messages_free(struct sb_messages *messages); /* Leaves it zeroed. */

/* Whether any is neither stored nor dropped. */
bool sb_messages_remain(const struct sb_messages *messages);

/* A new publish with the next of those, beneath the path. It is empty, with the reason in err, if
 * the first is too large. */
struct sb_publish *sb_messages_publish(struct sb_messages *messages, const char *path,
                                       struct sb_error *err);

/* Takes the result of that publish. Returns false if it must be retried later. */
bool sb_messages_take_result(struct sb_messages *messages, const struct sb_error *result);

/* Drops all that remain. */
void sb_messages_drop(struct sb_messages *messages, const struct sb_error *why);

#endif
