/* scanner.h - a cursor over a condition, an XPath or a pattern, which remembers where a mistake is.
 *
 * People paste these from documents, so a byte-order mark is white space, and a typographic quote
 * or a no-break space is never part of a word, and is named when it is the mistake.
 */
#ifndef SB_CONTENT_SCANNER_H
#define SB_CONTENT_SCANNER_H

#include <stdbool.h>

#include "base/buf.h"

struct sb_scanner {
    const char *at; /* In text that ends with NUL. After a failure, at the mistake. */
    struct sb_error *err;
    unsigned depth;
};

/* Fills err, moves the cursor to the mistake, and yields SB_INVALID. */
#define sb_scanner_fail(scanner, where, ...)                                                       \
    ((scanner)->at = (where), sb_fail((scanner)->err, SB_INVALID, __VA_ARGS__))

/* Fails at the cursor, for lack of `what`. */
#define sb_scanner_lacks(scanner, what) (sb_scanner_explain(scanner, what), SB_INVALID)
void sb_scanner_explain(struct sb_scanner *scanner, const char *what);

/* Puts `bad WHAT at character N ("...")` before the error. text is all that the user wrote. */
void sb_scanner_locate(const struct sb_scanner *scanner, const char *what, const char *text);

/* Refuses what is left if it is too long, or is not UTF-8. */
enum sb_status sb_scanner_check(struct sb_scanner *scanner);

/* Counts a level of nesting that the last byte opened. The caller takes it off depth again. */
enum sb_status sb_scanner_descend(struct sb_scanner *scanner);

/* Skips white space, and returns the cursor. */
const char *sb_scanner_skip(struct sb_scanner *scanner);

/* Skips white space, and takes mark if it comes next. */
bool sb_scanner_take(struct sb_scanner *scanner, const char *mark);

/* The letters, digits, characters beyond ASCII and `others` that start text. */
struct sb_bytes sb_scanner_word(const char *text, const char *others);

struct sb_bytes sb_scanner_trim(const char *text);

unsigned sb_line_ends(const char *from, const char *to);

#endif
