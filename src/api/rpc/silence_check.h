/* silence_check.h - once a second, looks for this node's senders that have stopped, asks the other
 * nodes whether those have moved, and has the rest announced as silent.
 *
 * If the other nodes cannot be asked, the senders are announced all the same. Control loop only.
 */
#ifndef SB_API_RPC_SILENCE_CHECK_H
#define SB_API_RPC_SILENCE_CHECK_H

#include "api/context.h"

struct sb_silence_checker *sb_silence_checker_new(struct sb_api *api);
void sb_silence_checker_start(struct sb_silence_checker *checker);
void sb_silence_checker_free(struct sb_silence_checker *checker);

#endif
