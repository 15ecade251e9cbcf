#include "input/wef/connection.h"

#include <glib.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/ascii.h"
#include "base/audit.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/mask/quotation.h"
#include "input/http/http.h"
#include "input/wef/repair.h"
#include "input/wef/sldc.h"
#include "net/tls/https.h"

#define UTF16_MARK "\xff\xfe"

/* The schemes of HTTP that carry a Kerberos ticket. */
static const struct scheme {
    const char *name, *protocol;
} schemes[] = {{"Kerberos", "application/HTTP-Kerberos-session-encrypted"},
               {"Negotiate", "application/HTTP-SPNEGO-session-encrypted"}};

/* The state of a connection on which a machine has begun to sign in with Kerberos. */
struct connection {
    const struct scheme *scheme;
    struct sb_kerberos_context *context;
    struct sb_buf machine; /* Empty until it has signed in. */
};

void sb_wef_free_connection(void *state)
{
    struct connection *connection = state;

    sb_kerberos_context_free(connection->context);
    sb_buf_free(&connection->machine);
    free(connection);
}

/* NULL unless it is signed in with Kerberos. */
static struct connection *sealed_connection(const struct sb_exchange *exchange)
{
    struct connection *connection = sb_exchange_connection_state(exchange);

    return connection && connection->machine.len ? connection : NULL;
}

enum sb_auth_state sb_wef_recognise(void *listener, const struct sb_exchange *exchange,
                                    struct sb_bytes start)
{
    const struct sb_subject *subject = NULL;
    struct sb_error ignored;

    return sealed_connection(exchange) ||
                   sb_exchange_certificate(exchange, &subject, &ignored) == SB_OK
               ? SB_FROM_KNOWN
               : SB_FROM_UNAUTHENTICATED;
}

/* Answers */

static void challenge(struct sb_exchange *exchange)
{
    for (size_t i = 0; i < SB_COUNT(schemes); i++)
        sb_exchange_set_header(exchange, "WWW-Authenticate", schemes[i].name);
}

void sb_wef_refuse(struct sb_wef_listener *listener, struct sb_exchange *exchange,
                   const char *machine, const struct sb_error *err)
{
    const char *peer = sb_exchange_request(exchange)->peer;
    bool is_sealed = sealed_connection(exchange) != NULL;
    unsigned status = err->status >= SB_FULL ? 503 : 401;
    struct sb_error why = *err;

    sb_drop_quotation(why.text);
    listener->base->refused++;
    sb_listener_warn(listener->base, status == 503 ? SB_LISTENER_WAITS : SB_LISTENER_BAD_SENDER,
                     "refused %s%s%s: %s", machine ? machine : "", machine ? " at " : "", peer,
                     why.text);
    if (err->status == SB_UNAUTHENTICATED || err->status == SB_FORBIDDEN)
        sb_audit_refusal(&(struct sb_audit_action){machine, .address = peer, .action = "wef"},
                         &why);
    if (err->status != SB_UNAUTHENTICATED && status != 503) {
        status = sb_http_prepare_refusal(exchange, err);
    } else if (status == 401 && listener->keytab) {
        sb_exchange_set_connection_state(exchange, NULL);
        challenge(exchange);
    }

    /* Not a SOAP fault, at which Windows would give up the subscription instead of trying again.
     * The words may quote a sealed message, and would not be sealed themselves. */
    if (is_sealed)
        sb_exchange_answer(exchange, status, NULL, NULL);
    else
        sb_http_problem(exchange, status, sb_cause_name(err->status), why.text);
}

static void answer_sealed(struct sb_exchange *exchange, const struct connection *connection,
                          struct sb_buf *message)
{
    const char *protocol = connection->scheme->protocol;
    struct sb_buf header = {0}, body = {0}, type = {0};
    struct sb_error err;

    if (sb_kerberos_seal(connection->context, message, &header, &err) != SB_OK) {
        sb_exchange_set_connection_state(exchange, NULL);
        challenge(exchange);
        sb_http_problem(exchange, 401, sb_cause_name(err.status), err.text);
        return;
    }
    sb_sealed_write(&body, protocol,
                    (struct sb_sealed){sb_buf_bytes(&header), sb_buf_bytes(message)});
    sb_buf_printf(&type, "multipart/encrypted;protocol=\"%s\";boundary=\"" SB_SEALED_BOUNDARY "\"",
                  protocol);
    sb_exchange_answer(exchange, 200, sb_buf_text(&type), &body);
    sb_buf_free(&header);
    sb_buf_free(&type);
}

