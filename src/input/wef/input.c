/* input.c - the input for Windows Event Forwarding: listeners whose URL is wef://HOST:PORT, and
 * sources whose URL is "wef". Every such source on a node is offered through all of its listeners.
 */
#include "input/http/http_listener.h"
#include "input/wef/connection.h"
#include "input/wef/request.h"
#include "input/wef/source.h"

static void start(struct sb_listener *base)
{
    struct sb_wef_listener *listener = base->state;
    const struct sb_http_handler handler = {.handle = sb_wef_handle,
                                            .recognise = sb_wef_recognise,
                                            .arg = listener,
                                            .https = listener->https,
                                            .connections = &base->connections,
                                            .free_connection_state = sb_wef_free_connection};

    listener->port = sb_server_attach(base->context->server, base->loop, base->fd, &handler);
}

static const struct sb_listener_ops listener_ops = {
    .setting = "input",
    .help = "Windows Event Forwarding, as wef://HOST:PORT?keytab=FILE or ?ca=FILE",
    .check = sb_wef_listener_check,
    .open = sb_wef_listener_open,
    .start = start,
    .reload = sb_wef_listener_reload,
    .stop = sb_wef_listener_stop,
    .free = sb_wef_listener_free};

/* Machines are not principals, so the listener signs them in itself. This only lets the main port
 * tell them where to go. */
static const struct sb_http_listener_route routes[] = {{"POST", "/wsman/*", .is_distinctive = true},
                                                       {0}};
static const struct sb_http_listener_ops for_main_port = {"Windows Event Forwarding", routes};

static const struct sb_input_scheme schemes[] = {
    {SB_WEF_URL, SOCK_STREAM, .may_use_tls = true, .has_no_path = true, .is_whole_url = true}, {0}};

const struct sb_input_descriptor sb_wef_input = {.name = "wef",
                                                 .schemes = schemes,
                                                 .options = sb_wef_listener_options,
                                                 .listener = &listener_ops,
                                                 .http_listener = &for_main_port,
                                                 .source = &sb_wef_source_ops};
