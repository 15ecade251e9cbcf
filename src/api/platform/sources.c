/* sources.c - the operations on sources. No reply holds a password. */
#include <stdio.h>
#include <stdlib.h>

#include "api/platform/members.h"
#include "api/platform/new_token.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/url.h"
#include "routing/model/group.h"

static enum sb_status check_urls(json_t *request, struct sb_error *err)
{
    if (json_string_length(json_object_get(request, "callback")) &&
        sb_url_take(SB_SOURCE, request, "callback", err) != SB_OK)
        return sb_error_wrap(err, "the callback");
    return json_object_get(request, "url") ? sb_url_take(SB_SOURCE, request, "url", err) : SB_OK;
}

static void ask_home_for_address(void *arg)
{
    struct sb_call *call = arg;

    if (sb_new_token_find(call) && !sb_group_named(call->change.subject->source.home))
        sb_new_token_ask_url(call, call->change.subject->source.home);
    else
        sb_call_reply(call);
}

enum sb_status sb_op_create_source(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(check_urls(wanted, err));
    call->done.run = ask_home_for_address;
    return sb_change_create_source(&call->change, wanted, sb_new_token_of(call)->text, err);
}

enum sb_status sb_op_set_source(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(check_urls(wanted, err));
    return sb_change_set_source(&call->change, wanted, err);
}

enum sb_status sb_op_replace_source_secret(struct sb_call *call, const void *request,
                                           struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    call->done.run = ask_home_for_address;
    return sb_change_replace_source_token(&call->change, in->Name, sb_new_token_of(call)->text,
                                          err);
}

enum sb_status sb_op_delete_source(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    return sb_change_delete_source(&call->change, in->Name, err);
}

const char *sb_place_source(struct sb_call *call, const void *request)
{
    const struct sb__NameAtRequest *in = request;
    const struct sb_entity *found = sb_table_find(call->change.table, SB_SOURCE, in->Name);

    if (found)
        SB_PUSH(call->change.held.items, call->change.held.count, found);
    if (in->At || !found || call->change.caller->principal.role == SB_ROLE_LOCAL)
        return in->At;
    call->may_answer_here = true;
    if (sb_group_named(found->source.home))
        return sb_members_include(call, found);
    return sb_api_unless_here(call->api, found->source.home);
}

enum sb_status sb_op_get_source(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_SOURCE, in->Name, err));
    sb_done_call(call->done);
    return SB_OK;
}

struct listing {
    struct sb_codec *codec;
    struct sb__Source *sources; /* By name. */
    size_t count;
};

static int compare_name(const void *name, const void *source)
{
    return strcmp(name, sb_fields_text(((const struct sb__Source *)source)->fields, "name"));
}

static void add_status(void *arg, const struct sb_input_status *input)
{
    const struct listing *listing = arg;
    struct sb__Source *source =
        bsearch(input->name, listing->sources, listing->count, sizeof *source, compare_name);

    if (source)
        *SB_VALUE_NEW(listing->codec, source->Status, 1) =
            sb_value_input_status(listing->codec, input);
}

static void add_statuses(const struct sb_call *call, struct sb__Source *sources, size_t count)
{
    const struct sb_api_setup *setup = &call->api->setup;

    if (count)
        setup->inputs(setup->inputs_arg, add_status,
                      &(struct listing){call->codec, sources, count});
}

enum sb_status sb_reply_source(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__SourceResult *out = response;
    const struct sb_new_token *token = sb_new_token_find(call);
    char path[sizeof SB_SOURCE_PATH + SB_TOKEN_TEXT];

    SB_VALUE_NEW(call->codec, out->Source, 1)->fields =
        sb_value_entity(call->codec, call->change.subject);
    add_statuses(call, out->Source, 1);
    if (!token)
        return SB_OK;
    snprintf(path, sizeof path, SB_SOURCE_PATH "%s", token->text);
    out->PublishPath = sb_value_text(call->codec, path);
    out->HomeUrl = sb_value_optional(call->codec, token->url);
    return SB_OK;
}

enum sb_status sb_reply_sources(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__SourcesResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_SOURCE);

    SB_VALUE_NEW(call->codec, out->Source, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->Source[out->__sizeSource++].fields = sb_value_entity(call->codec, all.items[i]);
    add_statuses(call, out->Source, all.count);
    sb_entities_free(&all);
    return SB_OK;
}
