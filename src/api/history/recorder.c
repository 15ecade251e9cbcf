#include "api/history/recorder.h"

#include <limits.h>

#include "base/file.h"
#include "base/log.h"

#define FILE_NAME "history"

struct sb_history *sb_history_load(const char *folder)
{
    char path[PATH_MAX];
    struct sb_buf bytes = {0};
    struct sb_error err = {0};

    snprintf(path, sizeof path, "%s/" FILE_NAME, folder);

    enum sb_status status = sb_file_read(path, SB_HISTORY_BYTES_MAX, &bytes, &err);
    struct sb_history *history = status ? NULL : sb_history_decode(sb_buf_bytes(&bytes));

    if (!history && status != SB_NOT_FOUND)
        sb_log(SB_WARNING, "the charts start empty: %s",
               status ? err.text : "the file \"" FILE_NAME "\" is damaged or of a newer version");
    sb_buf_free(&bytes);
    return history ? history : sb_history_new();
}

void sb_history_save(const struct sb_history *history, const char *folder)
{
    struct sb_buf bytes = {0};
    struct sb_error err;

    sb_history_encode(history, &bytes);
    if (sb_file_replace(folder, FILE_NAME, sb_buf_bytes(&bytes), &err) != SB_OK)
        sb_log(SB_WARNING, "the charts are not saved: %s", err.text);
    sb_buf_free(&bytes);
}

static struct sb_history_sample sample_topic(const struct sb_topic_report *topic)
{
    struct sb_history_sample sample = {.events = topic->accepted, .failed = topic->refused};

    for (size_t tier = 0; tier < SB_TIERS; tier++)
        sample.backlog += topic->tiers[tier].events;
    return sample;
}

static struct sb_history_sample sample_queue(const struct sb_subscription_report *queue)
{
    const struct sb_counters *counters = &queue->counters;

    return (struct sb_history_sample){.events = counters->delivered,
                                      .failed = counters->dropped + counters->dead_lettered,
                                      .backlog = counters->queued,
                                      .is_unhealthy = queue->health != SB_HEALTHY};
}

void sb_history_record(const struct sb_api *api, const struct sb_report *report)
{
    struct sb_history *history = api->history;

    if (sb_history_advance(history, sb_wall_time()))
        sb_history_save(history, api->setup.data);
    for (size_t i = 0; i < report->topic_count; i++)
        sb_history_add(history, SB_SERIES_TOPIC, report->topics[i].name,
                       sample_topic(&report->topics[i]));
    for (size_t i = 0; i < report->subscription_count; i++)
        sb_history_add(history, SB_SERIES_SUBSCRIPTION, report->subscriptions[i].name,
                       sample_queue(&report->subscriptions[i]));
    for (size_t i = 0; i < report->link_count; i++) {
        struct sb_subscription_report link = report->links[i];

        sb_tree_complete_report(api->setup.tree, &link);
        sb_history_add(history, SB_SERIES_LINK, link.name, sample_queue(&link));
    }
}
