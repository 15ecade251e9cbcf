#include "bus/dedupe/idempotency_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct sb_idempotency_index {
    struct sb_map keys;
    struct sb_receipts receipts[SB_TIERS];
    unsigned known;                   /* A bit for each tier whose receipts are all here. */
    struct sb_map in_doubt[SB_TIERS]; /* The keys of its failed writes, which may have landed. */
};

struct sb_idempotency_index *sb_idempotency_index_new(void)
{
    return SB_NEW(struct sb_idempotency_index);
}

/* What is known of one key. It goes when there is nothing. */
struct page {
    struct sb_idempotency_entry *filed;
    size_t count;
    struct sb_list key_locks; /* The first holds the key. */
};

static struct page *page_for(struct sb_idempotency_index *idempotency_index,
                             const unsigned char *key)
{
    struct page *page = sb_map_get(&idempotency_index->keys, key, SB_KEY_SIZE);

    if (!page) {
        page = SB_NEW(struct page);
        sb_map_put(&idempotency_index->keys, key, SB_KEY_SIZE, page);
    }
    return page;
}

static void drop_if_blank(struct sb_idempotency_index *idempotency_index, const unsigned char *key,
                          struct page *page)
{
    if (page->count || page->key_locks.count)
        return;
    sb_map_remove(&idempotency_index->keys, key, SB_KEY_SIZE);
    free(page->filed);
    free(page);
}

static void file(struct sb_idempotency_index *idempotency_index, enum sb_tier_kind tier,
                 struct sb_receipt *receipt)
{
    struct sb_receipt_head head = sb_receipt_head(receipt);
    struct page *page = page_for(idempotency_index, head.key);

    sb_receipts_add(&idempotency_index->receipts[tier], receipt);
    SB_PUSH(page->filed, page->count, (struct sb_idempotency_entry){tier, receipt});
}

static void prune(struct sb_idempotency_index *idempotency_index, enum sb_tier_kind tier,
                  size_t kept, int64_t now)
{
    for (struct sb_receipt *shed;
         (shed = sb_receipts_shed(&idempotency_index->receipts[tier], kept, now));) {
        struct sb_receipt_head head = sb_receipt_head(shed);
        struct page *page = page_for(idempotency_index, head.key);

        for (size_t i = 0; i < page->count; i++)
            if (page->filed[i].receipt == shed)
                page->filed[i] = page->filed[--page->count];
        drop_if_blank(idempotency_index, head.key, page);
        sb_receipt_unref(shed);
    }
}

static void forget_tier(struct sb_idempotency_index *idempotency_index, enum sb_tier_kind tier)
{
    prune(idempotency_index, tier, 0, 0);
    sb_receipts_free(&idempotency_index->receipts[tier]);
    sb_map_free(&idempotency_index->in_doubt[tier]);
}

void sb_idempotency_index_free(struct sb_idempotency_index *idempotency_index)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        forget_tier(idempotency_index, tier);
    sb_map_free(&idempotency_index->keys);
    free(idempotency_index);
}

void sb_idempotency_index_reset(struct sb_idempotency_index *idempotency_index,
                                enum sb_tier_kind tier, const struct sb_receipts *receipts)
{
    forget_tier(idempotency_index, tier);
    for (size_t i = receipts->first; i < receipts->end; i++)
        file(idempotency_index, tier, receipts->items[i]);
    idempotency_index->known |= 1U << tier;
}

void sb_idempotency_index_note(struct sb_idempotency_index *idempotency_index,
                               enum sb_tier_kind tier, const struct sb_write *write, bool stored)
{
    struct sb_receipt_head head = sb_receipt_head(write->receipt);

    if (!stored) {
        sb_map_put(&idempotency_index->in_doubt[tier], head.key, SB_KEY_SIZE, idempotency_index);
        return;
    }
    file(idempotency_index, tier, write->receipt);
    prune(idempotency_index, tier, write->receipts_kept, head.time);
}

void sb_idempotency_index_expire(struct sb_idempotency_index *idempotency_index, int64_t now)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        prune(idempotency_index, tier, SB_RECEIPTS_MAX, now);
}

static void grant(const struct sb_idempotency_index *idempotency_index, const struct page *page)
{
    struct sb_key_lock *key_lock = SB_OWNER(page->key_locks.first, struct sb_key_lock, link);

    for (size_t i = 0; i < page->count; i++)
        SB_PUSH(key_lock->filed, key_lock->filed_count,
                (struct sb_idempotency_entry){page->filed[i].tier,
                                              sb_receipt_ref(page->filed[i].receipt)});
    key_lock->unknown = ~idempotency_index->known;
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (sb_map_get(&idempotency_index->in_doubt[tier], key_lock->key, SB_KEY_SIZE))
            key_lock->in_doubt |= 1U << tier;
    sb_loop_post(key_lock->granted.loop, &key_lock->task, key_lock->granted.run,
                 key_lock->granted.arg);
}

static void enter(void *arg)
{
    struct sb_key_lock *key_lock = arg;
    struct page *page = page_for(key_lock->idempotency_index, key_lock->key);

    sb_list_append(&page->key_locks, &key_lock->link);
    if (page->key_locks.count == 1)
        grant(key_lock->idempotency_index, page);
}

struct sb_key_lock *sb_key_lock_ask(struct sb_idempotency_index *idempotency_index,
                                    struct sb_loop *owner, const unsigned char key[SB_KEY_SIZE],
                                    struct sb_done granted)
{
    struct sb_key_lock *key_lock = SB_NEW(struct sb_key_lock);

    *key_lock = (struct sb_key_lock){
        .idempotency_index = idempotency_index, .owner = owner, .granted = granted};
    memcpy(key_lock->key, key, SB_KEY_SIZE);
    sb_loop_post(owner, &key_lock->task, enter, key_lock);
    return key_lock;
}

static void leave(void *arg)
{
    struct sb_key_lock *key_lock = arg;
    struct page *page = page_for(key_lock->idempotency_index, key_lock->key);

    sb_list_remove(&key_lock->link);
    if (page->key_locks.count)
        grant(key_lock->idempotency_index, page);
    drop_if_blank(key_lock->idempotency_index, key_lock->key, page);
    for (size_t i = 0; i < key_lock->filed_count; i++)
        sb_receipt_unref(key_lock->filed[i].receipt);
    free(key_lock->filed);
    free(key_lock);
}

void sb_key_lock_return(struct sb_key_lock *key_lock)
{
    if (key_lock)
        sb_loop_post(key_lock->owner, &key_lock->task, leave, key_lock);
}
