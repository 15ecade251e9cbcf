/* common.h - the flags, help texts and steps that several files of commands share. */
#ifndef SB_CLI_COMMON_H
#define SB_CLI_COMMON_H

#include "base/clock.h"
#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "files/read/guess.h"

#define SB_EXPRESSIONS_NOTE                                                                        \
    "Expressions: auth/ssh is that path alone, auth//. the topic and all below it, auth/* one\n"   \
    "level, a|b either, and *//. everything. Put them in quotes."

#define SB_CONDITIONS_NOTE                                                                         \
    "Conditions: path = auth/ssh//. ; publisher = sensor ; severity at-least warning ;\n"          \
    "json.alert.score >= 7 ; text ~ \"[Ff]ailed password\". Join them with and, or and not."

#define SB_SINCE_HELP "where to start: 2h for two hours ago, 2026-01-31T08:00Z, or a local time"

#define SB_NO_FLAG_GIVEN "nothing to change: give at least one flag"

extern const struct sb_flag sb_type_flag, sb_priority_flag;                     /* Of events. */
extern const struct sb_flag sb_expires_flag, sb_overlap_flag, sb_previous_flag; /* Of tokens. */
extern const struct sb_flag sb_discard_flag;

extern const struct sb_column sb_rule_status_columns[];

/* A switch, as a request's optional boolean. NULL unless it is given, since an older node may
 * refuse the element. */
enum xsd__boolean *sb_flag_boolean(const struct sb_invocation *invocation,
                                   const struct sb_flag *flag);

/* A flag's time, as a request's element, which may point into `text`. NULL unless it is given. A
 * local time is the one here, and "2h" is two hours by the node's own clock. */
enum sb_status sb_flag_moment(const struct sb_invocation *invocation, const struct sb_flag *flag,
                              char text[SB_TIME_TEXT], char **element, struct sb_error *err);

/* SB_INPUT_UNKNOWN unless --type is given. */
enum sb_input_type sb_flag_input_type(const struct sb_invocation *invocation);

/* Deletes the operand by an operation that takes an sb__DeleteRequest, and says so. */
enum sb_status sb_delete_operand(struct sb_invocation *invocation,
                                 const struct sb_signature *operation, struct sb_error *err);

#endif
