/* discard.h - what the commands that take --discard share. */
#ifndef SB_CLI_COMMANDS_DISCARD_H
#define SB_CLI_COMMANDS_DISCARD_H

#include "cli/client/client.h"

/* For a request's Discard. NULL unless the flag is given, since an older node refuses it. */
enum xsd__boolean *sb_flag_discard(const struct sb_invocation *invocation);

/* Deletes the operand by an operation that takes an sb__DeleteRequest, and says so. */
enum sb_status sb_delete_operand(struct sb_invocation *invocation,
                                 const struct sb_signature *operation, struct sb_error *err);

#endif
