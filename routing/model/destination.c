#include "routing/model/destination.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <strings.h>

#include "base/units.h"
#include "routing/match/path.h"

enum sb_format_kind sb_destination_format(const struct sb_subscription *subscription)
{
    enum sb_format_kind format = subscription->format;

    if (sb_way_of(subscription->url) == SB_WAY_SYSLOG)
        return SB_FORMAT_SYSLOG;
    if (format == SB_FORMAT_NDJSON && sb_option_text(subscription->options, SB_OPT_TEMPLATE))
        return SB_FORMAT_TEMPLATE;
    return format == SB_FORMAT_SYSLOG ? SB_FORMAT_NDJSON : format;
}

enum sb_compression sb_destination_compression(const struct sb_subscription *subscription)
{
    uint64_t chosen = sb_option_number(subscription->options, SB_OPT_COMPRESSION);

    if (chosen != SB_USUAL_COMPRESSION)
        return (enum sb_compression)chosen;
    return sb_way_of(subscription->url) == SB_WAY_ARCHIVE ? SB_ZSTD : SB_UNCOMPRESSED;
}

static enum sb_status check_way(const struct sb_subscription *to, struct sb_error *err)
{
    enum sb_way way = sb_way_of(to->url);
    uint64_t compression = sb_option_number(to->options, SB_OPT_COMPRESSION);

    if ((way == SB_WAY_SYSLOG) != (to->format == SB_FORMAT_SYSLOG))
        return sb_fail_field(
            err, "Format", SB_INVALID,
            "the format syslog goes with the URL tcp://HOST:PORT or tls://HOST:PORT");
    if (way == SB_WAY_ARCHIVE && to->format != SB_FORMAT_NDJSON)
        return sb_fail_field(err, "Format", SB_INVALID, "an archive needs --format ndjson");
    if (way == SB_WAY_PULL && to->format > SB_FORMAT_CLOUDEVENTS)
        return sb_fail_field(err, "Format", SB_INVALID, "the format %s cannot be pulled",
                             sb_format_names[to->format]);
    if (way != SB_WAY_HTTP && way != SB_WAY_PULL && to->headers.count)
        return sb_fail_field(err, "Headers", SB_INVALID,
                             "headers are only for HTTP; --header '' takes them away");
    if (way == SB_WAY_HTTP && compression == SB_ZSTD)
        return sb_fail(err, SB_INVALID, "the compression of a POST is gzip or none");
    if (way == SB_WAY_ARCHIVE && compression == SB_UNCOMPRESSED)
        return sb_fail(err, SB_INVALID, "the compression of an archive is zstd or gzip");
    return way == SB_WAY_ARCHIVE ? sb_name_check("archive", to->url + strlen(SB_ARCHIVE), err)
                                 : SB_OK;
}

static bool has_header(const struct sb_subscription *to, const char *start)
{
    for (size_t i = 0; i < to->headers.count; i++)
        if (strncasecmp(to->headers.items[i], start, strlen(start)) == 0)
            return true;
    return false;
}

static enum sb_status check_secret(const struct sb_subscription *to, struct sb_error *err)
{
    const struct sb_template *template = sb_option_template(to->options, SB_OPT_TEMPLATE);
    bool has_credential = sb_options_credential(to->options) != NULL;
    bool signs_in = to->format == SB_FORMAT_SPLUNK || to->format == SB_FORMAT_OPENSEARCH;
    bool fills_in = template && sb_template_uses(template, SB_FIELD_SECRET);

    if (fills_in && !has_credential)
        return sb_fail(err, SB_INVALID, "the template has {{secret}}, so it needs --secret-file");
    if (has_credential && !signs_in && !fills_in)
        return sb_fail(err, SB_INVALID,
                       "here the secret can only be a key to sign with, which starts with whsec_; "
                       "a token goes in --header-file, or in a template's {{secret}}");
    if (has_credential && signs_in && has_header(to, "Authorization:"))
        return sb_fail(err, SB_INVALID, "give a secret or an Authorization header, not both");
    if (sb_options_signing_keys(to->options)->count && has_header(to, "webhook-"))
        return sb_fail(err, SB_INVALID,
                       "when it signs, the webhook- headers are the node's to set");
    return SB_OK;
}

