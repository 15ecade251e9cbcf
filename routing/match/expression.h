// expression.h - WS-Topics expressions, compiled once and matched against paths.
//
//   auth/ssh     that path alone           auth//.       the topic and all below it
//   auth/*       one level                 auth//failed  at any depth
//   a|b          either                    *//.          every topic that does not start with '_'
//
// Namespace prefixes are ignored. A compiled expression is immutable, so any thread may match.
// Matching takes time in proportion to the path's segments times the expression's steps.
#ifndef SB_ROUTING_MATCH_EXPRESSION_H
#define SB_ROUTING_MATCH_EXPRESSION_H

#include <stdbool.h>

#include "base/buf.h"

struct sb_expression;

/* The caller owns *out, which is NULL on failure. */
enum sb_status sb_expression_parse(const char *text, struct sb_expression **out,
                                   struct sb_error *err);
void sb_expression_free(struct sb_expression *expression); /* Accepts NULL. */

/* Appends an expression of WS-Topics' Full dialect, less what adds nothing to it and what
 * sb_expression_parse does not read: a prefix before a leading "//", and steps that are ".". */
void sb_expression_simplify(struct sb_buf *out, const char *text);

/* As it was written, without padding. */
const char *sb_expression_text(const struct sb_expression *expression);

bool sb_expression_matches(const struct sb_expression *expression, const char *path);

/* Whether some path of the topic could match. */
bool sb_expression_covers(const struct sb_expression *expression, const char *topic);

/* Whether every node must know of it: it covers topics that it does not name, those made later
 * included, or is on a sub-channel. */
bool sb_expression_is_open(const struct sb_expression *expression);

/* The topics that it names, each once; NULL past the last. _status/auth names auth. */
const char *sb_expression_topic(const struct sb_expression *expression, unsigned index);
bool sb_expression_names(const struct sb_expression *expression, const char *topic);

/* An alternative that is a bare topic or '*', and so probably lacks its "//."; or NULL. */
const char *sb_expression_bare(const struct sb_expression *expression);

/* Whether it asks by name for what a node says of itself, as "_status/_node" does. */
bool sb_expression_names_the_node(const struct sb_expression *expression);

#endif
