#include "input/source/sources.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "bus/dedupe/source_position.h"
#include "routing/model/capability.h"
#include "routing/model/group.h"

struct sb_sources {
    const struct sb_input_context *context;
    struct sb_map running; /* By id. */
    struct sb_map closing; /* Those that store positions, while they stop. */
    size_t stopping_count;
    bool started, stopped;
    struct sb_done when_stopped;
};

struct sb_sources *sb_sources_new(const struct sb_input_context *context)
{
    struct sb_sources *sources = SB_NEW(struct sb_sources);

    sources->context = context;
    return sources;
}

void sb_sources_free(struct sb_sources *sources)
{
    if (!sources)
        return;
    sb_map_free(&sources->running);
    sb_map_free(&sources->closing);
    free(sources);
}

/* At the root, a home that names no other node is the root itself, under an earlier name. */
bool sb_source_is_here(const struct sb_input_context *context, const struct sb_entity *entity)
{
    if (entity->kind != SB_SOURCE || entity->deleted || entity->partial)
        return false;
    if (!sb_live_is_root(context->live) || sb_group_named(entity->source.home))
        return sb_home_includes(sb_live_table(context->live), entity->source.home, context->node);

    const struct sb_entity *other =
        sb_table_find(sb_live_table(context->live), SB_NODE, entity->source.home);
    sb_entity_unref(other);
    return !other;
}

struct sb_running_source *sb_sources_find(const struct sb_sources *sources, uint64_t id)
{
    return sb_map_get(&sources->running, &id, sizeof id);
}

/* NULL if the entity is not a source that this node should run. */
static const struct sb_source_ops *ops_to_run(const struct sb_sources *sources,
                                              const struct sb_entity *entity)
{
    struct sb_error unsupported;

    if (!sb_source_is_here(sources->context, entity) ||
        sb_entity_need_support(entity, SB_AT_HOME, &unsupported) != SB_OK)
        return NULL;
    return sb_source_ops_for(entity->source.producer.texts[SB_PRODUCER_URL]);
}

static void start_source(struct sb_sources *sources, const struct sb_source_ops *ops,
                         const struct sb_entity *entity)
{
    struct sb_running_source *source = SB_NEW(struct sb_running_source);

    source->context = sources->context;
    source->ops = ops;
    source->entity = sb_entity_ref(entity);
    sb_map_put(&sources->running, &entity->id, sizeof entity->id, source);
    if (ops->start)
        ops->start(source);
    source->reported_state = sb_source_state(source);
}

/* False if it must be restarted. Even then, it stores what it holds by the new version. */
static bool reload_source(struct sb_running_source *source, const struct sb_entity *entity)
{
    const struct sb_entity *previous = source->entity;

    source->entity = sb_entity_ref(entity);

    bool goes_on = !source->ops->reload || source->ops->reload(source, previous);
    sb_entity_unref(previous);
    return goes_on;
}

/* For an entity with no running source. The entity is NULL if the table has dropped it. */
static void start_or_forget(struct sb_sources *sources, const struct sb_entity *entity)
{
    if (!entity || sources->stopped ||
        sb_map_get(&sources->closing, &entity->id, sizeof entity->id))
        return;

    const struct sb_source_ops *ops = ops_to_run(sources, entity);
    if (ops)
        start_source(sources, ops, entity);
    else if (entity->kind == SB_SOURCE && entity->deleted)
        sb_source_positions_forget(sources->context->bus, entity->id);
}

static void on_source_stopped(void *arg)
{
    struct sb_running_source *source = arg;
    struct sb_sources *sources = source->context->sources;
    uint64_t id = source->entity->id;

    if (source->ops->stores_positions) {
        const struct sb_entity *latest = sb_table_get(sb_live_table(sources->context->live), id);

        sb_map_remove(&sources->closing, &id, sizeof id);
        start_or_forget(sources, latest);
        sb_entity_unref(latest);
    }
    sb_entity_unref(source->entity);
    free(source);
    if (--sources->stopping_count == 0 && sources->stopped)
        sb_done_call(sources->when_stopped);
}

static void stop_source(struct sb_sources *sources, struct sb_running_source *source, bool drain)
{
    struct sb_done done = {sources->context->control, on_source_stopped, source};

    sources->stopping_count++;
    if (source->ops->stores_positions)
        sb_map_put(&sources->closing, &source->entity->id, sizeof source->entity->id, source);
    if (source->ops->stop)
        source->ops->stop(source, drain, done);
    else
        sb_done_call(done);
}

/* This node's own entity has changed, so it may have joined or left a group. */
static void follow_groups(struct sb_sources *sources)
{
    struct sb_entities all = sb_table_list(sb_live_table(sources->context->live), SB_SOURCE),
                       turned = {0};

    for (size_t i = 0; i < all.count; i++)
        if (sb_group_named(all.items[i]->source.home) &&
            !ops_to_run(sources, all.items[i]) != !sb_sources_find(sources, all.items[i]->id))
            sb_entities_add(&turned, all.items[i]);
    sb_sources_update(sources, &turned);
    sb_entities_free(&turned);
    sb_entities_free(&all);
}

void sb_sources_update(struct sb_sources *sources, const struct sb_entities *changed)
{
    bool includes_self = false;

    for (size_t i = 0; i < changed->count && sources->started && !sources->stopped; i++) {
        const struct sb_entity *entity = changed->items[i];
        const struct sb_source_ops *ops = ops_to_run(sources, entity);
        struct sb_running_source *old = sb_sources_find(sources, entity->id);

        includes_self |=
            entity->kind == SB_NODE && strcmp(entity->name, sources->context->node) == 0;
        if (old && ops && old->ops == ops && reload_source(old, entity))
            continue;
        if (old)
            stop_source(sources, sb_map_remove(&sources->running, &entity->id, sizeof entity->id),
                        !entity->deleted);
        start_or_forget(sources, entity);
    }
    if (includes_self)
        follow_groups(sources);
}

void sb_sources_start(struct sb_sources *sources)
{
    struct sb_entities all = sb_table_list(sb_live_table(sources->context->live), SB_SOURCE);

    sources->started = true;
    sb_sources_update(sources, &all);
    sb_entities_free(&all);
}

void sb_sources_stop(struct sb_sources *sources, struct sb_done done)
{
    sources->stopped = true;
    sources->when_stopped = done;
    SB_MAP_EACH (entry, &sources->running) {
        struct sb_running_source *source = sb_map_value(entry);

        source->may_resume = !sb_live_fails_over(sources->context->live);
        stop_source(sources, source, true);
    }
    sb_map_free(&sources->running);
    if (sources->stopping_count == 0)
        sb_done_call(done);
}

void sb_sources_visit(const struct sb_sources *sources, sb_input_status_visitor *visit, void *arg)
{
    SB_MAP_EACH (entry, &sources->running) {
        const struct sb_running_source *source = sb_map_value(entry);
        struct sb_strings policies = {0};

        if (source->ops->add_policies)
            source->ops->add_policies(source, &policies);
        visit(arg, &(struct sb_input_status){.kind = "source",
                                             .name = source->entity->name,
                                             .path = source->entity->source.path,
                                             .state = sb_source_state(source),
                                             .error = source->error,
                                             .accepted = source->accepted,
                                             .dropped = source->dropped,
                                             .refused = source->refused,
                                             .logs = source->logs,
                                             .unread_bytes = source->unread_bytes,
                                             .last_event = source->last_event,
                                             .policies = policies});
        sb_strings_free(&policies);
    }
}
