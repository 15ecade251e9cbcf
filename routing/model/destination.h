/* destination.h - whether a subscription's URL, format, headers and options make sense together. */
#ifndef SB_ROUTING_MODEL_DESTINATION_H
#define SB_ROUTING_MODEL_DESTINATION_H

#include "routing/model/options.h"

/* The format for a subscription whose URL or template has changed, when none was asked for. */
enum sb_format_kind sb_destination_format(const struct sb_subscription *subscription);

/* Never SB_USUAL_COMPRESSION. */
enum sb_compression sb_destination_compression(const struct sb_subscription *subscription);

enum sb_status sb_destination_check(const struct sb_subscription *subscription,
                                    struct sb_error *err);

bool sb_pem_has_certificate(const char *pem);

/* Refuses any of the named options whose value cannot mean what it seems to. Those that are stored
 * are not judged. */
enum sb_status sb_destination_check_new_options(const struct sb_options *options,
                                                const struct sb_strings *names,
                                                struct sb_error *err);

#endif
