/* tls.h - the certificates of a listener that has the options cert, key, ca and sender. */
#ifndef SB_INPUT_LISTENER_TLS_H
#define SB_INPUT_LISTENER_TLS_H

#include "input/listener/listener.h"
#include "net/tls/stream.h"

bool sb_listener_uses_tls(const struct sb_listener_spec *spec);

/* Checks that those options fit the scheme, the node and each other. An input can use this as the
 * `check` of its listeners. */
enum sb_status sb_listener_check_tls(const struct sb_listener_spec *spec,
                                     struct sb_listener_host host, struct sb_error *err);

typedef enum sb_status sb_keys_user(void *arg, const struct sb_keys *keys, struct sb_error *err);

/* Reads the files, and replaces listener->keys if `use` succeeds with them. An expired certificate
 * may not replace another. Call it on the control loop. It blocks on the disk. */
enum sb_status sb_listener_read_keys(struct sb_listener *listener, sb_keys_user *use, void *arg,
                                     struct sb_error *err);

/* The same, for a listener that reads streams: makes *tls from the keys. */
enum sb_status sb_listener_open_tls(struct sb_listener *listener, struct sb_tls **tls,
                                    struct sb_error *err);

#endif
