#include "output/s3/uploader.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "output/connection.h"
#include "output/credential.h"
#include "output/s3/bucket.h"
#include "output/s3/reply.h"

/* An object's count of events, a space and its SHA-256. */
#define CONTENTS_HEADER "x-amz-meta-signalbox"

enum { REUSE_SECONDS = 60, PRECONDITION_FAILED = 412 };

/* A request may take so long, and longer by what its body takes at the slowest speed. */
enum { REQUEST_SECONDS = 600, SLOWEST_BYTES_A_SECOND = 2000 };

struct sb_s3_uploader {
    struct sb_loop *loop;
    struct sb_http_client *http_client;
    struct sb_signer signer;
    struct sb_list uploads;
    struct sb_map chains;                      /* By the URL of their prefix. */
    struct sb_buf url, headers, sigv4, key_id; /* Scratch space. */
};

struct chain {
    struct sb_chain_head head; /* The bucket may have later manifests. */
    bool has_read_latest;
    struct sb_list uploads; /* The first is appending its manifest, and the others wait. */
};

struct upload;
typedef void reply_handler(struct upload *upload, const struct sb_reply *reply);

struct upload {
    struct sb_s3_uploader *uploader;
    struct sb_outgoing_request *request;
    struct sb_object *object;
    struct sb_task task;
    struct sb_list_node link, in_chain;
    struct chain *chain; /* Once the object is stored. */
    struct sb_buf manifest;
    reply_handler *on_reply;
    struct sb_dial_trace trace; /* Of the last reply. */
};

struct cancellation {
    struct sb_s3_uploader *uploader;
    const struct sb_outgoing_request *request;
    const char *why;
};

/* Ending an upload */

static void append_manifest(struct upload *upload);

static void finish(struct upload *upload, const struct sb_result *result)
{
    struct chain *chain = upload->chain;
    const bool was_appending = chain && chain->uploads.first == &upload->in_chain;

    sb_list_remove(&upload->link);
    sb_list_remove(&upload->in_chain);
    if (upload->object != upload->request->object)
        sb_s3_object_destroy(upload->object);
    sb_request_finish_with(upload->request, result);
    sb_buf_free(&upload->manifest);
    free(upload);
    if (was_appending && chain->uploads.count)
        append_manifest(SB_OWNER(chain->uploads.first, struct upload, in_chain));
}

static void succeed(struct upload *upload)
{
    finish(upload, &(struct sb_result){.kind = SB_RESULT_DELIVERED, .trace = upload->trace});
}

static void fail(struct upload *upload, const struct sb_reply *reply)
{
    const struct sb_result result = sb_s3_failure_of(reply, upload->object->to);

    sb_output_audit_if_barred(upload->request, &reply->trace, reply->error);
    finish(upload, &result);
}

/* Requests */

static void on_reply(void *arg, const struct sb_reply *reply)
{
    struct upload *upload = arg;

    upload->trace = reply->trace;
    upload->on_reply(upload, reply);
}

static bool is_server_error(unsigned status)
{
    return status >= 500;
}

/* Sends the headers that are in the scratch space too. libcurl 7.88 neither sorts a query nor
 * hashes a body that it streams, so no request has a query, and each states its body's hash. */
