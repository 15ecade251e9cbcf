/* console.h - serves the files of the management console, which are built into the program.
 *
 * They hold no secret, so anyone may have them. The console then signs in to platform services like
 * any other application.
 */
#ifndef SB_NODE_CONSOLE_H
#define SB_NODE_CONSOLE_H

#include "net/http/exchange.h"

/* Answers with the file of that name in src/console, with descriptions.json, or with 404. */
void sb_console_serve(struct sb_exchange *exchange, const char *name);

#endif
