#include "tests/bench/peers/broker.h"

#include <err.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/bench/tool.h"

#define WINDOW_MAX 100000
#define PAUSE_US 10000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally tally;

static void take(struct sb_bytes event)
{
    pthread_mutex_lock(&lock);
    tally_add(&tally, event);
    pthread_mutex_unlock(&lock);
}

static void *consume(void *unused)
{
    for (;;)
        broker_consume(take);
    return NULL;
}

/* Returns with the lock held, once all have come or none has for too long. */
static void await_consumer(uint64_t sent)
{
    int64_t start = sb_steady_time();

    pthread_mutex_lock(&lock);
    while (tally.events < sent && sb_steady_time() < MAX(tally.last, start) + PATIENCE) {
        pthread_mutex_unlock(&lock);
        usleep(PAUSE_US);
        pthread_mutex_lock(&lock);
    }
}

int main(int argc, char **argv)
{
    tool_init(argv);

    const struct prefix_cache *event = prefix_caches_read(tool_text("file"), 1);
    uint64_t window = tool_number("window", WINDOW_MAX), sent = 0, confirmed = 0;
    struct sb_buf members = {0};
    pthread_t consumer;

    broker_open(tool_number("port", UINT16_MAX), tool_text("password"));
    if (pthread_create(&consumer, NULL, consume, NULL) != 0)
        errx(1, "cannot start the consumer");

    int64_t end = tool_begin();

    while (sb_steady_time() < end) {
        broker_publish(event, &sent, confirmed + window - sent);
        confirmed = broker_confirmed();
    }
    while (confirmed < sent)
        confirmed = broker_confirmed();
    await_consumer(sent);
    sb_buf_puts(&members, ",\"tally\":");
    tally_describe(&tally, &members);
    tool_finish(sent, sb_buf_text(&members));
}
