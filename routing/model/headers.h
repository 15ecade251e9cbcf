/* headers.h - checks the HTTP headers that a user asks a subscription or a service to add to its
 * requests. */
#ifndef SB_ROUTING_MODEL_HEADERS_H
#define SB_ROUTING_MODEL_HEADERS_H

#include "routing/model/entity.h"

/* Whether its value is SB_MASK. */
bool sb_header_is_masked(const char *line);

/* Replaces *headers with the wanted ones, each checked and written as "Name: value". One that is
 * masked keeps the value that it has in *headers. */
enum sb_status sb_headers_set(struct sb_strings *headers, const struct sb_strings *wanted,
                              struct sb_error *err);

/* SB_INVALID unless a service may relay a header of this name. */
enum sb_status sb_header_check_passable(const char *name, struct sb_error *err);

#endif
