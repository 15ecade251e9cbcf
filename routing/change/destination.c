/* destination.c - changing where a subscription sends its events, and with which secrets. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "routing/change/steps.h"
#include "routing/model/destination.h"
#include "routing/model/headers.h"

/* The parts of a request that are about the destination. NULL is for what it leaves out. */
struct destination_request {
    const char *url, *format, *reference;
    const struct sb_strings *headers;
    struct sb_strings option_names, option_values; /* In pairs. */
};

static bool gives(const struct destination_request *request, const struct sb_option *option)
{
    for (size_t i = 0; i < request->option_names.count; i++)
        if (strcasecmp(request->option_names.items[i], option->name) == 0)
            return true;
    return false;
}

static bool has_origin_of(const char *urls, const char *url)
{
    struct sb_strings known = {0};
    bool has_origin = false;

    sb_strings_split(&known, urls ? urls : "", ' ');
    for (size_t i = 0; i < known.count; i++)
        has_origin |= sb_url_same_origin(known.items[i], url);
    sb_strings_free(&known);
    return has_origin;
}

/* Whether an option, such as a fallback, would take the secrets to a host that they did not go to.
 */
static bool adds_host(const struct sb_subscription *subscription,
                      const struct destination_request *request)
{
    const struct sb_option *option = NULL;
    bool is_new = false;

    for (size_t i = 0; i < request->option_names.count; i++) {
        struct sb_strings urls = {0};

        if (sb_output_option_find(request->option_names.items[i], &option, &(struct sb_error){0}) ==
                SB_OK &&
            option->receives_secrets)
            sb_strings_split(&urls, request->option_values.items[i], ' ');
        for (size_t j = 0; j < urls.count; j++)
            is_new |=
                !has_origin_of(sb_options_find(subscription->options, option->name), urls.items[j]);
        sb_strings_free(&urls);
    }
    return is_new;
}

/* Some reach what the policy on addresses cannot see, or the node's own disk. */
static enum sb_status may_choose(const struct sb_change *change,
                                 const struct sb_subscription *subscription,
                                 const struct destination_request *request, struct sb_error *err)
{
    const struct sb_transport_info *transport = sb_transport_info_of(request->url);
    char action[128];

    if (transport && transport->restricted)
        SB_TRY(sb_change_need_administrator(change, transport->restricted, err));
    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const struct sb_option *option = sb_output_option(i);

        if (!option->restricted)
            continue;
        if (gives(request, option))
            snprintf(action, sizeof action, "choose %s", option->restricted);
        else if ((request->url || adds_host(subscription, request)) &&
                 sb_options_find(subscription->options, option->name))
            snprintf(action, sizeof action, "change a URL behind %s", option->restricted);
        else
            continue;
        SB_TRY(sb_change_need_administrator(change, action, err));
    }
    return SB_OK;
}

/* Each of the given URLs takes the secrets of the first in force that has them all, and that no
 * earlier one has taken. The caller frees the result. */
static char *unmask_urls(const char *in_force, const char *given)
{
    struct sb_strings old = {0}, urls = {0};
    struct sb_buf out = {0};

    sb_strings_split(&old, in_force, ' ');
    sb_strings_split(&urls, given, ' ');
    for (size_t i = 0; i < urls.count; i++) {
        for (size_t j = 0; j < old.count && strstr(urls.items[i], SB_MASK); j++) {
            char *whole = sb_endpoint_unmask(old.items[j], urls.items[i]);

            if (strstr(whole, SB_MASK)) {
                free(whole);
                continue;
            }
            free(urls.items[i]);
            urls.items[i] = whole;
            old.items[j][0] = '\0';
        }
        sb_buf_printf(&out, "%s%s", i ? " " : "", urls.items[i]);
    }
    sb_strings_free(&old);
    sb_strings_free(&urls);
    return sb_buf_text(&out);
}

static void unmask_options(const struct sb_subscription *subscription,
                           struct destination_request *request)
{
    for (size_t i = 0; i < sb_options_count(subscription->options); i++) {
        const struct sb_option_value *old = sb_options_at(subscription->options, i);

        for (size_t j = 0; j < request->option_names.count; j++) {
            char *given = request->option_values.items[j];

            if (old->option->type == SB_OPTION_URL && strstr(given, SB_MASK) &&
                strcasecmp(request->option_names.items[j], old->option->name) == 0) {
                request->option_values.items[j] = unmask_urls(old->text, given);
                free(given);
            }
        }
    }
}

/* What `show` gives in place of a secret must never be stored as one. */
static enum sb_status check_unmasked(const struct destination_request *request,
                                     struct sb_error *err)
{
    static const char advice[] = SB_MASK " stands for a secret that the node does not show; give "
                                         "the secret itself, or leave this out to keep it";

