#include "input/syslog/spec.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/syslog/limits.h"
#include "net/listener.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

const char *const sb_syslog_transport_names[] = {"tcp", "udp", "tls", NULL};

enum option { PRINCIPAL, ALLOW, PRIORITY, CERT, KEY, CA, SENDER };
static const char *const option_names[] = {"principal", "allow", "priority", "cert",
                                           "key",       "ca",    "sender",   NULL};

/* A new string, with each %XX decoded. */
static char *decode(struct sb_bytes text)
{
    char *out = sb_calloc(text.len + 1, 1), *to = out;

    for (size_t at = 0; at < text.len; at++) {
        char hex[3] = "";

        if (text.data[at] == '%' && text.len - at > 2)
            memcpy(hex, text.data + at + 1, 2);
        if (isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]) &&
            strcmp(hex, "00") != 0) {
            *to++ = (char)strtoul(hex, NULL, 16);
            at += 2;
        } else {
            *to++ = text.data[at];
        }
    }
    return out;
}

static enum sb_status set_option(struct sb_syslog_spec *spec, enum option option, const char *value,
                                 struct sb_error *err)
{
    struct sb_range range;
    int priority = 0;

    switch (option) {
    case PRINCIPAL:
        spec->principal = sb_strdup(value);
        return sb_name_check("principal", value, err);
    case ALLOW:
        if (spec->allowed_count == SB_SYSLOG_RANGES_MAX)
            return sb_fail(err, SB_INVALID, "it may allow at most %d ranges", SB_SYSLOG_RANGES_MAX);
        SB_TRY(sb_range_parse(value, &range, err));
        SB_PUSH(spec->allowed, spec->allowed_count, range);
        return SB_OK;
    case PRIORITY:
        SB_TRY(sb_text_choose("priority", value, sb_priority_names, &priority, err));
        spec->priority = priority;
        return SB_OK;
    case SENDER:
        if (spec->senders.count == SB_SYSLOG_RANGES_MAX)
            return sb_fail(err, SB_INVALID, "it may name at most %d senders", SB_SYSLOG_RANGES_MAX);
        sb_strings_add(&spec->senders, value);
        return SB_OK;
    default:
        if (spec->transport != SB_SYSLOG_TLS)
            return sb_fail(err, SB_INVALID, "%s is only for tls://", option_names[option]);
        *(option == CERT ? &spec->cert : option == KEY ? &spec->key : &spec->ca) = sb_strdup(value);
        return SB_OK;
    }
}

static enum sb_status read_options(struct sb_syslog_spec *spec, struct sb_bytes query,
                                   struct sb_error *err)
{
    bool given[SB_COUNT(option_names)] = {0};
    struct sb_bytes value, written;

    while (sb_text_split(&query, '&', &value)) {
        char name[40];
        int option = 0;

        if (value.len == 0)
            continue;
        sb_text_split(&value, '=', &written);
        sb_text_copy(name, sizeof name, written);
        SB_TRY(sb_text_choose("option", name, option_names, &option, err));
        if (value.len == 0)
            return sb_fail(err, SB_INVALID, "%s needs a value", name);
        if (given[option] && option != ALLOW && option != SENDER)
            return sb_fail(err, SB_INVALID, "%s is given twice", name);
        given[option] = true;

        char *decoded = decode(value);
        enum sb_status status = set_option(spec, option, decoded, err);
        free(decoded);
        SB_TRY(status);
    }
    if (!spec->cert != !spec->key)
        return sb_fail(err, SB_INVALID, "cert=FILE and key=FILE go together");
    if (spec->senders.count && !spec->ca)
        return sb_fail(err, SB_INVALID, "sender=NAME needs tls:// with ca=FILE");
    return SB_OK;
}

static enum sb_status read_path(struct sb_syslog_spec *spec, struct sb_bytes written,
                                struct sb_error *err)
{
    struct sb_buf path = {0};

    if (written.len == 0)
        return sb_fail(err, SB_INVALID, "it names no topic; add /TOPIC after the port");

    char *decoded = decode(written);
    enum sb_status status = strchr(decoded, ':')
                                ? sb_fail(err, SB_INVALID, "a topic path may not hold a ':'")
                                : sb_path_append(&path, sb_bytes_of(decoded), err);
    free(decoded);
    spec->path = sb_buf_text(&path);
    SB_TRY(status);

