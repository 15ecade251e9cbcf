/* mixer.h - delivers for the subscriptions that have `mix-topics`.
 *
 * The bus grants those many small parcels at once. They wait here, in a line for each subscription
 * and priority, until one of its places is free, and then leave together. All of a subscription's
 * parcels must come to one mixer, and all calls are on its loop.
 */
#ifndef SB_MIXER_H
#define SB_MIXER_H

#include "bus/outlet.h"
#include "delivery/transports.h"

struct sb_mixer;

struct sb_mixer *sb_mixer_new(struct sb_loop *loop, struct sb_transports *transports);
void sb_mixer_take(struct sb_mixer *mixer, struct sb_parcel *parcel);
void sb_mixer_free(struct sb_mixer *mixer); /* With no parcel left, and its loop stopped. */

#endif
