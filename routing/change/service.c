/* service.c - making, changing and deleting services. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "content/wsdl/wsdl.h"
#include "content/xml/xsd_pattern.h"
#include "routing/access/acl.h"
#include "routing/change/service_wsdl.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/headers.h"
#include "routing/model/pem.h"
#include "routing/tree/topology.h"

/* NULL if there is none. */
static const char *url_in_force(const struct sb_service *old, const char *action)
{
    for (size_t i = 0; old && i < old->urls.count; i++)
        if (strcmp(old->actions.items[i], action) == 0)
            return old->urls.items[i];
    return NULL;
}

/* `old` is the service as the table has it, or NULL. */
static enum sb_status set_actions(struct sb_service *service, const struct sb_service *old,
                                  const json_t *actions, struct sb_error *err)
{
    if (json_array_size(actions) > SB_ACTIONS_MAX ||
        (json_array_size(actions) == 0 && service->endpoints.count == 0))
        return sb_fail(err, SB_INVALID, "a service needs from 1 to %d actions", SB_ACTIONS_MAX);
    sb_strings_free(&service->endpoint_actions);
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

        char *whole = sb_endpoint_unmask(url_in_force(old, action), url);
        sb_strings_add(&service->actions, action);
        SB_PUSH(service->urls.items, service->urls.count, whole);
        if (sb_url_check_unmasked(whole, err) != SB_OK)
            return sb_error_wrap(err, "action \"%.200s\"", action);
        if (strcmp(url, SB_USE_ENDPOINTS) == 0)
            sb_strings_add(&service->endpoint_actions, action);
    }
    return SB_OK;
}

/* The endpoint in force that is shown as `given`; or else `given`. Several may be shown alike, so
 * those that the service has already been given are passed over. */
static const char *endpoint_shown_as(const struct sb_service *service, const struct sb_service *old,
                                     const char *given)
{
    for (size_t i = 0; old && i < old->endpoints.count; i++)
        if (sb_endpoint_is_shown_as(old->endpoints.items[i], given) &&
            !sb_strings_contain(&service->endpoints, old->endpoints.items[i]))
            return old->endpoints.items[i];
    return given;
}

static enum sb_status set_endpoints(struct sb_change *change, struct sb_service *service,
                                    const struct sb_service *old, const json_t *endpoints,
                                    struct sb_error *err)
{
    if (json_array_size(endpoints) > SB_ENDPOINTS_MAX)
        return sb_fail(err, SB_INVALID, "a service may have at most %d endpoints",
                       SB_ENDPOINTS_MAX);
    sb_strings_free(&service->endpoints);
    sb_strings_free(&service->endpoint_nodes);
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        const char *endpoint =
            endpoint_shown_as(service, old, json_string_value(json_array_get(endpoints, i)));
        const char *url = sb_endpoint_skip_node(endpoint);
        char node[SB_NAME_MAX + 1];

        sb_text_copy(node, sizeof node,
                     (struct sb_bytes){endpoint, (size_t)(url - endpoint) - (url > endpoint)});
        if (url > endpoint)
            SB_TRY(sb_change_need_node(change, node, err));
        if (strlen(url) > SB_URL_MAX)
            return sb_fail(err, SB_INVALID, "a URL may have at most %d bytes", SB_URL_MAX);
        if (sb_strings_contain(&service->endpoints, endpoint))
            return sb_fail(err, SB_INVALID, "endpoint %zu is given twice", i + 1);
        SB_TRY(sb_url_check_unmasked(url, err));
        sb_strings_add(&service->endpoints, endpoint);
        sb_strings_add(&service->endpoint_nodes, node);
    }
    return SB_OK;
}

static enum sb_status set_headers(struct sb_service *service, const json_t *headers,
                                  struct sb_error *err)
{
    struct sb_strings wanted = sb_strings_from_json(headers, NULL);
    enum sb_status status = sb_headers_set(&service->headers, &wanted, err);

