/* service.c - making, changing and deleting services. */
#include "base/text.h"
#include "base/url_secrets.h"
#include "routing/change/steps.h"

/* The action's URL in force, if `url` is that as it was shown; or else NULL. */
static const char *url_shown_as(const struct sb_service *old, const char *action, const char *url)
{
    for (size_t i = 0; old && i < old->urls.count; i++)
        if (strcmp(old->actions.items[i], action) == 0 &&
            sb_endpoint_is_shown_as(old->urls.items[i], url))
            return old->urls.items[i];
    return NULL;
}

/* `old` is the service as the table has it, or NULL. */
static enum sb_status set_actions(struct sb_service *service, const struct sb_service *old,
                                  const struct sb_service_request *request, struct sb_error *err)
{
    if (request->actions->count == 0 || request->actions->count > SB_ACTIONS_MAX)
        return sb_fail(err, SB_INVALID, "a service needs from 1 to %d actions", SB_ACTIONS_MAX);
    sb_strings_free(&service->actions);
    sb_strings_free(&service->urls);
    for (size_t i = 0; i < request->actions->count; i++) {
        const char *action = request->actions->items[i], *url = request->urls->items[i];

        if (!action[0] || strlen(action) > SB_ACTION_MAX || strlen(url) > SB_URL_MAX)
            return sb_fail(err, SB_INVALID, "an action needs 1 to %d bytes, and its URL at most %d",
                           SB_ACTION_MAX, SB_URL_MAX);
        if (sb_strings_contain(&service->actions, action))
            return sb_fail(err, SB_INVALID, "the action \"%.200s\" is given twice", action);

        const char *kept = url_shown_as(old, action, url);
        if (!kept && sb_url_check_unmasked(url, err) != SB_OK)
            return sb_error_wrap(err, "action \"%.200s\"", action);
        sb_strings_add(&service->actions, action);
        sb_strings_add(&service->urls, kept ? kept : url);
    }
    return SB_OK;
}

static enum sb_status set_fields(struct sb_change *change, struct sb_service *service,
                                 const struct sb_service_request *request, struct sb_error *err)
{
    const struct sb_entity *old = sb_change_look_up(change, SB_SERVICE, request->name);

    if (request->actions)
        SB_TRY_FIELD(err, "Action", set_actions(service, old ? &old->service : NULL, request, err));
    if (request->node && request->node[0])
        SB_TRY_FIELD(err, "RelayNode", sb_change_need_node(change, request->node, err));
    if (request->node)
        sb_text_copy(service->node, sizeof service->node, sb_bytes_of(request->node));
    if (request->timeout) {
        if (*request->timeout < 1 || *request->timeout > SB_SERVICE_SECONDS_MAX)
            return sb_fail_field(err, "TimeoutSeconds", SB_INVALID,
                                 "the time-out must be from 1 to %d seconds",
                                 SB_SERVICE_SECONDS_MAX);
        service->timeout = (uint64_t)*request->timeout;
    }
    return sb_change_set_acl(change, "callers", &service->callers, request->callers, err);
}

enum sb_status sb_change_create_service(struct sb_change *change,
                                        const struct sb_service_request *request,
                                        struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_create(change, SB_SERVICE, request->name, &service, err));
    if (!request->actions)
        return sb_fail_field(err, "Action", SB_INVALID, "a service needs at least one action");
    return set_fields(change, &service->service, request, err);
}

enum sb_status sb_change_set_service(struct sb_change *change,
                                     const struct sb_service_request *request, struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_edit(change, SB_SERVICE, request->name, &service, err));
    return set_fields(change, &service->service, request, err);
}

enum sb_status sb_change_delete_service(struct sb_change *change, const char *name,
                                        struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_SERVICE, name, err));
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}
