/* The routing table in its database, and the administrator's token beside it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "routing/access/token.h"
#include "routing/transform/rules.h"
#include "routing/tree/tombstones.h"
#include "table/admin.h"
#include "table/master.h"
#include "table/stored.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/stub_outputs.h"

struct fixture {
    enum sb_sql_dialect backend;
    struct scratch home, other;
    struct sb_master master;
    size_t gained; /* At the last connection. */
};

static int set_up(void **state)
{
    struct fixture *f = SB_NEW(struct fixture);

    f->backend = *(const enum sb_sql_dialect *)*state;
    scratch_make(&f->home);
    scratch_make(&f->other);
    *state = f;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;

    sb_master_close(&f->master);
    scratch_remove(&f->home);
    scratch_remove(&f->other);
    free(f);
    return 0;
}

static enum sb_status connect_master(struct fixture *f, struct sb_error *err)
{
    struct sb_entities gained = {0};
    enum sb_status status = sb_master_connect(&f->master, &gained, err);

    f->gained = gained.count;
    sb_entities_free(&gained);
    return status;
}

/* Starts afresh, on one scratch's folder and another's database. */
static enum sb_status restart(struct fixture *f, const struct scratch *folder,
                              const struct scratch *database, struct sb_error *err)
{
    sb_master_close(&f->master);
    f->master = (struct sb_master){0};
    SB_TRY(sb_master_open(&f->master, folder->folder, database->url, err));
    return connect_master(f, err);
}

static struct fixture *start(void **state)
{
    struct fixture *f = *state;
    struct sb_error err;

    if (f->backend == SB_POSTGRESQL)
        scratch_add_postgresql(&f->home);
    expect_ok(restart(f, &f->home, &f->home, &err));
    return f;
}

/* Takes over the entities. */
static enum sb_status commit_all(struct fixture *f, struct sb_entity **entities, size_t count,
                                 struct sb_error *err)
{
    struct sb_entities gained = {0};
    enum sb_status status = sb_master_commit(&f->master, entities, count, &gained, err);

    assert_int_equal(gained.count, status == SB_OK ? count : 0);
    sb_entities_free(&gained);
    for (size_t i = 0; i < count; i++)
        sb_entity_unref(entities[i]);
    return status;
}

static void commit(struct fixture *f, struct sb_entity *entity)
{
    struct sb_error err;

    expect_ok(commit_all(f, &entity, 1, &err));
}

static void add_topic(struct fixture *f, uint64_t id, const char *name)
{
    commit(f, sb_entity_new(SB_TOPIC, id, name));
}

/* Borrowed from the table. */
static const struct sb_entity *get(const struct fixture *f, uint64_t id)
{
    const struct sb_entity *entity = sb_table_get(f->master.table, id);

    sb_entity_unref(entity);
    return entity;
}

static struct sb_entity *new_subscription(uint64_t id, const char *header)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, id, "siem");
    struct sb_subscription *sub = &entity->subscription;
    struct sb_error err;

    *sub = (struct sb_subscription){.owner = INT64_MAX - 1,
                                    .home = "oslo",
                                    .tier = SB_PERSISTENT,
                                    .on_full = SB_BLOCK,
                                    .url = sb_strdup("https://siem.example/in?a='b'"),
                                    .format = STUB_FORMAT_RAW,
                                    .batch = 17};
    expect_ok(sb_expression_parse("auth//.|door/*", &sub->expression, &err));
    expect_ok(sb_filter_compile("json.a = 1", "//b", &sub->filter, &err));
    sb_strings_add(&sub->headers, header);
    return entity;
}

static void expect_strings(const struct sb_strings *strings, const char *joined)
{
    struct sb_buf text = {0};

    for (size_t i = 0; i < strings->count; i++)
        sb_buf_printf(&text, "%s%s", i ? "," : "", strings->items[i]);
    assert_string_equal(sb_buf_text(&text), joined);
    sb_buf_free(&text);
}

