/* request.h - serves one request from a Windows machine, from its arrival to its answer.
 *
 * The connection's loop reads the message, stores its events and answers. In between, the control
 * loop, which owns the sources, says what the machine may do and moves its bookmark. A batch is
 * acknowledged only once it is stored. Any other answer makes the machine send it again.
 */
#ifndef SB_INPUT_WEF_REQUEST_H
#define SB_INPUT_WEF_REQUEST_H

#include "net/http/exchange.h"

/* The `handle` of a struct sb_wef_listener. */
void sb_wef_handle(void *listener, struct sb_exchange *exchange);

#endif
