#include "base/repeats.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { TEXTS = 8 };

struct kind {
    struct sb_list_node link;
    struct sb_repeat repeat; /* Owns its texts. Its count is of those not told yet. */
    int64_t first, due;
    bool is_mature; /* Its first summary has been due. */
};

static void list_texts(struct sb_repeat *repeat, const char **out[TEXTS])
{
    struct sb_audit_action *audit_action = &repeat->audit_action;
    const char **texts[TEXTS] = {&audit_action->address, &audit_action->who, &audit_action->role,
                                 &audit_action->claims,  &audit_action->at,  &audit_action->action,
                                 &repeat->cause,         &repeat->reason};

    memcpy(out, texts, sizeof texts);
}

static bool same(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* Also counts the kinds that its address has. */
static struct kind *find(const struct sb_list *kinds, struct sb_repeat *wanted, size_t *of_address)
{
    const char **ours[TEXTS], **theirs[TEXTS];

    list_texts(wanted, ours);
    SB_LIST_EACH (link, kinds) {
        struct kind *kind = SB_OWNER(link, struct kind, link);
        size_t alike = 0;

        list_texts(&kind->repeat, theirs);
        while (alike < TEXTS && same(*ours[alike], *theirs[alike]))
            alike++;
        if (alike == TEXTS)
            return kind;
        *of_address += alike > 0;
    }
    return NULL;
}

static void remember(struct sb_list *kinds, const struct sb_repeat *refusal, int64_t now)
{
    struct kind *kind = SB_NEW(struct kind);
    const char **texts[TEXTS];

    *kind = (struct kind){.repeat = *refusal, .due = now + SB_REPEATS_FIRST};
    kind->repeat.count = 0;
    list_texts(&kind->repeat, texts);
    for (size_t i = 0; i < TEXTS; i++)
        *texts[i] = *texts[i] ? sb_strdup(*texts[i]) : NULL;
    sb_list_append(kinds, &kind->link);
}

static void forget(struct kind *kind)
{
    const char **texts[TEXTS];

    list_texts(&kind->repeat, texts);
    for (size_t i = 0; i < TEXTS; i++)
        free((char *)*texts[i]);
    sb_list_remove(&kind->link);
    free(kind);
}

void sb_repeats_add(struct sb_repeats *repeats, const struct sb_repeat *refusal, int64_t now,
                    sb_repeat_teller *tell, void *arg)
{
    struct sb_list *kinds =
        same(refusal->audit_action.who, "") ? &repeats->strangers : &repeats->known;
    struct sb_repeat wanted = *refusal;
    size_t of_address = 0;
    struct kind *kind = find(kinds, &wanted, &of_address);

    if (!kind && (of_address >= SB_REPEATS_PER_ADDRESS || kinds->count >= SB_REPEATS_MAX)) {
        wanted = (struct sb_repeat){.audit_action.address = refusal->audit_action.address,
                                    .cause = "various",
                                    .reason = "too many different refusals to tell apart",
                                    .count = refusal->count};
        kind = find(kinds, &wanted, &of_address);
    }
    if (!kind && kinds->count >= SB_REPEATS_MAX) {
        wanted.audit_action.address = NULL;
        kind = find(kinds, &wanted, &of_address);
    }
    if (!kind) {
        remember(kinds, &wanted, now);
        tell(arg, &wanted);
        return;
    }
    kind->first = kind->repeat.count ? kind->first : now;
    kind->repeat.count += refusal->count;
}

static void review(struct sb_list *kinds, int64_t now, bool all, sb_repeat_teller *tell, void *arg)
{
    SB_LIST_EACH (link, kinds) {
        struct kind *kind = SB_OWNER(link, struct kind, link);
        bool was_quiet = kind->repeat.count == 0;

        if (!all && now < kind->due)
            continue;
        kind->repeat.span = SB_MAX(now - kind->first, 1);
        if (!was_quiet)
            tell(arg, &kind->repeat);

        /* One that is forgotten early could be told again early. */
        bool is_spent = was_quiet && kind->is_mature;
        kind->repeat.count = 0;
        kind->due = now + SB_REPEATS_LATER;
        kind->is_mature = true;
        if (all || is_spent)
            forget(kind);
    }
}

void sb_repeats_review(struct sb_repeats *repeats, int64_t now, bool all, sb_repeat_teller *tell,
                       void *arg)
{
    review(&repeats->strangers, now, all, tell, arg);
    review(&repeats->known, now, all, tell, arg);
}