static void topic_keeps_every_field(void **state)
{
    struct fixture *f = start(state);
    struct sb_entity *made = sb_entity_new(SB_TOPIC, INT64_MAX, "auth");
    const char *schema = "<schema xmlns='http://www.w3.org/2001/XMLSchema'>\n</schema>";
    uint64_t epoch = f->master.stamp.epoch;
    struct sb_error err;

    made->topic =
        (struct sb_topic){.tier = SB_DURABLE, .retention = 7, .quota = UINT64_MAX, .weight = 3};
    SB_PUSH(made->topic.rules.items, made->topic.rules.count,
            (struct sb_rule){.name = "alarm", .keep = 1U << SB_PERSISTENT});
    made->topic.rules.items->sets_priority = true;
    made->topic.rules.items->priority = SB_HIGH;
    expect_ok(sb_filter_compile("text ~ 'a\\d'", "/a", &made->topic.rules.items->filter, &err));
    expect_ok(sb_xsd_compile(schema, &made->topic.xsd, &err));
    sb_strings_add(&made->topic.holds, "case-7");
    sb_strings_add(&made->topic.publishers, "gate");
    sb_strings_add(&made->topic.publishers, "node:oslo");
    sb_strings_add(&made->topic.subscribers, "soc");
    commit(f, made);
    expect_ok(restart(f, &f->home, &f->home, &err));

    const struct sb_entity *found = get(f, INT64_MAX);
    assert_int_not_equal(epoch, 0);
    assert_int_equal(f->master.stamp.epoch, epoch);
    assert_int_equal(found->stamp.epoch, epoch);
    assert_int_equal(found->stamp.counter, 1);
    assert_int_equal(found->kind, SB_TOPIC);
    assert_string_equal(found->name, "auth");
    assert_int_equal(found->topic.tier, SB_DURABLE);
    assert_int_equal(found->topic.retention, 7);
    assert_int_equal(found->topic.quota, UINT64_MAX);
    expect_strings(&found->topic.publishers, "gate,node:oslo");
    expect_strings(&found->topic.subscribers, "soc");
    expect_strings(&found->topic.holds, "case-7");
    assert_int_equal(found->topic.weight, 3);
    assert_string_equal(sb_xsd_text(found->topic.xsd), schema);
    assert_int_equal(found->topic.rules.count, 1);

    const struct sb_rule *rule = found->topic.rules.items;
    assert_string_equal(rule->name, "alarm");
    assert_string_equal(sb_filter_where(rule->filter), "text ~ 'a\\d'");
    assert_string_equal(sb_filter_xpath(rule->filter), "/a");
    assert_string_equal(sb_rule_priority(rule), "high");
    assert_int_equal(rule->keep, 1U << SB_PERSISTENT);
}

static void subscription_and_principal_keep_every_field(void **state)
{
    struct fixture *f = start(state);
    struct sb_entity *principal = sb_entity_new(SB_PRINCIPAL, 2, "root");
    char token[SB_TOKEN_TEXT];
    struct sb_error err;

    principal->principal.role = SB_ROLE_ADMINISTRATOR;
    sb_token_issue(principal, &sb_system_random, token);
    commit(f, principal);
    commit(f, new_subscription(1, "X-Key: \"bl\xc3\xa5\" \\ '); --"));

    /* On PostgreSQL, from the server's rows and not from the copy. */
    expect_ok(restart(f, f->home.url ? &f->other : &f->home, &f->home, &err));

    const struct sb_subscription *sub = &get(f, 1)->subscription;
    assert_string_equal(sb_expression_text(sub->expression), "auth//.|door/*");
    assert_string_equal(sb_filter_where(sub->filter), "json.a = 1");
    assert_string_equal(sb_filter_xpath(sub->filter), "//b");
    assert_int_equal(sub->owner, INT64_MAX - 1);
    assert_string_equal(sub->home, "oslo");
    assert_int_equal(sub->tier, SB_PERSISTENT);
    assert_int_equal(sub->on_full, SB_BLOCK);
    assert_string_equal(sub->url, "https://siem.example/in?a='b'");
    assert_int_equal(sub->format, STUB_FORMAT_RAW);
    assert_int_equal(sub->batch, 17);
    expect_strings(&sub->headers, "X-Key: \"bl\xc3\xa5\" \\ '); --");
    assert_int_equal(get(f, 2)->principal.role, SB_ROLE_ADMINISTRATOR);
    assert_true(sb_token_matches(get(f, 2), token));
}

