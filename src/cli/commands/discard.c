#include "cli/commands/discard.h"

#include "cli/framework/print.h"

enum xsd__boolean *sb_flag_discard(const struct sb_invocation *invocation)
{
    static enum xsd__boolean yes = xsd__boolean__true_;

    return invocation->flags[SB_FLAG_DISCARD].given ? &yes : NULL;
}

enum sb_status sb_delete_operand(struct sb_invocation *invocation,
                                 const struct sb_signature *operation, struct sb_error *err)
{
    struct sb__DeleteRequest request = {.Name = invocation->operands[0],
                                        .Discard = sb_flag_discard(invocation)};

    if (!sb_client_call(invocation->client, operation, &request, err))
        return err->status;
    return sb_print_deleted(invocation);
}
