/* tail.c - signalbox tail: prints events until a signal comes, or nobody reads them any more. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/event_lines.h"
#include "cli/framework/print.h"

/* Returns only on failure. */
static enum sb_status follow(struct sb_invocation *invocation, char *tail, struct sb_error *err)
{
    bool json = sb_flag_given(invocation, &sb_json_flag);
    enum xsd__boolean cloudevents = json ? xsd__boolean__true_ : xsd__boolean__false_;
    const struct sb__ReadTailRequest request = {.Tail = tail, .CloudEvents = &cloudevents};

    for (int64_t reported = 0;;) {
        const struct sb__ReadTailResult *result =
            sb_client_call(invocation->client, &sb_ReadTail, &request, err);

        if (!result)
            return err->status;
        if (result->Dropped > reported) {
            int64_t lost = result->Dropped - reported;

            sb_print_remark("signalbox", "%" PRId64 " event%s dropped: the tail fell behind", lost,
                            sb_plural(lost));
            reported = result->Dropped;
        }
        SB_TRY(sb_event_lines_print(result->Event, result->__sizeEvent,
                                    json ? SB_LINE_AS_JSON : SB_LINE_WITH_TIME, err));
    }
}

static enum sb_status open_and_follow(struct sb_invocation *invocation,
                                      const volatile sig_atomic_t *stopping, struct sb_error *err)
{
    const struct sb_flag where = sb_filter_flag("where"), xpath = sb_filter_flag("xpath");
    const struct sb__OpenTailRequest request = {invocation->operands[0],
                                                sb_flag_text(invocation, &where),
                                                sb_flag_text(invocation, &xpath)};
    struct sb_buf banner = {0};
    struct sb_error ignored;
    char tail[SB_NAME_MAX + 1];

    const struct sb__OpenTailResult *opened =
        sb_client_call(invocation->client, &sb_OpenTail, &request, err);
    if (!opened)
        return err->status;
    sb_text_copy(tail, sizeof tail, sb_bytes_of(opened->Tail));
    sb_text_printable(&banner, sb_bytes_of(request.Expression));
    fprintf(stderr, "tailing %s\n", sb_buf_text(&banner));
    sb_buf_free(&banner);

    sb_client_cancel_on(invocation->client, stopping);
    enum sb_status status = follow(invocation, tail, err);
    sb_client_cancel_on(invocation->client, NULL);
    if (!*stopping)
        return status;

    /* If this fails, the tail still ends with its lease. */
    sb_client_call(invocation->client, &sb_CloseTail, &(struct sb__CloseTailRequest){tail},
                   &ignored);
    return SB_OK;
}

static enum sb_status tail_events(struct sb_invocation *invocation, struct sb_error *err)
{
    const volatile sig_atomic_t *stopping = sb_event_lines_catch_signals();

    while (open_and_follow(invocation, stopping, err) != SB_OK) {
        if (*stopping || !sb_client_has_successor(invocation->client))
            return err->status;
        sb_print_remark("signalbox",
                        "another process has taken over; what came meanwhile is not shown");
    }
    return SB_OK;
}

const struct sb_command sb_tail_commands[] = {
    {"tail", NULL, "EXPRESSION", "print events as they arrive", tail_events,
     .add_flags = sb_add_filter_flags, .note = SB_EXPRESSIONS_NOTE "\n" SB_CONDITIONS_NOTE},
    {0}};
