/* parent_client.h - a child node's SOAP client for the routing service of its parent.
 *
 * It sends one operation at a time or many at once, and turns each failure into an error that says
 * whether the request may have arrived. Every call and callback is on the control loop.
 */
#ifndef SB_TREE_PARENT_CLIENT_H
#define SB_TREE_PARENT_CLIENT_H

#include "net/client/http_client.h"
#include "wire/routing.h"

struct sb_parent_client;

struct sb_parent_client_setup {
    struct sb_loop *loop;
    const char *url;

    /* Borrowed, and read at each request. */
    const char *token;
    const struct sb_dial *dial;

    /* A request that expected heartbeats has shown whether they get through. Both may be NULL, if
     * no request expects any. */
    void (*on_heartbeats)(void *arg, bool arrived);
    void (*on_silence)(void *arg); /* A connection has gone silent. */
    void *arg;
    void (*on_heartbeat_lost)(void *arg); /* One of this node's own has not been answered. */
};

struct sb_parent_client *sb_parent_client_new(const struct sb_parent_client_setup *setup);
void sb_parent_client_free(struct sb_parent_client *client);

struct sb_parent_call {
    const struct sb_signature *operation;
    unsigned wait, limit; /* Seconds, as in an sb_post. */
    bool once;            /* It must not be sent again after a broken connection. */

    /* The response lasts for the callback, and is NULL after an error. */
    void (*done)(void *arg, const void *response, const struct sb_error *err);
    void *arg;
    bool expects_heartbeats; /* Throughout its wait. */
};

/* The client must not have been stopped. */
void sb_parent_client_send(struct sb_parent_client *client, struct sb_codec *codec,
                           const void *message, struct sb_parent_call call);

/* Tells the parent that this node is alive, in as few bytes as HTTP allows. */
void sb_parent_client_send_heartbeat(struct sb_parent_client *client);

const char *sb_parent_client_url(struct sb_parent_client *client);

/* Later requests use new connections. */
void sb_parent_client_reconnect(struct sb_parent_client *client);

/* Later requests go to this URL. Returns the HTTP client that has the earlier ones, for the caller
 * to abort and free. */
struct sb_http_client *sb_parent_client_set_url(struct sb_parent_client *client, const char *url);

/* Fails every request that is under way. */
void sb_parent_client_stop(struct sb_parent_client *client, const char *why);
bool sb_parent_client_is_stopped(const struct sb_parent_client *client);

#endif