static X509 *read_certificate(const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, "");

    BIO_free(in);
    return certificate;
}

bool sb_pem_has_certificate(const char *pem)
{
    X509 *certificate = read_certificate(pem);
    bool found = certificate != NULL;

    X509_free(certificate);
    ERR_clear_error();
    return found;
}

static EVP_PKEY *read_key(const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(in, NULL, NULL, "");

    BIO_free(in);
    return key;
}

/* NULL if there is none. The key may be in the certificate's file. */
static const char *pem_mistake(const char *ca_pem, const char *cert_pem, const char *key_pem)
{
    X509 *cert = cert_pem ? read_certificate(cert_pem) : NULL;
    EVP_PKEY *key = cert_pem ? read_key(key_pem ? key_pem : cert_pem) : NULL;
    const char *mistake = NULL;

    if (ca_pem && !sb_pem_has_certificate(ca_pem))
        mistake = "ca: it holds no PEM certificate";
    else if (!cert && (cert_pem || key_pem))
        mistake = cert_pem ? "cert: it holds no PEM certificate" : "a key needs its --cert-file";
    else if (cert && !key)
        mistake = "a certificate needs its key, as unencrypted PEM, in --key-file";
    else if (cert && X509_check_private_key(cert, key) != 1)
        mistake = "the key is not that of the certificate";
    X509_free(cert);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return mistake;
}

static enum sb_status check_tls(const struct sb_subscription *to, struct sb_error *err)
{
    const char *ca = sb_option_text(to->options, SB_OPT_CA);
    const char *cert = sb_option_text(to->options, SB_OPT_CERT);
    const char *key = sb_option_text(to->options, SB_OPT_KEY);

    if (!ca && !cert && !key)
        return SB_OK;
    if (!sb_url_is_secured(to->url))
        return sb_fail(err, SB_INVALID,
                       "certificates are only for a URL that starts with https:// or tls://");

    const char *mistake = pem_mistake(ca, cert, key);
    return mistake ? sb_fail(err, SB_INVALID, "%s", mistake) : SB_OK;
}

enum sb_status sb_destination_check(const struct sb_subscription *subscription,
                                    struct sb_error *err)
{
    SB_TRY(check_way(subscription, err));
    SB_TRY(sb_options_suit(subscription->options, sb_way_of(subscription->url),
                           subscription->format, err));
    if (subscription->format == SB_FORMAT_TEMPLATE &&
        !sb_option_text(subscription->options, SB_OPT_TEMPLATE))
        return sb_fail_field(
            err, "Option/template", SB_INVALID,
            "the format template needs --template-file; give one, or another --format");
    SB_TRY_FIELD(err, "Option/secret", check_secret(subscription, err));
    return check_tls(subscription, err);
}

static enum sb_status check_new_option(const struct sb_options *options, enum sb_option option,
                                       struct sb_error *err)
{
    const struct sb_template *template = sb_option_template(options, option);
    uint64_t seconds = 0;

    if (option == SB_OPT_MAX_AGE || option == SB_OPT_ROTATE_AGE)
        return sb_duration_parse_strictly(sb_option_text(options, option), &seconds, err);
    if (option == SB_OPT_TIME && template->count == 0)
        return sb_fail(err, SB_INVALID,
                       "it names no field; write one in braces, such as '{{json.timestamp}}'");
    for (size_t i = 0; template && i < template->count; i++)
        for (size_t j = 0; j < template->places[i].choice_count; j++)
            if (template->places[i].choices[j].field == SB_FIELD_ATTR)
                SB_TRY(sb_filter_check_attribute(template->places[i].choices[j].key, err));
    return SB_OK;
}

enum sb_status sb_destination_check_new_options(const struct sb_options *options,
                                                const struct sb_strings *names,
                                                struct sb_error *err)
{
    for (int option = 0; option < SB_OPTIONS; option++) {
        const char *name = sb_option_name(option);

        if (!sb_option_text(options, option) || !sb_strings_contain(names, name) ||
            check_new_option(options, option, err) == SB_OK)
            continue;
        sb_error_blame(err, "Option/%s", name);
        return sb_error_wrap(err, "%s", name);
    }
    return SB_OK;
}
