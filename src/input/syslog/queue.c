/* queue.c - passes one sender's messages to sb_accept, one batch at a time.
 *
 * Messages go in the order of their arrival until a batch is refused. They are then sorted into one
 * FIFO for each priority, because the topic may still have space for urgent ones.
 *
 * A temporary refusal pauses a FIFO. It then retries with one message, so that waiting is cheap. A
 * permanent refusal halves the batch, until the bad message is alone and is dropped.
 *
 * A UDP sender cannot be slowed down, so datagrams do not wait for space. A batch that finds none
 * is published again as transient, for the subscriptions that keep up.
 */
#include "input/syslog/queue.h"

#include <stdlib.h>

#include "base/audit.h"
#include "base/limit_table.h"
#include "input/listener/options.h"
#include "input/syslog/header.h"
#include "routing/transform/rules.h"
#include "table/live.h"

#define BATCH_BYTES SB_MIB
#define RETRY_MIN (10 * SB_MILLISECOND)
#define RETRY_MAX (500 * SB_MILLISECOND)

enum { BATCH_MESSAGES = 8192 };

/* FIFOs. Each message follows four bytes: twice its length, plus one if it is truncated. */

struct chunk {
    struct sb_list_node link;
    struct sb_buf messages;
};

static struct sb_syslog_message take_message(const struct sb_buf *messages, size_t *at)
{
    uint32_t prefix = sb_get32(messages->data + *at);
    struct sb_bytes text = {messages->data + *at + sizeof prefix, prefix / 2};

    *at += sizeof prefix + text.len;
    return (struct sb_syslog_message){text, .truncated = prefix % 2};
}

static void append(struct sb_syslog_queue *queue, struct sb_syslog_fifo *fifo,
                   struct sb_syslog_message message)
{
    char prefix[sizeof(uint32_t)];

    if (fifo->back.len && fifo->back.len + sizeof prefix + message.text.len >= BATCH_BYTES) {
        struct chunk *chunk = SB_NEW(struct chunk);

        chunk->messages = fifo->back;
        fifo->back = (struct sb_buf){0};
        sb_list_append(&fifo->middle, &chunk->link);
    }
    sb_put32(prefix, (uint32_t)message.text.len * 2 + message.truncated);
    sb_buf_add(&fifo->back, prefix, sizeof prefix);
    sb_buf_add(&fifo->back, message.text.data, message.text.len);
    queue->held += sizeof prefix + message.text.len;
    queue->listener->held += sizeof prefix + message.text.len;
}

static void release(struct sb_syslog_queue *queue, struct sb_syslog_fifo *fifo, size_t bytes)
{
    queue->held -= bytes;
    queue->listener->held -= bytes;
    fifo->front_consumed += bytes;
    if (fifo->front_consumed == fifo->front.len) {
        sb_buf_free(&fifo->front);
        fifo->front_consumed = 0;
    }
}

/* False if the FIFO is empty. */
static bool fill_front(struct sb_syslog_fifo *fifo)
{
    if (fifo->front.len == 0 && fifo->middle.count) {
        struct chunk *chunk = SB_OWNER(sb_list_pop(&fifo->middle), struct chunk, link);

        fifo->front = chunk->messages;
        free(chunk);
    } else if (fifo->front.len == 0) {
        fifo->front = fifo->back;
        fifo->back = (struct sb_buf){0};
    }
    return fifo->front.len > 0;
}

void sb_syslog_queue_add(struct sb_syslog_queue *queue, struct sb_syslog_message message)
{
    append(queue, &queue->arrivals, message);
    if (message.miscounted)
        sb_listener_warn(queue->listener->base, SB_LISTENER_BAD_SENDER,
                         "a frame from %s had the wrong length, which must count bytes; its "
                         "message is kept",
                         queue->sender);
    if (message.ends_in_frames)
        sb_listener_warn(queue->listener->base, SB_LISTENER_BAD_SENDER,
                         "a message from %s ends with whole frames, and is kept as one event; "
                         "unless it quotes them, its length is wrong",
                         queue->sender);
    if (!message.truncated)
        return;
    sb_listener_warn(queue->listener->base, SB_LISTENER_DROPS,
                     "a message from %s was cut short, or was longer than %s; its start is kept",
                     queue->sender, SB_CITE(SB_LIMIT_EVENT));
    queue->listener->base->dropped++;
}

