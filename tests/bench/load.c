/* load.c - the benchmark's HTTP publishers.
 *
 *   load ports=N,... connections=N file=FILE requests=N milliseconds=N|events=N
 *        [first=SERIAL] [ca=FILE [ca_key=FILE]] [rate=N]
 *
 * The file holds whole requests. They are sent in turn, one at a time on each connection, until the
 * time is up or the events are sent, and all are answered. Any answer but 2xx is a failure. The
 * connections are shared out among the ports. With `ca`, they speak TLS. With `ca_key`, each also
 * shows a certificate from that authority, with a name of its own, and they send in turn.
 *
 * With `rate`, that many requests fall due each second, whatever the server does. The report then
 * has "times": when each began and was answered. One that waits for a connection began when due.
 */
#include <err.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/bench/link.h"
#include "tests/bench/serial.h"
#include "tests/bench/tool.h"

#define CONNECTIONS_MAX 60000
#define REQUESTS_MAX 10000
#define RATE_MAX 100000

struct publisher {
    struct link link;
    uint64_t request; /* The one that is under way. */
};

struct span {
    int64_t began, answered;
};

static struct publisher **idle;
static size_t connections, idle_count;
static bool sends_in_turn;
static struct prefix_cache *prefix_caches;
static size_t prefix_cache_count;
static uint64_t requests, serial, last_serial;

static int64_t start, period; /* Of the ticks. Without a rate, the period is 0. */
static struct span *spans;
static size_t due;

static SSL_CTX *trust(const char *ca)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context || !SSL_CTX_load_verify_file(context, ca))
        errx(1, "cannot load %s", ca);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return context;
}

/* Makes the authority's own certificate and key the context's, for use_new_certificate. */
static void load_authority(SSL_CTX *context)
{
    if (!SSL_CTX_use_certificate_file(context, tool_text("ca"), SSL_FILETYPE_PEM) ||
        !SSL_CTX_use_PrivateKey_file(context, tool_text("ca_key"), SSL_FILETYPE_PEM))
        errx(1, "cannot load %s", tool_text("ca_key"));
}

/* For the context's next connection. To be quick, it has the key and the issuer of the last. */
static void use_new_certificate(SSL_CTX *context, size_t number)
{
    EVP_PKEY *key = SSL_CTX_get0_privatekey(context);
    X509 *last = SSL_CTX_get0_certificate(context), *certificate = X509_new();
    char name[64];

    snprintf(name, sizeof name, "machine%zu.example.net", number);
    if (!X509_set_pubkey(certificate, key) ||
        !X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                    (const unsigned char *)name, -1, -1, 0) ||
        !X509_set_issuer_name(certificate, X509_get_issuer_name(last)) ||
        !X509_set1_notBefore(certificate, X509_get0_notBefore(last)) ||
        !X509_set1_notAfter(certificate, X509_get0_notAfter(last)) ||
        !X509_sign(certificate, key, EVP_sha256()) ||
        !SSL_CTX_use_certificate(context, certificate))
        errx(1, "cannot make a client certificate");
    X509_free(certificate);
}

static void connect_all(int poller)
{
    SSL_CTX *context = tool_option("ca") ? trust(tool_option("ca")) : NULL;
    const char *ports = tool_text("ports"), *next = ports;

    if (tool_option("ca_key"))
        load_authority(context);
    idle = sb_calloc(connections, sizeof *idle);
    while (idle_count < connections) {
        struct publisher *publisher = idle[idle_count++] = SB_NEW(struct publisher);
        char *end;

        publisher->link.fd = dial(strtoul(next, &end, 10));
        next = *end == ',' ? end + 1 : ports;
        if (tool_option("ca_key"))
            use_new_certificate(context, idle_count);
        if (context)
            link_secure(&publisher->link, context, SSL_connect);
        link_watch(&publisher->link, poller);
    }
}

