/* auth_state.h - whether a request that is still arriving is a stranger's, told without waiting.
 *
 * It decides only how much of the node's space the request may use. Signing in comes later.
 */
#ifndef SB_INPUT_HTTP_AUTH_STATE_H
#define SB_INPUT_HTTP_AUTH_STATE_H

#include "net/http/server.h"
#include "routing/model/table.h"

/* On the exchange's loop. A token that the table lacks is a stranger's, until it has been used. */
enum sb_auth_state sb_auth_state_of(struct sb_table *table, const struct sb_exchange *exchange,
                                    struct sb_bytes start_of_body);

#endif