static void send_signed(struct upload *upload, const char *path, struct sb_post post,
                        const struct sb_digest *body, reply_handler *handler)
{
    struct sb_s3_uploader *uploader = upload->uploader;
    struct sb_outgoing_request *request = upload->request;
    const struct sb_subscription *to = upload->object->to;
    const char *credential = sb_options_credential(to->options);
    const size_t id_len = strcspn(credential, ":");
    const char *token = sb_option_text(to->options, &sb_s3_session_token_option);

    uploader->url.len = uploader->sigv4.len = uploader->key_id.len = 0;
    sb_s3_add_url(&uploader->url, to, path);
    sb_buf_printf(&uploader->sigv4, "aws:amz:%s:s3", sb_s3_region(to));
    sb_buf_add(&uploader->key_id, credential, id_len);
    sb_header_add(&uploader->headers, "x-amz-content-sha256", body->sha256);
    if (token)
        sb_buf_printf(&uploader->headers, "x-amz-security-token: %.*s%c",
                      (int)sb_text_trim(sb_bytes_of(token)).len, token, '\0');

    post.url = sb_buf_text(&uploader->url);
    post.headers = sb_buf_bytes(&uploader->headers);
    post.done = on_reply;
    post.arg = upload;
    post.dial = sb_output_dial(request, REUSE_SECONDS);
    post.limit = request->test_seconds
                     ? request->test_seconds
                     : REQUEST_SECONDS + (unsigned)(body->size / SLOWEST_BYTES_A_SECOND);
    post.once = post.wants_details = request->test_seconds != 0;
    post.is_failure = is_server_error;
    post.sigv4 = sb_buf_text(&uploader->sigv4);
    post.username = sb_buf_text(&uploader->key_id);
    post.password = credential + id_len + (credential[id_len] == ':');
    upload->on_reply = handler;
    request->reconnects = false;
    sb_http_client_send(uploader->http_client, &post);
    uploader->headers.len = 0;
}

static void get(struct upload *upload, const char *path, reply_handler *handler)
{
    const struct sb_digest nothing = sb_digest_of(sb_bytes_of(""));

    send_signed(upload, path, (struct sb_post){.get = true, .wanted_header = CONTENTS_HEADER},
                &nothing, handler);
}

/* A bucket with Object Lock refuses a body that comes without a checksum. */
static void put(struct upload *upload, const char *path, struct sb_post post,
                const struct sb_digest *body, reply_handler *handler)
{
    struct sb_buf *headers = &upload->uploader->headers;
    unsigned char hash[SB_HASH_SIZE];

    SB_ASSERT(OPENSSL_hexstr2buf_ex(hash, sizeof hash, NULL, body->sha256, '\0'));
    sb_buf_puts(headers, "x-amz-checksum-sha256: ");
    sb_text_base64(headers, (struct sb_bytes){(const char *)hash, sizeof hash});
    sb_buf_putc(headers, '\0');
    post.put = true;
    send_signed(upload, path, post, body, handler);
}

static void forbid_overwriting(struct upload *upload)
{
    sb_header_add(&upload->uploader->headers, "If-None-Match", "*");
}

/* The chain */

/* For the number 0, the copy of the latest. */
static char *manifest_path(char out[SB_CHAIN_NAME_TEXT], const struct upload *upload,
                           uint64_t number)
{
    const char *key = sb_signing_key_id(upload->uploader->signer.key);

    if (number)
        snprintf(out, SB_CHAIN_NAME_TEXT, SB_CHAIN_FOLDER "/%s/" SB_CHAIN_FILE_FORMAT, key, number);
    else
        snprintf(out, SB_CHAIN_NAME_TEXT, SB_CHAIN_FOLDER "/%s/" SB_CHAIN_LATEST, key);
    return out;
}

static void sign(struct upload *upload, enum sb_chain_action action, struct sb_chain_head previous)
{
    const struct sb_object *object = upload->object;
    struct sb_chain_entry entry = {
        .previous = previous, .time = sb_wall_time(), .action = action, .digest = object->digest};

    sb_text_copy(entry.location, sizeof entry.location, sb_bytes_of(object->to->url));
    memcpy(entry.file, object->name, sizeof entry.file);
    upload->manifest.len = 0;
    sb_chain_sign(&entry, upload->uploader->signer, &upload->manifest);
}

static void put_manifest(struct upload *upload, const char *path, reply_handler *handler)
{
    const struct sb_bytes manifest = sb_buf_bytes(&upload->manifest);
    const struct sb_digest digest = sb_digest_of(manifest);

    put(upload, path, (struct sb_post){.body = manifest}, &digest, handler);
}

static bool read_entry(const struct upload *upload, struct sb_bytes manifest,
                       struct sb_chain_entry *entry)
{
    struct sb_error ignored;

    return sb_chain_read(manifest, upload->uploader->signer.key, entry, &ignored) == SB_OK;
}

static void on_latest_stored(struct upload *upload, const struct sb_reply *reply)
{
    if (reply->status == 200)
        succeed(upload);
    else
        fail(upload, reply);
}

