/* push.h - a producer's Notify that was refused as a whole, stored message by message.
 *
 * A camera does not send a Notify again, so refusing it for one message would lose the others.
 */
#ifndef SB_INPUT_ONVIF_PUSH_H
#define SB_INPUT_ONVIF_PUSH_H

#include "input/http/publish.h"
#include "input/onvif/messages.h"

/* Called on the exchange's loop, just before the answer. */
typedef void sb_push_done(void *arg, const struct sb_message_counts *counts,
                          const struct sb_error *result);

/* On the exchange's loop. False if the body holds no message, and nothing has been done. */
bool sb_push_store(const struct sb_http_input *ingest, struct sb_exchange *exchange,
                   const struct sb_publisher *publisher, const char *path, sb_push_done *done,
                   void *arg);

#endif