size_t sb_syslog_queue_held(const struct sb_syslog_queue *queue)
{
    return queue->held;
}

bool sb_syslog_queue_can_be_overtaken(const struct sb_syslog_queue *queue)
{
    return queue->refused && queue->lacks_space && queue->has_urgent_rule &&
           !queue->sorted[SB_HIGH].refused;
}

/* Sorting. */

static const struct sb_entity *find_topic(const struct sb_syslog_listener *listener)
{
    return sb_table_find(sb_live_table(listener->base->context->live), SB_TOPIC,
                         listener->base->spec.topic);
}

static enum sb_priority apply_rules(const struct sb_syslog_listener *listener,
                                    const struct sb_entity *topic, const char *sender,
                                    struct sb_syslog_message message)
{
    const struct sb_listener_spec *spec = &listener->base->spec;
    struct sb_buf attributes = {0};

    if (!topic || topic->topic.rules.count == 0)
        return spec->priority;
    sb_syslog_attributes(message, sender, &attributes);

    struct sb_facts facts =
        sb_event_facts(&(struct sb_event){.path = spec->path,
                                          .publisher = spec->principal,
                                          .sender = sender,
                                          .origin = listener->base->context->node,
                                          .priority = spec->priority,
                                          .attributes = sb_buf_bytes(&attributes),
                                          .type = SB_TEXT,
                                          .payload = message.text});
    enum sb_priority priority =
        sb_rules_apply(&topic->topic.rules, spec->priority, &facts).priority;

    sb_facts_free(&facts);
    sb_buf_free(&attributes);
    return priority;
}

enum sb_priority sb_syslog_priority_of(const struct sb_syslog_listener *listener,
                                       const char *sender, struct sb_syslog_message message)
{
    const struct sb_entity *topic = find_topic(listener);
    enum sb_priority priority = apply_rules(listener, topic, sender, message);

    sb_entity_unref(topic);
    return priority;
}

static bool has_urgent_rule(const struct sb_entity *topic)
{
    for (size_t i = 0; topic && i < topic->topic.rules.count; i++) {
        const struct sb_rule *rule = &topic->topic.rules.items[i];

        if (rule->sets_priority && rule->priority == SB_HIGH)
            return true;
    }
    return false;
}

static void sort_arrivals(struct sb_syslog_queue *queue)
{
    const struct sb_entity *topic = find_topic(queue->listener);
    struct sb_syslog_fifo *arrivals = &queue->arrivals;

    while (fill_front(arrivals)) {
        size_t at = arrivals->front_consumed;
        struct sb_syslog_message message = take_message(&arrivals->front, &at);

        append(queue, &queue->sorted[apply_rules(queue->listener, topic, queue->sender, message)],
               message);
        release(queue, arrivals, at - arrivals->front_consumed);
    }
    arrivals->refused = arrivals->paused = false;
    arrivals->window = BATCH_MESSAGES;
    queue->has_urgent_rule = has_urgent_rule(topic);
    sb_entity_unref(topic);
}

/* NULL if nothing can go now. */
static struct sb_syslog_fifo *choose_fifo(struct sb_syslog_queue *queue)
{
    bool sorting = queue->arrivals.refused;

    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        sorting |= fill_front(&queue->sorted[priority]);
    if (!sorting)
        return fill_front(&queue->arrivals) ? &queue->arrivals : NULL;
    sort_arrivals(queue);
    for (int priority = SB_HIGH; priority >= SB_LOW; priority--)
        if (!queue->sorted[priority].paused && fill_front(&queue->sorted[priority]))
            return &queue->sorted[priority];
    return NULL;
}

/* Storing. */

