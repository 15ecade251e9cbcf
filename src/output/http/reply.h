/* reply.h - turns the reply to a POST into a result. This is the only place that knows what each
 * HTTP status means for delivery. The manual's page on delivery has the table. No I/O. */
#ifndef SB_OUTPUT_HTTP_REPLY_H
#define SB_OUTPUT_HTTP_REPLY_H

#include "net/client/http_client.h"
#include "output/result.h"

/* For a POST of `count` events. The result's code is the HTTP status, or 0 if no reply came. The
 * caller frees the result. */
void sb_http_read_reply(const struct sb_reply *reply, const struct sb_subscription *from,
                        size_t count, struct sb_result *result);

/* Sets `blame` and `timed_out` from the code, or with none from how far the request got. */
void sb_http_set_blame(struct sb_result *result, bool was_sent);

/* Whether the status alone says that the receiver cannot accept events now. */
bool sb_http_status_means_retry(unsigned status);

#endif
