#include "base/refusal_counter.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { TEXTS = 8 };

struct kind {
    struct sb_list_node link;
    struct sb_counted_refusal counted; /* Owns its texts. Its count is of those not told yet. */
    int64_t first, due;
    bool has_reported; /* Its first summary has been due. */
};

static void list_texts(struct sb_counted_refusal *counted, const char **out[TEXTS])
{
    struct sb_audit_action *by = &counted->by;
    const char **texts[TEXTS] = {&by->address, &by->who,    &by->role,       &by->resembles,
                                 &by->at,      &by->action, &counted->cause, &counted->reason};

    memcpy(out, texts, sizeof texts);
}

static bool same(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* Also counts the kinds that its address has. */
static struct kind *find(const struct sb_list *kinds, struct sb_counted_refusal *wanted,
                         size_t *of_address)
{
    const char **ours[TEXTS], **theirs[TEXTS];

    list_texts(wanted, ours);
    SB_LIST_EACH (link, kinds) {
        struct kind *kind = SB_OWNER(link, struct kind, link);
        size_t alike = 0;

        list_texts(&kind->counted, theirs);
        while (alike < TEXTS && same(*ours[alike], *theirs[alike]))
            alike++;
        if (alike == TEXTS)
            return kind;
        *of_address += alike > 0;
    }
    return NULL;
}

static void remember(struct sb_list *kinds, const struct sb_counted_refusal *refusal, int64_t now)
{
    struct kind *kind = SB_NEW(struct kind);
    const char **texts[TEXTS];

    *kind = (struct kind){.counted = *refusal, .due = now + SB_REFUSALS_FIRST};
    kind->counted.count = 0;
    list_texts(&kind->counted, texts);
    for (size_t i = 0; i < TEXTS; i++)
        *texts[i] = *texts[i] ? sb_strdup(*texts[i]) : NULL;
    sb_list_append(kinds, &kind->link);
}

static void forget(struct kind *kind)
{
    const char **texts[TEXTS];

    list_texts(&kind->counted, texts);
    for (size_t i = 0; i < TEXTS; i++)
        free((char *)*texts[i]);
    sb_list_remove(&kind->link);
    free(kind);
}

void sb_refusal_counter_add(struct sb_refusal_counter *counter,
                            const struct sb_counted_refusal *refusal, int64_t now,
                            sb_refusal_reporter *report, void *arg)
{
    struct sb_list *kinds = same(refusal->by.who, "") ? &counter->unauthenticated : &counter->known;
    struct sb_counted_refusal wanted = *refusal;
    size_t of_address = 0;
    struct kind *kind = find(kinds, &wanted, &of_address);

    if (!kind && (of_address >= SB_REFUSALS_PER_ADDRESS || kinds->count >= SB_REFUSALS_MAX)) {
        wanted = (struct sb_counted_refusal){.by.address = refusal->by.address,
                                             .cause = "various",
                                             .reason = "too many different refusals to tell apart",
                                             .count = refusal->count};
        kind = find(kinds, &wanted, &of_address);
    }
    if (!kind && kinds->count >= SB_REFUSALS_MAX) {
        wanted.by.address = NULL;
        kind = find(kinds, &wanted, &of_address);
    }
    if (!kind) {
        remember(kinds, &wanted, now);
        report(arg, &wanted);
        return;
    }
    kind->first = kind->counted.count ? kind->first : now;
    kind->counted.count += refusal->count;
}

static void review(struct sb_list *kinds, int64_t now, bool all, sb_refusal_reporter *report,
                   void *arg)
{
    SB_LIST_EACH (link, kinds) {
        struct kind *kind = SB_OWNER(link, struct kind, link);
        bool was_quiet = kind->counted.count == 0;

        if (!all && now < kind->due)
            continue;
        kind->counted.span = SB_MAX(now - kind->first, 1);
        if (!was_quiet)
            report(arg, &kind->counted);

        /* One that is forgotten early could be told again early. */
        bool is_spent = was_quiet && kind->has_reported;
        kind->counted.count = 0;
        kind->due = now + SB_REFUSALS_LATER;
        kind->has_reported = true;
        if (all || is_spent)
            forget(kind);
    }
}

void sb_refusal_counter_review(struct sb_refusal_counter *counter, int64_t now, bool all,
                               sb_refusal_reporter *report, void *arg)
{
    review(&counter->unauthenticated, now, all, report, arg);
    review(&counter->known, now, all, report, arg);
}
