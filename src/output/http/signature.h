/* signature.h - signs a POST as the Standard Webhooks specification describes. */
#ifndef SB_OUTPUT_HTTP_SIGNATURE_H
#define SB_OUTPUT_HTTP_SIGNATURE_H

#include "output/format/encode.h"

/* Adds the webhook- headers, before the body is compressed. The keys are in base64. There is a
 * signature for each, so that the receiver can change keys when it likes. */
void sb_webhook_sign(struct sb_encoded_request *encoded, const struct sb_strings *keys,
                     const struct sb_event *events);

#endif