    struct sb_bytes topic = sb_path_topic(spec->path);
    spec->topic = sb_strndup(topic.data, topic.len);
    if (sb_is_subchannel(topic))
        return sb_fail(err, SB_INVALID, "only the node itself publishes on %s", spec->topic);
    return sb_name_check("topic", spec->topic, err);
}

static enum sb_status read_url(struct sb_syslog_spec *spec, struct sb_error *err)
{
    const char *url = spec->url, *slashes = strstr(url, "://");
    char scheme[16];
    int transport = 0;

    if (strlen(url) > SB_URL_MAX)
        return sb_fail(err, SB_INVALID, "it is longer than %d bytes", SB_URL_MAX);
    if (!slashes)
        return sb_fail(err, SB_INVALID,
                       "write tcp://, udp:// or tls://HOST:PORT/TOPIC. A comma starts another "
                       "listener, so give ranges as allow=A&allow=B");
    sb_text_copy(scheme, sizeof scheme, (struct sb_bytes){url, (size_t)(slashes - url)});
    SB_TRY(sb_text_choose("transport", scheme, sb_syslog_transport_names, &transport, err));
    spec->transport = transport;

    struct sb_bytes query = sb_bytes_of(slashes + strlen("://")), path, address;
    sb_text_split(&query, '?', &path);
    sb_text_split(&path, '/', &address);
    spec->address = sb_strndup(address.data, address.len);
    SB_TRY(sb_listen_check(spec->address, err));
    SB_TRY(read_path(spec, path, err));
    return read_options(spec, query, err);
}

enum sb_status sb_syslog_spec_parse(const char *url, struct sb_syslog_spec *out,
                                    struct sb_error *err)
{
    *out = (struct sb_syslog_spec){.url = sb_strdup(url), .priority = SB_NORMAL};
    return read_url(out, err) == SB_OK ? SB_OK : sb_error_wrap(err, "\"%.100s\"", url);
}

void sb_syslog_spec_free(struct sb_syslog_spec *spec)
{
    free(spec->url);
    free(spec->address);
    free(spec->path);
    free(spec->topic);
    free(spec->principal);
    free(spec->allowed);
    free(spec->cert);
    free(spec->key);
    free(spec->ca);
    sb_strings_free(&spec->senders);
}

static enum sb_status check(const char *url, bool for_child, struct sb_error *err)
{
    struct sb_syslog_spec spec;
    enum sb_status status = sb_syslog_spec_parse(url, &spec, err);

    if (status == SB_OK && for_child && !spec.principal)
        status = sb_fail(err, SB_INVALID,
                         "\"%.100s\": on a child, a listener needs ?principal=NAME, one of the "
                         "publishers of topic \"%s\"",
                         url, spec.topic);
    sb_syslog_spec_free(&spec);
    return status;
}

enum sb_status sb_syslog_check(const char *url, struct sb_error *err)
{
    return check(url, false, err);
}

enum sb_status sb_syslog_check_for_child(const char *url, struct sb_error *err)
{
    return check(url, true, err);
}

enum sb_status sb_syslog_check_without_certificate(const char *url, struct sb_error *err)
{
    struct sb_syslog_spec spec;
    enum sb_status status = sb_syslog_spec_parse(url, &spec, err);

    if (status == SB_OK && spec.transport == SB_SYSLOG_TLS && !spec.cert)
        status =
            sb_fail(err, SB_INVALID,
                    "\"%.100s\": tls:// needs ?cert=FILE&key=FILE, or a node with tls-cert", url);
    sb_syslog_spec_free(&spec);
    return status;
}

bool sb_syslog_spec_allows(const struct sb_syslog_spec *spec, const struct in6_addr *sender)
{
    for (size_t i = 0; i < spec->allowed_count; i++)
        if (sb_range_holds(&spec->allowed[i], sender))
            return true;
    return spec->allowed_count == 0 &&
           (spec->ca || IN6_IS_ADDR_LOOPBACK(sender) ||
            (IN6_IS_ADDR_V4MAPPED(sender) && sender->s6_addr[12] == IN_LOOPBACKNET));
}

const char *sb_syslog_spec_principal(const struct sb_syslog_spec *spec)
{
    return spec->principal ? spec->principal : SB_ADMIN;
}