static void tombstone_stays_frees_the_name_and_forgets_the_pause(void **state)
{
    struct fixture *f = start(state);
    struct sb_all_controls controls = {0};
    struct sb_error err;

    commit(f, new_subscription(9, "A: b"));
    expect_ok(sb_stored_control(
        f->master.local,
        &(struct sb_control_command){.kind = SB_CONTROL_COMMAND_PAUSE, .subscription = 9}, &err));
    commit(f, sb_entity_tombstone(get(f, 9)));
    commit(f, new_subscription(3, "A: b"));
    expect_ok(sb_stored_control(
        f->master.local,
        &(struct sb_control_command){.kind = SB_CONTROL_COMMAND_PAUSE, .subscription = 3}, &err));
    expect_ok(restart(f, &f->home, &f->home, &err));

    const struct sb_entity *named = sb_table_find(f->master.table, SB_SUBSCRIPTION, "siem");
    assert_int_equal(named->id, 3);
    sb_entity_unref(named);
    assert_true(get(f, 9)->deleted);
    assert_int_equal(f->master.stamp.counter, 3);

    expect_ok(sb_stored_controls(f->master.local, &controls, &err));
    assert_int_equal(controls.count, 1);
    assert_int_equal(controls.items[0].subscription, 3);
    assert_true(controls.items[0].paused);
    free(controls.items);
}

static void change_is_stored_whole_or_not_at_all(void **state)
{
    struct fixture *f = start(state);
    struct sb_entity *both[] = {sb_entity_new(SB_TOPIC, 1, "auth"), new_subscription(2, "A: \xff")};
    struct sb_error err;

    expect_error(commit_all(f, both, 2, &err), SB_INVALID, "not UTF-8");
    assert_null(get(f, 1));
    add_topic(f, 3, "door");
    expect_ok(restart(f, &f->home, &f->home, &err));
    assert_null(get(f, 1));
    assert_int_equal(get(f, 3)->stamp.counter, 1);
}

static void undecodable_entity_stops_the_start(void **state)
{
    static const char *const damage[] = {"body = substr(body, 2)",
                                         "body = '{}'",
                                         "kind = 'planet'",
                                         "name = ''",
                                         "deleted = 1",
                                         "body = replace(body, 'auth//.', '|')",
                                         "body = replace(body, '\"raw\"', '\"fax\"')"};
    struct fixture *f = start(state);
    struct sb_error err;
    char text[128];

    commit(f, new_subscription(1, "Key: hush"));
    scratch_sql(&f->home, SB_PART_ROUTING, "CREATE TABLE sound AS SELECT * FROM sb_entities");
    for (size_t i = 0; i < SB_COUNT(damage); i++) {
        snprintf(text, sizeof text, "UPDATE sb_entities SET %s", damage[i]);
        scratch_sql(&f->home, SB_PART_ROUTING, text);
        expect_error(restart(f, &f->home, &f->home, &err), SB_CORRUPT, "id 1 is corrupt");
        assert_null(strstr(err.text, "hush"));
        scratch_sql(&f->home, SB_PART_ROUTING,
                    "DELETE FROM sb_entities; INSERT INTO sb_entities SELECT * FROM sound");
    }
    expect_ok(restart(f, &f->home, &f->home, &err));
}

static void newer_schema_is_refused(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    scratch_sql(&f->home, SB_PART_ROUTING, "UPDATE sb_routing_schema SET version = 999");
    expect_error(restart(f, &f->home, &f->home, &err), SB_UNSUPPORTED,
                 "version 999 of the routing schema");
    assert_int_equal(
        scratch_number(&f->home, SB_PART_ROUTING, "SELECT version FROM sb_routing_schema"), 999);
}

static void folder_of_the_other_backend_is_refused(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    expect_error(restart(f, &f->home, &f->other, &err), SB_CONFLICT, "a node on PostgreSQL");
    expect_ok(restart(f, &f->other, &f->other, &err));
    expect_error(restart(f, &f->other, &f->home, &err), SB_CONFLICT, "a node on SQLite");
}

static void database_of_another_folder_is_refused(void **state)
{
    struct fixture *f = start(state);
    struct sb_sql *events = NULL;
    struct sb_error err;

    scratch_add_postgresql(&f->other);
    expect_ok(restart(f, &f->other, &f->other, &err));
    expect_error(restart(f, &f->home, &f->other, &err), SB_CONFLICT, "belongs to another node");
    expect_error(sb_schema_open(f->home.folder, f->other.url, 0, SB_PART_EVENTS, &events, &err),
                 SB_CONFLICT, "belongs to another node");
}

