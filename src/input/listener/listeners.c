#include "input/listener/listeners.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "input/listener/listener.h"

/* How long a listener that is stopping tries to store what it holds. */
#define REMOVAL_TIMEOUT (60 * SB_SECOND)
#define STOP_TIMEOUT (2 * SB_SECOND)

struct sb_listeners {
    const struct sb_input_context *context;
    struct sb_list prepared, open, stopping;
    size_t next_loop;
    bool started;
    struct sb_done stopped; /* Has a loop once it is stopping. */
};

static struct sb_listener *listener_of(struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_listener, link);
}

struct sb_listeners *sb_listeners_new(struct sb_input_context *context)
{
    struct sb_listeners *listeners = context->listeners = SB_NEW(struct sb_listeners);

    listeners->context = context;
    return listeners;
}

void sb_listeners_free(struct sb_listeners *listeners)
{
    if (!listeners)
        return;
    SB_LIST_EACH (link, &listeners->open)
        sb_listener_free(listener_of(link));
    free(listeners);
}

static bool keep(struct sb_listeners *listeners, const struct sb_listener_setting *setting,
                 const char *url)
{
    SB_LIST_EACH (link, &listeners->open) {
        struct sb_listener *old = listener_of(link);

        if (!old->is_kept && old->spec.setting == setting && strcmp(old->spec.url, url) == 0) {
            old->is_kept = true;
            return true;
        }
    }
    return false;
}

/* Port 0 means any port. Only the same input keeps that one, since its senders go on using it. */
static bool wants_socket_of(const struct sb_listener_spec *new, const struct sb_listener *old)
{
    bool is_any_port = strcmp(strrchr(new->address, ':'), ":0") == 0;

    if (new->scheme->socket_type != old->spec.scheme->socket_type ||
        (is_any_port && new->input != old->spec.input))
        return false;
    return strcmp(new->address, old->spec.address) == 0 || strcmp(new->address, old->bound) == 0;
}

/* Finds a listener that is leaving the same address. Binding that address anew would fail. */
static struct sb_listener *take_predecessor(struct sb_listeners *listeners,
                                            const struct sb_listener *new)
{
    SB_LIST_EACH (link, &listeners->open) {
        struct sb_listener *old = listener_of(link);

        if (!old->is_kept && !old->has_successor && wants_socket_of(&new->spec, old)) {
            old->has_successor = true;
            return old;
        }
    }
    return NULL;
}

static enum sb_status prepare_one(struct sb_listeners *listeners,
                                  const struct sb_listener_setting *setting, const char *url,
                                  struct sb_error *err)
{
    struct sb_listener *new = NULL;
    enum sb_status status = sb_listener_new(listeners->context, setting, url, &new, err);

    new->owner = listeners;
    sb_list_append(&listeners->prepared, &new->link);
    if (status == SB_OK)
        status = sb_listener_bind(new, take_predecessor(listeners, new), err);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "%s", setting->name);
}

/* All that stay are marked first, so that none of them is taken for a predecessor. */
enum sb_status sb_listeners_prepare(struct sb_listeners *listeners,
                                    const struct sb_strings urls[SB_LISTENER_SETTINGS_MAX],
                                    struct sb_error *err)
{
    struct sb_strings added[SB_LISTENER_SETTINGS_MAX] = {0};
    enum sb_status status = SB_OK;

    for (size_t setting = 0; setting < sb_listener_setting_count(); setting++)
        for (size_t i = 0; i < urls[setting].count && !listeners->stopped.loop; i++)
            if (!keep(listeners, sb_listener_setting(setting), urls[setting].items[i]))
                sb_strings_add(&added[setting], urls[setting].items[i]);
    for (size_t setting = 0; setting < sb_listener_setting_count(); setting++) {
        for (size_t i = 0; i < added[setting].count && status == SB_OK; i++)
            status =
                prepare_one(listeners, sb_listener_setting(setting), added[setting].items[i], err);
        sb_strings_free(&added[setting]);
    }
    if (status != SB_OK)
        sb_listeners_cancel(listeners);
    return status;
}