    sb_strings_free(&wanted);
    return status;
}

static bool has_action(const struct sb_service *service, struct sb_bytes name)
{
    for (size_t i = 0; i < service->compiled->count; i++)
        if (sb_text_equals(name, service->compiled->items[i].names.items[0]))
            return true;
    return false;
}

/* A list that speaks of actions must name each once, or a mistyped name would leave an action open
 * to all. An empty item is how a flag empties the list. */
static enum sb_status review_action_list(struct sb_service *service, const char *name,
                                         struct sb_error *err)
{
    const struct sb_field *field = sb_field_named(sb_fields_of(SB_SERVICE), name);
    struct sb_strings *list =
        (void *)((char *)SB_OWNER(service, struct sb_entity, service) + field->offset);
    bool has_values = field->flags & SB_FIELD_MAPPING;

    if (list->count == 1 && !list->items[0][0])
        sb_strings_free(list);
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items[i];
        size_t len = strcspn(item, has_values ? "=" : "");
        const char *mistake = NULL;

        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncmp(list->items[earlier], item, len + 1) == 0)
                mistake = "is given twice";
        if (has_values && (!item[len] || !item[len + 1 + strspn(item + len + 1, " ,")]))
            mistake = "needs a value, after an equals sign";
        if (strlen(item) > SB_ACTION_MAX + SB_CONDITION_MAX)
            mistake = "has too long a value";
        if (!has_action(service, (struct sb_bytes){item, len}))
            mistake = "is not an action of the service";
        if (mistake)
            return sb_fail_field(err, sb_field_element(field).text, SB_INVALID, "%s: \"%.*s\" %s",
                                 name, (int)SB_MIN(len, 200), item, mistake);
    }
    return SB_OK;
}

static enum sb_status check_action_callers(struct sb_change *change,
                                           const struct sb_service *service,
                                           const struct sb_service_action *action,
                                           struct sb_error *err)
{
    for (size_t i = 0; i < action->callers.count; i++) {
        const char *caller = action->callers.items[i];

        SB_TRY(sb_name_check("principal", caller, err));
        if (!sb_strings_contain(&service->callers, caller) && change->hints.count < SB_HINTS_MAX)
            sb_change_hint(change, "\"%s\" cannot call %.200s until it is among the callers",
                           caller, action->names.items[0]);
    }
    return SB_OK;
}

static enum sb_status review_actions(struct sb_change *change, struct sb_service *service,
                                     struct sb_error *err)
{
    static const char *const lists[] = {"match",          "where",          "xpath",
                                        "action-callers", "safe-to-repeat", "one-way"};

    SB_TRY(sb_service_compile(service, err));
    for (size_t i = 0; i < SB_COUNT(lists); i++)
        SB_TRY(review_action_list(service, lists[i], err));
    for (size_t i = 0; i < service->compiled->count; i++) {
        const struct sb_service_action *action = &service->compiled->items[i];

        SB_TRY_FIELD(err, "Where", sb_filter_check_new(action->filter, err));
        SB_TRY_FIELD(err, "ActionCallers", check_action_callers(change, service, action, err));
    }
    return SB_OK;
}

static enum sb_status check_connection(const struct sb_service *service, struct sb_error *err)
{
    const char *mistake = sb_pem_error(service->ca, service->cert, service->key);
    const char *check = service->health_check;

    if (mistake)
        return sb_fail(err, SB_INVALID, "%s", mistake);
    if (!service->username != !service->password)
        return sb_fail_field(err, "Username", SB_INVALID,
                             "give both a user name and a password, or neither");
    if (service->username && service->auth == SB_AUTH_BASIC && strchr(service->username, ':'))
        return sb_fail_field(err, "Username", SB_INVALID, "Basic allows no colon in a user name");
    for (const char *at = check; at && *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '#' || !strchr("/?", check[0]))
            return sb_fail_field(err, "HealthCheck", SB_INVALID,
                                 "a health check is a URL's path or query, as in /health or ?wsdl");
    return SB_OK;
}

