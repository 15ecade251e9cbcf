/* services.c - the operations on services. api/proxy/proxy.c carries their calls. */
#include "api/platform/operations.h"
#include "api/platform/url.h"
#include "api/platform/values.h"
#include "base/text.h"

static enum sb_status read_request(struct sb_codec *codec, const struct sb__ServiceRequest *in,
                                   struct sb_service_request *out, struct sb_error *err)
{
    char **names = sb_codec_alloc(codec, (size_t)in->__sizeAction, sizeof *names);
    char **urls = sb_codec_alloc(codec, (size_t)in->__sizeAction, sizeof *urls);

    *out = (struct sb_service_request){.name = in->Name,
                                       .node = in->RelayNode,
                                       .callers = sb_value_acl_given(codec, in->Callers),
                                       .timeout = in->TimeoutSeconds};
    for (int i = 0; i < in->__sizeAction; i++) {
        const struct sb__Action *action = &in->Action[i];

        names[i] =
            sb_codec_text(codec, sb_text_trim(sb_bytes_of(action->Name ? action->Name : "")));
        urls[i] = sb_codec_text(codec, sb_text_trim(sb_bytes_of(action->Url ? action->Url : "")));
        if (sb_url_check(urls[i], err) != SB_OK) {
            sb_error_blame(err, "Action");
            return sb_error_wrap(err, "action \"%.200s\"", names[i]);
        }
    }
    if (in->__sizeAction) {
        out->actions = sb_value_strings(codec, names, in->__sizeAction);
        out->urls = sb_value_strings(codec, urls, in->__sizeAction);
    }
    return SB_OK;
}

enum sb_status sb_op_create_service(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_service_request wanted;

    SB_TRY(read_request(call->codec, request, &wanted, err));
    return sb_change_create_service(&call->change, &wanted, err);
}

enum sb_status sb_op_set_service(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_service_request wanted;

    SB_TRY(read_request(call->codec, request, &wanted, err));
    return sb_change_set_service(&call->change, &wanted, err);
}

enum sb_status sb_op_delete_service(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    return sb_change_delete_service(&call->change, in->Name, err);
}

enum sb_status sb_op_get_service(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_SERVICE, in->Name, err));
    sb_done_call(call->done);
    return SB_OK;
}

static struct sb__Service describe(struct sb_codec *codec, const struct sb_entity *entity)
{
    const struct sb_service *service = &entity->service;
    struct sb__Service out = {.Name = sb_value_text(codec, entity->name),
                              .Id = sb_value_id(codec, entity->id),
                              .Stamp = sb_value_stamp(codec, entity->stamp),
                              .Callers = sb_value_acl(codec, &service->callers),
                              .RelayNode = sb_value_optional(codec, service->node),
                              .TimeoutSeconds = (int64_t)service->timeout};

    SB_VALUE_NEW(codec, out.Action, service->actions.count);
    for (size_t i = 0; i < service->actions.count; i++)
        out.Action[out.__sizeAction++] = (struct sb__Action){
            sb_value_text(codec, service->actions.items[i]),
            sb_value_url(codec, service->urls.count ? service->urls.items[i] : NULL)};
    return out;
}

enum sb_status sb_reply_service(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__ServiceResult *out = response;

    *SB_VALUE_NEW(call->codec, out->Service, 1) = describe(call->codec, call->change.subject);
    return SB_OK;
}

enum sb_status sb_reply_services(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__ServicesResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_SERVICE);

    SB_VALUE_NEW(call->codec, out->Service, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->Service[out->__sizeService++] = describe(call->codec, all.items[i]);
    sb_entities_free(&all);
    return SB_OK;
}
