#include "cli/commands/common.h"

#include "cli/framework/print.h"

const struct sb_flag sb_type_flag = {"--type", SB_FLAG_CHOICE, "how to read the input",
                                     .default_help = "from the file's name or content",
                                     .choices = sb_input_type_names};
const struct sb_flag sb_priority_flag = {"--priority",
                                         SB_FLAG_CHOICE,
                                         "the priority of the events",
                                         .default_help = "normal",
                                         .choices = sb_priority_names,
                                         .may_be_empty = true};

const struct sb_flag sb_expires_flag = {"--expires", SB_FLAG_DURATION,
                                        "how long this token and later ones last; 0 is for ever",
                                        .default_help = "as long as the last one"};
const struct sb_flag sb_overlap_flag = {"--overlap", SB_FLAG_DURATION,
                                        "how long the old token keeps working",
                                        .default_help = "it ends at once"};
const struct sb_flag sb_previous_flag = {
    "--previous", .help = "revoke only the earlier tokens, and keep the latest"};

const struct sb_flag sb_discard_flag = {"--discard",
                                        .help = "go ahead even if undelivered events are lost"};

const struct sb_column sb_rule_status_columns[] = {{"RULE", "name", SB_AS_IS},
                                                   {"TOPIC", "topic", SB_AS_IS},
                                                   {"MATCHES", "matches", SB_AS_IS},
                                                   {"FAILURES", "failures", SB_AS_IS},
                                                   {"DISCARDED", "discarded", SB_AS_IS},
                                                   {"SAVED", "bytes_saved", SB_AS_SIZE},
                                                   {0}};

enum xsd__boolean *sb_flag_boolean(const struct sb_invocation *invocation,
                                   const struct sb_flag *flag)
{
    static enum xsd__boolean yes = xsd__boolean__true_;

    return sb_flag_given(invocation, flag) ? &yes : NULL;
}

enum sb_status sb_flag_moment(const struct sb_invocation *invocation, const struct sb_flag *flag,
                              char text[SB_TIME_TEXT], char **element, struct sb_error *err)
{
    uint64_t ago = 0;
    int64_t time = 0;

    *element = sb_flag_text(invocation, flag);
    if (!*element)
        return SB_OK;
    SB_TRY(sb_moment_parse(*element, sb_wall_time(), &time, err));
    if (sb_duration_parse(*element, &ago, &(struct sb_error){0}) != SB_OK)
        *element = sb_time_format(SB_MAX(time, 0), text);
    return SB_OK;
}

enum sb_input_type sb_flag_input_type(const struct sb_invocation *invocation)
{
    const int64_t *type = sb_flag_number(invocation, &sb_type_flag);

    return type ? (enum sb_input_type) * type : SB_INPUT_UNKNOWN;
}

enum sb_status sb_delete_operand(struct sb_invocation *invocation,
                                 const struct sb_signature *operation, struct sb_error *err)
{
    struct sb__DeleteRequest request = {.Name = invocation->operands[0],
                                        .Discard = sb_flag_boolean(invocation, &sb_discard_flag)};

    if (!sb_client_call(invocation->client, operation, &request, err))
        return err->status;
    return sb_print_deleted(invocation);
}
