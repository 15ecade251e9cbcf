/* settings_reader.h - reads a node's settings from its flags and its YAML file.
 *
 * A flag wins over the file. Every mistake that can be found is reported, not only the first.
 */
#ifndef SB_NODE_SETTINGS_READER_H
#define SB_NODE_SETTINGS_READER_H

#include "node/settings.h"

enum sb_settings_result {
    SB_SETTINGS_OK,
    SB_SETTINGS_HELP, /* --help was given. */
    SB_SETTINGS_BAD_FLAGS,
    SB_SETTINGS_BAD_FILE
};

/* Adds a message to *errors for each mistake. *out must be freed whatever the result. */
enum sb_settings_result sb_settings_read(int argc, char **argv, struct sb_settings *out,
                                         struct sb_strings *errors);

#endif
