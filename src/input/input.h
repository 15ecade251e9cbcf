/* input.h - the descriptor of an input, and the registry of all descriptors.
 *
 * An input is one way for events to enter a node, such as syslog or ONVIF. It describes itself in
 * one constant descriptor, and has one row in registry.c. The rest of the program walks the
 * registry and names no input.
 *
 * An input can be reached in three ways, and its descriptor fills in the ones that it uses:
 * - as a listener, which has its own port and is a URL in one of the node's settings;
 * - as a source, which is an entity in the routing table and runs on its home node;
 * - by HTTP requests to the node's main port.
 *
 * Descriptors never change, so any thread may read them.
 */
#ifndef SB_INPUT_INPUT_H
#define SB_INPUT_INPUT_H

#include "base/loop.h"
#include "routing/model/options.h"

struct sb_bus;
struct sb_exchange;
struct sb_file_access;
struct sb_http_input_ops;
struct sb_http_listener_ops;
struct sb_https;
struct sb_listener_ops;
struct sb_listeners;
struct sb_live;
struct sb_publish;
struct sb_server;
struct sb_source_ops;
struct sb_sources;

/* What the node lends to its inputs. It does not change once the node serves. */
struct sb_input_context {
    struct sb_loop *control;
    struct sb_loop *const *ingress;
    size_t ingress_count;
    struct sb_bus *bus;
    struct sb_live *live;
    struct sb_sources *sources;
    struct sb_listeners *listeners;
    const char *node, *url;             /* The node's name, and its URL as others reach it. */
    const char *spill_key;              /* See syslog/spill_key.h. Empty at the root. */
    const char *data;                   /* The data folder. */
    const char *cert, *key;             /* The files of the node's certificate; or NULL. */
    const struct sb_file_access *files; /* What its sources may read. */
    struct sb_server *server;
    struct sb_https *https; /* The server's TLS; or NULL. */
    bool allow_plaintext;
};

struct sb_input_scheme {
    const char *name;  /* Such as "tcp". */
    int socket_type;   /* For a listener: SOCK_STREAM or SOCK_DGRAM. */
    bool uses_tls;     /* For a listener. */
    bool may_use_tls;  /* For a listener that uses TLS only if its URL names a file for that. */
    bool has_no_path;  /* For a listener whose events get their paths in another way. */
    bool is_whole_url; /* For a source whose URL is this word alone. */
};

/* A route on the node's main port. It also needs a row in routing/access/access_rule.c. */
struct sb_input_route {
    const char *method;
    const char *path; /* A final '*' matches anything, which `serve` gets as `rest`. */

    /* Runs on the exchange's loop, and must not block. */
    void (*serve)(const struct sb_input_context *context, struct sb_exchange *exchange,
                  const char *rest);
};

/* A type of body that `signalbox explain` can read as the input would. A listener's type has the
 * name of its input. */
struct sb_explain_type {
    const char *name;

    /* Adds the body's events, or at least the first two. */
    enum sb_status (*read)(struct sb_bytes body, const char *path, struct sb_publish *publish,
                           struct sb_error *err);

    /* The rest may be left zero. */
    bool (*recognises)(struct sb_bytes body); /* Whether a body is clearly of this type. */
    const char *sender_attribute; /* It holds the sender's address if the body does not set it. */
};

struct sb_input_descriptor {
    const char *name;

    /* The rest may be left zero. Each list ends with a zeroed row, or with NULL. */
    const struct sb_input_scheme *schemes;            /* Of the URLs of its listeners or sources. */
    const struct sb_option *const *options;           /* Those that a listener's URL may have. */
    const struct sb_listener_ops *listener;           /* See listener/listener.h. */
    const struct sb_http_listener_ops *http_listener; /* See http/http_listener.h. */
    const struct sb_source_ops *source;               /* See source/source.h. */
    const struct sb_http_input_ops *http;             /* See http/publish.h. */
    const struct sb_input_route *routes;
    const struct sb_explain_type *explain_types;
};

/* The registry. It ends with NULL. */
extern const struct sb_input_descriptor *const sb_inputs[];

/* Walks the registry, as in `for (SB_EACH_INPUT(input))`. */
#define SB_EACH_INPUT(input)                                                                       \
    const struct sb_input_descriptor *const *input##_row = sb_inputs, *input;                      \
    (input = *input##_row);                                                                        \
    input##_row++

/* Finds a type by its name, in any letter case, and the input that has it. The error lists all. */
enum sb_status sb_explain_type_find(const char *name, const struct sb_explain_type **type,
                                    const struct sb_input_descriptor **owner, struct sb_error *err);

/* The first type that recognises the body; or NULL. */
const struct sb_explain_type *sb_explain_type_of(struct sb_bytes body);

#endif