static int start_ticking(int poller)
{
    struct timespec step = {period / SB_SECOND, period % SB_SECOND * 1000};
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = NULL};
    int timer = must(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");

    start = sb_steady_time();
    must(timerfd_settime(timer, 0, &(struct itimerspec){step, step}, NULL), "timerfd_settime");
    must(epoll_ctl(poller, EPOLL_CTL_ADD, timer, &interest), "epoll_ctl");
    return timer;
}

static void tick(int timer)
{
    uint64_t ticks;

    must((int)read(timer, &ticks, sizeof ticks), "read");
    for (int64_t now = sb_steady_time(); ticks > 0; ticks--) {
        int64_t began = due - requests < idle_count ? now : start + (int64_t)(due + 1) * period;

        SB_PUSH(spans, due, (struct span){.began = began});
    }
}

static struct publisher *take_idle(void)
{
    struct publisher *longest_idle = idle[0];

    if (!sends_in_turn)
        return idle[--idle_count];
    memmove(idle, idle + 1, --idle_count * sizeof(struct publisher *));
    return longest_idle;
}

static void send_what_is_due(void)
{
    while (idle_count > 0 && serial < last_serial && (period == 0 || requests < due)) {
        struct publisher *publisher = take_idle();

        publisher->request = requests++;
        link_write(
            &publisher->link,
            prefix_cache_fill(&prefix_caches[publisher->request % prefix_cache_count], &serial));
    }
}

static void take_answer(struct publisher *publisher)
{
    static const char accepted[] = "HTTP/1.1 2";
    enum link_state state = link_read(&publisher->link);
    const char *answer = sb_buf_text(&publisher->link.in);

    if (state == LINK_CLOSED)
        errx(1, "the server closed a connection");
    if (state == LINK_PARTIAL)
        return;
    if (strncmp(answer, accepted, strlen(accepted)) != 0)
        errx(1, "a request was refused:\n%s", answer);
    if (period)
        spans[publisher->request].answered = sb_steady_time();
    idle[idle_count++] = publisher;
}

static void run(int poller)
{
    int64_t end = tool_begin(), heard = sb_steady_time();
    int timer = period ? start_ticking(poller) : -1;

    send_what_is_due();
    while (serial < last_serial || idle_count < connections) {
        struct epoll_event ready[READY_MAX];
        int count = must(epoll_wait(poller, ready, READY_MAX, 1000), "epoll_wait");
        int64_t now = sb_steady_time();

        if (now >= end)
            last_serial = serial;
        for (int i = 0; i < count; i++) {
            if (ready[i].data.ptr) {
                take_answer(SB_OWNER(ready[i].data.ptr, struct publisher, link));
                heard = now;
            } else {
                tick(timer);
            }
            send_what_is_due();
        }
        if (now - heard > PATIENCE)
            errx(1, "the server has stopped answering");
    }
}

static const char *describe_times(struct sb_buf *out)
{
    sb_buf_puts(out, ",\"times\":[");
    for (uint64_t i = 0; period && i < requests; i++)
        sb_buf_printf(out, "%s[%" PRId64 ",%" PRId64 "]", i ? "," : "", spans[i].began,
                      spans[i].answered);
    sb_buf_putc(out, ']');
    return sb_buf_text(out);
}

int main(int argc, char **argv)
{
    tool_init(argv);

    uint64_t first = tool_number("first", SERIALS_MAX), events = tool_number("events", SERIALS_MAX);
    int64_t rate = (int64_t)tool_number("rate", RATE_MAX);
    int poller = must(epoll_create1(0), "epoll_create1");
    struct sb_buf times = {0};

    serial = first;
    last_serial = events ? first + events : SERIALS_MAX;
    period = rate ? SB_SECOND / rate : 0;
    prefix_cache_count = tool_number("requests", REQUESTS_MAX);
    prefix_caches = prefix_caches_read(tool_text("file"), prefix_cache_count);
    connections = tool_number("connections", CONNECTIONS_MAX);
    sends_in_turn = tool_option("ca_key") != NULL;
    connect_all(poller);

    run(poller);
    tool_finish(serial - first, describe_times(&times));
}
