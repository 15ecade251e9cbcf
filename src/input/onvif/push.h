/* push.h - stores a pushed Notify message by message, after it was refused as a whole.
 *
 * A camera does not send a Notify again, so refusing it for one bad message would lose the others.
 */
#ifndef SB_INPUT_ONVIF_PUSH_H
#define SB_INPUT_ONVIF_PUSH_H

#include "input/source/source.h"

/* The `salvage` function of the descriptor. Returns false, having done nothing, if the body holds
 * no message. */
bool sb_push_store(const struct sb_http_publish *request, sb_source_salvaged *done, void *arg);

#endif
