#include "input/wef/listener.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "input/listener/listeners.h"
#include "input/listener/options.h"
#include "input/listener/tls.h"
#include "net/tls/https.h"

#define POLICY_PATH "/wsman/SubscriptionManager/WEC"
#define REFRESH_SECONDS "300"

static const struct sb_option keytab_option = {
    .name = "keytab",
    .type = SB_OPTION_TEXT,
    .placeholder = "FILE",
    .help = "machines sign in with Kerberos, to a service in this keytab",
    .most = SB_URL_MAX};

const struct sb_option *const sb_wef_listener_options[] = {&keytab_option, &sb_listener_ca_option,
                                                           &sb_listener_cert_option,
                                                           &sb_listener_key_option, NULL};

enum sb_status sb_wef_listener_check(const struct sb_listener_spec *spec,
                                     struct sb_listener_host host, struct sb_error *err)
{
    bool has_keytab = sb_option_text(spec->options, &keytab_option) != NULL;

    if (has_keytab && sb_listener_uses_tls(spec))
        return sb_fail(err, SB_INVALID,
                       "keytab=FILE does not go with ca, cert or key; use a listener for each way "
                       "to sign in");
    if (!has_keytab && !sb_option_text(spec->options, &sb_listener_ca_option))
        return sb_fail(err, SB_INVALID,
                       "machines must sign in; add ?keytab=FILE for Kerberos, or ?ca=FILE for "
                       "client certificates");
    return sb_listener_check_tls(spec, host, err);
}

static enum sb_status use_certificates(void *arg, const struct sb_keys *keys, struct sb_error *err)
{
    struct sb_wef_listener *listener = arg;
    char host[SB_SUBJECT_TEXT] = "";

    SB_TRY(sb_https_set_keys(listener->https, keys, err));
    sb_certificate_name(keys->own, host);
    sb_certificate_host(keys->own, host);
    listener->host.len = 0;
    sb_buf_printf(&listener->host, strchr(host, ':') ? "[%s]" : "%s", host);
    return SB_OK;
}

static enum sb_status read_keys(struct sb_wef_listener *listener, struct sb_error *err)
{
    if (listener->https)
        return sb_listener_read_keys(listener->base, use_certificates, listener, err);
    return sb_keytab_load(&listener->keytab,
                          sb_option_text(listener->base->spec.options, &keytab_option),
                          &listener->host, err);
}

enum sb_status sb_wef_listener_open(struct sb_listener *base, struct sb_error *err)
{
    struct sb_wef_listener *listener = base->state = SB_NEW(struct sb_wef_listener);

    listener->base = base;
    if (sb_listener_uses_tls(&base->spec))
        listener->https = sb_https_new();
    return read_keys(listener, err);
}

void sb_wef_listener_reload(struct sb_listener *base)
{
    struct sb_error err;

    if (read_keys(base->state, &err) != SB_OK)
        sb_log(SB_WARNING, "wef %s: keeping the old keys: %s", base->name, err.text);
}

void sb_wef_listener_stop(struct sb_listener *base, struct sb_done done)
{
    const struct sb_wef_listener *listener = base->state;

    sb_server_detach(listener->port, done);
}

void sb_wef_listener_free(struct sb_listener *base)
{
    struct sb_wef_listener *listener = base->state;

    sb_https_free(listener->https);
    sb_keytab_free(listener->keytab);
    sb_buf_free(&listener->host);
    free(listener);
}

/* A policy names one authority, so a listener that trusts several has several policies. */
static void add_policies(void *policies, struct sb_listener *base)
{
    struct sb_wef_listener *listener = base->state;
    struct sb_buf policy = {0};
    char thumbprint[SB_THUMBPRINT_TEXT];

    sb_buf_printf(&policy, "Server=%s://", listener->https ? "https" : "http");
    sb_text_printable(&policy,
                      listener->host.len ? sb_buf_bytes(&listener->host) : sb_bytes_of("HOST"));
    sb_buf_printf(&policy, "%s" POLICY_PATH ",Refresh=" REFRESH_SECONDS, strrchr(base->bound, ':'));
    if (!listener->https)
        sb_strings_add(policies, sb_buf_text(&policy));

    const size_t common = policy.len;
    for (int i = 0; listener->https && i < sk_X509_num(base->keys->authorities); i++) {
        sb_certificate_thumbprint(sk_X509_value(base->keys->authorities, i), thumbprint);
        policy.len = common;
        sb_buf_printf(&policy, ",IssuerCA=%s", thumbprint);
        sb_strings_add(policies, sb_buf_text(&policy));
    }
    sb_buf_free(&policy);
}

void sb_wef_add_policies(const struct sb_input_context *context, struct sb_strings *policies)
{
    sb_listeners_each(context->listeners, "wef", add_policies, policies);
}
