#include "api/platform/support.h"

#include <stdlib.h>

#include "api/platform/values.h"
#include "base/clock.h"

struct groups {
    struct sb_strings reasons;
    struct sb_buf *nodes; /* For each reason. */
    size_t count;
};

static void group_by_reason(void *arg, const char *node, const char *why)
{
    struct groups *groups = arg;
    size_t at = 0;

    while (at < groups->count && strcmp(groups->reasons.items[at], why) != 0)
        at++;
    if (at == groups->count) {
        sb_strings_add(&groups->reasons, why);
        SB_PUSH(groups->nodes, groups->count, (struct sb_buf){0});
    }
    sb_buf_printf(&groups->nodes[at], "%s%s", groups->nodes[at].len ? ", " : "", node);
}

void sb_support_hint(struct sb_call *call)
{
    struct sb_subtree subtree = sb_tree_subtree(call->api->setup.tree);
    struct sb_buf hint = {0};

    for (size_t i = 0; i < call->change.count; i++) {
        const struct sb_entity *entity = call->change.entities[i];
        struct groups groups = {0};

        sb_support_visit_unable(&subtree, entity, group_by_reason, &groups);
        for (size_t n = 0; n < groups.count; n++) {
            hint.len = 0;
            sb_buf_printf(&hint, "%s \"%s\" is not in force at %s: %s. Until then, %s there",
                          sb_entity_kind_name(entity), entity->name, sb_buf_text(&groups.nodes[n]),
                          groups.reasons.items[n], sb_support_consequence(entity));
            sb_strings_add(&call->change.hints, sb_buf_text(&hint));
            sb_buf_free(&groups.nodes[n]);
        }
        sb_strings_free(&groups.reasons);
        free(groups.nodes);
    }
    sb_buf_free(&hint);
}

struct unable_nodes {
    struct sb_codec *codec;
    struct sb__UnableNode *items;
    size_t count;
};

static void add_unable(void *arg, const char *node, const char *why)
{
    struct unable_nodes *nodes = arg;

    SB_PUSH(nodes->items, nodes->count,
            (struct sb__UnableNode){sb_value_text(nodes->codec, node),
                                    sb_value_text(nodes->codec, why)});
}

void sb_support_describe_row(const struct sb_call *call, const struct sb_entity *entity,
                             struct sb__MatrixRow *out)
{
    struct sb_subtree subtree = sb_tree_subtree(call->api->setup.tree);
    struct unable_nodes nodes = {.codec = call->codec};

    sb_support_visit_unable(&subtree, entity, add_unable, &nodes);
    if (nodes.count)
        memcpy(SB_VALUE_NEW(call->codec, out->Unable, nodes.count), nodes.items,
               nodes.count * sizeof *nodes.items);
    out->__sizeUnable = (int)nodes.count;
    free(nodes.items);
}

struct returned_tokens {
    struct sb_codec *codec;
    struct sb__ReturnedToken *items;
    size_t count;
};

static void add_returned(void *arg, const struct sb_entity *holder, const struct sb_strings *nodes)
{
    struct returned_tokens *tokens = arg;
    struct sb__ReturnedToken token = {.Kind =
                                          sb_value_text(tokens->codec, sb_entity_kind_name(holder)),
                                      .Name = sb_value_text(tokens->codec, holder->name)};

    token.RefusedAt = sb_value_list(tokens->codec, nodes, &token.__sizeRefusedAt);
    SB_PUSH(tokens->items, tokens->count, token);
}

void sb_support_describe_node(const struct sb_call *call, struct sb__StatusResult *out)
{
    struct sb_codec *codec = call->codec;
    struct sb_subtree subtree = sb_tree_subtree(call->api->setup.tree);
    struct sb_entities unsupported = sb_support_gather_unsupported(&subtree);
    struct returned_tokens tokens = {.codec = codec};

    SB_VALUE_NEW(codec, out->Unsupported, unsupported.count);
    for (size_t i = 0; i < unsupported.count; i++) {
        const struct sb_entity *entity = unsupported.items[i];

        out->Unsupported[out->__sizeUnsupported++] = (struct sb__UnsupportedEntity){
            .Kind = sb_value_text(codec, sb_entity_kind_name(entity)),
            .Name = sb_value_text(codec, entity->name),
            .Reason = sb_value_text(codec, sb_support_lacking_here(&subtree, entity)),
            .Effect = sb_value_text(codec, sb_support_consequence(entity))};
    }
    sb_entities_free(&unsupported);

    sb_support_visit_returned(&subtree, sb_wall_time(), add_returned, &tokens);
    SB_VALUE_NEW(codec, out->ReturnedToken, tokens.count);
    for (size_t i = 0; i < tokens.count; i++)
        out->ReturnedToken[out->__sizeReturnedToken++] = tokens.items[i];
    free(tokens.items);
}
