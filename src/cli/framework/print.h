/* print.h - prints a command's result, as JSON for scripts or as text for people.
 *
 * Both come from the same JSON value. Control characters are escaped, so no text from a node or an
 * event can control the terminal.
 */
#ifndef SB_CLI_FRAMEWORK_PRINT_H
#define SB_CLI_FRAMEWORK_PRINT_H

#include <jansson.h>

#include "cli/framework/invocation.h"

enum sb_column_style {
    SB_AS_IS,
    SB_AS_SIZE,
    SB_AS_SIZE_LIMIT,
    SB_AS_DURATION,
    SB_AS_ELAPSED,
    SB_AS_EXCERPT
};

/* A column of a table, or a line of a single object. A list ends with one that has no title. */
struct sb_column {
    const char *title;
    const char *key; /* May go down through objects: "status.queued". */
    enum sb_column_style style;
};

/* "label: text", on standard error. For a NULL label, the text alone. */
void sb_print_remark(const char *label, const char *format, ...) SB_PRINTF(2, 3);

/* An array of objects as columns, under their titles. */
void sb_print_table(const json_t *rows, const struct sb_column *columns);

/* The same after a blank line, unless there are no rows. */
void sb_print_section(const json_t *rows, const struct sb_column *columns);

/* The same for the first 20 rows, followed by a count of the rest. */
void sb_print_short_section(const json_t *rows, const struct sb_column *columns);

/* These take over value, and print it if --json was given. Otherwise the first prints an array as a
 * table or an object as a line for each column, and the second prints a line instead. They return
 * SB_OK. */
enum sb_status sb_print_result(const struct sb_invocation *invocation, json_t *value,
                               const struct sb_column *columns);
enum sb_status sb_print_line(const struct sb_invocation *invocation, json_t *value,
                             const char *format, ...) SB_PRINTF(3, 4);

/* Says that the command has deleted what its operand names. */
enum sb_status sb_print_deleted(const struct sb_invocation *invocation);

/* Appends JSON with the control characters escaped that it lets a string hold as they are. */
void sb_json_printable(struct sb_buf *out, struct sb_bytes json);

/* "s", unless count is 1. */
const char *sb_plural(int64_t count);

#endif
