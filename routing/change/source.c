/* source.c - making, changing and deleting sources. */
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "base/url_secrets.h"
#include "routing/access/acl.h"
#include "routing/access/token.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/pem.h"
#include "routing/tree/topology.h"

enum { LEASE_MIN = 2 };

static bool has_producer(const struct sb_source *source)
{
    return source->producer.texts[SB_PRODUCER_URL] != NULL;
}

/* Leaves *choice as it is if there is no word. */
static enum sb_status choose(const char *what, const char *word, const char *const *names,
                             unsigned *choice, struct sb_error *err)
{
    int index = (int)*choice;

    if (word)
        SB_TRY(sb_text_choose(what, word, names, &index, err));
    *choice = (unsigned)index;
    return SB_OK;
}

/* The password was given for one device, and is not sent to another. */
static enum sb_status check_move(const struct sb_producer *producer,
                                 const struct sb_source_request *request, struct sb_error *err)
{
    const char *url = request->texts[SB_PRODUCER_URL];

    if (url && producer->texts[SB_PRODUCER_PASSWORD] && !request->texts[SB_PRODUCER_PASSWORD] &&
        !sb_url_same_origin(producer->texts[SB_PRODUCER_URL], url))
        return sb_fail(err, SB_INVALID,
                       "a password does not follow a source to another host, port or scheme; give "
                       "--password-file again");
    return SB_OK;
}

static enum sb_status check_ca(const struct sb_producer *producer, struct sb_error *err)
{
    const char *ca = producer->texts[SB_PRODUCER_CA];

    if (ca && !sb_pem_has_certificate(ca))
        return sb_fail_field(err, "Ca", SB_INVALID, "ca: it holds no PEM certificate");
    if (ca && strncasecmp(producer->texts[SB_PRODUCER_URL], "https://", strlen("https://")) != 0)
        return sb_fail_field(err, "Ca", SB_INVALID,
                             "a certificate is only for a URL that starts with https://; to remove "
                             "it, give --ca-file ''");
    return SB_OK;
}

static enum sb_status set_producer(struct sb_producer *producer,
                                   const struct sb_source_request *request, struct sb_error *err)
{
    SB_TRY(check_move(producer, request, err));
    for (int which = 0; which < SB_PRODUCER_TEXTS; which++) {
        const char *text = request->texts[which];
        size_t most = which == SB_PRODUCER_CA ? SB_PRODUCER_CA_MAX : SB_URL_MAX;

        if (text && strlen(text) > most)
            return sb_fail(err, SB_INVALID, "the %s may have at most %zu bytes",
                           sb_producer_text_names[which], most);
        if (text && (which == SB_PRODUCER_URL || which == SB_PRODUCER_CALLBACK)) {
            if (sb_endpoint_is_shown_as(producer->texts[which], text))
                continue;
            SB_TRY(sb_url_check_unmasked(text, err));
        }
        if (text)
            sb_producer_set(producer, which, text);
    }
    SB_TRY(check_ca(producer, err));
    if (request->lease && (*request->lease < LEASE_MIN || *request->lease > SB_SOURCE_LEASE_MAX))
        return sb_fail(err, SB_INVALID, "the lease must be from %d to %d seconds", LEASE_MIN,
                       SB_SOURCE_LEASE_MAX);
    if (request->lease)
        producer->lease = (uint64_t)*request->lease;
    if (producer->texts[SB_PRODUCER_PASSWORD] && !producer->texts[SB_PRODUCER_USERNAME])
        return sb_fail(err, SB_INVALID, "a password needs a username");
    SB_TRY(choose("mode", request->mode, sb_source_mode_names, &producer->mode, err));
    SB_TRY(
        choose("protocol", request->protocol, sb_source_protocol_names, &producer->protocol, err));
    return choose("way to sign in", request->auth, sb_source_auth_names, &producer->auth, err);
}

static enum sb_status need_no_producer(const struct sb_source_request *request,
                                       struct sb_error *err)
{
    bool given = request->mode || request->protocol || request->auth || request->lease;

    for (int which = 0; which < SB_PRODUCER_TEXTS; which++)
        given |= request->texts[which] != NULL;
    if (given)
        return sb_fail(err, SB_INVALID,
                       "those settings are for a source that is made with a producer's URL; this "
                       "one is only a URL for others to post to");
    return SB_OK;
}

static enum sb_status set_path(struct sb_source *source, const char *written, struct sb_error *err)
{
    struct sb_buf path = {0};
    enum sb_status status = sb_path_append(&path, sb_bytes_of(written), err);

    free(source->path);
    source->path = sb_buf_text(&path);
    return status;
}

