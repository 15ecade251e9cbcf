/* A child's poll in its envelope, with the reports and the summaries of health that it carries. A
 * summary that is accepted says the same when it is passed on to the next parent. */
#include "fuzz.h"
#include "tree/health_message.h"
#include "tree/messages.h"
#include "wire/envelope.h"

static void check_summary(struct sb_codec *codec, const struct rt__NodeHealth *message)
{
    struct sb_node_health health = sb_node_health_read(message);
    struct rt__NodeHealth written = sb_node_health_write(codec, &health);
    struct sb_node_health again = sb_node_health_read(&written);

    SB_ASSERT(health.self.problems.count <= SB_NODE_PROBLEMS_MAX &&
              health.link.problems.count <= SB_NODE_PROBLEMS_MAX);
    SB_ASSERT(sb_node_health_compare(&health, &again) <= SB_CHANGED_WORDING);
    sb_node_health_free(&again);
    sb_node_health_free(&health);
}

static void check_poll(struct sb_codec *codec, const struct rt__PollRequest *request)
{
    struct sb_poll poll = {0};
    struct sb_error err;
    enum sb_status status = sb_poll_read(request, &poll, &err);

    if (status != SB_OK)
        check_refusal(status, &err);
    for (int i = 0; i < request->__sizeHealth; i++)
        check_summary(codec, &request->Health[i]);
    sb_poll_free(&poll);
}

void fuzz_poll(struct sb_bytes input)
{
    struct sb_codec *codec = sb_codec_new();
    struct sb_envelope envelope = {0};
    struct sb_buf body = {0};
    struct sb_error err;
    void *request = NULL;

    if (sb_envelope_read(input, NULL, &envelope, &body, &err) == SB_OK &&
        sb_codec_decode(codec, &sb_Poll.request, sb_buf_bytes(&body), &request, &err) == SB_OK)
        check_poll(codec, request);
    sb_buf_free(&body);
    sb_codec_free(codec);
}
