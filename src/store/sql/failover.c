#include "store/sql/failover.h"

#include "base/text.h"

enum { GENERATION, BEAT, HOLDER, NODE, URL };

static void take_row(void *arg, const struct sb_sql_value *row)
{
    struct sb_failover *lease = arg;

    lease->generation = row[GENERATION].number;
    lease->beat = row[BEAT].number;
    lease->holder = row[HOLDER].number;
    sb_text_copy(lease->node, sizeof lease->node, row[NODE].bytes);
    sb_text_copy(lease->url, sizeof lease->url, row[URL].bytes);
}

enum sb_status sb_failover_read(struct sb_sql *sql, struct sb_failover *out, struct sb_error *err)
{
    struct sb_query query = {.text = "SELECT generation, beat, holder, node, url FROM sb_failover",
                             .visit = take_row,
                             .arg = out};

    *out = (struct sb_failover){0};
    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_failover_claim(struct sb_sql *sql, const struct sb_failover *claim,
                                 struct sb_error *err)
{
    struct sb_query query = {
        .text = "UPDATE sb_failover SET generation = $1 + 1, holder = $3, node = $4, url = $5"
                " WHERE generation = $1 AND beat = $2",
        .params = {sb_sql_number(claim->generation), sb_sql_number(claim->beat),
                   sb_sql_number(claim->holder), sb_sql_text(claim->node),
                   sb_sql_text(claim->url)}};

    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_failover_renew(struct sb_sql *sql, uint64_t holder, bool *held,
                                 struct sb_error *err)
{
    struct sb_query query = {
        .text = "UPDATE sb_failover SET beat = beat + 1 WHERE holder = $1 RETURNING holder",
        .params = {sb_sql_number(holder)}};
    uint64_t found = 0;

    SB_TRY(sb_sql_numbers(sql, &query, &found, 1, err));
    *held = found == holder;
    return SB_OK;
}

enum sb_status sb_failover_release(struct sb_sql *sql, uint64_t holder, struct sb_error *err)
{
    struct sb_query query = {.text = "UPDATE sb_failover SET holder = 0 WHERE holder = $1",
                             .params = {sb_sql_number(holder)}};

    return sb_sql_run(sql, &query, err);
}

static enum sb_status check_holder(struct sb_sql *sql, uint64_t holder, struct sb_error *err)
{
    struct sb_failover lease;
    bool has_lease = false;

    SB_TRY(sb_sql_has_table(sql, "sb_failover", &has_lease, err));
    if (!holder && has_lease)
        return sb_fail(err, SB_CONFLICT, "%s belongs to a node that fails over; give --failover",
                       sql->name);
    if (!holder)
        return SB_OK;
    SB_TRY(sb_failover_read(sql, &lease, err));
    if (lease.holder != holder)
        return sb_fail(err, SB_CONFLICT, "another process has taken over %s", sql->name);
    return SB_OK;
}

/* One statement, so that a process which is frozen in between cannot end its successor's. */
static enum sb_status evict(struct sb_sql *sql, uint64_t holder, int number, struct sb_error *err)
{
    struct sb_query query = {
        .text = "SELECT count(pg_terminate_backend(pid)) FROM pg_locks, sb_failover"
                " WHERE holder = $1 AND locktype = 'advisory' AND objsubid = 2"
                " AND classid::bigint = $2 AND objid::bigint = $3"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        .params = {sb_sql_number(holder), sb_sql_number(SB_SQL_LOCK_CLASS),
                   sb_sql_number((uint64_t)number)}};

    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_failover_lock(struct sb_sql *sql, uint64_t holder, int number,
                                struct sb_error *err)
{
    SB_TRY(check_holder(sql, holder, err));
    if (holder)
        SB_TRY(evict(sql, holder, number, err));
    SB_TRY(sql->ops->lock(sql, number, err));

    /* From here on, a successor has to wait for this connection to end. */
    return check_holder(sql, holder, err);
}