static void set_refused(struct sb_syslog_queue *queue, bool refused)
{
    struct sb_syslog_listener *listener = queue->listener;

    if (queue->refused == refused)
        return;
    queue->refused = refused;
    if (refused)
        listener->refused_queues++;
    else if (--listener->refused_queues == 0)
        sb_syslog_set_store_error(listener, NULL);
}

static void pause_queue(struct sb_syslog_queue *queue, const struct sb_error *why)
{
    struct sb_syslog_listener *listener = queue->listener;

    sb_list_append(&listener->paused, &queue->link);
    if (why->status == SB_FORBIDDEN)
        sb_audit_refusal(
            &(struct sb_audit_action){
                .who = sb_option_text(listener->base->spec.options, &sb_listener_principal_option),
                .address = queue->sender,
                .action = "syslog"},
            why);
    set_refused(queue, true);
    sb_syslog_set_store_error(listener, why);
    sb_listener_warn(listener->base, SB_LISTENER_WAITS, "messages wait: %s", why->text);
    if (sb_timer_pending(listener->retry))
        return;
    listener->retry_delay = SB_MIN(SB_MAX(2 * listener->retry_delay, RETRY_MIN), RETRY_MAX);
    sb_timer_set(listener->retry,
                 SB_MIN(listener->retry_delay, listener->base->drain_deadline - sb_steady_time()));
}

/* The batch has been stored, or dropped. */
static void release_batch(struct sb_syslog_queue *queue)
{
    bool refused = false;

    release(queue, queue->batch_fifo, queue->batch_bytes);
    queue->batch_fifo->refused = false;
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        refused |= queue->sorted[priority].refused;
    set_refused(queue, refused);
    if (queue->held == 0)
        sb_list_remove(&queue->link);
}

static enum sb_pressure pressure_on(const struct sb_syslog_queue *queue,
                                    const struct sb_syslog_fifo *fifo)
{
    if (queue->listener->base->spec.scheme->socket_type != SOCK_DGRAM)
        return SB_SENDER_WAITS;
    return fifo->overflows ? SB_SENDER_OVERFLOWS : SB_SENDER_CANNOT_WAIT;
}

/* Arrivals are sorted first, since the urgent among them may still be stored. */
static void overflow(struct sb_syslog_queue *queue, struct sb_syslog_fifo *fifo,
                     const struct sb_error *why)
{
    if (fifo == &queue->arrivals) {
        fifo->refused = true;
        return;
    }
    fifo->overflows = true;
    sb_syslog_note_transient(queue->listener, why);
}

static void on_stored(void *arg)
{
    struct sb_syslog_queue *queue = arg;
    struct sb_syslog_listener *listener = queue->listener;
    struct sb_syslog_fifo *fifo = queue->batch_fifo;
    size_t count = sb_publish_count(queue->publish);
    enum sb_tier_kind tier;
    struct sb_error err;
    enum sb_status status = sb_publish_result(queue->publish, &tier, &err);
    bool lacks_space = sb_publish_lacked_space(queue->publish);
    bool overflows = lacks_space && pressure_on(queue, fifo) == SB_SENDER_CANNOT_WAIT;

    fifo->overflows = false;
    sb_publish_free(queue->publish);
    sb_entity_unref(queue->principal);
    queue->publish = NULL;
    if (status == SB_OK) {
        release_batch(queue);
        fifo->window = SB_MIN(2 * fifo->window, BATCH_MESSAGES);
        listener->base->accepted += count;
        listener->base->last_event = sb_wall_time();
        listener->retry_delay = 0;
    } else if (overflows) {
        overflow(queue, fifo, &err);
    } else if (status != SB_INVALID && status != SB_TOO_LARGE) {
        fifo->refused = fifo->paused = true;
        fifo->window = 1;
        queue->lacks_space = lacks_space;
        pause_queue(queue, &err);
    } else if (count > 1) {
        fifo->window = count / 2;
    } else {
        release_batch(queue);
        sb_listener_warn(listener->base, SB_LISTENER_DROPS, "dropped a message from %s: %s",
                         queue->sender, err.text);
        listener->base->dropped++;
    }
    if (fifo->paused && sb_steady_time() >= listener->base->drain_deadline)
        return; /* The retry is due, and gives up on a queue that has no batch under way. */
    sb_syslog_queue_push(queue);
    queue->drained(queue);
}

