/* value_file.h - reads the value of a field or an option from the file that a flag names.
 *
 * An empty file is an error, so that a secret is never removed by mistake. No error quotes a file.
 */
#ifndef SB_CLI_COMMANDS_VALUE_FILE_H
#define SB_CLI_COMMANDS_VALUE_FILE_H

#include <jansson.h>

#include "cli/framework/flag.h"

enum sb_value_format {
    SB_VALUE_TEXT,
    SB_VALUE_LINE, /* One line, such as a password. Only the line end is removed. */
    SB_VALUE_XML,  /* It may declare its encoding. */
    SB_VALUE_URL   /* On the command line, @FILE may stand for it. */
};

/* Fills the empty `out` with the file's text, as UTF-8. An error may name the flag. */
enum sb_status sb_value_file_read(const char *file, enum sb_value_format format,
                                  const struct sb_flag *flag, struct sb_buf *out,
                                  struct sb_error *err);

/* Sets *out to a JSON string: the file's text if `written` names a file, and otherwise `written`.
 */
enum sb_status sb_value_read(const char *written, enum sb_value_format format,
                             const struct sb_flag *flag, json_t **out, struct sb_error *err);

#endif
