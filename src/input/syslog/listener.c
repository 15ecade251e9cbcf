/* listener.c - one listener's life, its right to publish, and what it says of itself. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/audit.h"
#include "base/log.h"
#include "input/syslog/state.h"
#include "routing/access/acl.h"

#define LOG_PAUSE (10 * SB_SECOND)
#define UNREAD_TOLERATED                                                                           \
    SB_SECOND /* A connection also stops for each moment that a sync takes.                        \
               */
#define OVERFLOW_SHOWN (10 * SB_SECOND)

/* Its standing. */

static enum sb_status judge(const struct sb_listener *listener, const struct sb_entity *topic,
                            const struct sb_entity *principal, struct sb_error *err)
{
    const struct sb_syslog_spec *spec = &listener->spec;
    bool is_root = sb_live_is_root(listener->setup->live);

    if (!topic)
        return sb_fail(err, SB_NOT_FOUND, "topic \"%s\" does not exist yet%s", spec->topic,
                       is_root ? "" : ", or has not reached this node");
    if (!principal)
        return sb_fail(err, SB_FORBIDDEN, "principal \"%s\" does not exist%s",
                       sb_syslog_spec_principal(spec),
                       is_root ? "" : ", or is not among the topic's publishers");
    if (principal->partial)
        return sb_fail(err, SB_FORBIDDEN,
                       "the tree's administrators publish only at the root and at trusted nodes");
    return sb_acl_may_publish(topic, principal, listener->setup->node, err);
}

const struct sb_entity *sb_listener_principal(const struct sb_listener *listener,
                                              struct sb_error *err)
{
    const struct sb_syslog_spec *spec = &listener->spec;
    struct sb_table *table = sb_live_table(listener->setup->live);
    const struct sb_entity *topic = sb_table_find(table, SB_TOPIC, spec->topic);
    const struct sb_entity *principal =
        sb_table_find(table, SB_PRINCIPAL, sb_syslog_spec_principal(spec));
    enum sb_status status = judge(listener, topic, principal, err);

    sb_entity_unref(topic);
    if (status == SB_OK)
        return principal;
    sb_entity_unref(principal);
    return NULL;
}

void sb_listener_note(struct sb_listener *listener, enum sb_problem trouble, const char *format,
                      ...)
{
    int64_t now = sb_steady_time();
    va_list arguments;

    va_start(arguments, format);
    pthread_mutex_lock(&listener->error_lock);
    vsnprintf(listener->error.text, sizeof listener->error.text, format, arguments);
    pthread_mutex_unlock(&listener->error_lock);
    va_end(arguments);
    if (now < listener->quiet_until[trouble])
        return;
    listener->quiet_until[trouble] = now + LOG_PAUSE;
    sb_log(SB_WARNING, "syslog %s: %s", listener->name, listener->error.text);
}

void sb_listener_set_obstacle(struct sb_listener *listener, enum sb_obstacle obstacle,
                              const struct sb_error *why)
{
    pthread_mutex_lock(&listener->error_lock);
    listener->obstacles[obstacle] = *why;
    pthread_mutex_unlock(&listener->error_lock);
}

void sb_listener_clear_obstacle(struct sb_listener *listener, enum sb_obstacle obstacle)
{
    sb_listener_set_obstacle(listener, obstacle, &(struct sb_error){0});
}

void sb_listener_refuse_protocol(struct sb_listener *listener, const char *sender,
                                 const char *foreign)
{
    sb_listener_note(listener, SB_PROBLEM_SENDER, "refused %s: it sent %s", sender, foreign);
    listener->refused++;
}

bool sb_listener_admits(struct sb_listener *listener, const struct sockaddr *sender)
{
    struct in6_addr address = sb_range_address(sender);
    char text[INET6_ADDRSTRLEN];

    if (sb_syslog_spec_allows(&listener->spec, &address))
        return true;
    sb_address_format(sender, text);
    sb_listener_note(listener, SB_PROBLEM_SENDER, "refused %s, which no allow=RANGE covers", text);
    sb_audit_refusal(&(struct sb_audit_action){.address = text, .action = "syslog"},
                     &(struct sb_error){SB_FORBIDDEN, "no allow=RANGE covers the sender"});
    listener->refused++;
    return false;
}

void sb_listener_note_unstored(struct sb_listener *listener, const struct sb_error *why)
{
    struct sb_error note = *why;

    sb_error_wrap(&note, "datagrams reach only the subscriptions that keep up");
    sb_listener_note(listener, SB_PROBLEM_WAIT, "%s", note.text);
    pthread_mutex_lock(&listener->error_lock);
    listener->unstored = note;
    pthread_mutex_unlock(&listener->error_lock);
    listener->last_unstored = sb_steady_time();
}

