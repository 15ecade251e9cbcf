/* api.h - everything that a node serves apart from publishing: management by SOAP (platform/),
 * WS-Notification (wsn/), metrics (metrics/), calls of services (proxy/), pulling events by HTTP,
 * and the WSDL documents. It also runs the RPCs that other nodes send (rpc/).
 *
 * Call these functions on the control loop, except where a comment says otherwise.
 */
#ifndef SB_API_API_H
#define SB_API_API_H

#include "api/renewal_status.h"
#include "input/status.h"
#include "net/tls/keys.h"
#include "tree/tree.h"

struct sb_api;
struct sb_dispatcher;
struct sb_oidc_settings;
struct sb_tails;

/* The node's settings that its parent may change, each written as "name=value". */
struct sb_live_values {
    /* `is_stored` says that the routing table has held it. A new value is checked more strictly. */
    enum sb_status (*check)(const char *setting, bool is_stored, struct sb_error *err);

    /* Puts these in force in place of those given last time: all of them, or none. */
    enum sb_status (*apply)(void *arg, const struct sb_strings *settings, struct sb_error *err);

    /* Adds all that are in force, wherever they come from. */
    void (*list)(void *arg, struct sb_strings *out);
    void *arg;
};

struct sb_api_setup {
    struct sb_loop *loop;     /* The control loop, where operations run. */
    struct sb_loop **ingress; /* Where service calls run. */
    size_t ingress_count;
    struct sb_live *live;
    struct sb_bus *bus;
    struct sb_tree *tree;
    struct sb_tails *tails;
    struct sb_dispatcher *dispatcher;
    struct sb_live_values settings;

    /* Visits the node's listeners and sources. May be NULL. */
    void (*inputs)(void *arg, sb_input_status_visitor *visit, void *visit_arg);
    void *inputs_arg;

    /* Visits the files of certificates that are in force. */
    void (*expiries)(void *arg, sb_expiry_visitor *visit, void *visit_arg);
    void *expiries_arg;
    const char *authority; /* The fingerprint of its certificate's authority; or empty. */
    const struct sb_node_keys *keys;
    const struct sb_renewal_status *renewal; /* NULL unless it has joined with a join token. */

    const struct sb_strings *metrics_allow; /* Ranges that need no credential for the metrics. */

    const char *node;     /* This node's name. */
    const char *data;     /* Its data folder. */
    const char *token;    /* For signing in to its parent; or empty. */
    const char *url;      /* By which a child would reach it. */
    const char *database; /* "sqlite" or "postgresql", for status. */
};

/* Everything in setup is borrowed. */
struct sb_api *sb_api_new(const struct sb_api_setup *setup);

/* Applies the settings that were pushed to the node, and starts the background work. */
void sb_api_start(struct sb_api *api);

/* Ends the background work, and soon the service calls that are still under way. */
void sb_api_stop(struct sb_api *api, struct sb_done done);
void sb_api_free(struct sb_api *api); /* Once every exchange is answered. Accepts NULL. */

/* Puts loaded settings of single sign-on in force, and leaves *settings empty. */
void sb_api_set_oidc(struct sb_api *api, struct sb_oidc_settings *settings);

/* After the routing table has changed. */
void sb_api_note(struct sb_api *api, const struct sb_entities *changed);

/* After the node's certificates have been read again. */
void sb_api_note_certificates(struct sb_api *api);

/* Runs an RPC, or forwards it. It must last until `finish`, which runs once. */
void sb_api_serve(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

/* Serves POST /services/NAME. Called on the exchange's loop. */
void sb_api_service(struct sb_api *api, struct sb_exchange *exchange, const char *name);
void sb_api_service_wsdl(struct sb_api *api, struct sb_exchange *exchange, const char *name);

/* Serves GET /soap/routing/calls, by which a child connects for service calls. Likewise. */
void sb_api_call_connection(struct sb_api *api, struct sb_exchange *exchange);

/* Serves POST /soap/routing/join, by which a site joins or renews its token. Likewise. */
void sb_api_join(struct sb_api *api, struct sb_exchange *exchange);

/* Serves POST /sign-on/STEP. Likewise. */
void sb_api_sign_on(struct sb_api *api, struct sb_exchange *exchange, const char *step);

/* Serves POST /soap/platform. Called on the exchange's loop. */
void sb_api_platform(struct sb_api *api, struct sb_exchange *exchange);

/* Whether a POST to /soap/broker is for sb_api_broker. Any other is taken for a Notify. */
bool sb_api_is_for_broker(const struct sb_exchange *exchange);

/* Serves POST /soap/broker, or the address that far below it. Called on the exchange's loop. */
void sb_api_broker(struct sb_api *api, struct sb_exchange *exchange, const char *below);

/* Serve GET /subscriptions/NAME/events and POST /subscriptions/NAME/ack, given what follows
 * "/subscriptions/". Called on the exchange's loop. */
void sb_api_pull(struct sb_api *api, struct sb_exchange *exchange, const char *rest);
void sb_api_acknowledge(struct sb_api *api, struct sb_exchange *exchange, const char *rest);

/* SB_UNAVAILABLE, in words that anyone may see, if the node would refuse publishers whatever their
 * topic. From any thread. */
enum sb_status sb_api_check_ready(const struct sb_api *api, struct sb_error *err);

/* Serves GET /metrics. Called on the exchange's loop. */
void sb_api_metrics(struct sb_api *api, struct sb_exchange *exchange);

/* Serves GET /soap/NAME?wsdl: that contract with its schemas inside it, and with the address in
 * the request's Host header, or else node_url. Answers 404 for an unknown name. */
void sb_api_contract(struct sb_exchange *exchange, const char *name, const char *node_url);

#endif
