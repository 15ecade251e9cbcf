#include "cli/client/active_probe.h"

#include <stdlib.h>

#include "api/platform/url.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "wire/routing.h"

#define ROUND (SB_SECOND / 2)
#define WAIT (50 * SB_MILLISECOND)

enum { ANSWER_MAX = 1024, ANSWER_SECONDS = 10 };

struct question {
    CURL *curl;
    struct sb_buf answer;
    bool open, failed;
};

struct sb_active_probe {
    CURLM *multi;
    struct question questions[SB_NODE_URLS_MAX];
    size_t count;
    int64_t next_round;
};

static size_t keep_answer(char *data, size_t size, size_t len, void *arg)
{
    struct sb_buf *answer = arg;

    len = SB_MIN(len, ANSWER_MAX - answer->len);
    sb_buf_add(answer, data, len);
    return len;
}

struct sb_active_probe *sb_active_probe_new(CURL *model, const struct sb_strings *urls)
{
    struct sb_active_probe *active_probe = SB_NEW(struct sb_active_probe);

    active_probe->multi = curl_multi_init();
    active_probe->count = urls->count;
    for (size_t i = 0; i < urls->count; i++) {
        struct question *question = &active_probe->questions[i];
        CURL *curl = question->curl = curl_easy_duphandle(model);
        struct sb_buf url = {0};

        SB_ASSERT(active_probe->multi && curl);
        sb_buf_printf(&url, "%s" SB_GENERATION_PATH, urls->items[i]);
        curl_easy_setopt(curl, CURLOPT_URL, sb_buf_text(&url));
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)ANSWER_SECONDS);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &question->answer);
        sb_buf_free(&url);
    }
    return active_probe;
}

void sb_active_probe_free(struct sb_active_probe *active_probe)
{
    if (!active_probe)
        return;
    for (size_t i = 0; i < active_probe->count; i++) {
        curl_multi_remove_handle(active_probe->multi, active_probe->questions[i].curl);
        curl_easy_cleanup(active_probe->questions[i].curl);
        sb_buf_free(&active_probe->questions[i].answer);
    }
    curl_multi_cleanup(active_probe->multi);
    free(active_probe);
}

static void ask_round(struct sb_active_probe *active_probe)
{
    active_probe->next_round = sb_steady_time() + ROUND;
    for (struct question *at = active_probe->questions;
         at < active_probe->questions + active_probe->count; at++) {
        if (at->open)
            continue;
        at->open = true;
        at->answer.len = 0;
        curl_multi_add_handle(active_probe->multi, at->curl);
    }
}

/* Returns the generation that it was answered with. */
static int64_t close_question(struct sb_active_probe *active_probe, struct question *question)
{
    long status = 0;

    curl_easy_getinfo(question->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(active_probe->multi, question->curl);
    question->open = false;
    question->failed = status == 0;
    return sb_generation_read(status, sb_buf_bytes(&question->answer));
}

static void take_answers(struct sb_active_probe *active_probe, int64_t *generation, size_t *url)
{
    int left = 0;

    curl_multi_poll(active_probe->multi, NULL, 0, (int)(WAIT / SB_MILLISECOND), NULL);
    curl_multi_perform(active_probe->multi, &left);
    for (const CURLMsg *done; (done = curl_multi_info_read(active_probe->multi, &left));) {
        size_t index = 0;

        while (active_probe->questions[index].curl != done->easy_handle)
            index++;

        int64_t found = close_question(active_probe, &active_probe->questions[index]);
        if (found > *generation) {
            *generation = found;
            *url = index;
        }
    }
}

bool sb_active_probe_call(struct sb_active_probe *active_probe, int64_t *generation, size_t *url)
{
    int64_t before = *generation, now = sb_steady_time();

    if (now >= active_probe->next_round)
        ask_round(active_probe);
    while (*generation == before && sb_steady_time() < now + WAIT)
        take_answers(active_probe, generation, url);
    return *generation > before;
}

bool sb_active_probe_all_failed(const struct sb_active_probe *active_probe)
{
    for (size_t i = 0; i < active_probe->count; i++)
        if (!active_probe->questions[i].failed)
            return false;
    return true;
}
