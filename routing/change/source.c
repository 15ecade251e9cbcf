/* source.c - making, changing and deleting sources. */
#include <stdlib.h>

#include "base/text.h"
#include "base/url_secrets.h"
#include "content/regex/pcre.h"
#include "routing/access/acl.h"
#include "routing/access/token.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/group.h"
#include "routing/model/pem.h"
#include "routing/tree/topology.h"

static bool has_producer(const struct sb_source *source)
{
    return source->producer.texts[SB_PRODUCER_URL] != NULL;
}

/* The password was given for one device, and is not sent to another. */
static enum sb_status check_move(const struct sb_producer *producer, const json_t *request,
                                 struct sb_error *err)
{
    const char *url = sb_fields_text(request, "url");

    if (url && producer->texts[SB_PRODUCER_PASSWORD] && !json_object_get(request, "password") &&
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
    if (ca && !sb_url_has_scheme(producer->texts[SB_PRODUCER_URL], "https kafkas"))
        return sb_fail_field(err, "Ca", SB_INVALID,
                             "a certificate is only for a URL that starts with https:// or "
                             "kafkas://; to remove it, give --ca-file ''");
    return SB_OK;
}

static enum sb_status check_files(const struct sb_producer *producer, struct sb_error *err)
{
    char *const *texts = producer->texts;
    bool follows_files = sb_source_glob(texts[SB_PRODUCER_URL]);
    struct sb_pcre *pattern = NULL;
    size_t offset = 0;

    if (follows_files && (texts[SB_PRODUCER_USERNAME] || texts[SB_PRODUCER_TOPICS] ||
                          texts[SB_PRODUCER_CALLBACK] || producer->mode != SB_BY_PULL))
        return sb_fail(err, SB_INVALID,
                       "a source that follows files has no username, expression, callback or mode");
    if (!texts[SB_PRODUCER_MULTILINE])
        return SB_OK;
    if (!follows_files)
        return sb_fail_field(err, "Multiline", SB_INVALID,
                             "multiline is only for a URL that starts with file:");
    if (sb_pcre_compile(texts[SB_PRODUCER_MULTILINE], &pattern, &offset, err) != SB_OK) {
        sb_error_wrap(err, "multiline: at byte %zu", offset + 1);
        return sb_error_blame(err, "Multiline");
    }
    sb_pcre_free(pattern);
    return SB_OK;
}

static enum sb_status check_kafka(const struct sb_producer *producer, struct sb_error *err)
{
    char *const *texts = producer->texts;
    const char *cert = texts[SB_PRODUCER_CERT];

    if (cert && !sb_url_has_scheme(texts[SB_PRODUCER_URL], "kafkas"))
        return sb_fail_field(err, "Cert", SB_INVALID,
                             "cert is only for a URL that starts with kafkas://");
    if (!sb_url_has_scheme(texts[SB_PRODUCER_URL], SB_KAFKA_SCHEMES))
        return texts[SB_PRODUCER_GROUP] || producer->mechanism
                   ? sb_fail(err, SB_INVALID,
                             "group and sasl are only for a source that reads Kafka")
                   : SB_OK;
    if (texts[SB_PRODUCER_TOPICS] || texts[SB_PRODUCER_CALLBACK] || producer->mode != SB_BY_PULL)
        return sb_fail(err, SB_INVALID,
                       "a source that reads Kafka has no expression, callback or mode");
    if ((texts[SB_PRODUCER_USERNAME] || producer->mechanism) && !texts[SB_PRODUCER_PASSWORD])
        return sb_fail(err, SB_INVALID, "to sign in to Kafka, give --username and --password-file");

    const char *mistake = cert ? sb_pem_error(NULL, cert, NULL) : NULL;
    return mistake ? sb_fail_field(err, "Cert", SB_INVALID, "%s", mistake) : SB_OK;
}

static enum sb_status need_no_producer(const json_t *request, struct sb_error *err)
{
    bool given = json_object_get(request, "url") != NULL;

    for (const struct sb_field *field = sb_fields_of(SB_SOURCE); field->name; field++)
        given |= field->flags & SB_FIELD_NEEDS_URL && json_object_get(request, field->name);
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

static enum sb_status need_trusted_home(struct sb_change *change, const char *home,
                                        struct sb_error *err)
{
    struct sb_strings nodes = {0};
    enum sb_status status = SB_OK;

    if (sb_group_named(home))
        nodes = sb_group_members(change->table, sb_group_named(home));
    else if (strcmp(home, change->self) != 0)
        sb_strings_add(&nodes, home);
    for (size_t i = 0; i < nodes.count && status == SB_OK; i++)
        if (!sb_topology_trusted(change->table, nodes.items[i]))
            status = sb_fail(err, SB_INVALID,
                             "node \"%s\" is not trusted, so a source there cannot publish as an "
                             "administrator, operator or viewer; name a publisher",
                             nodes.items[i]);
    sb_strings_free(&nodes);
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
    if (principal->principal.role != SB_ROLE_PLAIN)
        SB_TRY(need_trusted_home(change, source->home, err));
    return sb_acl_may_publish(topic, principal, source->home, err);
}

/* The key never changes, since the source would then take its files for new ones. */
static void make_hash_key(struct sb_change *change, struct sb_producer *producer)
{
    unsigned char bits[SB_HASH_SIZE];
    char key[2 * sizeof bits + 1] = "";

    if (producer->texts[SB_PRODUCER_HASH_KEY] || !sb_source_glob(producer->texts[SB_PRODUCER_URL]))
        return;
    change->random->fill(change->random, bits, sizeof bits);
    sb_text_hex(key, bits, sizeof bits);
    sb_producer_set(producer, SB_PRODUCER_HASH_KEY, key);
}

static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    const char *path = sb_fields_text(request, "path");
    const char *publisher = sb_fields_text(request, "publisher");
    struct sb_source *source = &entity->source;
    char *const *texts = source->producer.texts;

    if (path)
        SB_TRY(set_path(source, path, err));
    if (publisher)
        SB_TRY(sb_name_check("principal", publisher, err));
    SB_TRY(check_move(&source->producer, request, err));
    SB_TRY(sb_change_edit_fields(change, entity, request, err));
    SB_TRY(check_ca(&source->producer, err));
    SB_TRY(check_files(&source->producer, err));
    SB_TRY(check_kafka(&source->producer, err));
    SB_TRY(sb_change_check_windows(change, entity, request, err));
    make_hash_key(change, &source->producer);
    if (texts[SB_PRODUCER_PASSWORD] && !texts[SB_PRODUCER_USERNAME])
        return sb_fail(err, SB_INVALID, "a password needs a username");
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

enum sb_status sb_change_create_source(struct sb_change *change, const json_t *request, char *token,
                                       struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_SOURCE, sb_request_name(request), &entity, err));
    if (!json_object_get(request, "path"))
        return sb_fail(err, SB_INVALID, "a source needs a path for its events");
    if (!json_object_get(request, "url"))
        SB_TRY(need_no_producer(request, err));
    sb_change_set_defaults(change, entity, request);
    SB_TRY(set_fields(change, entity, request, err));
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

enum sb_status sb_change_set_source(struct sb_change *change, const json_t *request,
                                    struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_SOURCE, sb_request_name(request), &entity, err));
    hint_at_delay(change, entity->source.home);
    if (!has_producer(&entity->source))
        SB_TRY(need_no_producer(request, err));
    return set_fields(change, entity, request, err);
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
