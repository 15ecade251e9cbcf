/* api.h - the node's services beside publishing: management, WS-Notification, pulling,
 * the relay of service calls, and the contracts. Calls are for the control loop, except where said
 * otherwise. */
#ifndef SB_API_API_H
#define SB_API_API_H

#include "input/status.h"
#include "net/tls/certificate.h"
#include "tree/tree.h"

struct sb_api;
struct sb_dispatcher;
struct sb_tails;

/* The node's settings that its parent may change, each written as "name=value". */
struct sb_live_values {
    enum sb_status (*check)(const char *setting, struct sb_error *err);

    /* Puts these in force in place of those given last time: all of them, or none. */
    enum sb_status (*apply)(void *arg, const struct sb_strings *settings, struct sb_error *err);

    /* Adds all that are in force, wherever they come from. */
    void (*list)(void *arg, struct sb_strings *out);
    void *arg;
};

struct sb_api_setup {
    struct sb_loop *loop; /* The control loop, where operations run. */
    struct sb_live *live;
    struct sb_bus *bus;
    struct sb_tree *tree;
    struct sb_tails *tails;
    struct sb_dispatcher *dispatcher;
    struct sb_live_values dials;

    /* Visits the node's listeners and sources. May be NULL. */
    void (*inlets)(void *arg, sb_input_status_visitor *visit, void *visit_arg);
    void *inlets_arg;

    /* Visits the files of certificates that are in force. */
    void (*expiries)(void *arg, sb_expiry_visitor *visit, void *visit_arg);
    void *expiries_arg;
    const char *authority; /* The fingerprint of the one behind its certificate; or empty. */

    const struct sb_strings *metrics_allow; /* Ranges that need no credential for the metrics. */

    const char *node;     /* This node's name. */
    const char *token;    /* That it signs in to its parent with; or empty. */
    const char *url;      /* By which a child would reach it. */
    const char *data;     /* Its data folder. */
    const char *database; /* "sqlite" or "postgresql", for status. */
};

/* Everything in setup is borrowed. */
struct sb_api *sb_api_new(const struct sb_api_setup *setup);

/* Applies the settings that were pushed to the node, and takes up its chores. */
void sb_api_start(struct sb_api *api);

/* Ends the chores, and soon the service calls that are still under way. */
void sb_api_stop(struct sb_api *api);
void sb_api_free(struct sb_api *api); /* Once every exchange is answered. Accepts NULL. */

/* After the routing table has changed. */
void sb_api_note(struct sb_api *api, const struct sb_entities *changed);

/* Runs an RPC, or passes it on. It must last until `finish`, which runs once. */
void sb_api_serve(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

/* Serves POST /services/NAME. Called on the exchange's loop. */
void sb_api_service(struct sb_api *api, struct sb_exchange *exchange, const char *name);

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