static void make_batch(struct sb_syslog_queue *queue, struct sb_syslog_fifo *fifo)
{
    struct sb_event event = {.path = queue->listener->base->spec.path, .type = SB_TEXT};
    struct sb_buf attributes = {0};
    struct sb_error err;
    size_t at = fifo->front_consumed;

    queue->publish = sb_publish_new();
    for (size_t count = 0; count < fifo->window && at < fifo->front.len; count++) {
        struct sb_syslog_message message = take_message(&fifo->front, &at);

        attributes.len = 0;
        sb_syslog_attributes(message, queue->sender, &attributes);
        event.attributes = sb_buf_bytes(&attributes);
        event.payload = message.text;

        /* The limits on messages, fields and batches are all within those of a publish. */
        enum sb_status added = sb_publish_add(queue->publish, &event, &err);
        SB_ASSERT(added == SB_OK);
    }
    queue->batch_fifo = fifo;
    queue->batch_bytes = at - fifo->front_consumed;
    sb_buf_free(&attributes);
}

void sb_syslog_queue_push(struct sb_syslog_queue *queue)
{
    const struct sb_syslog_listener *listener = queue->listener;
    struct sb_error err;

    if (queue->publish || queue->held == 0)
        return;
    queue->principal = sb_listener_principal(listener->base, &err);
    if (!queue->principal) {
        if (!queue->link.list)
            pause_queue(queue, &err);
        return;
    }

    struct sb_syslog_fifo *fifo = choose_fifo(queue);
    if (!fifo) {
        sb_entity_unref(queue->principal);
        return;
    }
    make_batch(queue, fifo);
    sb_accept(listener->base->context->bus, queue->publish,
              &(struct sb_publisher){.principal = queue->principal,
                                     .sender = queue->sender,
                                     .priority = listener->base->spec.priority,
                                     .pressure = pressure_on(queue, fifo)},
              (struct sb_resolver){sb_live_resolve, listener->base->context->live},
              (struct sb_done){listener->base->loop, on_stored, queue});
}

static void drop_all(struct sb_syslog_queue *queue, struct sb_syslog_fifo *fifo)
{
    while (fill_front(fifo)) {
        size_t at = fifo->front_consumed;

        take_message(&fifo->front, &at);
        release(queue, fifo, at - fifo->front_consumed);
        queue->listener->base->dropped++;
    }
    fifo->refused = false;
}

static void give_up(struct sb_syslog_queue *queue)
{
    drop_all(queue, &queue->arrivals);
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        drop_all(queue, &queue->sorted[priority]);
    set_refused(queue, false);
    queue->drained(queue);
}

void sb_syslog_queues_retry(void *listener)
{
    struct sb_syslog_listener *self = listener;
    bool before_deadline = sb_steady_time() < self->base->drain_deadline;

    for (size_t left = self->paused.count; left; left--) {
        struct sb_syslog_queue *queue =
            SB_OWNER(sb_list_pop(&self->paused), struct sb_syslog_queue, link);

        for (int priority = 0; priority < SB_PRIORITIES; priority++)
            queue->sorted[priority].paused = false;
        if (before_deadline)
            sb_syslog_queue_push(queue);
        else if (!queue->publish)
            give_up(queue);
    }
}

void sb_syslog_queue_open(struct sb_syslog_queue *queue, struct sb_syslog_listener *listener,
                          const struct sockaddr *sender,
                          void (*drained)(struct sb_syslog_queue *queue))
{
    *queue = (struct sb_syslog_queue){.listener = listener, .drained = drained};
    queue->arrivals.window = BATCH_MESSAGES;
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        queue->sorted[priority].window = 1;
    sb_address_format(sender, queue->sender);
    listener->queues++;
}

void sb_syslog_queue_close(struct sb_syslog_queue *queue)
{
    SB_ASSERT(sb_syslog_queue_held(queue) == 0);
    sb_syslog_queue_closed(queue->listener);
}
