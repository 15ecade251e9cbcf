#include "output/test_delivery.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "routing/model/options.h"

void sb_test_delivery_pack(struct sb_test_delivery *test_delivery,
                           const struct sb_entity *subscription, const char *node, const char *by,
                           struct sb_encoded_request *encoded)
{
    const char *topic = sb_expression_topic(subscription->subscription.expression, 0);
    struct sb_buf path = {0}, attributes = {0}, payload = {0};

    /* Under its own topic, so that it tries the index that real events go to. */
    sb_buf_printf(&path, "%s/test", topic ? topic : "signalbox");
    sb_attribute_add(&attributes, "test", sb_bytes_of("true"));
    sb_buf_printf(&payload, "Signalbox test of subscription %s, by %s. No action is needed.",
                  subscription->name, by);

    struct sb_event event = {.time = sb_wall_time(),
                             .priority = SB_LOW,
                             .tier = SB_TRANSIENT,
                             .type = SB_TEXT,
                             .path = sb_buf_text(&path),
                             .publisher = by,
                             .sender = "",
                             .origin = node,
                             .attributes = sb_buf_bytes(&attributes),
                             .payload = sb_buf_bytes(&payload)};
    sb_system_random.fill(&sb_system_random, event.id, sizeof event.id);
    event.id[6] = (event.id[6] & 0x0f) | 0x80; /* A UUID of version 8, as any event's is. */
    event.id[8] = (event.id[8] & 0x3f) | 0x80;
    sb_event_id_format(event.id, test_delivery->event);
    sb_encode_request(encoded, &subscription->subscription, &event, 1, SB_POST_MAX);
    sb_buf_free(&path);
    sb_buf_free(&attributes);
    sb_buf_free(&payload);
}

static void add_step(struct sb_test_delivery *test_delivery, const char *name, bool passed,
                     const char *format, ...) SB_PRINTF(4, 5);

static void add_step(struct sb_test_delivery *test_delivery, const char *name, bool passed,
                     const char *format, ...)
{
    struct sb_test_delivery_step *step = &test_delivery->steps[test_delivery->step_count++];
    va_list args;

    SB_ASSERT(test_delivery->step_count <= SB_TEST_DELIVERY_STEPS);
    step->name = name;
    step->passed = passed;
    va_start(args, format);
    vsnprintf(step->detail, sizeof step->detail, format, args);
    va_end(args);
}

static double milliseconds(int64_t from, int64_t to)
{
    return (double)SB_MAX(to - from, 0) / SB_MILLISECOND;
}

/* False if it ended there. */
static bool add_dialling(struct sb_test_delivery *test_delivery, const struct sb_subscription *to,
                         const struct sb_answer *answer)
{
    const struct sb_dial_trace *trace = &answer->trace;
    enum sb_connect_error trouble = answer->status ? SB_CONNECT_OK : trace->trouble;
    const char *whose = sb_option_text(to->options, SB_OPT_PROXY) ? "the proxy" : "the receiver";
    const char *step = "dns";

    if (trouble != SB_NO_SUCH_HOST) {
        add_step(test_delivery, step, true, "found %s in %.1f ms", whose,
                 milliseconds(0, trace->resolved));
        step = "connect";
    }
    if (trouble == SB_CONNECT_OK || trouble > SB_PROXY_REFUSED) {
        add_step(test_delivery, step, true, "reached %s at %s port %u in %.1f ms", whose,
                 trace->address, trace->port, milliseconds(trace->resolved, trace->connected));
        step = "tls";
    }
    if (trouble != SB_CONNECT_OK && trouble <= SB_NO_HANDSHAKE) {
        add_step(test_delivery, step, false, "%s", answer->words);
        return false;
    }
    if (sb_url_is_secured(to->url))
        add_step(test_delivery, step, true, "verified its certificate in %.1f ms",
                 milliseconds(trace->connected, trace->secured));
    return true;
}

static const char *advice_on_trouble(enum sb_connect_error trouble)
{
    static const char *const advice[] = {
        [SB_CONNECT_OK] = "try again",
        [SB_NO_SUCH_HOST] = "correct the host's name, or the DNS of the home node",
        [SB_BARRED] = "use another address, or add it to the home node's setting callback-allow",
        [SB_NO_CONNECTION] = "see that the receiver listens on that port and that no firewall is "
                             "in the way; if the home node needs a proxy, give --proxy",
        [SB_PROXY_REFUSED] = "let the proxy reach the receiver, or put a user and password in "
                             "the URL of --proxy",
        [SB_UNTRUSTED] = "give the receiver's authority with --ca-file, and use a host name that "
                         "is in its certificate, which must not have expired",
        [SB_NO_HANDSHAKE] = "see that the port speaks TLS 1.2 or later; if the receiver wants a "
                            "client certificate, give --cert-file and --key-file",
        [SB_SILENCE] = "see why the receiver does not answer; if it is only slow, raise --timeout",
        [SB_HUNG_UP] = "see whether the port wants TLS, a client certificate, or another protocol",
    };

    return advice[trouble];
}

static const char *advice_on_status(unsigned status)
{
    if (status >= 300 && status < 400)
        return "use the URL that it redirects to, since redirects are not followed";
    switch (status) {
    case 401:
    case 403:
        return "give a credential that may write there, with --secret-file or --header-file";
    case 404:
    case 405:
        return "correct the URL's path";
    case 407:
        return advice_on_trouble(SB_PROXY_REFUSED);
    case 410:
        return "use a new URL: this one is gone, and a real event would pause the subscription";
    case 413:
        return "raise the receiver's limit on the size of a request";
    case 429:
        return "slow it down with subscription rate, or raise the receiver's limit";
    default:
        return status >= 500 || status == 408
                   ? "look in the receiver's log; events are kept until it recovers"
                   : "see that --format, --compression and any template are what the receiver "
                     "takes";
    }
}

void sb_test_delivery_judge(struct sb_test_delivery *test_delivery,
                            const struct sb_subscription *to, const struct sb_answer *answer)
{
    bool taken = answer->meaning == SB_TAKEN && answer->rejection_count == 0;
    const struct sb_rejection *rejection = answer->rejection_count ? answer->rejections : NULL;
    unsigned status = rejection ? rejection->status : answer->status;
    enum sb_way way = sb_way_of(to->url);

    if (!taken)
        test_delivery->advice = answer->advice ? answer->advice
                                : status       ? advice_on_status(status)
                                : way == SB_WAY_ARCHIVE
                                    ? "make room in the data folder, or mend its rights"
                                    : advice_on_trouble(answer->trace.trouble);
    if (way == SB_WAY_ARCHIVE) {
        add_step(test_delivery, "write", taken, "%s", taken ? "written and synced" : answer->words);
    } else if (!taken && !status && answer->trace.trouble == SB_CONNECT_OK) {
        add_step(test_delivery, "send", false, "%s", answer->words); /* The node itself gave up. */
    } else if (!add_dialling(test_delivery, to, answer)) {
        return;
    } else if (!status) {
        add_step(test_delivery, "send", taken, "%s",
                 taken ? "its host has the bytes; syslog has no acknowledgement" : answer->words);
    } else {
        const char *words = rejection ? rejection->words : answer->words;

        add_step(test_delivery, "status", taken || status < 300, "HTTP %u", status);
        add_step(test_delivery, "answer", taken, "%s", words[0] ? words : "(no words)");
    }
}
