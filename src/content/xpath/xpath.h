/* xpath.h - XPath 1.0 as a test, in time proportional to the document times the expression.
 *
 * libxml2's evaluator is quadratic on paths as plain as a//b. What cannot be done in linear time is
 * refused when it is compiled. Names match in any namespace. A compiled XPath is immutable, so any
 * thread may use it. docs/reference/conditions.md gives the subset.
 */
#ifndef SB_CONTENT_XPATH_XPATH_H
#define SB_CONTENT_XPATH_XPATH_H

#include <stdbool.h>

#include "content/xml/flat_tree.h"

struct sb_xpath;

/* The caller owns *out. On failure it is NULL, and *offset is the byte where the mistake is. */
enum sb_status sb_xpath_compile(const char *text, struct sb_xpath **out, size_t *offset,
                                struct sb_error *err);
void sb_xpath_free(struct sb_xpath *xpath); /* Accepts NULL. */

/* About how many passes it makes over a document. */
size_t sb_xpath_cost(const struct sb_xpath *xpath);

/* Its value as a boolean, with the root as the context. */
bool sb_xpath_holds(const struct sb_xpath *xpath, const struct sb_flat_tree *flat_tree);

#endif
