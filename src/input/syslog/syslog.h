/* syslog.h - a node's syslog listeners: each message that they read becomes an event.
 *
 * A message is stored, or is waiting to be, or is counted as dropped. One sender's messages of
 * one priority keep their order. Calls are for the control loop; each listener runs on one of the
 * ingress loops.
 */
#ifndef SB_INPUT_SYSLOG_SYSLOG_H
#define SB_INPUT_SYSLOG_SYSLOG_H

#include "input/status.h"
#include "net/tls/certificate.h"
#include "table/live.h"

struct sb_syslog;

struct sb_syslog_setup {
    struct sb_loop *control;
    struct sb_loop *const *loops;
    size_t loop_count;
    struct sb_bus *bus;
    struct sb_live *live;
    const char *node;       /* This node's name. */
    const char *cert, *key; /* Its files, for a listener that has none of its own; or NULL. */
};

/* Everything in setup is borrowed. */
struct sb_syslog *sb_syslog_new(const struct sb_syslog_setup *setup);

/* Once it has stopped, or if it never started. Accepts NULL. */
void sb_syslog_free(struct sb_syslog *syslog);

/* Binds what it takes to have just these listeners, and may wait on DNS. After SB_OK, commit or
 * cancel; neither can fail. Listeners whose URLs stay keep their connections. */
enum sb_status sb_syslog_prepare(struct sb_syslog *syslog, const struct sb_strings *urls,
                                 struct sb_error *err);
void sb_syslog_commit(struct sb_syslog *syslog);
void sb_syslog_cancel(struct sb_syslog *syslog);

/* Reads the listeners' certificates again, as a commit does. */
void sb_syslog_renew(struct sb_syslog *syslog);

/* Adds the HOST:PORT of each listener that takes connections. */
void sb_syslog_addresses(const struct sb_syslog *syslog, struct sb_strings *out);

/* Until this is called, listeners are bound but read nothing. The bus must be ready. */
void sb_syslog_start(struct sb_syslog *syslog);

/* Done once what has arrived is stored, or has had a short while to be. */
void sb_syslog_stop(struct sb_syslog *syslog, struct sb_done done);

/* Adds the listeners' topics. */
void sb_syslog_topics(const struct sb_syslog *syslog, struct sb_strings *out);
void sb_syslog_visit(const struct sb_syslog *syslog, sb_input_status_visitor *visit, void *arg);
void sb_syslog_visit_expiries(const struct sb_syslog *syslog, sb_expiry_visitor *visit, void *arg);

#endif
