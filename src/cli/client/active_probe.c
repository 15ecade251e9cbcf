#include "cli/client/active_probe.h"

#include <stdlib.h>

#include "api/url.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "wire/routing.h"

#define INTERVAL (SB_SECOND / 2)
#define WAIT (50 * SB_MILLISECOND)

enum { ANSWER_MAX = 1024, ANSWER_SECONDS = 10 };

struct request {
    CURL *curl;
    struct sb_buf answer;
    bool pending, failed;
};

struct sb_active_probe {
    CURLM *multi;
    struct request requests[SB_NODE_URLS_MAX];
    size_t count;
    int64_t next_start;
};

static size_t keep_answer(char *data, size_t size, size_t len, void *arg)
{
    struct sb_buf *answer = arg;

    len = SB_MIN(len, ANSWER_MAX - answer->len);
    sb_buf_add(answer, data, len);
    return len;
}

struct sb_active_probe *sb_active_probe_new(CURL *template, const struct sb_strings *urls)
{
    struct sb_active_probe *probe = SB_NEW(struct sb_active_probe);

    probe->multi = curl_multi_init();
    probe->count = urls->count;
    for (size_t i = 0; i < urls->count; i++) {
        struct request *request = &probe->requests[i];
        CURL *curl = request->curl = curl_easy_duphandle(template);
        struct sb_buf url = {0};

        SB_ASSERT(probe->multi && curl);
        sb_buf_printf(&url, "%s" SB_GENERATION_PATH, urls->items[i]);
        curl_easy_setopt(curl, CURLOPT_URL, sb_buf_text(&url));
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)ANSWER_SECONDS);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request->answer);
        sb_buf_free(&url);
    }
    return probe;
}

void sb_active_probe_free(struct sb_active_probe *probe)
{
    if (!probe)
        return;
    for (size_t i = 0; i < probe->count; i++) {
        curl_multi_remove_handle(probe->multi, probe->requests[i].curl);
        curl_easy_cleanup(probe->requests[i].curl);
        sb_buf_free(&probe->requests[i].answer);
    }
    curl_multi_cleanup(probe->multi);
    free(probe);
}

static void start_requests(struct sb_active_probe *probe)
{
    probe->next_start = sb_steady_time() + INTERVAL;
    for (struct request *at = probe->requests; at < probe->requests + probe->count; at++) {
        if (at->pending)
            continue;
        at->pending = true;
        at->answer.len = 0;
        curl_multi_add_handle(probe->multi, at->curl);
    }
}

/* Returns the generation that it was answered with. */
static int64_t finish_request(struct sb_active_probe *probe, struct request *request)
{
    long status = 0;

    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(probe->multi, request->curl);
    request->pending = false;
    request->failed = status == 0;
    return sb_generation_read(status, sb_buf_bytes(&request->answer));
}

static void read_answers(struct sb_active_probe *probe, int64_t *generation, size_t *url)
{
    int left = 0;

    curl_multi_poll(probe->multi, NULL, 0, (int)(WAIT / SB_MILLISECOND), NULL);
    curl_multi_perform(probe->multi, &left);
    for (const CURLMsg *done; (done = curl_multi_info_read(probe->multi, &left));) {
        size_t index = 0;

        while (probe->requests[index].curl != done->easy_handle)
            index++;

        int64_t found = finish_request(probe, &probe->requests[index]);
        if (found > *generation) {
            *generation = found;
            *url = index;
        }
    }
}

bool sb_active_probe_poll(struct sb_active_probe *probe, int64_t *generation, size_t *url)
{
    int64_t before = *generation, now = sb_steady_time();

    if (now >= probe->next_start)
        start_requests(probe);
    while (*generation == before && sb_steady_time() < now + WAIT)
        read_answers(probe, generation, url);
    return *generation > before;
}

bool sb_active_probe_all_failed(const struct sb_active_probe *probe)
{
    for (size_t i = 0; i < probe->count; i++)
        if (!probe->requests[i].failed)
            return false;
    return true;
}
