/* secrets.h - keeps a subscription's secrets out of the words of a receiver, which may repeat
 * what it was sent. */
#ifndef SB_OUTPUT_SECRETS_H
#define SB_OUTPUT_SECRETS_H

#include "base/url_secrets.h"
#include "routing/model/entity.h"

/* Appends the text with "***" for each secret, also one that is escaped or cut short, until
 * `most` bytes are added. */
void sb_secrets_mask(struct sb_buf *out, const struct sb_subscription *of, struct sb_bytes text,
                     size_t most);

#endif