void sb_wef_answer(struct sb_exchange *exchange, struct sb_bytes message)
{
    const struct connection *connection = sealed_connection(exchange);
    struct sb_buf body = {0};
    gsize len = 0;

    if (message.len == 0) {
        sb_exchange_answer(exchange, 204, NULL, NULL);
        return;
    }

    char *utf16 =
        g_convert(message.data, (gssize)message.len, "UTF-16LE", "UTF-8", NULL, &len, NULL);
    SB_ASSERT(utf16);
    sb_buf_puts(&body, UTF16_MARK);
    sb_buf_add(&body, utf16, len);
    g_free(utf16);
    if (connection)
        answer_sealed(exchange, connection, &body);
    else
        sb_exchange_answer(exchange, 200, "application/soap+xml;charset=UTF-16", &body);
    sb_buf_free(&body);
}

/* Signing in */

static const struct scheme *scheme_of(const char *authorization)
{
    for (size_t i = 0; i < SB_COUNT(schemes); i++)
        if (sb_starts_with_any_case(authorization, schemes[i].name) &&
            authorization[strlen(schemes[i].name)] == ' ')
            return &schemes[i];
    return NULL;
}

static void send_token(struct sb_exchange *exchange, const struct scheme *scheme,
                       struct sb_bytes token)
{
    struct sb_buf header = {0};

    sb_buf_printf(&header, "%s ", scheme->name);
    sb_text_base64(&header, token);
    sb_exchange_set_header(exchange, "WWW-Authenticate", sb_buf_text(&header));
    sb_buf_free(&header);
}

/* Goes on with the connection's sign-in, or starts another if that is complete. */
static enum sb_status accept_token(const struct sb_wef_listener *listener,
                                   struct sb_exchange *exchange, const char *authorization,
                                   struct sb_error *err)
{
    struct connection *connection = sb_exchange_connection_state(exchange);
    const struct scheme *scheme = scheme_of(authorization);
    struct sb_buf token = {0}, reply = {0};
    enum sb_status status;

    if (!connection || connection->machine.len) {
        connection = SB_NEW(struct connection);
        sb_exchange_set_connection_state(exchange, connection);
    }
    connection->scheme = scheme;
    if (!scheme ||
        !sb_text_unbase64(&token, sb_text_trim(sb_bytes_of(authorization + strlen(scheme->name)))))
        status = sb_fail(err, SB_UNAUTHENTICATED,
                         "Authorization must be Kerberos or Negotiate, with a token in base64");
    else if (memmem(sb_buf_text(&token), token.len, "NTLMSSP", sizeof "NTLMSSP"))
        status = sb_fail(err, SB_UNAUTHENTICATED,
                         "the machine offers NTLM, so it got no Kerberos ticket; its policy must "
                         "name a host that has a service principal");
    else
        status = sb_kerberos_accept(listener->keytab, &connection->context, sb_buf_bytes(&token),
                                    &reply, &connection->machine, err);
    if (status != SB_OK)
        connection->machine.len = 0;
    else if (reply.len)
        send_token(exchange, scheme, sb_buf_bytes(&reply));
    sb_buf_free(&token);
    sb_buf_free(&reply);
    return status;
}

/* Leaves sender->machine NULL if Kerberos needs another request first. */
static enum sb_status sign_in(const struct sb_wef_listener *listener, struct sb_exchange *exchange,
                              struct sb_wef_sender *sender, struct sb_error *err)
{
    const char *authorization = sb_exchange_header(exchange, "Authorization");
    const struct sb_subject *subject = NULL;

    if (listener->https) {
        if (sb_exchange_certificate(exchange, &subject, err) != SB_OK)
            return err->status = SB_UNAUTHENTICATED;
        if (strchr(subject->name, '@'))
            return sb_fail(err, SB_UNAUTHENTICATED,
                           "a certificate's common name may not have '@', which is kept for the "
                           "machines that sign in with Kerberos");
        *sender = (struct sb_wef_sender){subject->name, subject->issuer_thumbprint};
        return SB_OK;
    }
    if (authorization)
        SB_TRY(accept_token(listener, exchange, authorization, err));

