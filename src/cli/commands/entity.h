/* entity.h - builds the commands for an entity, such as a topic, from its table of fields.
 *
 * Each field that a request can set becomes an operand, if the command has an operand of that name,
 * and otherwise a flag. Each field that is shown becomes a line of `show`. So a new row in
 * routing/model/entity_fields.c needs no change in the client.
 */
#ifndef SB_CLI_COMMANDS_ENTITY_H
#define SB_CLI_COMMANDS_ENTITY_H

#include "cli/framework/print.h"
#include "routing/model/field.h"

/* The flag for one field, as a command that changes an entity has it. */
struct sb_flag sb_field_flag(const struct sb_field *field);

/* A command with `if_no_change` changes an entity that exists. It has no flags for the fields that
 * are set only at creation, and none of its flags is required or has a default. */
void sb_entity_add_flags(const struct sb_command *command, const struct sb_field *fields,
                         struct sb_flags *flags);

/* The values that the operands and flags give, by the fields' names, with any files read. NULL on
 * failure. */
json_t *sb_entity_read_flags(const struct sb_invocation *invocation, const struct sb_field *fields,
                             struct sb_error *err);

/* Prints an entity's --json value, and takes it over. The fields come first, and then the `extra`
 * columns, which may be NULL. A field is left out if an extra column has its key. */
enum sb_status sb_entity_print(const struct sb_invocation *invocation,
                               const struct sb_field *fields, json_t *value,
                               const struct sb_column *extra);

/* As sb_entity_print. If the entity's home is a group, a table of the members follows. Takes over
 * both values. */
enum sb_status sb_print_with_members(const struct sb_invocation *invocation, enum sb_kind kind,
                                     json_t *value, const struct sb_column *extra, json_t *members,
                                     const struct sb_column *member_columns);

#endif