static void folder_that_is_behind_catches_up_and_serves_alone(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_topic(f, 1, "auth");
    expect_ok(restart(f, &f->other, &f->home, &err));
    add_topic(f, 2, "door");
    commit(f, sb_entity_tombstone(get(f, 1)));
    expect_ok(restart(f, &f->home, &f->home, &err));
    assert_int_equal(f->gained, 2);

    scratch_disconnect(&f->home, false);
    expect_error(restart(f, &f->home, &f->home, &err), SB_UNAVAILABLE, "cannot connect");
    assert_true(get(f, 1)->deleted);
    assert_string_equal(get(f, 2)->name, "door");
}

#define SERIES (UINT64_C(1) << 40)

static void add_subscriptions(struct fixture *f)
{
    commit(f, new_subscription(SERIES + 1, "A: b"));
    commit(f, new_subscription(SERIES + 2, "A: b"));
}

static void delete_and_collect_subscriptions(struct fixture *f)
{
    struct sb_error err;

    commit(f, sb_entity_tombstone(get(f, SERIES + 1)));
    commit(f, sb_entity_tombstone(get(f, SERIES + 2)));

    struct sb_entities tombstones = sb_tombstones_collectable(f->master.table);
    struct sb_ranges ranges = sb_tombstones_cover(f->master.table, &tombstones);

    expect_ok(commit_all(f, ranges.items, ranges.count, &err));
    expect_ok(sb_master_remove(&f->master, &tombstones, &err));
    free(ranges.items);
    sb_entities_free(&tombstones);
}

static void range_takes_the_place_of_tombstones_and_the_counter_goes_on(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_subscriptions(f);
    delete_and_collect_subscriptions(f);
    expect_ok(restart(f, &f->home, &f->home, &err));
    assert_null(get(f, SERIES + 1));
    assert_true(sb_tombstone_is_in_range(f->master.table, SERIES + 1));
    assert_false(sb_tombstone_is_in_range(f->master.table, SERIES + 3));
    assert_int_equal(f->master.stamp.counter, 5);
}

static void folder_that_missed_a_collection_keeps_nothing_deleted(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_subscriptions(f);
    expect_ok(restart(f, &f->other, &f->home, &err));
    delete_and_collect_subscriptions(f);
    for (int i = 0; i < 2; i++) {
        expect_ok(restart(f, &f->home, &f->home, &err));
        assert_true(get(f, SERIES + 1)->deleted && get(f, SERIES + 2)->deleted);
        assert_int_equal(f->master.stamp.counter, 5);
    }
}

static void database_that_missed_a_collection_keeps_nothing_deleted(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_subscriptions(f);
    scratch_sql(&f->home, SB_PART_ROUTING, "CREATE TABLE old AS SELECT * FROM sb_entities");
    delete_and_collect_subscriptions(f);
    scratch_sql(&f->home, SB_PART_ROUTING,
                "DELETE FROM sb_entities; INSERT INTO sb_entities SELECT * FROM old");
    expect_ok(restart(f, &f->home, &f->home, &err));
    expect_ok(restart(f, &f->home, &f->home, &err));
    expect_ok(restart(f, &f->other, &f->home, &err));
    assert_null(sb_table_find(f->master.table, SB_SUBSCRIPTION, "siem"));
    assert_true(sb_tombstone_is_in_range(f->master.table, SERIES + 1));
}

static void database_that_is_behind_catches_up(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_topic(f, 1, "auth");
    add_topic(f, 2, "door");
    scratch_sql(&f->home, SB_PART_ROUTING, "DELETE FROM sb_entities WHERE id = 2");
    expect_ok(restart(f, &f->home, &f->home, &err));
    expect_ok(restart(f, &f->other, &f->home, &err));
    assert_int_equal(f->gained, 2);
}

static void tables_that_have_parted_are_refused(void **state)
{
    struct fixture *f = start(state);
    struct sb_error err;

    add_topic(f, 1, "auth");
    scratch_sql(&f->home, SB_PART_ROUTING, "DELETE FROM sb_entities");
    expect_ok(restart(f, &f->other, &f->home, &err));
    add_topic(f, 2, "door");
    expect_error(restart(f, &f->home, &f->home, &err), SB_CONFLICT, "that the other lacks");
}