static const char *state_name(enum sb_status obstacle)
{
    switch (obstacle) {
    case SB_NOT_FOUND:
        return "no-topic";
    case SB_FORBIDDEN:
        return "forbidden";
    case SB_FULL:
        return "full";
    default:
        return "unavailable";
    }
}

/* Returns its state, and sets *why to the reason for that, or else to its last error. */
static const char *diagnose(struct sb_listener *listener, struct sb_error *why)
{
    int64_t now = sb_steady_time(), unread = listener->unread_since;
    int64_t overflow = listener->last_overflow, last_unstored = listener->last_unstored;
    const struct sb_entity *principal = sb_listener_principal(listener, why);

    if (!principal)
        return state_name(why->status);
    sb_entity_unref(principal);

    pthread_mutex_lock(&listener->error_lock);
    struct sb_error storing = listener->obstacles[SB_OBSTACLE_STORING];
    struct sb_error accepting = listener->obstacles[SB_OBSTACLE_ACCEPTING];
    struct sb_error unstored = listener->unstored;
    *why = listener->error;
    pthread_mutex_unlock(&listener->error_lock);

    bool is_unread = unread && now - unread > UNREAD_TOLERATED;
    if (storing.status != SB_OK && is_unread) {
        sb_error_set(why, SB_OK,
                     "a sender has not been read for %" PRId64
                     " s, so even its urgent messages wait: %s",
                     (now - unread) / SB_SECOND, storing.text);
        return state_name(storing.status);
    }
    if (storing.status != SB_OK) {
        sb_error_set(why, SB_OK, "messages wait: %s", storing.text);
        return state_name(storing.status);
    }
    if (accepting.status != SB_OK) {
        sb_error_set(why, SB_OK, "new senders wait: %s", accepting.text);
        return "connection-limit";
    }
    if (is_unread) {
        sb_error_set(why, SB_OK,
                     "a sender has not been read for %" PRId64
                     " s, as too many messages are unfinished or wait to be stored",
                     (now - unread) / SB_SECOND);
        return "overloaded";
    }
    if (last_unstored && now - last_unstored < OVERFLOW_SHOWN) {
        sb_error_set(why, SB_OK, "%s", unstored.text);
        return "full";
    }
    if (overflow && now - overflow < OVERFLOW_SHOWN) {
        sb_error_set(why, SB_OK,
                     "datagrams were dropped, as they came faster than they could be stored; "
                     "for bursts, a larger net.core.rmem_max may help");
        return "overloaded";
    }
    return "healthy";
}

void sb_listener_visit(struct sb_listener *listener, sb_input_status_visitor *visit, void *arg)
{
    struct sb_input_status inlet = {.kind = "syslog",
                                    .name = listener->name,
                                    .path = listener->spec.path,
                                    .principal = sb_syslog_spec_principal(&listener->spec),
                                    .priority = sb_priority_names[listener->spec.priority],
                                    .accepted = listener->accepted,
                                    .dropped = listener->dropped,
                                    .refused = listener->refused,
                                    .connections = listener->connections,
                                    .last_event = listener->last_event};
    struct sb_error err;

    inlet.state = diagnose(listener, &err);
    inlet.error = err.text;
    visit(arg, &inlet);
}

/* Its life. */

/* After SB_OK, the listener has the keys that *tls was made from. */
static enum sb_status read_keys(struct sb_listener *listener, struct sb_tls **tls,
                                struct sb_error *err)
{
    const struct sb_syslog_spec *spec = &listener->spec;
    const struct sb_syslog_setup *setup = listener->setup;
    struct sb_keys *keys = NULL;

    SB_TRY(sb_keys_read(spec->cert ? (struct sb_key_files){spec->cert, spec->key, spec->ca}
                                   : (struct sb_key_files){setup->cert, setup->key, spec->ca},
                        &keys, err));
    if ((listener->keys && sb_keys_check_current(keys, sb_wall_time(), err) != SB_OK) ||
        sb_tls_open(keys, &spec->senders, tls, err) != SB_OK) {
        sb_keys_free(keys);
        return err->status;
    }
    sb_keys_free(listener->keys);
    listener->keys = keys;
    return SB_OK;
}

enum sb_status sb_listener_new(const struct sb_syslog_setup *setup, const char *url,
                               struct sb_listener **out, struct sb_error *err)
{
    struct sb_listener *listener = *out = SB_NEW(struct sb_listener);
    struct sb_syslog_spec *spec = &listener->spec;

