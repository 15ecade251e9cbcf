#include "input/syslog/syslog.h"

#include <stdlib.h>

#include "input/syslog/state.h"

/* How long a listener that is closing tries to store what it holds. */
#define REMOVAL_PATIENCE (60 * SB_SECOND)
#define STOP_PATIENCE (2 * SB_SECOND)

struct sb_syslog {
    struct sb_syslog_setup setup;
    struct sb_list prepared, open, closing;
    size_t next_loop;
    bool started;
    struct sb_done stopped; /* Has a loop once it is stopping. */
};

static struct sb_listener *listener_of(struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_listener, link);
}

struct sb_syslog *sb_syslog_new(const struct sb_syslog_setup *setup)
{
    struct sb_syslog *syslog = SB_NEW(struct sb_syslog);

    syslog->setup = *setup;
    return syslog;
}

void sb_syslog_free(struct sb_syslog *syslog)
{
    if (!syslog)
        return;
    SB_LIST_EACH (link, &syslog->open)
        sb_listener_free(listener_of(link));
    free(syslog);
}

static bool keep(struct sb_syslog *syslog, const char *url)
{
    SB_LIST_EACH (link, &syslog->open) {
        struct sb_listener *old = listener_of(link);

        if (!old->stays && strcmp(old->spec.url, url) == 0) {
            old->stays = true;
            return true;
        }
    }
    return false;
}

/* One that is leaving the same address. Binding it afresh would fail, as that one still has it. */
static struct sb_listener *claim_predecessor(struct sb_syslog *syslog,
                                             const struct sb_listener *new)
{
    SB_LIST_EACH (link, &syslog->open) {
        struct sb_listener *old = listener_of(link);

        if (!old->stays && !old->succeeded && old->transport == new->transport &&
            (strcmp(old->spec.address, new->spec.address) == 0 ||
             strcmp(old->bound, new->spec.address) == 0)) {
            old->succeeded = true;
            return old;
        }
    }
    return NULL;
}

static enum sb_status prepare_one(struct sb_syslog *syslog, const char *url, struct sb_error *err)
{
    struct sb_listener *new = NULL;
    enum sb_status status = sb_listener_new(&syslog->setup, url, &new, err);

    new->owner = syslog;
    sb_list_append(&syslog->prepared, &new->link);
    return status == SB_OK ? sb_listener_bind(new, claim_predecessor(syslog, new), err) : status;
}

enum sb_status sb_syslog_prepare(struct sb_syslog *syslog, const struct sb_strings *urls,
                                 struct sb_error *err)
{
    struct sb_strings fresh = {0};
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < urls->count && !syslog->stopped.loop; i++)
        if (!keep(syslog, urls->items[i]))
            sb_strings_add(&fresh, urls->items[i]);
    for (size_t i = 0; i < fresh.count && status == SB_OK; i++)
        status = prepare_one(syslog, fresh.items[i], err);
    sb_strings_free(&fresh);
    if (status == SB_OK)
        return SB_OK;
    sb_syslog_cancel(syslog);
    return sb_error_wrap(err, "syslog");
}

void sb_syslog_cancel(struct sb_syslog *syslog)
{
    SB_LIST_EACH (link, &syslog->prepared)
        sb_listener_free(listener_of(link));
    SB_LIST_EACH (link, &syslog->open)
        listener_of(link)->stays = listener_of(link)->succeeded = false;
}

static void on_closed(void *arg)
{
    struct sb_listener *listener = arg;
    const struct sb_syslog *syslog = listener->owner;

    sb_listener_free(listener);
    if (syslog->closing.count == 0)
        sb_done_call(syslog->stopped);
}

static void retire(struct sb_syslog *syslog, struct sb_listener *listener)
{
    if (!listener->started) {
        sb_listener_free(listener);
        return;
    }
    listener->patient_until = sb_steady_time() + REMOVAL_PATIENCE;
    sb_list_append(&syslog->closing, &listener->link);
    sb_listener_close(listener, (struct sb_done){syslog->setup.control, on_closed, listener});
}

void sb_syslog_renew(struct sb_syslog *syslog)
{
    SB_LIST_EACH (link, &syslog->open)
        sb_listener_renew_certificate(listener_of(link));
}

void sb_syslog_commit(struct sb_syslog *syslog)
{
    SB_LIST_EACH (link, &syslog->open) {
        struct sb_listener *old = listener_of(link);

        if (old->stays)
            old->stays = false;
        else
            retire(syslog, old);
    }
    sb_syslog_renew(syslog);
    SB_LIST_EACH (link, &syslog->prepared)
        sb_list_append(&syslog->open, link);
    if (syslog->started)
        sb_syslog_start(syslog);
}

void sb_syslog_start(struct sb_syslog *syslog)
{
    const struct sb_syslog_setup *setup = &syslog->setup;

    syslog->started = true;
    SB_LIST_EACH (link, &syslog->open)
        if (!listener_of(link)->started)
            sb_listener_start(listener_of(link),
                              setup->loops[syslog->next_loop++ % setup->loop_count]);
}

void sb_syslog_stop(struct sb_syslog *syslog, struct sb_done done)
{
    syslog->stopped = done;
    SB_LIST_EACH (link, &syslog->open)
        retire(syslog, listener_of(link));
    SB_LIST_EACH (link, &syslog->closing)
        listener_of(link)->patient_until = sb_steady_time() + STOP_PATIENCE;
    if (syslog->closing.count == 0)
        sb_done_call(done);
}

void sb_syslog_topics(const struct sb_syslog *syslog, struct sb_strings *out)
{
    SB_LIST_EACH (link, &syslog->open)
        if (!sb_strings_contain(out, listener_of(link)->spec.topic))
            sb_strings_add(out, listener_of(link)->spec.topic);
}

void sb_syslog_visit(const struct sb_syslog *syslog, sb_input_status_visitor *visit, void *arg)
{
    SB_LIST_EACH (link, &syslog->open)
        sb_listener_visit(listener_of(link), visit, arg);
}

void sb_syslog_visit_expiries(const struct sb_syslog *syslog, sb_expiry_visitor *visit, void *arg)
{
    SB_LIST_EACH (link, &syslog->open)
        sb_keys_visit(listener_of(link)->keys, visit, arg);
}

void sb_syslog_addresses(const struct sb_syslog *syslog, struct sb_strings *out)
{
    SB_LIST_EACH (link, &syslog->open)
        if (listener_of(link)->transport->socket_type == SOCK_STREAM)
            sb_strings_add(out, listener_of(link)->bound);
}
