#include "delivery/stencil.h"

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

/* Copies *text to *at, and points it there. False if there is no room. */
static bool keep(const struct sb_stencil *stencil, char **at, const char **text, size_t len)
{
    if (len > (size_t)(stencil->texts + sizeof stencil->texts - *at))
        return false;
    if (len)
        *text = memcpy(*at, *text, len);
    *at += len;
    return true;
}

static void cut(struct sb_stencil *stencil, const struct sb_event *event, struct sb_bytes head)
{
    struct sb_event *model = &stencil->model;
    const char **texts[] = {&model->path, &model->publisher, &model->sender, &model->origin};
    char *at = stencil->texts;

    *model = *event;
    stencil->len = 0;
    for (size_t i = 0; i < SB_COUNT(texts); i++)
        if (!keep(stencil, &at, texts[i], strlen(*texts[i]) + 1))
            return;
    if (head.len > sizeof stencil->head ||
        !keep(stencil, &at, &model->attributes.data, model->attributes.len))
        return;
    memcpy(stencil->head, head.data, head.len);
    stencil->len = head.len;
}

void sb_stencil_write(struct sb_stencil *stencil, sb_head_writer *write, struct sb_buf *out,
                      const struct sb_event *event)
{
    size_t start = out->len;
    char id[SB_ID_TEXT];

    if (stencil->len && fits(&stencil->model, event)) {
        sb_buf_add(out, stencil->head, stencil->len);
        memcpy(out->data + start + stencil->id_at, sb_event_id_format(event->id, id),
               sizeof id - 1);
        return;
    }
    stencil->id_at = write(out, event) - start;
    cut(stencil, event, (struct sb_bytes){out->data + start, out->len - start});
}
