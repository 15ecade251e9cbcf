#include "input/wef/source.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "content/mask/quotation.h"
#include "input/source/sources.h"
#include "input/wef/listener.h"

#define TICK SB_SECOND /* For reporting the state, and for trying again to load the bookmarks. */

struct wef_source {
    struct sb_wef_bookmarks bookmarks;
    struct sb_position_query query;
    struct sb_timer *timer;
    size_t pending; /* The query and the batches that are under way. */
    bool has_bookmarks, is_blocked;
    struct sb_done when_stopped; /* Set once it is stopping. */
};

static bool has_listener(const struct sb_running_source *source)
{
    struct sb_strings policies = {0};

    sb_wef_add_policies(source->context, &policies);

    bool has_one = policies.count > 0;
    sb_strings_free(&policies);
    return has_one;
}

static void finish_if_stopping(struct sb_running_source *source)
{
    struct wef_source *own = source->state;

    if (!own->when_stopped.loop || own->pending)
        return;
    sb_done_call(own->when_stopped);
    sb_timer_free(own->timer);
    sb_wef_bookmarks_free(&own->bookmarks);
    free(own);
    source->state = NULL;
}

static void block(struct sb_running_source *source, const struct sb_error *result)
{
    struct sb_error why = *result;

    ((struct wef_source *)source->state)->is_blocked = why.status != SB_OK;
    if (why.status == SB_OK)
        return;
    sb_drop_quotation(why.text);
    sb_source_set_error(source, why.text);
}

static void on_loaded(void *arg)
{
    struct sb_running_source *source = arg;
    struct wef_source *own = source->state;

    own->has_bookmarks = own->query.result.status == SB_OK;
    block(source, &own->query.result);
    sb_wef_bookmarks_restore(&own->bookmarks, &own->query);
    sb_position_query_clear(&own->query);
    own->pending--;
    finish_if_stopping(source);
}

static void load_bookmarks(struct sb_running_source *source)
{
    struct wef_source *own = source->state;

    own->pending++;
    own->query.source = source->entity->id;
    sb_source_positions_load(source->context->bus, &own->query,
                             (struct sb_done){source->context->control, on_loaded, source});
}

static void explain_lack_of_listener(struct sb_running_source *source)
{
    if (!has_listener(source))
        sb_source_set_error(source, "the node has no listener for Windows; give it --input "
                                    "wef://HOST:PORT with ?keytab=FILE or ?ca=FILE");
}

static void tick(void *arg)
{
    struct sb_running_source *source = arg;
    struct wef_source *own = source->state;

    if (!own->has_bookmarks && !own->pending)
        load_bookmarks(source);
    explain_lack_of_listener(source);
    sb_source_report_state(source);
    sb_timer_set(own->timer, TICK);
}

/* Its life */

static enum sb_status check(const char *url, struct sb_error *err)
{
    if (strcmp(url, SB_WEF_URL) != 0)
        return sb_fail(
            err, SB_INVALID,
            "write just the word wef; the address belongs in the node's setting `input`");
    return SB_OK;
}

static void start(struct sb_running_source *source)
{
    struct wef_source *own = source->state = SB_NEW(struct wef_source);

    own->timer = sb_timer_new(source->context->control, tick, source);
    sb_timer_set(own->timer, TICK);
    explain_lack_of_listener(source);
    load_bookmarks(source);
}

static const char *status(const struct sb_running_source *source)
{
    if (!has_listener(source))
        return "no-listener";
    return ((const struct wef_source *)source->state)->is_blocked ? "blocked" : "healthy";
}

static void add_policies(const struct sb_running_source *source, struct sb_strings *policies)
{
    sb_wef_add_policies(source->context, policies);
}

/* There is nothing to drain, since the events stay in the machines' logs. */
static void stop(struct sb_running_source *source, bool drain, struct sb_done done)
{
    struct wef_source *own = source->state;

    own->when_stopped = done;
    sb_timer_cancel(own->timer);
    finish_if_stopping(source);
}

const struct sb_source_ops sb_wef_source_ops = {.check = check,
                                                .start = start,
                                                .status = status,
                                                .add_policies = add_policies,
                                                .stop = stop,
                                                .stores_positions = true};

/* Machines' requests */

/* A pattern that starts with '!' excludes. If no other kind is given, all the rest are admitted. */
static bool admits(const struct sb_entity *source, const char *machine)
{
    const struct sb_strings *patterns = &source->source.producer.windows.machines;
    bool is_included = false, includes_some = false;

    for (size_t i = 0; i < patterns->count; i++) {
        bool excludes = patterns->items[i][0] == '!';
        bool matches = fnmatch(patterns->items[i] + excludes, machine, FNM_CASEFOLD) == 0;

        if (excludes && matches)
            return false;
        is_included |= matches;
        includes_some |= !excludes;
    }
    return is_included || !includes_some;
}

static enum sb_status need_bookmarks(const struct sb_running_source *source, struct sb_error *err)
{
    if (((const struct wef_source *)source->state)->has_bookmarks)
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE, "source \"%s\" has not read its bookmarks yet",
                   source->entity->name);
}

enum sb_status sb_wef_list_subscriptions(const struct sb_input_context *context,
                                         const char *machine, struct sb_wef_endpoint endpoint,
                                         struct sb_buf *out, struct sb_error *err)
{
    struct sb_entities all = sb_table_list(sb_live_table(context->live), SB_SOURCE);
    enum sb_status result = SB_OK;

    for (size_t i = 0; i < all.count && result == SB_OK; i++) {
        struct sb_running_source *source = NULL;

        if (sb_wef_source_find(context, all.items[i]->id, machine, &source, err) != SB_OK)
            continue;

        const struct wef_source *own = source->state;
        result = need_bookmarks(source, err);
        sb_wef_write_subscription(out, source->entity, endpoint,
                                  sb_wef_bookmark_of(&own->bookmarks, machine));
    }
    sb_entities_free(&all);
    return result;
}

enum sb_status sb_wef_source_find(const struct sb_input_context *context, uint64_t id,
                                  const char *machine, struct sb_running_source **out,
                                  struct sb_error *err)
{
    struct sb_running_source *source = *out = sb_sources_find(context->sources, id);

    if (!source || source->ops != &sb_wef_source_ops) {
        *out = NULL;
        return sb_fail(err, SB_NOT_FOUND,
                       "the subscription is not one of this node's sources; the machine will "
                       "forget it at its next refresh");
    }
    if (!admits(source->entity, machine))
        return sb_fail(err, SB_FORBIDDEN, "it is not among the machines of source \"%s\"",
                       source->entity->name);
    return SB_OK;
}

enum sb_status sb_wef_source_begin_batch(struct sb_running_source *source, const char *name,
                                         const char *bookmark, struct sb_wef_machine **machine,
                                         struct sb_buf *position, struct sb_error *err)
{
    struct wef_source *own = source->state;

    SB_TRY(need_bookmarks(source, err));
    SB_TRY(sb_wef_batch_begin(&own->bookmarks, name, bookmark, machine, position, err));
    own->pending++;
    return SB_OK;
}

void sb_wef_source_end_batch(struct sb_running_source *source, struct sb_wef_machine *machine,
                             const char *bookmark, const struct sb_error *result)
{
    sb_wef_batch_end(machine, result->status == SB_OK ? bookmark : "");
    block(source, result);
    ((struct wef_source *)source->state)->pending--;
    finish_if_stopping(source);
}
