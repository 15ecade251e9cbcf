/* renewal_status.h - how a node that joined with a join token is faring with the renewal of its
 * token and its certificate, for status and the metrics.
 */
#ifndef SB_API_RENEWAL_STATUS_H
#define SB_API_RENEWAL_STATUS_H

#include <stdint.h>

#include "base/error.h"

struct sb_renewal_status {
    int64_t renewed_at, due_at; /* Wall times. */
    struct sb_error error;      /* Of the last attempt. */
};

#endif
