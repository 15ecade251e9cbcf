#include "api/home.h"

#include "api/rpc/send.h"

uint64_t sb_api_version_as_member(const struct sb_api *api, const struct sb_entity *subscription)
{
    struct sb_entities family = {0};
    uint64_t id = 0, since = 0;

    sb_subscription_family(api->table, subscription, &family);
    for (size_t i = 0; i < family.count; i++) {
        const struct sb_subscription *version = &family.items[i]->subscription;

        if (sb_strings_contain(&version->members, api->setup.node) && version->since >= since) {
            id = family.items[i]->id;
            since = version->since;
        }
    }
    sb_entities_free(&family);
    return id;
}

enum sb_status sb_api_need_home(const struct sb_api *api, const struct sb_entity *subscription,
                                struct sb_error *err)
{
    const char *home = subscription->subscription.home;

    if (strcmp(home, SB_ORIGIN) != 0 && sb_api_unless_here(api, home) &&
        !sb_api_version_as_member(api, subscription))
        return sb_fail(err, SB_INVALID, "subscription \"%s\" is delivered by node \"%s\"",
                       subscription->name, home);
    return SB_OK;
}

enum sb_status sb_api_control_family(struct sb_api *api, const struct sb_entity *subscription,
                                     const struct sb_control_command *command, struct sb_done done,
                                     struct sb_error *err)
{
    struct sb_entities family = {0};
    struct sb_control_command each = *command;
    enum sb_status status = SB_OK;

    each.by[0] = '\0'; /* It is announced once. */
    sb_subscription_family(api->table, subscription, &family);
    for (size_t i = 0; i + 1 < family.count && status == SB_OK; i++) {
        each.subscription = family.items[i]->id;
        status = sb_live_control(api->setup.live, &each, NULL, (struct sb_done){0}, err);
    }
    sb_entities_free(&family);
    SB_TRY(status);
    each = *command;
    each.subscription = subscription->id;
    return sb_live_control(api->setup.live, &each, NULL, done, err);
}