/* The manifest that has taken the number may be this object's own, from an earlier try. */
static void on_taken_manifest_read(struct upload *upload, const struct sb_reply *reply)
{
    struct chain *chain = upload->chain;
    struct sb_chain_entry entry;

    if (reply->status != 200 || !reply->whole) {
        fail(upload, reply);
        return;
    }
    chain->head = sb_chain_head_at(chain->head.number + 1, reply->body);
    if (read_entry(upload, reply->body, &entry) && strcmp(entry.file, upload->object->name) == 0 &&
        sb_digest_equals(&entry.digest, &upload->object->digest))
        succeed(upload);
    else
        append_manifest(upload);
}

static void on_manifest_stored(struct upload *upload, const struct sb_reply *reply)
{
    struct chain *chain = upload->chain;
    const uint64_t number = chain->head.number + 1;
    char path[SB_CHAIN_NAME_TEXT];

    if (reply->status == PRECONDITION_FAILED) {
        get(upload, manifest_path(path, upload, number), on_taken_manifest_read);
    } else if (reply->status == 200) {
        chain->head = sb_chain_head_at(number, sb_buf_bytes(&upload->manifest));
        put_manifest(upload, manifest_path(path, upload, 0), on_latest_stored);
    } else {
        fail(upload, reply);
    }
}

/* Without a sound copy, the search for a free number starts at the first. */
static void on_latest_read(struct upload *upload, const struct sb_reply *reply)
{
    struct sb_chain_entry entry;

    if (!sb_s3_reply_is_no_such_key(reply) && (reply->status != 200 || !reply->whole)) {
        fail(upload, reply);
        return;
    }
    if (read_entry(upload, reply->body, &entry))
        upload->chain->head = sb_chain_head_at(entry.previous.number + 1, reply->body);
    upload->chain->has_read_latest = true;
    append_manifest(upload);
}

static void append_manifest(struct upload *upload)
{
    const struct chain *chain = upload->chain;
    char path[SB_CHAIN_NAME_TEXT];

    if (!chain->has_read_latest) {
        get(upload, manifest_path(path, upload, 0), on_latest_read);
        return;
    }
    sign(upload, SB_CHAIN_WRITTEN, chain->head);
    forbid_overwriting(upload);
    put_manifest(upload, manifest_path(path, upload, chain->head.number + 1), on_manifest_stored);
}

static void join_chain(struct upload *upload)
{
    struct sb_s3_uploader *uploader = upload->uploader;
    struct sb_buf *url = &uploader->url;

    url->len = 0;
    sb_s3_add_url(url, upload->object->to, "");
    upload->chain = sb_map_get(&uploader->chains, url->data, url->len);
    if (!upload->chain) {
        upload->chain = SB_NEW(struct chain);
        sb_map_put(&uploader->chains, url->data, url->len, upload->chain);
    }
    sb_list_append(&upload->chain->uploads, &upload->in_chain);
    if (upload->chain->uploads.count == 1)
        append_manifest(upload);
}

/* The object */

/* If its first name was taken, it is now named by its hash, and what has that name is the same.
 * Otherwise a late PUT has taken the name since the look-up, and the next try will see that. */
static void on_object_stored(struct upload *upload, const struct sb_reply *reply)
{
    if (reply->status == 200 || (reply->status == PRECONDITION_FAILED && upload->object->is_taken))
        join_chain(upload);
    else
        fail(upload, reply);
}

static void put_object(struct upload *upload)
{
    const struct sb_object *object = upload->object;
    struct sb_buf *headers = &upload->uploader->headers;

    sb_buf_printf(headers, CONTENTS_HEADER ": %" PRIu64 " %s%c", object->count,
                  object->digest.sha256, '\0');
    forbid_overwriting(upload);
    put(upload, object->name,
        (struct sb_post){.file = object->fd,
                         .file_size = object->file_size,
                         .body = sb_buf_bytes(&object->tail),
                         .pacing = upload->request->pacing},
        &object->digest, on_object_stored);
}

static void on_announced(struct upload *upload, const struct sb_reply *reply)
{
    if (reply->status == 200)
        put_object(upload);
    else
        fail(upload, reply);
}