    if (request->url)
        SB_TRY_FIELD(err, "Url", sb_url_check_unmasked(request->url, err));
    for (size_t i = 0; i < request->option_names.count; i++) {
        const char *name = request->option_names.items[i], *value = request->option_values.items[i];
        const struct sb_option *option = NULL;

        SB_TRY(sb_output_option_find(name, &option, err));
        if (option->type == SB_OPTION_URL
                ? strstr(value, SB_MASK) != NULL
                : sb_text_equals(sb_text_trim(sb_bytes_of(value)), SB_MASK)) {
            sb_error_set(err, SB_INVALID, "%.40s: %s", name, advice);
            return sb_error_blame(err, "Option/%.40s", name);
        }
    }
    return SB_OK;
}

static bool gives_all_headers(const struct destination_request *request)
{
    for (size_t i = 0; request->headers && i < request->headers->count; i++)
        if (sb_header_is_masked(request->headers->items[i]))
            return false;
    return request->headers != NULL;
}

/* Before a move to another host. Whoever may edit a subscription could otherwise have its secrets
 * sent to a server of their own. */
static enum sb_status require_secrets_again(struct sb_change *change,
                                            struct sb_subscription *subscription,
                                            const struct destination_request *request,
                                            struct sb_error *err)
{
    struct sb_buf missing = {0};

    if (subscription->reference && !request->reference) {
        free(subscription->reference);
        subscription->reference = NULL;
        sb_change_hint(change,
                       "the old receiver's reference parameters are not sent to the new one");
    }
    if (subscription->headers.count && !gives_all_headers(request))
        sb_buf_puts(&missing, ", --header (or --header-file)");
    for (size_t i = 0; i < sb_options_count(subscription->options); i++) {
        const struct sb_option *option = sb_options_at(subscription->options, i)->option;

        if (option->secrecy == SB_SECRET && !gives(request, option))
            sb_buf_printf(&missing, ", --%s-file", option->name);
    }
    if (missing.len == 0)
        return SB_OK;
    sb_error_set(err, SB_INVALID,
                 "secrets do not follow a subscription to another host, port or scheme; give "
                 "again, or remove with '': %s",
                 sb_buf_text(&missing) + strlen(", "));
    sb_buf_free(&missing);
    return sb_error_blame(err, "Url");
}

static enum sb_status set_destination(struct sb_change *change,
                                      struct sb_subscription *subscription,
                                      const struct destination_request *request,
                                      struct sb_error *err)
{
    const bool is_new = !subscription->url;
    const unsigned old_format = subscription->format;

    SB_TRY(may_choose(change, subscription, request, err));
    SB_TRY(check_unmasked(request, err));
    if (!is_new && (adds_host(subscription, request) ||
                    (request->url && !sb_url_same_origin(subscription->url, request->url))))
        SB_TRY(require_secrets_again(change, subscription, request, err));
    if (request->url) {
        if (strlen(request->url) > SB_URL_MAX)
            return sb_fail_field(err, "Url", SB_INVALID, "the URL is longer than %d bytes",
                                 SB_URL_MAX);
        free(subscription->url);
        subscription->url = sb_strdup(request->url);
    }
    if (!subscription->url)
        return sb_fail(err, SB_INVALID, "it serves a tail, and has no destination");
    if (request->headers)
        SB_TRY_FIELD(err, "Headers", sb_headers_set(&subscription->headers, request->headers, err));
    SB_TRY(sb_destination_edit(subscription, request->format, &request->option_names,
                               &request->option_values, err));
    if (is_new || subscription->format != old_format)
        sb_destination_set_initial_options(subscription);
    return SB_OK;
}

enum sb_status sb_change_set_destination(struct sb_change *change,
                                         struct sb_subscription *subscription,
                                         const json_t *request, struct sb_error *err)
{
    const json_t *header = json_object_get(request, "header");
    const json_t *options = json_object_get(request, "options");
    struct sb_strings headers = sb_strings_from_json(header, NULL);
    struct destination_request parts = {.url = sb_fields_text(request, "url"),
                                        .format = sb_fields_text(request, "format"),
                                        .reference = sb_fields_text(request, "reference"),
                                        .headers = header ? &headers : NULL,
                                        .option_names = sb_strings_from_json(options, "name"),
                                        .option_values = sb_strings_from_json(options, "value")};

    unmask_options(subscription, &parts);

    enum sb_status status = set_destination(change, subscription, &parts, err);
    sb_strings_free(&headers);
    sb_strings_free(&parts.option_names);
    sb_strings_free(&parts.option_values);
    return status;
}