static void lost_connection_makes_the_outcome_unknown_until_the_next(void **state)
{
    struct fixture *f = start(state);
    struct sb_entity *topic = sb_entity_new(SB_TOPIC, 1, "auth");
    struct sb_error err;

    scratch_disconnect(&f->home, true);
    expect_error(commit_all(f, &topic, 1, &err), SB_IO, "may or may not");
    assert_null(f->master.sql);
    expect_ok(connect_master(f, &err));
    add_topic(f, 2, "door");

    expect_ok(sb_master_check(&f->master, false, &err));
    scratch_disconnect(&f->home, true);
    expect_error(sb_master_check(&f->master, false, &err), SB_UNAVAILABLE, "lost the connection");
}

static void copy_that_failed_is_made_up_for(void **state)
{
    struct fixture *f = start(state);
    struct scratch copy = f->home;

    copy.url = NULL;
    scratch_sql(&copy, SB_PART_ROUTING,
                "CREATE TRIGGER trap BEFORE INSERT ON sb_entities"
                " BEGIN SELECT raise(FAIL, 'no room'); END");
    add_topic(f, 1, "auth");
    scratch_sql(&copy, SB_PART_ROUTING, "DROP TRIGGER trap");
    add_topic(f, 2, "door");
    assert_int_equal(scratch_number(&copy, SB_PART_ROUTING, "SELECT count(*) FROM sb_entities"), 2);
}

/* Returns the administrator that is to be committed, if any, and the file's token. */
static struct sb_entity *renew(struct fixture *f, char token[SB_TOKEN_TEXT])
{
    struct sb_entity *admin = NULL;
    struct sb_buf line = {0};
    struct sb_error err;
    struct stat found;
    char path[128];

    expect_ok(sb_admin_renew(f->master.table, f->home.folder, false, &admin, &err));
    snprintf(path, sizeof path, "%s/admin.token", f->home.folder);
    assert_int_equal(stat(path, &found), 0);
    assert_int_equal(found.st_mode & 0777, 0600);
    expect_ok(sb_file_read(path, SB_KIB, &line, &err));
    assert_int_equal(line.len, sizeof "sb__" + 16 + 48);
    assert_int_equal(line.data[line.len - 1], '\n');
    snprintf(token, SB_TOKEN_TEXT, "%.*s", (int)line.len - 1, line.data);
    sb_buf_free(&line);
    return admin;
}

static void admin_token_is_renewed_only_when_it_is_not_valid(void **state)
{
    struct fixture *f = start(state);
    char first[SB_TOKEN_TEXT], second[SB_TOKEN_TEXT];
    struct sb_error err;

    sb_entity_unref(renew(f, second)); /* As after a crash before the commit. */
    commit(f, renew(f, first));
    assert_null(renew(f, second));
    assert_string_equal(first, second);

    expect_ok(sb_file_replace(f->home.folder, "admin.token", sb_bytes_of("junk"), &err));
    commit(f, renew(f, second));

    const struct sb_entity *admin = get(f, sb_token_principal(first));
    assert_true(sb_token_matches(admin, second));
    assert_false(sb_token_matches(admin, first));
}

#define ON(backend, test) SCRATCH_TEST(backend, test, set_up, tear_down)

int main(void)
{
    enum sb_sql_dialect sqlite = SB_SQLITE, postgresql = SB_POSTGRESQL;
    const struct CMUnitTest tests[] = {
        ON_BOTH(topic_keeps_every_field),
        ON_BOTH(subscription_and_principal_keep_every_field),
        ON_BOTH(tombstone_stays_frees_the_name_and_forgets_the_pause),
        ON_BOTH(change_is_stored_whole_or_not_at_all),
        ON_BOTH(undecodable_entity_stops_the_start),
        ON_BOTH(newer_schema_is_refused),
        ON(postgresql, folder_of_the_other_backend_is_refused),
        ON(postgresql, database_of_another_folder_is_refused),
        ON(postgresql, folder_that_is_behind_catches_up_and_serves_alone),
        ON(postgresql, database_that_is_behind_catches_up),
        ON_BOTH(range_takes_the_place_of_tombstones_and_the_counter_goes_on),
        ON(postgresql, folder_that_missed_a_collection_keeps_nothing_deleted),
        ON(postgresql, database_that_missed_a_collection_keeps_nothing_deleted),
        ON(postgresql, tables_that_have_parted_are_refused),
        ON(postgresql, lost_connection_makes_the_outcome_unknown_until_the_next),
        ON(postgresql, copy_that_failed_is_made_up_for),
        ON(sqlite, admin_token_is_renewed_only_when_it_is_not_valid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
