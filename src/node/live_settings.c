#include "node/live_settings.h"

#include "net/client/egress.h"
#include "net/listener.h"
#include "node/setting_table.h"

static enum sb_status set_listeners(struct sb_live_settings *live_settings,
                                    const struct sb_tuning *next, struct sb_error *err)
{
    SB_TRY(sb_syslog_prepare(live_settings->syslog, &next->syslog, err));

    enum sb_status status = sb_server_also_listen(live_settings->server, next->also_listen.items,
                                                  next->also_listen.count, err);
    if (status == SB_OK)
        sb_syslog_commit(live_settings->syslog);
    else
        sb_syslog_cancel(live_settings->syslog);
    return status;
}

static void set_pins(struct sb_live_settings *live_settings, const struct sb_tuning *next)
{
    struct sb_strings pins = sb_strings_copy(&next->pins);

    sb_syslog_topics(live_settings->syslog, &pins);
    sb_tree_pin(live_settings->tree, &pins);
    sb_strings_free(&pins);
}

static void add_rules(struct sb_egress_policy *reach, enum sb_egress_policy_kind kind,
                      const struct sb_strings *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        sb_egress_policy_add(reach, kind, rules->items[i]);
}

/* Only HTTP exposes the node, since nobody can subscribe by syslog. */
static void set_reach(const struct sb_live_settings *live_settings, const struct sb_tuning *next)
{
    struct sb_strings listeners = {0};
    struct sb_egress_policy reach = {0};
    bool exposed = false;

    sb_server_addresses(live_settings->server, &listeners);
    for (size_t i = 0; i < listeners.count; i++)
        exposed = exposed || !sb_listen_is_loopback(listeners.items[i]);
    sb_syslog_addresses(live_settings->syslog, &listeners);
    sb_egress_policy_add_defaults(&reach, exposed);
    add_rules(&reach, SB_EGRESS_POLICY_LISTENER, &listeners);
    add_rules(&reach, SB_EGRESS_POLICY_ALLOW, &next->callback_allow);
    add_rules(&reach, SB_EGRESS_POLICY_DENY, &next->callback_deny);
    sb_egress_enforce(&reach);
    sb_strings_free(&listeners);
}

static enum sb_status tune(struct sb_live_settings *live_settings, const struct sb_tuning *own,
                           const struct sb_strings *pushed, struct sb_error *err)
{
    struct sb_tuning next = sb_tuning_copy(own);
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < pushed->count && status == SB_OK; i++)
        status = sb_tuning_set(&next, pushed->items[i], err);

    /* Only this can fail, so it goes first. */
    if (status == SB_OK)
        status = set_listeners(live_settings, &next, err);
    if (status != SB_OK) {
        sb_tuning_free(&next);
        return status;
    }
    set_reach(live_settings, &next);
    sb_log_set_level(next.log_level);
    sb_limits_enforce(&next.limits);
    sb_bus_set_bandwidth(live_settings->bus, &next.bandwidth, &next.uplink_bandwidth);
    set_pins(live_settings, &next);
    sb_tuning_free(&live_settings->in_force);
    live_settings->in_force = next;
    return SB_OK;
}

enum sb_status sb_live_settings_set_own(struct sb_live_settings *live_settings,
                                        const struct sb_tuning *own, struct sb_error *err)
{
    SB_TRY(tune(live_settings, own, &live_settings->pushed, err));
    sb_tuning_free(&live_settings->own);
    live_settings->own = sb_tuning_copy(own);
    return SB_OK;
}

static enum sb_status check(const char *setting, struct sb_error *err)
{
    struct sb_tuning scratch = {0};
    enum sb_status status = sb_tuning_set(&scratch, setting, err);

    sb_tuning_free(&scratch);
    return status;
}

static enum sb_status apply(void *arg, const struct sb_strings *settings, struct sb_error *err)
{
    struct sb_live_settings *live_settings = arg;

    SB_TRY(tune(live_settings, &live_settings->own, settings, err));
    sb_strings_free(&live_settings->pushed);
    live_settings->pushed = sb_strings_copy(settings);
    return SB_OK;
}

static void list(void *arg, struct sb_strings *out)
{
    const struct sb_live_settings *live_settings = arg;

    sb_tuning_list(&live_settings->in_force, out);
}

struct sb_live_values sb_live_settings_values(struct sb_live_settings *live_settings)
{
    return (struct sb_live_values){check, apply, list, live_settings};
}

void sb_live_settings_free(struct sb_live_settings *live_settings)
{
    sb_egress_enforce(&(struct sb_egress_policy){0});
    sb_tuning_free(&live_settings->own);
    sb_tuning_free(&live_settings->in_force);
    sb_strings_free(&live_settings->pushed);
}
