#include "routing/model/source.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

const char *const sb_source_mode_names[] = {"pull", "push", NULL};
const char *const sb_source_protocol_names[] = {"onvif", "wsn", NULL};
const char *const sb_source_auth_names[] = {"digest", "http-digest", "text", NULL};
const char *const sb_sasl_mechanism_names[] = {"scram-sha-512", "scram-sha-256", "plain", NULL};
const char *const sb_windows_text_names[] = {"rendered", "raw", NULL};

bool sb_url_has_scheme(const char *url, const char *schemes)
{
    struct sb_bytes rest = sb_bytes_of(schemes), scheme;

    while (url && sb_text_split(&rest, ' ', &scheme))
        if (strncasecmp(url, scheme.data, scheme.len) == 0 && strcspn(url, ":") == scheme.len)
            return true;
    return false;
}

const char *sb_source_glob(const char *url)
{
    if (!url || strncmp(url, "file:", strlen("file:")) != 0)
        return NULL;
    return url + strlen(strncmp(url, "file:///", strlen("file:///")) == 0 ? "file://" : "file:");
}

const char *sb_producer_text(const struct sb_producer *producer, enum sb_producer_text which)
{
    return producer->texts[which] ? producer->texts[which] : "";
}

void sb_producer_set(struct sb_producer *producer, enum sb_producer_text which, const char *text)
{
    free(producer->texts[which]);
    producer->texts[which] = text[0] ? sb_strdup(text) : NULL;
}

struct sb_producer sb_producer_copy(const struct sb_producer *producer)
{
    struct sb_producer copy = *producer;

    for (int which = 0; which < SB_PRODUCER_TEXTS; which++)
        copy.texts[which] = producer->texts[which] ? sb_strdup(producer->texts[which]) : NULL;
    copy.windows.channels = sb_strings_copy(&producer->windows.channels);
    copy.windows.machines = sb_strings_copy(&producer->windows.machines);
    return copy;
}

static bool windows_equals(const struct sb_windows_subscription *a,
                           const struct sb_windows_subscription *b)
{
    return sb_strings_equal(&a->channels, &b->channels) &&
           sb_strings_equal(&a->machines, &b->machines) && a->reads_existing == b->reads_existing &&
           a->text == b->text && a->heartbeat == b->heartbeat && a->linger == b->linger &&
           a->batch == b->batch;
}

bool sb_producer_equals(const struct sb_producer *a, const struct sb_producer *b)
{
    for (int which = 0; which < SB_PRODUCER_TEXTS; which++)
        if (strcmp(sb_producer_text(a, which), sb_producer_text(b, which)) != 0)
            return false;
    return a->mode == b->mode && a->protocol == b->protocol && a->auth == b->auth &&
           a->mechanism == b->mechanism && a->lease == b->lease &&
           windows_equals(&a->windows, &b->windows);
}

void sb_producer_free(struct sb_producer *producer)
{
    for (int which = 0; which < SB_PRODUCER_TEXTS; which++)
        free(producer->texts[which]);
    sb_strings_free(&producer->windows.channels);
    sb_strings_free(&producer->windows.machines);
    *producer = (struct sb_producer){0};
}
