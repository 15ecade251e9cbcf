/* A join token, a site's request to join, and the root's answer. A token or an answer that is
 * accepted reads the same when it is written again. */
#include <openssl/evp.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "wire/join_message.h"

static void read_token(struct sb_bytes input)
{
    char *text = sb_strndup(input.data, input.len);
    struct sb_join_token_parts parts = {0};
    struct sb_buf written = {0};
    struct sb_error err;

    if (sb_join_token_read(text, &parts, &err) == SB_OK) {
        sb_join_token_write(&written, parts.token, parts.parent, &parts.authorities);
        SB_ASSERT(strcmp(sb_buf_text(&written), text) == 0);
    }
    sb_buf_free(&written);
    sb_strings_free(&parts.authorities);
    free(text);
}

static void read_request(struct sb_bytes input)
{
    struct sb_join_request request = {0};
    EVP_PKEY *key = NULL;
    struct sb_error err;

    if (sb_join_request_read(input, &request, &key, &err) == SB_OK)
        SB_ASSERT(sb_is_hash(request.key) && request.hosts.count <= SB_JOIN_HOSTS_MAX);
    sb_strings_free(&request.hosts);
    EVP_PKEY_free(key);
}

static void read_answer(struct sb_bytes input)
{
    struct sb_join_answer answer = {0}, again = {0};
    struct sb_buf written = {0};
    struct sb_error err;

    if (sb_join_answer_read(input, &answer, &err) == SB_OK) {
        sb_join_answer_write(&written, &answer);
        SB_ASSERT(sb_join_answer_read(sb_buf_bytes(&written), &again, &err) == SB_OK);
        SB_ASSERT(again.id == answer.id && again.revision == answer.revision &&
                  sb_strings_equal(&again.authorities, &answer.authorities));
    }
    sb_buf_free(&written);
    sb_join_answer_free(&answer);
    sb_join_answer_free(&again);
}

void fuzz_join(struct sb_bytes input)
{
    read_token(input);
    read_request(input);
    read_answer(input);
}
