/* child_request.h - one HTTP request from a child node, from its arrival until it is answered. The
 * request is a SOAP operation of wsdl/routing.wsdl, a push or a pull of events, or a heartbeat.
 */
#ifndef SB_TREE_CHILD_REQUEST_H
#define SB_TREE_CHILD_REQUEST_H

#include "net/http/server.h"
#include "table/signin.h"
#include "wire/envelope.h"
#include "wire/routing.h"

struct sb_child_request {
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    const struct sb_signature *operation; /* NULL unless it is SOAP. */
    struct sb_buf element;                /* The SOAP body, until it has been decoded. */
    struct sb_signin signin;              /* Its caller is the child. */
};

/* Each of these frees the request. The last leaves its exchange for others to answer. */
void sb_child_request_answer(struct sb_child_request *request, struct sb_codec *codec,
                             const void *response);
void sb_child_request_refuse(struct sb_child_request *request, const struct sb_error *err);
void sb_child_request_free(struct sb_child_request *request);

#endif
