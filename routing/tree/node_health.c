#include "routing/tree/node_health.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

void sb_node_problems_add(struct sb_node_problems *problems, struct sb_problem_text text,
                          const char *format, ...)
{
    struct sb_node_problem problem = {.is_critical = text.is_critical};
    char cause[2 * sizeof problem.cause];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    sb_text_summary(problem.kind, sizeof problem.kind, sb_bytes_of(text.kind));
    sb_text_summary(problem.subject, sizeof problem.subject,
                    sb_bytes_of(text.subject ? text.subject : ""));
    sb_text_summary(problem.cause, sizeof problem.cause, sb_bytes_of(cause));
    sb_text_summary(problem.remedy, sizeof problem.remedy, sb_bytes_of(text.remedy));
    sb_text_summary(problem.fixes, sizeof problem.fixes, sb_bytes_of(text.fixes ? text.fixes : ""));
    SB_PUSH(problems->items, problems->count, problem);
}

void sb_node_problems_append(struct sb_node_problems *to, const struct sb_node_problems *from)
{
    for (size_t i = 0; i < from->count; i++)
        SB_PUSH(to->items, to->count, from->items[i]);
}

static void append_level(struct sb_node_problems *to, const struct sb_node_problems *from,
                         bool is_critical)
{
    for (size_t i = 0; i < from->count; i++)
        if (from->items[i].is_critical == is_critical)
            SB_PUSH(to->items, to->count, from->items[i]);
}

void sb_node_problems_trim(struct sb_node_problems *problems)
{
    struct sb_node_problems kept = {0};

    if (problems->count <= SB_NODE_PROBLEMS_MAX)
        return;
    append_level(&kept, problems, true);
    append_level(&kept, problems, false);
    kept.count = SB_NODE_PROBLEMS_MAX - 1;
    sb_node_problems_add(
        &kept,
        (struct sb_problem_text){"more", NULL, "fix those that are listed first",
                                 .is_critical = kept.items[kept.count].is_critical},
        "it has %zu more problems", problems->count - kept.count);
    free(problems->items);
    *problems = kept;
}

void sb_node_health_merge(struct sb_node_health *to, const struct sb_node_health *from)
{
    memcpy(to->name, from->name, sizeof to->name);
    if (from->self.is_known) {
        free(to->self.problems.items);
        to->self = from->self;
        to->self.problems = (struct sb_node_problems){0};
        sb_node_problems_append(&to->self.problems, &from->self.problems);
    }
    if (from->link.is_known) {
        free(to->link.problems.items);
        to->link = from->link;
        to->link.problems = (struct sb_node_problems){0};
        sb_node_problems_append(&to->link.problems, &from->link.problems);
    }
}

void sb_node_health_free(struct sb_node_health *health)
{
    free(health->self.problems.items);
    free(health->link.problems.items);
    *health = (struct sb_node_health){0};
}

static enum sb_health_change compare_problems(const struct sb_node_problems *before,
                                              const struct sb_node_problems *after)
{
    enum sb_health_change change = SB_CHANGED_LITTLE;

    if (before->count != after->count)
        return SB_CHANGED_STATE;
    for (size_t i = 0; i < after->count; i++) {
        const struct sb_node_problem *old = &before->items[i], *new = &after->items[i];

        if (strcmp(old->kind, new->kind) != 0 || strcmp(old->subject, new->subject) != 0 ||
            strcmp(old->remedy, new->remedy) != 0 || strcmp(old->fixes, new->fixes) != 0 ||
            old->is_critical != new->is_critical)
            return SB_CHANGED_STATE;
        if (strcmp(old->cause, new->cause) != 0)
            change = SB_CHANGED_WORDING;
    }
    return change;
}

static bool differs(uint64_t before, uint64_t after, uint64_t least)
{
    uint64_t distance = SB_MAX(before, after) - SB_MIN(before, after);

    return distance >= least && distance > before / 10;
}

static bool has_other_state(const struct sb_node_health *a, const struct sb_node_health *b)
{
    return a->self.is_known != b->self.is_known || strcmp(a->self.version, b->self.version) != 0 ||
           a->self.certificate_expires != b->self.certificate_expires ||
           a->link.is_known != b->link.is_known || a->link.is_connected != b->link.is_connected ||
           a->link.protocol != b->link.protocol || a->link.token_expires != b->link.token_expires ||
           (a->link.stale == 0) != (b->link.stale == 0);
}

static bool has_other_figures(const struct sb_node_health *a, const struct sb_node_health *b)
{
    return differs(a->self.backlog, b->self.backlog, 1) ||
           differs(a->self.disk_used, b->self.disk_used, SB_MIB) ||
           differs(a->self.disk_pinned, b->self.disk_pinned, SB_MIB) ||
           differs(a->self.disk_limit, b->self.disk_limit, SB_MIB) ||
           differs(a->link.waiting, b->link.waiting, 1) || differs(a->link.stale, b->link.stale, 1);
}

enum sb_health_change sb_node_health_compare(const struct sb_node_health *before,
                                             const struct sb_node_health *after)
{
    enum sb_health_change own = compare_problems(&before->self.problems, &after->self.problems);
    enum sb_health_change link = compare_problems(&before->link.problems, &after->link.problems);

    if (own == SB_CHANGED_STATE || link == SB_CHANGED_STATE || has_other_state(before, after))
        return SB_CHANGED_STATE;
    return has_other_figures(before, after) ? SB_CHANGED_FIGURES : SB_MAX(own, link);
}
