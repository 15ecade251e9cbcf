#include "tree/health_message.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "tree/messages.h"

/* The end of the year 9999, which is the last that can be printed. */
#define TIME_MAX (INT64_C(253402300799) * SB_SECOND)

static struct rt__Problem *write_problems(struct sb_codec *codec,
                                          const struct sb_node_problems *problems)
{
    struct rt__Problem *out = sb_codec_alloc(codec, problems->count, sizeof *out);

    for (size_t i = 0; i < problems->count; i++) {
        struct sb_node_problem *problem = &problems->items[i];

        out[i] = (struct rt__Problem){
            problem->kind,  problem->subject, sb_flag_write(problem->is_critical),
            problem->cause, problem->remedy,  problem->fixes};
    }
    return out;
}

static int64_t write_count(uint64_t count)
{
    return (int64_t)SB_MIN(count, (uint64_t)INT64_MAX);
}

struct rt__NodeHealth sb_node_health_write(struct sb_codec *codec,
                                           const struct sb_node_health *health)
{
    const struct sb_self_health *self = &health->self;
    const struct sb_link_health *link = &health->link;
    struct rt__NodeHealth out = {.Name = (char *)health->name};

    if (self->is_known) {
        out.Self = sb_codec_alloc(codec, 1, sizeof *out.Self);
        *out.Self = (struct rt__SelfHealth){.Version = (char *)self->version,
                                            .Backlog = write_count(self->backlog),
                                            .DiskUsed = write_count(self->disk_used),
                                            .DiskPinned = write_count(self->disk_pinned),
                                            .DiskLimit = write_count(self->disk_limit),
                                            .Expires = self->certificate_expires,
                                            .__sizeProblem = (int)self->problems.count,
                                            .Problem = write_problems(codec, &self->problems)};
    }
    if (link->is_known) {
        out.Link = sb_codec_alloc(codec, 1, sizeof *out.Link);
        *out.Link = (struct rt__LinkHealth){.Connected = sb_flag_write(link->is_connected),
                                            .Protocol = link->protocol,
                                            .HeardAt = link->heard_at,
                                            .Expires = link->token_expires,
                                            .Waiting = write_count(link->waiting),
                                            .Stale = write_count(link->stale),
                                            .__sizeProblem = (int)link->problems.count,
                                            .Problem = write_problems(codec, &link->problems)};
    }
    return out;
}

static struct sb_node_problems read_problems(const struct rt__Problem *items, int count)
{
    struct sb_node_problems problems = {0};
    struct sb_error ignored;

    count = SB_MIN(count, SB_NODE_PROBLEMS_MAX);
    for (const struct rt__Problem *item = items; count-- > 0; item++)
        if (item->Kind && item->Cause && item->Remedy &&
            sb_name_check("problem", item->Kind, &ignored) == SB_OK)
            sb_node_problems_add(&problems,
                                 (struct sb_problem_text){item->Kind, item->Subject, item->Remedy,
                                                          item->Fixes,
                                                          sb_flag_read(item->Critical)},
                                 "%s", item->Cause);
    return problems;
}

static uint64_t read_count(int64_t count)
{
    return (uint64_t)SB_MAX(count, 0);
}

static int64_t read_time(int64_t time)
{
    return SB_MAX(0, SB_MIN(time, TIME_MAX));
}

struct sb_node_health sb_node_health_read(const struct rt__NodeHealth *message)
{
    const struct rt__SelfHealth *self = message->Self;
    const struct rt__LinkHealth *link = message->Link;
    struct sb_node_health health = {0};

    if (!message->Name ||
        !sb_text_copy(health.name, sizeof health.name, sb_bytes_of(message->Name)))
        return (struct sb_node_health){0};
    if (self && self->Version) {
        health.self =
            (struct sb_self_health){.is_known = true,
                                    .backlog = read_count(self->Backlog),
                                    .disk_used = read_count(self->DiskUsed),
                                    .disk_pinned = read_count(self->DiskPinned),
                                    .disk_limit = read_count(self->DiskLimit),
                                    .certificate_expires = read_time(self->Expires),
                                    .problems = read_problems(self->Problem, self->__sizeProblem)};
        sb_text_summary(health.self.version, sizeof health.self.version,
                        sb_bytes_of(self->Version));
    }
    if (link)
        health.link =
            (struct sb_link_health){.is_known = true,
                                    .is_connected = sb_flag_read(link->Connected),
                                    .protocol = (unsigned)read_count(link->Protocol),
                                    .heard_at = read_time(link->HeardAt),
                                    .token_expires = read_time(link->Expires),
                                    .waiting = read_count(link->Waiting),
                                    .stale = read_count(link->Stale),
                                    .problems = read_problems(link->Problem, link->__sizeProblem)};
    return health;
}