static void announce(struct upload *upload)
{
    char path[SB_CHAIN_NAME_TEXT];

    snprintf(path, sizeof path, SB_CHAIN_FOLDER "/%s/%s" SB_CHAIN_ANNOUNCED_SUFFIX,
             sb_signing_key_id(upload->uploader->signer.key), upload->object->digest.sha256);
    sign(upload, SB_CHAIN_ANNOUNCED, (struct sb_chain_head){0});
    put_manifest(upload, path, on_announced);
}

/* The header is only a hint. The object counts as stored if the bytes made here have its hash. */
static void on_object_looked_up(struct upload *upload, const struct sb_reply *reply)
{
    struct sb_object *object = upload->object;
    char *rest = NULL;

    object->is_taken = reply->status == 200 || reply->status == 206 || reply->status == 416;
    if (!object->is_taken && !sb_s3_reply_is_no_such_key(reply)) {
        fail(upload, reply);
        return;
    }
    if (object->is_taken && reply->header) {
        object->stored_count = strtoull(reply->header, &rest, 10);
        sb_text_copy(object->stored_sha256, sizeof object->stored_sha256,
                     sb_text_trim(sb_bytes_of(rest)));
    }
    succeed(upload);
}

static void begin(void *arg)
{
    struct upload *upload = arg;

    sb_list_append(&upload->uploader->uploads, &upload->link);
    if (!upload->object->is_finished) {
        /* Unlike a HEAD, this brings the text of an error. */
        sb_header_add(&upload->uploader->headers, "Range", "bytes=0-0");
        get(upload, upload->object->name, on_object_looked_up);
    } else if (upload->object->is_stored) {
        join_chain(upload);
    } else {
        announce(upload);
    }
}

void sb_s3_uploader_send(struct sb_s3_uploader *uploader, struct sb_outgoing_request *request,
                         struct sb_object *object)
{
    struct upload *upload = SB_NEW(struct upload);

    *upload = (struct upload){.uploader = uploader, .request = request, .object = object};
    sb_loop_post(uploader->loop, &upload->task, begin, upload);
}

/* Cancelling and stopping */

static void cancel(void *arg)
{
    struct cancellation *cancellation = arg;
    struct sb_s3_uploader *uploader = cancellation->uploader;

    SB_LIST_EACH (link, &uploader->uploads) {
        struct upload *upload = SB_OWNER(link, struct upload, link);

        if (cancellation->request && cancellation->request != upload->request)
            continue;
        if (upload->chain && upload->chain->uploads.first != &upload->in_chain)
            fail(upload, &(struct sb_reply){.error = cancellation->why, .body = sb_bytes_of("")});
        else
            sb_http_client_cancel(uploader->http_client, upload, cancellation->why);
    }
    free(cancellation);
}

void sb_s3_uploader_cancel(struct sb_s3_uploader *uploader,
                           const struct sb_outgoing_request *request, const char *why)
{
    struct cancellation *cancellation = SB_NEW(struct cancellation);

    *cancellation = (struct cancellation){uploader, request, why};
    sb_loop_call(uploader->loop, cancel, cancellation);
}

struct sb_s3_uploader *sb_s3_uploader_new(struct sb_signer signer)
{
    struct sb_s3_uploader *uploader = SB_NEW(struct sb_s3_uploader);

    uploader->signer = signer;
    uploader->loop = sb_loop_new("s3");
    uploader->http_client = sb_http_client_new(uploader->loop);
    sb_loop_start(uploader->loop);
    return uploader;
}

void sb_s3_uploader_free(struct sb_s3_uploader *uploader)
{
    sb_loop_stop(uploader->loop);
    sb_http_client_free(uploader->http_client);
    sb_loop_free(uploader->loop);
    SB_MAP_EACH (entry, &uploader->chains)
        free(sb_map_value(entry));
    sb_map_free(&uploader->chains);
    sb_buf_free(&uploader->url);
    sb_buf_free(&uploader->headers);
    sb_buf_free(&uploader->sigv4);
    sb_buf_free(&uploader->key_id);
    free(uploader);
}
