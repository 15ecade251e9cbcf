#include "cli/commands/balance.h"

#include <string.h>

#include "bus/bus.h"

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
    const char *found = json_string_value(json_object_get(object, key));

    return found ? found : "";
}

static void add_difference(json_t *row, json_t *wording)
{
    json_array_append_new(json_object_get(row, "differences"), wording);
}

static void add_count_difference(json_t *row, json_int_t count, const char *what)
{
    if (count > 0)
        add_difference(row, json_sprintf("%" JSON_INTEGER_FORMAT " %s", count, what));
}

/* What a link or a subscription was offered, and has neither passed on nor filtered. */
static void add_queue(json_t *row, const json_t *queue)
{
    static const char *const keys[] = {"queued", "dead_letters", "dropped"};
    static const char *const wording[] = {"queued", "dead", "dropped"};

    for (size_t i = 0; i < SB_COUNT(keys); i++) {
        json_object_set(row, keys[i], json_object_get(queue, keys[i]));
        add_count_difference(row, number(queue, keys[i]), wording[i]);
    }
}

/* One end of a link. */
struct end {
    const char *node, *link;
};

static const json_t *read_end(struct sb_statuses statuses, struct end end, bool again)
{
    const json_t *links = json_object_get(statuses.read(statuses.arg, end.node, again), "links");

    for (size_t i = 0; i < json_array_size(links); i++)
        if (strcmp(text(json_array_get(links, i), "name"), end.link) == 0)
            return json_array_get(links, i);
    return NULL;
}

static json_int_t crossed(const json_t *end, const char *key)
{
    return number(json_object_get(end, "crossed"), key);
}

static void compare(struct sb_statuses statuses, struct end from, struct end to, json_t *row)
{
    const json_t *sender = read_end(statuses, from, false),
                 *receiver = read_end(statuses, to, false);

    if (!json_object_get(sender, "crossed") || !json_object_get(receiver, "crossed"))
        return;

    json_int_t sent = crossed(sender, "sent"), received = crossed(receiver, "received");
    if (sent > received + crossed(receiver, "repeated") &&
        (receiver = read_end(statuses, to, true)))
        add_count_difference(row,
                             sent - crossed(receiver, "received") - crossed(receiver, "repeated"),
                             "sent and not received");

    /* An event stays queued until its acknowledgement is back. */
    if (received > sent + number(sender, "queued") && (sender = read_end(statuses, from, true)))
        add_count_difference(row, received - crossed(sender, "sent") - number(sender, "queued"),
                             "received and not known to be sent");
}

static json_t *sum(const json_t *rows, const char *key)
{
    json_int_t total = 0;

    for (size_t i = 0; i < json_array_size(rows); i++)
        total += number(json_array_get(rows, i), key);
    return rows ? json_integer(total) : json_null();
}

static json_t *count_or_null(const json_t *end, const char *key)
{
    return json_object_get(end, "crossed") ? json_integer(crossed(end, key)) : json_null();
}

json_t *sb_balance_link(struct sb_statuses statuses, const char *child, const char *parent,
                        bool upward)
{
    struct end below = {child, SB_UPLINK_NAME}, above = {parent, child};
    struct end from = upward ? below : above, to = upward ? above : below;
    json_t *row = json_pack("{ss ss s[]}", "from", from.node, "to", to.node, "differences");

    compare(statuses, from, to, row);

    const json_t *sender = read_end(statuses, from, false),
                 *receiver = read_end(statuses, to, false);
    const json_t *there = statuses.read(statuses.arg, to.node, false);
    if (json_is_false(json_object_get(sender ? sender : receiver, "connected")))
        add_difference(row, json_string("not connected"));
    else if (!sender || !receiver)
        add_difference(row, json_sprintf("no answer from %s", sender ? to.node : from.node));
    json_object_set_new(row, "sent", count_or_null(sender, "sent"));
    json_object_set_new(row, "received", count_or_null(receiver, "received"));
    json_object_set_new(row, "repeated", count_or_null(receiver, "repeated"));
    json_object_set_new(row, "delivered",
                        sum(json_object_get(there, "subscriptions"), "delivered"));
    add_queue(row, sender);
    return row;
}

json_t *sb_balance_subscription(const char *node, const json_t *subscription)
{
    const char *state = text(subscription, "state"), *reason = text(subscription, "reason");

    /* clang-format off */
    json_t *row = json_pack("{ss ss sI sI sI sI s[]}",
                            "name", text(subscription, "name"),
                            "node", node,
                            "offered", number(subscription, "backlog_at_start") +
                                       number(subscription, "offered"),
                            "delivered", number(subscription, "delivered"),
                            "filtered", number(subscription, "filtered"),
                            "dead_lettered", number(subscription, "dead_lettered"),
                            "differences");
    /* clang-format on */
    add_queue(row, subscription);
    if (!reason[0] && strcmp(state, sb_health_names[SB_RETRYING]) == 0) /* From an older node. */
        reason = text(subscription, "last_error");
    if (reason[0] && strcmp(state, sb_health_names[SB_PAUSED]) != 0)
        add_difference(row, json_sprintf("%s: %s", state, reason));
    else if (strcmp(state, sb_health_names[SB_HEALTHY]) != 0)
        add_difference(row, json_string(state));
    return row;
}
