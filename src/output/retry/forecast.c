#include "output/retry/forecast.h"

#include <ctype.h>

enum {
    PAYLOAD_READ_MAX = 4096,
    NEIGHBOURS_READ_MAX = 32,
    FORGET_AFTER = 10000 /* Events that pass in a row. The ordinary path then pays nothing. */
};

/* The words of an event's path, and then of its payload. */
struct words {
    struct sb_bytes rest, payload;
};

static struct words words_of(const struct sb_event *event)
{
    return (struct words){sb_bytes_of(event->path),
                          {event->payload.data, SB_MIN(event->payload.len, PAYLOAD_READ_MAX)}};
}

/* Words with digits are ids, times and counts, which differ in every event. */
static bool next_in(struct sb_bytes *text, uint16_t *hash)
{
    while (text->len) {
        uint32_t sum = 0;
        size_t len = 0;
        bool has_digit = false;

        for (; len < text->len && isalnum((unsigned char)text->data[len]); len++) {
            has_digit |= isdigit((unsigned char)text->data[len]) != 0;
            sum = sum * 31 + (unsigned char)text->data[len];
        }
        *text = (struct sb_bytes){text->data + SB_MAX(len, 1), text->len - SB_MAX(len, 1)};
        if (len && !has_digit) {
            *hash = (uint16_t)(sum ^ sum >> 16);
            return true;
        }
    }
    return false;
}

static bool next_word(struct words *words, uint16_t *hash)
{
    return next_in(&words->rest, hash) || next_in(&words->payload, hash);
}

/* word_count if it is not there. */
static size_t find(const struct sb_forecast *forecast, uint16_t hash)
{
    size_t at = 0;

    while (at < forecast->word_count && forecast->words[at] != hash)
        at++;
    return at;
}

static void forget_words(struct sb_forecast *forecast, const struct sb_event *events, size_t count)
{
    for (size_t i = 0; i < count && forecast->word_count; i++) {
        struct words words = words_of(&events[i]);

        for (uint16_t hash = 0; next_word(&words, &hash);) {
            size_t at = find(forecast, hash);

            if (at < forecast->word_count)
                forecast->words[at] = forecast->words[--forecast->word_count];
        }
    }
}

static void learn_words(struct sb_forecast *forecast, const struct sb_event *event)
{
    struct words words = words_of(event);

    if (forecast->word_count > SB_REJECTED_WORDS_MAX / 2)
        forecast->word_count = 0;
    for (uint16_t hash = 0;
         forecast->word_count < SB_REJECTED_WORDS_MAX && next_word(&words, &hash);)
        if (find(forecast, hash) == forecast->word_count)
            forecast->words[forecast->word_count++] = hash;
}

bool sb_forecast_expects(const struct sb_forecast *forecast, const struct sb_event *event)
{
    struct words words = words_of(event);

    for (uint16_t hash = 0; forecast->word_count && next_word(&words, &hash);)
        if (find(forecast, hash) < forecast->word_count)
            return true;
    return false;
}

size_t sb_forecast_request_size(const struct sb_forecast *forecast, const struct sb_event *events,
                                size_t count)
{
    /* A request of this size passes about half the time, and so its result tells the most. */
    if (forecast->mean_gap)
        count = SB_MIN(count, SB_MAX(forecast->mean_gap, forecast->passed) * 2 / 3 + 1);
    for (size_t i = 0; i < count && forecast->word_count; i++)
        if (sb_forecast_expects(forecast, &events[i]))
            return SB_MAX(i, 1);
    return count;
}

void sb_forecast_delivered(struct sb_forecast *forecast, const struct sb_event *events,
                           size_t count)
{
    if (!forecast->is_active)
        return;
    forecast->passed += (uint32_t)count;
    if (forecast->passed > FORGET_AFTER)
        *forecast = (struct sb_forecast){0};
    forget_words(forecast, events, count);
}

void sb_forecast_rejected(struct sb_forecast *forecast, const struct sb_event *event,
                          size_t delivered_before)
{
    size_t neighbours = SB_MIN(delivered_before, NEIGHBOURS_READ_MAX);
    uint32_t gap = forecast->passed;

    forecast->is_active = true;
    forecast->passed = 0;
    if (sb_forecast_expects(forecast, event)) {
        forecast->mean_gap = 0;
        return;
    }
    if (gap)
        forecast->mean_gap = forecast->mean_gap ? (3 * forecast->mean_gap + gap) / 4 : gap;
    learn_words(forecast, event);
    forget_words(forecast, event - neighbours, neighbours);
}
