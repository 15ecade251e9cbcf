/* configuration.h - reads a YAML configuration, with the files that it names, into a request. */
#ifndef SB_CLI_COMMANDS_CONFIGURATION_H
#define SB_CLI_COMMANDS_CONFIGURATION_H

#include "base/error.h"
#include "wire/platform.h"

/* Takes a file, a folder, or "-" for standard input. Prints each mistake that it finds. The request
 * borrows the name, and must be freed even after a failure. */
enum sb_status sb_configuration_read(const char *file, struct sb__ApplyRequest *out,
                                     struct sb_error *err);
void sb_configuration_free(struct sb__ApplyRequest *request);

#endif
