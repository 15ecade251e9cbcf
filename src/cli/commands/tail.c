/* tail.c - signalbox tail: prints events until a signal comes, or nobody reads them any more. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    stopping = 1;
}

/* Without SA_RESTART, so that a wait ends at once. A second signal ends the process. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void write_event(struct sb_buf *out, const struct sb__Event *event, bool json)
{
    if (json) {
        sb_json_printable(out, sb_view_bytes(&event->CloudEvent));
    } else {
        sb_text_printable(out, sb_bytes_of(event->Time));
        sb_buf_putc(out, ' ');
        sb_text_printable(out, sb_bytes_of(event->Path));
        sb_buf_putc(out, ' ');
        sb_text_printable(out, sb_view_bytes(&event->Payload));
    }
    sb_buf_putc(out, '\n');
}

static enum sb_status print_events(const struct sb__ReadTailResult *result, bool json,
                                   struct sb_error *err)
{
    enum sb_status status = SB_OK;
    struct sb_buf lines = {0};

    for (int i = 0; i < result->__sizeEvent; i++)
        write_event(&lines, &result->Event[i], json);
    if (fwrite(sb_buf_text(&lines), 1, lines.len, stdout) != lines.len || fflush(stdout) != 0) {
        if (errno == EPIPE) /* As after `| head`, which is no failure. */
            stopping = 1;
        status = sb_fail(err, SB_IO, "cannot write to standard output: %m");
        clearerr(stdout);
    }
    sb_buf_free(&lines);
    return status;
}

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
        SB_TRY(print_events(result, json, err));
    }
}

/* A tail takes the same filters as a subscription. */
static struct sb_flag filter_flag(const char *name)
{
    return sb_field_flag(sb_field_named(sb_fields_of(SB_SUBSCRIPTION), name));
}

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    const struct sb_flag where = filter_flag("where"), xpath = filter_flag("xpath");

    sb_flags_add(flags, &where);
    sb_flags_add(flags, &xpath);
}

static enum sb_status open_and_follow(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb_flag where = filter_flag("where"), xpath = filter_flag("xpath");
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

    sb_client_cancel_on(invocation->client, &stopping);
    enum sb_status status = follow(invocation, tail, err);
    sb_client_cancel_on(invocation->client, NULL);
    if (!stopping)
        return status;

    /* If this fails, the tail still ends with its lease. */
    sb_client_call(invocation->client, &sb_CloseTail, &(struct sb__CloseTailRequest){tail},
                   &ignored);
    return SB_OK;
}

static enum sb_status tail_events(struct sb_invocation *invocation, struct sb_error *err)
{
    catch_signals();
    while (open_and_follow(invocation, err) != SB_OK) {
        if (stopping || !sb_client_has_successor(invocation->client))
            return err->status;
        sb_print_remark("signalbox",
                        "another process has taken over; what came meanwhile is not shown");
    }
    return SB_OK;
}

const struct sb_command sb_tail_commands[] = {
    {"tail", NULL, "EXPRESSION", "print events as they arrive", tail_events, .add_flags = add_flags,
     .note = SB_EXPRESSIONS_NOTE "\n" SB_CONDITIONS_NOTE},
    {0}};