    struct connection *connection = sealed_connection(exchange);
    if (!connection && !authorization)
        challenge(exchange);
    if (!connection)
        return SB_OK;
    if (connection->machine.len > SB_WEF_MACHINE_MAX ||
        !sb_xml_can_carry(sb_buf_bytes(&connection->machine)))
        return sb_fail(err, SB_UNAUTHENTICATED, "the principal must be text of at most %d bytes",
                       SB_WEF_MACHINE_MAX);
    sender->machine = sb_buf_text(&connection->machine);
    return SB_OK;
}

/* The body. Each step takes the exchange's body, and puts its result in that body's place. */

static enum sb_status unseal(struct sb_exchange *exchange, struct sb_buf *out, struct sb_error *err)
{
    struct sb_media_type type;
    struct sb_sealed sealed;

    sb_http_media_type(exchange, &type);
    if (strcmp(type.name, "multipart/encrypted") != 0)
        return sb_fail(err, SB_UNSUPPORTED, "with Kerberos, the body must be multipart/encrypted");
    SB_TRY(sb_sealed_read(sb_exchange_request(exchange)->body,
                          sb_http_type_parameter(exchange, "boundary"), &sealed, err));
    SB_TRY(sb_kerberos_unseal(sealed_connection(exchange)->context, sealed, out, err));
    return sb_exchange_replace_body(exchange, out, err);
}

static enum sb_status decompress(struct sb_exchange *exchange, struct sb_buf *out,
                                 struct sb_error *err)
{
    const char *coding = sb_exchange_header(exchange, "Content-Encoding");
    struct sb_bytes body = sb_exchange_request(exchange)->body;

    if (coding && strcasecmp(coding, "SLDC") != 0)
        return sb_fail(err, SB_UNSUPPORTED, "Content-Encoding \"%.40s\" is not SLDC", coding);
    if (!coding || !sb_sldc_recognise(body))
        return SB_OK;

    enum sb_status status = sb_sldc_decompress(body, sb_limit(SB_LIMIT_INFLATED), out, err);
    if (status == SB_TOO_LARGE)
        return sb_fail(err, status, "the message inflates to more than the limit of %s",
                       SB_CITE(SB_LIMIT_INFLATED));
    return status == SB_OK ? sb_exchange_replace_body(exchange, out, err) : status;
}

static enum sb_status decode(struct sb_exchange *exchange, struct sb_buf *out, struct sb_error *err)
{
    struct sb_bytes body = sb_exchange_request(exchange)->body;

    if (!sb_bytes_start_with(body, UTF16_MARK))
        return sb_fail(err, SB_UNSUPPORTED,
                       "the message must be little-endian UTF-16, with a byte-order mark");
    sb_wef_repair_text(body, out);
    return sb_exchange_replace_body(exchange, out, err);
}

static enum sb_status open_body(struct sb_exchange *exchange, struct sb_error *err)
{
    struct sb_buf scratch = {0};
    enum sb_status status = sealed_connection(exchange) ? unseal(exchange, &scratch, err) : SB_OK;

    if (status == SB_OK)
        status = decompress(exchange, &scratch, err);
    if (status == SB_OK)
        status = decode(exchange, &scratch, err);
    sb_buf_free(&scratch);
    return status;
}

static enum sb_status check_request(const struct sb_request *request, struct sb_error *err)
{
    if (strcmp(request->method, "POST") != 0 || !sb_starts_with_any_case(request->path, "/wsman"))
        return sb_fail(err, SB_NOT_FOUND,
                       "this port speaks Windows Event Forwarding, and does not serve %.20s %.100s",
                       request->method, request->path);
    if (request->refusal)
        *err = *request->refusal;
    return request->refusal ? err->status : SB_OK;
}

bool sb_wef_receive(struct sb_wef_listener *listener, struct sb_exchange *exchange,
                    struct sb_wef_sender *sender)
{
    const struct sb_request *request = sb_exchange_request(exchange);
    struct sb_error err;
    enum sb_status status = check_request(request, &err);

    if (status == SB_OK)
        status = sign_in(listener, exchange, sender, &err);
    if (status == SB_OK && (!sender->machine || request->body.len == 0)) {
        sb_exchange_answer(exchange, sender->machine ? 200 : 401, NULL, NULL);
        return false;
    }
    if (status == SB_OK)
        status = open_body(exchange, &err);
    if (status != SB_OK)
        sb_wef_refuse(listener, exchange, sender->machine, &err);
    return status == SB_OK;
}
