/* What a change costs, from the file that is applied to the child that confirms it. Work is counted
 * in references taken and in look-ups, which every walk over the table makes. */
#include "api/audit_diff.h"
#include "api/config/plan.h"
#include "output/outputs.h"
#include "routing/tree/matrix.h"
#include "tests/unit/support/unit.h"

static uint64_t work;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
const struct sb_entity *__real_sb_entity_ref(const struct sb_entity *entity);
const struct sb_entity *__wrap_sb_entity_ref(const struct sb_entity *entity);
void *__real_sb_map_get(const struct sb_map *map, const void *key, size_t len);
void *__wrap_sb_map_get(const struct sb_map *map, const void *key, size_t len);

const struct sb_entity *__wrap_sb_entity_ref(const struct sb_entity *entity)
{
    work++;
    return __real_sb_entity_ref(entity);
}

void *__wrap_sb_map_get(const struct sb_map *map, const void *key, size_t len)
{
    work++;
    return __real_sb_map_get(map, key, len);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static struct sb_table *root, *site;
static struct sb_matrix *matrix;
static struct sb_subset *subset;
static struct sb_entity *admin;
static struct dice dice;
static uint64_t counter, audit_records;
static struct sb_buf text;

static enum sb_status take_any(void *arg, const struct sb_change *change, const json_t *settings,
                               struct sb_error *err)
{
    return SB_OK;
}

static void commit(struct sb_entity *entity)
{
    entity->stamp = (struct sb_stamp){1, ++counter};
    entity->revision = sb_random_id(&dice.random);
    sb_table_put(root, entity);
    sb_matrix_on_change(matrix, &(struct sb_entities){&(const struct sb_entity *){entity}, 1});
}

/* These two stand in for the database and for the audit log. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(sb_live_commit) __wrap_sb_live_commit;
__typeof__(sb_audit_change) __wrap_sb_audit_change;

enum sb_status __wrap_sb_live_commit(struct sb_live *live, struct sb_entity **entities,
                                     size_t count, struct sb_done done, struct sb_error *err)
{
    for (size_t i = 0; i < count; i++)
        commit(entities[i]);
    return SB_OK;
}

void __wrap_sb_audit_change(const struct sb_audit_action *by, json_t *facts)
{
    audit_records++;
    json_decref(facts);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* As on a node, asking for the status of the inputs walks every source. */
static void visit_inputs(void *arg, sb_input_status_visitor *visit, void *visit_arg)
{
    struct sb_entities sources = sb_table_gather(root, SB_SOURCE);

    for (size_t i = 0; i < sources.count; i++)
        visit(visit_arg,
              &(struct sb_input_status){.kind = "source", .name = sources.items[i]->name});
    sb_entities_free(&sources);
}

/* With --prune. */
static void apply(const char *document)
{
    struct sb_api api = {.setup.inputs = visit_inputs, .table = root};
    struct sb_config config = {"file"};
    struct sb_error err;
    struct sb_change change = {.table = root,
                               .caller = admin,
                               .node = "root",
                               .self = "root",
                               .counter = counter + 1,
                               .random = &dice.random};

    sb_config_read(&config, sb_bytes_of(document));
    json_decref(
        sb_config_plan(&change, &config, true, (struct sb_settings_judge){.check = take_any}));
    if (config.mistakes.count)
        fail_msg("%s", config.mistakes.items[0]);
    assert_int_equal(sb_audit_diff_commit(&api, &change, &(struct sb_audit_action){0},
                                          (struct sb_done){0}, &err),
                     SB_OK);
    sb_change_free(&change);
    sb_config_free(&config);
}

static void settle(void)
{
    const struct sb_entity *child = sb_table_find(root, SB_NODE, "site");

    for (bool due = true; due;) {
        struct sb_entities store = {0};
        struct sb_update update;
        struct sb_poll poll;

        sb_subset_poll(subset, &poll);
        assert_int_equal(sb_matrix_receive_poll(matrix, child, &poll, SB_SECOND), SB_POLL_ACCEPTED);
        due = sb_matrix_update(matrix, child, &update);
        sb_subset_receive_update(subset, poll.number, &update, &store);
        for (size_t i = 0; i < store.count; i++)
            sb_table_put(site, store.items[i]);
        sb_subset_stored(subset, &store);
        sb_entities_free(&store);
        sb_update_free(&update);
        sb_poll_free(&poll);
    }
    sb_entity_unref(child);
}

static int set_up(void **state)
{
    dice = dice_seeded(1);
    root = sb_table_new();
    site = sb_table_new();
    matrix = sb_matrix_new(root, NULL, &dice.random);
    subset = sb_subset_new(site, 1);
    admin = sb_entity_new(SB_PRINCIPAL, sb_random_id(&dice.random), SB_ADMIN);
    admin->principal.role = SB_ROLE_ADMINISTRATOR;
    commit(admin);
    return 0;
}

static int tear_down(void **state)
{
    sb_subset_free(subset);
    sb_matrix_free(matrix);
    sb_table_free(site);
    sb_table_free(root);
    sb_entity_unref(admin);
    sb_buf_free(&text);
    return 0;
}

#define BASE "nodes: {site: {}}\ntopics: {auth: {}}\n"

static uint64_t work_of_subscribing_and_deleting(void)
{
    work = 0;
    apply(BASE "subscriptions: {s: {expression: auth, url: pull, home: site}}");
    settle();
    apply(BASE);
    settle();
    return work;
}

/* They are of every kind, and none is collected here. */
static void a_change_costs_the_same_after_40000_deletions(void **state)
{
    apply(BASE);
    settle();
    work_of_subscribing_and_deleting();

    uint64_t fresh = work_of_subscribing_and_deleting();
    for (int i = 0; i < 40000; i++) {
        struct sb_entity *tombstone =
            sb_entity_new(i % SB_UNKNOWN_KIND, sb_random_id(&dice.random), "gone");

        tombstone->deleted = true;
        commit(tombstone);
        if (tombstone->kind != SB_GROUP && tombstone->kind != SB_JOIN_TOKEN) { /* The root's own. */
            sb_table_put(site, tombstone);
            sb_subset_stored(subset,
                             &(struct sb_entities){&(const struct sb_entity *){tombstone}, 1});
        }
        sb_entity_unref(tombstone);
    }
    settle();
    assert_true(fresh > 0);
    assert_int_equal(work_of_subscribing_and_deleting(), fresh);
}

/* Each shop comes before its parent, as in an export, and delivers a subscription. */
static uint64_t work_of_adding_and_pruning(int shops)
{
    text.len = 0;
    sb_buf_puts(&text, "topics: {auth: {}}\nnodes:\n");
    for (int i = 0; i < shops; i++)
        sb_buf_printf(&text, "  shop%d: {parent: zone%d, trusted: true}\n", i, i / 10);
    for (int i = 0; i < shops / 10; i++)
        sb_buf_printf(&text, "  zone%d: {trusted: true}\n", i);
    sb_buf_puts(&text, "subscriptions:\n");
    for (int i = 0; i < shops; i++)
        sb_buf_printf(&text, "  s%d: {expression: auth, url: pull, home: shop%d}\n", i, i);
    work = 0;
    apply(sb_buf_text(&text));
    apply(sb_buf_text(&text));
    apply("topics: {}");
    return work;
}

static void apply_is_linear_in_nodes(void **state)
{
    uint64_t few = work_of_adding_and_pruning(100), many = work_of_adding_and_pruning(1000);

    print_message("ten times the nodes take %.2f times the work\n", (double)many / (double)few);
    assert_in_range(many, 9 * few, 11 * few);
}

/* Each team has a principal, a topic, a source, a service and a subscription. */
static uint64_t work_of_adding_and_pruning_teams(int teams, const char *kept)
{
    static const char *const sections[] = {"principals", "topics", "sources", "services",
                                           "subscriptions"};
    struct sb_buf rest = {0};

    text.len = 0;
    sb_buf_puts(&rest, "nodes: {}\n");
    for (size_t n = 0; n < SB_COUNT(sections); n++) {
        size_t start = text.len;

        sb_buf_printf(&text, "%s:\n", sections[n]);
        for (int i = 0; i < teams; i++) {
            sb_buf_printf(&text, "  t%d: {", i);
            if (n == 1)
                sb_buf_printf(&text, "publishers: [t%d], subscribers: [t%d], dangling: true", i, i);
            else if (n == 2)
                sb_buf_printf(&text, "path: t%d, publisher: t%d", i, i);
            else if (n == 3)
                sb_buf_printf(&text, "actions: {a: 'http://h/'}, callers: [t%d]", i);
            else if (n == 4)
                sb_buf_printf(&text, "expression: t%d, url: pull, owner: t%d", i, i);
            sb_buf_puts(&text, "}\n");
        }
        if (strcmp(sections[n], kept) == 0)
            sb_buf_add(&rest, text.data + start, text.len - start);
    }
    work = 0;
    apply(sb_buf_text(&text));
    apply(sb_buf_text(&rest));
    apply("topics: {}");
    sb_buf_free(&rest);
    return work;
}

static void apply_is_linear_in_every_other_kind(void **state)
{
    for (int keep = 0; keep < 2; keep++) {
        uint64_t few = work_of_adding_and_pruning_teams(50, keep ? "topics" : "");

        assert_in_range(work_of_adding_and_pruning_teams(500, keep ? "topics" : ""), 9 * few,
                        11 * few);
    }
}

/* They share one topic, one publisher and one home. */
static uint64_t work_of_adding_sources(int sources)
{
    apply(BASE);
    text.len = 0;
    sb_buf_puts(&text, BASE "sources:\n");
    for (int i = 0; i < sources; i++)
        sb_buf_printf(&text, "  camera%d: {path: auth/%d}\n", i, i);
    work = audit_records = 0;
    apply(sb_buf_text(&text));
    assert_int_equal(audit_records, sources);
    return work;
}

static void adding_and_auditing_sources_is_linear(void **state)
{
    uint64_t few = work_of_adding_sources(100);

    assert_in_range(work_of_adding_sources(1000), 9 * few, 11 * few);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_change_costs_the_same_after_40000_deletions),
        TEST(apply_is_linear_in_nodes),
        TEST(apply_is_linear_in_every_other_kind),
        TEST(adding_and_auditing_sources_is_linear),
    };

    sb_outputs_register();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