/* A call is recorded at the node where it enters. */
static enum sb_status review_record(struct sb_change *change, struct sb_service *service,
                                    struct sb_error *err)
{
    struct sb_entities nodes = sb_topology_below(change->table, "");
    struct sb_buf path = {0};
    enum sb_status status = sb_path_append(&path, sb_bytes_of(service->record), err);
    struct sb_source source = {.path = sb_buf_text(&path)};

    free(service->record);
    service->record = source.path;
    sb_text_copy(source.publisher, sizeof source.publisher,
                 sb_bytes_of(sb_service_record_publisher(service)));
    for (size_t i = 0; i <= nodes.count && status == SB_OK && !change->lenient; i++) {
        sb_text_copy(source.home, sizeof source.home,
                     sb_bytes_of(i < nodes.count ? nodes.items[i]->name : change->self));
        if (sb_acl_admits_node(&service->callers, source.home))
            status = sb_change_check_publisher(change, &source, err);
    }
    sb_entities_free(&nodes);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "--record and --record-publisher");
}

static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    const struct sb_entity *found = sb_change_look_up(change, SB_SERVICE, entity->name);
    const struct sb_service *old = found ? &found->service : NULL;
    const json_t *actions = json_object_get(request, "actions");
    const json_t *endpoints = json_object_get(request, "endpoints");
    const json_t *headers = json_object_get(request, "header");
    struct sb_service *service = &entity->service;

    if (endpoints)
        SB_TRY_FIELD(err, "Endpoints", set_endpoints(change, service, old, endpoints, err));
    if (actions)
        SB_TRY_FIELD(err, "Action", set_actions(service, old, actions, err));
    if (headers)
        SB_TRY_FIELD(err, "Headers", set_headers(service, headers, err));
    SB_TRY(sb_change_edit_fields(change, entity, request, err));
    SB_TRY(review_actions(change, service, err));
    SB_TRY(check_connection(service, err));
    if (service->record)
        SB_TRY_FIELD(err, "Record", review_record(change, service, err));
    return SB_OK;
}

static enum sb_status set_wsdl_and_fields(struct sb_change *change, struct sb_entity *entity,
                                          const json_t *request, struct sb_error *err)
{
    json_t *whole = json_copy((json_t *)request);
    bool has_wsdl = json_object_get(request, "wsdl") != NULL;
    enum sb_status status = has_wsdl ? sb_change_take_wsdl(change, entity, whole, err) : SB_OK;

    if (status == SB_OK)
        status = set_fields(change, entity, whole, err);
    else
        sb_error_blame(err, "Wsdl");
    json_decref(whole);
    SB_TRY(status);
    if (entity->service.validate && (has_wsdl || json_object_get(request, "validate")))
        SB_TRY_FIELD(err, "Validate", sb_xsd_check_patterns_in(entity->service.wsdl->text, err));
    return SB_OK;
}

enum sb_status sb_change_create_service(struct sb_change *change, const json_t *request,
                                        struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_create(change, SB_SERVICE, sb_request_name(request), &service, err));
    if (!json_object_get(request, "actions") && !json_object_get(request, "endpoints") &&
        !json_string_length(json_object_get(request, "wsdl")))
        return sb_fail_field(err, "Action", SB_INVALID,
                             "a service needs at least one action or endpoint, or a WSDL");
    sb_change_set_defaults(change, service, request);
    return set_wsdl_and_fields(change, service, request, err);
}

enum sb_status sb_change_set_service(struct sb_change *change, const json_t *request,
                                     struct sb_error *err)
{
    struct sb_entity *service = NULL;

    SB_TRY(sb_change_edit(change, SB_SERVICE, sb_request_name(request), &service, err));
    return set_wsdl_and_fields(change, service, request, err);
}

enum sb_status sb_change_delete_service(struct sb_change *change, const char *name,
                                        struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_SERVICE, name, err));
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}
