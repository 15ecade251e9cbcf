#include "output/format/prefix_cache.h"

static bool fits(const struct sb_event *model, const struct sb_event *event)
{
    return event->time == model->time && event->priority == model->priority &&
           event->tier == model->tier && event->type == model->type &&
           event->attributes.len == model->attributes.len &&
           (!event->attributes.len ||
            memcmp(event->attributes.data, model->attributes.data, event->attributes.len) == 0) &&
           strcmp(event->path, model->path) == 0 &&
           strcmp(event->publisher, model->publisher) == 0 &&
           strcmp(event->sender, model->sender) == 0 && strcmp(event->origin, model->origin) == 0;
}

/* Copies *text to *at, and points it there. False if there is no space. */
static bool keep(const struct sb_prefix_cache *prefix_cache, char **at, const char **text,
                 size_t len)
{
    if (len > (size_t)(prefix_cache->texts + sizeof prefix_cache->texts - *at))
        return false;
    if (len)
        *text = memcpy(*at, *text, len);
    *at += len;
    return true;
}

static void cut(struct sb_prefix_cache *prefix_cache, const struct sb_event *event,
                struct sb_bytes head)
{
    struct sb_event *model = &prefix_cache->model;
    const char **texts[] = {&model->path, &model->publisher, &model->sender, &model->origin};
    char *at = prefix_cache->texts;

    *model = *event;
    prefix_cache->len = 0;
    for (size_t i = 0; i < SB_COUNT(texts); i++)
        if (!keep(prefix_cache, &at, texts[i], strlen(*texts[i]) + 1))
            return;
    if (head.len > sizeof prefix_cache->head ||
        !keep(prefix_cache, &at, &model->attributes.data, model->attributes.len))
        return;
    memcpy(prefix_cache->head, head.data, head.len);
    prefix_cache->len = head.len;
}

void sb_prefix_cache_write(struct sb_prefix_cache *prefix_cache, sb_head_writer *write,
                           struct sb_buf *out, const struct sb_event *event)
{
    size_t start = out->len;
    char id[SB_ID_TEXT];

    if (prefix_cache->len && fits(&prefix_cache->model, event)) {
        sb_buf_add(out, prefix_cache->head, prefix_cache->len);
        memcpy(out->data + start + prefix_cache->id_at, sb_event_id_format(event->id, id),
               sizeof id - 1);
        return;
    }
    prefix_cache->id_at = write(out, event) - start;
    cut(prefix_cache, event, (struct sb_bytes){out->data + start, out->len - start});
}
