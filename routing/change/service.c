/* service.c - making, changing and deleting services. */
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
                                  const json_t *actions, struct sb_error *err)
{
    if (json_array_size(actions) == 0 || json_array_size(actions) > SB_ACTIONS_MAX)
        return sb_fail(err, SB_INVALID, "a service needs from 1 to %d actions", SB_ACTIONS_MAX);
    sb_strings_free(&service->actions);
    sb_strings_free(&service->urls);
    for (size_t i = 0; i < json_array_size(actions); i++) {
        const char *action = sb_request_name(json_array_get(actions, i));
        const char *url = sb_fields_text(json_array_get(actions, i), "url");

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

static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    const struct sb_entity *old = sb_change_look_up(change, SB_SERVICE, entity->name);
    const json_t *actions = json_object_get(request, "actions");

    if (actions)
        SB_TRY_FIELD(err, "Action",
                     set_actions(&entity->service, old ? &old->service : NULL, actions, err));
    return sb_change_edit_fields(change, entity, request, err);
}

enum sb_status sb_change_create_service(struct sb_change *change, const json_t *request,
                                        struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_create(change, SB_SERVICE, sb_request_name(request), &service, err));
    if (!json_object_get(request, "actions"))
        return sb_fail_field(err, "Action", SB_INVALID, "a service needs at least one action");
    sb_change_set_defaults(change, service, request);
    return set_fields(change, service, request, err);
}

enum sb_status sb_change_set_service(struct sb_change *change, const json_t *request,
                                     struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_edit(change, SB_SERVICE, sb_request_name(request), &service, err));
    return set_fields(change, service, request, err);
}

enum sb_status sb_change_delete_service(struct sb_change *change, const char *name,
                                        struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_SERVICE, name, err));
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}
