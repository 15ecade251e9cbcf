/* null.c - the transport for null:// URLs, which discards events. */
#include "output/transport.h"

static const struct sb_option refuse_over_option = {
    .name = "refuse-over",
    .type = SB_OPTION_SIZE,
    .placeholder = "SIZE",
    .help = "refuse any request that is larger",
    .least = SB_KIB,
    .most = SB_GIB,
    .default_number = 16 * SB_MIB,
};

static void send_request(void *instance, struct sb_outgoing_request *request)
{
    const struct sb_subscription *to = &request->subscription->subscription;

    if (request->encoded.body.len > sb_option_number(to->options, &refuse_over_option))
        sb_request_finish(request, SB_RESULT_TOO_LARGE, "it is larger than --refuse-over");
    else
        sb_request_finish(request, SB_RESULT_DELIVERED, NULL);
}

const struct sb_transport sb_null_transport = {
    .info = {.name = "null",
             .title = "the null output",
             .schemes = (const char *const[]){"null://", NULL},
             .url_help = "null:// to discard",
             .options = (const struct sb_option *const[]){&refuse_over_option, NULL},
             .capability = "output-null",
             .is_local = true},
    .send = send_request,
};
