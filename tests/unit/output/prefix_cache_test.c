#include "output/format/prefix_cache.h"

#include "tests/unit/support/unit.h"

static unsigned written;

static size_t write_all(struct sb_buf *out, const struct sb_event *event)
{
    char id[SB_ID_TEXT];

    written++;
    sb_buf_printf(out, "%s|%s|%s|%s|%ld|%d|%d|%d|", event->path, event->publisher, event->sender,
                  event->origin, (long)event->time, event->priority, event->tier, event->type);
    sb_buf_add(out, event->attributes.data, event->attributes.len);
    sb_buf_printf(out, "%s.", sb_event_id_format(event->id, id));
    return out->len - SB_ID_TEXT;
}

static void head_is_always_what_the_writer_would_write(void **state)
{
    enum { ROUNDS = 20000 };
    static struct sb_prefix_cache prefix_cache;
    char texts[5][700] = {""};
    struct sb_event event = {.path = texts[0],
                             .publisher = texts[1],
                             .sender = texts[2],
                             .origin = texts[3],
                             .attributes = {texts[4], 0}};
    struct sb_buf got = {0}, wanted = {0};
    struct dice dice = dice_seeded(1);

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t field = roll(&dice, 20), len = roll(&dice, 30) ? roll(&dice, 3) : 600;

        /* In place, as when a batch's memory is used again. */
        if (field < SB_COUNT(texts))
            ((char *)memset(texts[field], 'a' + (int)roll(&dice, 2), len))[len] = '\0';
        event.attributes.len = strlen(texts[4]);
        event.time += field == 5;
        event.priority ^= field == 6;
        event.tier ^= field == 7;
        event.type ^= field == 8;
        dice_fill(&dice.random, event.id, sizeof event.id);
        got.len = wanted.len = 0;
        sb_buf_zeros(&got, len);
        sb_buf_zeros(&wanted, len);
        sb_prefix_cache_write(&prefix_cache, write_all, &got, &event);
        write_all(&wanted, &event);
        assert_int_equal(got.len, wanted.len);
        assert_memory_equal(got.data, wanted.data, got.len);
    }
    assert_in_range(written - ROUNDS, ROUNDS / 4, ROUNDS * 2 / 3);
    sb_buf_free(&got);
    sb_buf_free(&wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(head_is_always_what_the_writer_would_write)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