enum sb_status sb_change_check_publisher(struct sb_change *change, const struct sb_source *source,
                                         struct sb_error *err)
{
    char name[SB_PATH_MAX + 1];

    sb_text_copy(name, sizeof name, sb_path_topic(source->path));

    const struct sb_entity *topic = sb_change_look_up(change, SB_TOPIC, name);
    const struct sb_entity *principal = sb_change_look_up(change, SB_PRINCIPAL, source->publisher);
    if (!topic)
        return sb_table_unknown(change->table, SB_TOPIC, name, true, err);
    if (!principal)
        return sb_table_unknown(change->table, SB_PRINCIPAL, source->publisher, true, err);
    if (principal->principal.role != SB_ROLE_PLAIN && strcmp(source->home, change->self) != 0 &&
        !sb_topology_trusted(change->table, source->home))
        return sb_fail(err, SB_INVALID,
                       "node \"%s\" is not trusted, so a source there cannot publish as an "
                       "administrator, operator or viewer; name a publisher",
                       source->home);
    return sb_acl_may_publish(topic, principal, source->home, err);
}

static enum sb_status set_fields(struct sb_change *change, struct sb_source *source,
                                 const struct sb_source_request *request, struct sb_error *err)
{
    if (request->path)
        SB_TRY(set_path(source, request->path, err));
    if (request->home) {
        SB_TRY(sb_change_need_node(change, request->home, err));
        sb_text_copy(source->home, sizeof source->home, sb_bytes_of(request->home));
    }
    if (request->publisher) {
        SB_TRY(sb_name_check("principal", request->publisher, err));
        sb_text_copy(source->publisher, sizeof source->publisher, sb_bytes_of(request->publisher));
    }
    SB_TRY(choose("priority", request->priority, sb_priority_names, &source->priority, err));
    SB_TRY(has_producer(source) ? set_producer(&source->producer, request, err)
                                : need_no_producer(request, err));
    return change->lenient ? SB_OK : sb_change_check_publisher(change, source, err);
}

/* A producer is told its URL by the home, which must therefore know the secret itself. */
static void issue_token(struct sb_change *change, struct sb_entity *entity, char *token)
{
    entity->source.tokens.count = 0;
    sb_token_issue(entity, change->random, token);
    if (!has_producer(&entity->source))
        return;
    sb_producer_set(&entity->source.producer, SB_PRODUCER_TOKEN, token);
    token[0] = '\0';
}

enum sb_status sb_change_create_source(struct sb_change *change,
                                       const struct sb_source_request *request, char *token,
                                       struct sb_error *err)
{
    const char *url = request->texts[SB_PRODUCER_URL];
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_SOURCE, request->name, &entity, err));
    if (!request->path)
        return sb_fail(err, SB_INVALID, "a source needs a path for its events");

    struct sb_source *source = &entity->source;
    source->priority = SB_NORMAL;
    sb_text_copy(source->home, sizeof source->home, sb_bytes_of(change->node));
    memcpy(source->publisher, change->caller->name, sizeof source->publisher);
    if (url) {
        SB_TRY(sb_url_check_unmasked(url, err));
        source->producer.lease = SB_SOURCE_LEASE_DEFAULT;
        source->producer.protocol = strcasestr(url, "/onvif") ? SB_ONVIF : SB_PLAIN_WSN;
        sb_producer_set(&source->producer, SB_PRODUCER_URL, url);
    }
    SB_TRY(set_fields(change, source, request, err));
    issue_token(change, entity, token);
    return SB_OK;
}

static void hint_at_delay(struct sb_change *change, const char *home)
{
    const struct sb_entity *node = sb_table_find(change->table, SB_NODE, home);

    if (node)
        sb_change_hint(change,
                       "if node \"%s\" is cut off, the source goes on there as before until it is "
                       "back; `signalbox matrix` shows whether it has heard",
                       home);
    sb_entity_unref(node);
}

enum sb_status sb_change_set_source(struct sb_change *change,
                                    const struct sb_source_request *request, struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_SOURCE, request->name, &entity, err));
    hint_at_delay(change, entity->source.home);
    return set_fields(change, &entity->source, request, err);
}

enum sb_status sb_change_replace_source_token(struct sb_change *change, const char *name,
                                              char *token, struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_SOURCE, name, &entity, err));
    hint_at_delay(change, entity->source.home);
    issue_token(change, entity, token);
    return SB_OK;
}

enum sb_status sb_change_delete_source(struct sb_change *change, const char *name,
                                       struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_SOURCE, name, err));
    hint_at_delay(change, change->subject->source.home);
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}
