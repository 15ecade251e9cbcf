/* status.c - works out the state of a syslog listener from what has held it up. */
#include <inttypes.h>

#include "input/syslog/listener.h"

/* A connection also pauses briefly for each sync, which is not worth reporting. */
#define UNREAD_TOLERATED SB_SECOND
#define OVERFLOW_SHOWN (10 * SB_SECOND)

static void set_error(struct sb_syslog_listener *listener, struct sb_error *member,
                      const struct sb_error *why)
{
    pthread_mutex_lock(&listener->base->error_lock);
    *member = why ? *why : (struct sb_error){0};
    pthread_mutex_unlock(&listener->base->error_lock);
}

void sb_syslog_set_store_error(struct sb_syslog_listener *listener, const struct sb_error *why)
{
    set_error(listener, &listener->store_error, why);
}

void sb_syslog_set_accept_error(struct sb_syslog_listener *listener, const struct sb_error *why)
{
    set_error(listener, &listener->accept_error, why);
}

void sb_syslog_note_transient(struct sb_syslog_listener *listener, const struct sb_error *why)
{
    struct sb_error reason = *why;

    sb_error_wrap(&reason, "datagrams reach only the subscriptions that keep up");
    sb_listener_warn(listener->base, SB_LISTENER_WAITS, "%s", reason.text);
    set_error(listener, &listener->transient_reason, &reason);
    listener->last_transient = sb_steady_time();
}

void sb_syslog_refuse_protocol(struct sb_syslog_listener *listener, const char *sender,
                               const char *protocol)
{
    sb_listener_warn(listener->base, SB_LISTENER_BAD_SENDER, "refused %s: it sent %s", sender,
                     protocol);
    listener->base->refused++;
}

const char *sb_syslog_status(struct sb_listener *base, struct sb_error *reason)
{
    const struct sb_syslog_listener *listener = base->state;
    int64_t now = sb_steady_time(), unread = listener->unread_since;
    int64_t overflow = listener->last_overflow, last_transient = listener->last_transient;

    pthread_mutex_lock(&base->error_lock);
    struct sb_error storing = listener->store_error, accepting = listener->accept_error;
    struct sb_error transient = listener->transient_reason;
    pthread_mutex_unlock(&base->error_lock);

    bool is_unread = unread && now - unread > UNREAD_TOLERATED;
    if (storing.status != SB_OK && is_unread) {
        sb_error_set(reason, SB_OK,
                     "a sender has not been read for %" PRId64
                     " s, so even its urgent messages wait: %s",
                     (now - unread) / SB_SECOND, storing.text);
        return sb_listener_blocked_state(storing.status);
    }
    if (storing.status != SB_OK) {
        sb_error_set(reason, SB_OK, "messages wait: %s", storing.text);
        return sb_listener_blocked_state(storing.status);
    }
    if (accepting.status != SB_OK) {
        sb_error_set(reason, SB_OK, "new senders wait: %s", accepting.text);
        return "connection-limit";
    }
    if (is_unread) {
        sb_error_set(reason, SB_OK,
                     "a sender has not been read for %" PRId64
                     " s, as too many messages are unfinished or wait to be stored",
                     (now - unread) / SB_SECOND);
        return "overloaded";
    }
    if (last_transient && now - last_transient < OVERFLOW_SHOWN) {
        sb_error_set(reason, SB_OK, "%s", transient.text);
        return "full";
    }
    if (overflow && now - overflow < OVERFLOW_SHOWN) {
        sb_error_set(reason, SB_OK,
                     "datagrams were dropped, as they came faster than they could be stored; "
                     "for bursts, a larger net.core.rmem_max may help");
        return "overloaded";
    }
    return NULL;
}