    listener->setup = setup;
    listener->fd = -1;
    listener->patient_until = INT64_MAX;
    pthread_mutex_init(&listener->error_lock, NULL);
    SB_TRY(sb_syslog_spec_parse(url, spec, err));
    listener->transport = spec->transport == SB_SYSLOG_UDP ? &sb_udp_transport : &sb_tcp_transport;
    if (!setup->cert)
        SB_TRY(sb_syslog_check_without_certificate(url, err));
    return spec->transport == SB_SYSLOG_TLS ? read_keys(listener, &listener->tls, err) : SB_OK;
}

enum sb_status sb_listener_bind(struct sb_listener *listener, const struct sb_listener *predecessor,
                                struct sb_error *err)
{
    const struct sb_syslog_spec *spec = &listener->spec;
    struct sb_buf name = {0};
    int fd = -1;

    if (predecessor) {
        fd = fcntl(predecessor->fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return sb_fail(err, SB_UNAVAILABLE, "cannot listen on %s: %m", spec->address);
        memcpy(listener->bound, predecessor->bound, sizeof listener->bound);
        listener->inherited = true;
    } else {
        SB_TRY(sb_bind(spec->address, listener->transport->socket_type, &fd, listener->bound, err));
    }
    listener->fd = fd;
    sb_buf_printf(&name, "%s://%s/%s", sb_syslog_transport_names[spec->transport], listener->bound,
                  spec->path);
    listener->name = name.data;
    return SB_OK;
}

static void open_on_loop(void *arg)
{
    struct sb_listener *listener = arg;

    listener->retry = sb_timer_new(listener->loop, sb_queues_retry, listener);
    listener->reader = listener->transport->open(listener);
}

void sb_listener_start(struct sb_listener *listener, struct sb_loop *loop)
{
    const struct sb_syslog_spec *spec = &listener->spec;
    struct sb_error err;
    const struct sb_entity *principal = sb_listener_principal(listener, &err);

    sb_log(SB_INFO, "syslog %s: listening%s", listener->name,
           spec->allowed_count || spec->ca ? "" : ", to loopback only, as it has no allow=RANGE");
    if (!principal)
        sb_log(SB_WARNING, "syslog %s: messages will wait: %s", listener->name, err.text);
    sb_entity_unref(principal);
    listener->loop = loop;
    listener->started = true;
    sb_loop_call(loop, open_on_loop, listener);
}

struct renewal {
    struct sb_listener *listener;
    struct sb_tls *tls;
};

static void renew_on_loop(void *arg)
{
    struct renewal *renewal = arg;

    sb_tls_close(renewal->listener->tls);
    renewal->listener->tls = renewal->tls;
    free(renewal);
}

void sb_listener_renew_certificate(struct sb_listener *listener)
{
    struct sb_tls *tls = NULL;
    struct sb_error err;

    if (!listener->keys || !listener->started)
        return;
    if (read_keys(listener, &tls, &err) != SB_OK) {
        sb_log(SB_WARNING, "syslog %s: keeping the old certificates: %s", listener->name, err.text);
        return;
    }

    struct renewal *renewal = SB_NEW(struct renewal);
    *renewal = (struct renewal){listener, tls};
    sb_loop_call(listener->loop, renew_on_loop, renewal);
}

static void finish_on_loop(void *arg)
{
    struct sb_listener *listener = arg;
    uint64_t dropped = listener->dropped;

    listener->transport->free(listener->reader);
    sb_timer_free(listener->retry);
    sb_log(dropped ? SB_WARNING : SB_INFO,
           "syslog %s: closed, having accepted %" PRIu64 " messages and dropped %" PRIu64,
           listener->name, (uint64_t)listener->accepted, dropped);
    sb_done_call(listener->closed);
}

void sb_listener_queue_closed(struct sb_listener *listener)
{
    if (--listener->queues == 0 && listener->closed.loop)
        sb_loop_call(listener->loop, finish_on_loop, listener);
}

struct closing {
    struct sb_listener *listener;
    struct sb_done done;
};

static void close_on_loop(void *arg)
{
    struct closing *closing = arg;
    struct sb_listener *listener = closing->listener;

    listener->transport->close(listener->reader);
    close(listener->fd);
    listener->fd = -1;
    listener->closed = closing->done;
    free(closing);
    if (listener->queues == 0)
        finish_on_loop(listener);
}

void sb_listener_close(struct sb_listener *listener, struct sb_done done)
{
    struct closing *closing = SB_NEW(struct closing);

    *closing = (struct closing){listener, done};
    sb_loop_call(listener->loop, close_on_loop, closing);
}

void sb_listener_free(struct sb_listener *listener)
{
    sb_list_remove(&listener->link);
    if (listener->fd >= 0)
        close(listener->fd);
    sb_tls_close(listener->tls);
    sb_keys_free(listener->keys);
    sb_syslog_spec_free(&listener->spec);
    pthread_mutex_destroy(&listener->error_lock);
    free(listener->name);
    free(listener);
}