void sb_listeners_cancel(struct sb_listeners *listeners)
{
    SB_LIST_EACH (link, &listeners->prepared)
        sb_listener_free(listener_of(link));
    SB_LIST_EACH (link, &listeners->open)
        listener_of(link)->is_kept = listener_of(link)->has_successor = false;
}

static void on_stopped(void *arg)
{
    struct sb_listener *listener = arg;
    const struct sb_listeners *listeners = listener->owner;

    sb_listener_free(listener);
    if (listeners->stopping.count == 0)
        sb_done_call(listeners->stopped);
}

static void retire(struct sb_listeners *listeners, struct sb_listener *listener)
{
    if (!listener->loop) {
        sb_listener_free(listener);
        return;
    }
    listener->drain_deadline = sb_steady_time() + REMOVAL_TIMEOUT;
    sb_list_append(&listeners->stopping, &listener->link);
    sb_listener_stop(listener, (struct sb_done){listeners->context->control, on_stopped, listener});
}

void sb_listeners_reload(struct sb_listeners *listeners)
{
    SB_LIST_EACH (link, &listeners->open) {
        struct sb_listener *listener = listener_of(link);

        if (listener->loop && listener->spec.input->listener->reload)
            listener->spec.input->listener->reload(listener);
    }
}

void sb_listeners_commit(struct sb_listeners *listeners)
{
    SB_LIST_EACH (link, &listeners->open) {
        struct sb_listener *old = listener_of(link);

        if (old->is_kept)
            old->is_kept = false;
        else
            retire(listeners, old);
    }
    sb_listeners_reload(listeners);
    SB_LIST_EACH (link, &listeners->prepared)
        sb_list_append(&listeners->open, link);
    if (listeners->started)
        sb_listeners_start(listeners);
}

void sb_listeners_start(struct sb_listeners *listeners)
{
    const struct sb_input_context *context = listeners->context;

    listeners->started = true;
    SB_LIST_EACH (link, &listeners->open)
        if (!listener_of(link)->loop)
            sb_listener_start(listener_of(link),
                              context->ingress[listeners->next_loop++ % context->ingress_count]);
}

void sb_listeners_stop(struct sb_listeners *listeners, struct sb_done done)
{
    listeners->stopped = done;
    SB_LIST_EACH (link, &listeners->open)
        retire(listeners, listener_of(link));
    SB_LIST_EACH (link, &listeners->stopping)
        listener_of(link)->drain_deadline = sb_steady_time() + STOP_TIMEOUT;
    if (listeners->stopping.count == 0)
        sb_done_call(done);
}

void sb_listeners_topics(const struct sb_listeners *listeners, struct sb_strings *out)
{
    SB_LIST_EACH (link, &listeners->open)
        if (listener_of(link)->spec.topic[0] &&
            !sb_strings_contain(out, listener_of(link)->spec.topic))
            sb_strings_add(out, listener_of(link)->spec.topic);
}

void sb_listeners_each(const struct sb_listeners *listeners, const char *input,
                       void (*visit)(void *arg, struct sb_listener *listener), void *arg)
{
    SB_LIST_EACH (link, &listeners->open)
        if (strcmp(listener_of(link)->spec.input->name, input) == 0)
            visit(arg, listener_of(link));
}

void sb_listeners_visit(const struct sb_listeners *listeners, sb_input_status_visitor *visit,
                        void *arg)
{
    SB_LIST_EACH (link, &listeners->open)
        sb_listener_visit(listener_of(link), visit, arg);
}

void sb_listeners_visit_expiries(const struct sb_listeners *listeners, sb_expiry_visitor *visit,
                                 void *arg)
{
    SB_LIST_EACH (link, &listeners->open)
        sb_keys_visit(listener_of(link)->keys, visit, arg);
}

void sb_listeners_addresses(const struct sb_listeners *listeners, int socket_type,
                            struct sb_strings *out)
{
    SB_LIST_EACH (link, &listeners->open)
        if (listener_of(link)->spec.scheme->socket_type == socket_type)
            sb_strings_add(out, listener_of(link)->bound);
}
