/* config_test.c - export and apply on a table in memory, which is committed to as a root's is. */
#include <stdio.h>
#include <stdlib.h>

#include <openssl/pem.h>

#include "api/config/entry.h"
#include "api/config/plan.h"
#include "api/config/writer.h"
#include "base/alloc.h"
#include "output/outputs.h"
#include "routing/access/token.h"
#include "tests/unit/support/request.h"
#include "tests/unit/support/unit.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

struct root {
    const char *name;
    struct sb_table *table;
    const struct sb_entity *admin;
    uint64_t counter;
};

static struct root first, second;
static struct dice dice;
static struct sb_buf said; /* The mistakes of the last apply, or else its differences and hints. */
static bool files_exist;

/* Has every field. It is as an export writes it. */
static const char whole[] = "root: root\n"
                            "principals:\n"
                            "  ann:\n"
                            "    role: operator\n"
                            "    certificates: [any]\n"
                            "    token-lifetime: 90d\n"
                            "    id: '00000000a0000001'\n"
                            "    token-hashes:\n"
                            "    - '" HASH " until 2031-01-02T03:04:05.000006Z'\n"
                            "  'no':\n"
                            "    id: '00000000a0000002'\n"
                            "groups:\n"
                            "  all:\n"
                            "    fallback: west\n"
                            "    settings:\n"
                            "      log-level: debug\n"
                            "nodes:\n"
                            "  east:\n"
                            "    parent: west\n"
                            "    fallback: root\n"
                            "    failback-after: 5m\n"
                            "    trusted: true\n"
                            "    settings:\n"
                            "      pin: a,b\n"
                            "    groups: [all]\n"
                            "    labels:\n"
                            "      store: '7, High St'\n"
                            "    joined-with: shops\n"
                            "    key: '" HASH "'\n"
                            "    hosts: [east.example]\n"
                            "    token-lifetime: 1h\n"
                            "    id: '00000000a0000003'\n"
                            "    token-hashes:\n"
                            "    - '" HASH "'\n"
                            "  west:\n"
                            "    trusted: true\n"
                            "    groups: [all]\n"
                            "    id: '00000000a0000004'\n"
                            "topics:\n"
                            "  '007':\n"
                            "    tier: persistent\n"
                            "    publishers: ['no', 'node:root']\n"
                            "    subscribers: ['no']\n"
                            "    retention: 0s\n"
                            "    quota: 100001\n"
                            "    silent-after: 10m\n"
                            "    weight: 3\n"
                            "    holds: [case-7]\n"
                            "    rules:\n"
                            "    - name: z\n"
                            "      where: 'text contains \"é: #\"'\n"
                            "      priority: high\n"
                            "    - name: a\n"
                            "      xpath: '/a'\n"
                            "      keep: [durable]\n"
                            "    - name: b\n"
                            "      parse: kv\n"
                            "      mask: [cards, 'pattern:a{1,2}']\n"
                            "      hash: true\n"
                            "      set:\n"
                            "        c: '{{label.store}}, d'\n"
                            "      route: later/{{field.c}}\n"
                            "      throttle: '1/5m'\n"
                            "      by: '{{path}}'\n"
                            "      mark-repeats: true\n"
                            "    - name: c\n"
                            "      drop: true\n"
                            "    schema: |\n"
                            "      <schema xmlns=\"http://www.w3.org/2001/XMLSchema\">\n"
                            "        <element name=\"a\"/>\n"
                            "      </schema>\n"
                            "  later:\n"
                            "    publishers: [nobody]\n"
                            "    dangling: true\n"
                            "services:\n"
                            "  open:\n"
                            "    actions:\n"
                            "      urn:x?a=b: http://door.invalid/\n"
                            "      '<<': http://door.invalid/\n"
                            "    callers: ['no']\n"
                            "    node: root\n"
                            "    timeout: 5s\n"
                            "  pool:\n"
                            "    actions:\n"
                            "      Ask: endpoints\n"
                            "      Big: endpoints\n"
                            "    endpoints: ['east=http://b.invalid/', 'http://a.invalid/']\n"
                            "    wsdl: |\n"
                            "      <documents>\n"
                            "      <document location=\"http://signalbox.invalid/service?wsdl\">\n"
                            "      <w:definitions xmlns:w=\"http://schemas.xmlsoap.org/wsdl/\">\n"
                            "      <w:message name=\"m\"/>\n"
                            "      <w:portType name=\"p\"><w:operation name=\"Do\">\n"
                            "      <w:input message=\"m\"/></w:operation></w:portType>\n"
                            "      <w:binding name=\"b\" type=\"p\">\n"
                            "      <binding xmlns=\"http://schemas.xmlsoap.org/wsdl/soap/\"/>\n"
                            "      <w:operation name=\"Do\"/></w:binding>\n"
                            "      </w:definitions>\n"
                            "      </document>\n"
                            "      </documents>\n"
                            "    validate: true\n"
                            "    callers: ['no', 'node:root']\n"
                            "    balance: in-order\n"
                            "    health-check: '?wsdl'\n"
                            "    health-interval: 9s\n"
                            "    match:\n"
                            "      Ask: urn:ask {urn:x}Ask\n"
                            "    where:\n"
                            "      Big: text contains big\n"
                            "    xpath:\n"
                            "      Big: '//a = 1'\n"
                            "    action-callers:\n"
                            "      Big: 'no'\n"
                            "    safe-to-repeat: [Ask]\n"
                            "    one-way: [Big]\n"
                            "    ca-file: secrets/service-pool.ca\n"
                            "    cert-file: secrets/service-pool.cert\n"
                            "    key-file: secrets/service-pool.key\n"
                            "    header-file: secrets/service-pool.header\n"
                            "    username: ann\n"
                            "    password-file: secrets/service-pool.password\n"
                            "    auth: username-token\n"
                            "    pass-headers: [X-A]\n"
                            "    caller-header: X-Caller\n"
                            "    caller-rate: '5/s'\n"
                            "    max-in-flight: 7\n"
                            "    record: '007/calls'\n"
                            "    record-publisher: 'no'\n"
                            "    record-bodies: true\n"
                            "  shut:\n"
                            "    actions-file: secrets/service-shut.actions\n"
                            "subscriptions:\n"
                            "  chat:\n"
                            "    expression: '*//.'\n"
                            "    url-file: secrets/subscription-chat.url\n"
                            "    home: origin\n"
                            "    on-full: skip\n"
                            "    max-age: '10m'\n"
                            "    proxy-file: secrets/subscription-chat.proxy\n"
                            "    template-file: secrets/subscription-chat.template\n"
                            "  gone:\n"
                            "    expression: gone//.\n"
                            "    url: pull\n"
                            "    dangling: true\n"
                            "  siem:\n"
                            "    expression: '007//.'\n"
                            "    where: path = 007/a\n"
                            "    xpath: '/b'\n"
                            "    url: http://siem.invalid/\n"
                            "    format: soap\n"
                            "    owner: 'no'\n"
                            "    home: east\n"
                            "    tier: durable\n"
                            "    batch: 7\n"
                            "    header-file: secrets/subscription-siem.header\n"
                            "    soap12: true\n"
                            "    unwrapped: true\n"
                            "    reference-file: secrets/subscription-siem.reference\n"
                            "    suspended: true\n"
                            "sources:\n"
                            "  camera:\n"
                            "    path: later/camera\n"
                            "    home: west\n"
                            "    priority: high\n"
                            "    url: http://camera.invalid/onvif/device_service\n"
                            "    protocol: wsn\n"
                            "    mode: push\n"
                            "    expression: tns1:Device\n"
                            "    username: viewer\n"
                            "    password-file: secrets/source-camera.password\n"
                            "    auth: text\n"
                            "    callback: http://west.invalid\n"
                            "    lease: 2m\n"
                            "  files:\n"
                            "    path: later/files\n"
                            "    url: file:/var/log/app.log\n"
                            "    multiline: start\n"
                            "  hook:\n"
                            "    path: '007/hook'\n"
                            "    publisher: 'no'\n"
                            "    id: '00000000a0000005'\n"
                            "    token-hashes:\n"
                            "    - '" HASH "'\n"
                            "  stream:\n"
                            "    path: later/stream\n"
                            "    url: kafka://broker.invalid:9092/logs\n"
                            "    username: viewer\n"
                            "    password-file: secrets/source-stream.password\n"
                            "    group: readers\n"
                            "    sasl: scram-sha-256\n"
                            "  windows:\n"
                            "    path: later/windows\n"
                            "    url: wef\n"
                            "    channels: [Security, System]\n"
                            "    machines: ['!lab*']\n"
                            "    read-existing: false\n"
                            "    text: raw\n"
                            "    heartbeat: 1h\n"
                            "    batch: 5\n"
                            "    linger: 1m\n"
                            "  workstations:\n"
                            "    path: later/windows\n"
                            "    url: wef\n"
                            "    query: '<QueryList><Query><Select/></Query></QueryList>'\n";

/* A certificate, and its key. */
static const char *pem(void)
{
    static char text[2048];

    if (text[0])
        return text;

    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    BIO *out = BIO_new(BIO_s_mem());

    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    PEM_write_bio_X509(out, certificate);
    PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    BIO_read(out, text, sizeof text - 1);
    BIO_free(out);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return text;
}

/* Goes by what follows the name's last dot. */
static enum sb_status load(void *arg, const struct sb_field *field, const char *name,
                           struct sb_buf *out, struct sb_error *err)
{
    const char *const files[][2] = {{".ca", pem()},
                                    {".cert", pem()},
                                    {".key", pem()},
                                    {".actions", "a=b=http://u:hunter2@door.invalid/\n"},
                                    {".url", "https://chat.invalid/hunter2\r\n"},
                                    {".proxy", "http://u:hunter2@proxy.invalid"},
                                    {".template", "{\"key\": \"hunter2\"}\n"},
                                    {".header", "\xef\xbb\xbfX-Key:hunter2\r\n\r\nB: c"},
                                    {".other", "X-Key: hunter2-too"},
                                    {".broken", "hunter2"},
                                    {".unquoted", "{\n\"key\": hunter2}"},
                                    {".reference", "<k>hunter2</k>"},
                                    {".password", " hunter2 \r\n"}};

    for (size_t i = 0; files_exist && i < SB_COUNT(files); i++) {
        if (strchr(name, '.') && strcmp(strrchr(name, '.'), files[i][0]) == 0) {
            sb_buf_puts(out, files[i][1]);
            return SB_OK;
        }
    }
    return sb_fail(err, SB_NOT_FOUND, "cannot read %s", name);
}

static enum sb_status take_any(void *arg, const struct sb_change *change, const json_t *settings,
                               struct sb_error *err)
{
    return SB_OK;
}

static struct sb_change begin(const struct root *root)
{
    return (struct sb_change){.table = root->table,
                              .caller = root->admin,
                              .node = "elsewhere",
                              .self = root->name,
                              .counter = root->counter + 1,
                              .random = &dice.random};
}

static size_t commit(struct root *root, struct sb_change *change)
{
    size_t count = change->count;

    for (size_t i = 0; i < count; i++) {
        change->entities[i]->stamp.counter = ++root->counter;
        sb_table_put(root->table, change->entities[i]);
    }
    sb_change_free(change);
    return count;
}

/* Returns how many entities were stamped. */
static size_t run(struct root *root, const char *text, bool prune)
{
    struct sb_config config = {"f", .load = load};
    struct sb_change change = begin(root);

    said.len = 0;
    sb_config_read(&config, sb_bytes_of(text));
    if (config.mistakes.count == 0) {
        json_t *differences =
            sb_config_plan(&change, &config, prune, (struct sb_settings_judge){.check = take_any});
        char *dumped = json_dumps(differences, JSON_COMPACT);

        sb_buf_puts(&said, config.mistakes.count ? "" : dumped);
        free(dumped);
        json_decref(differences);
    }
    for (size_t i = 0; i < config.mistakes.count; i++)
        sb_buf_printf(&said, "%s\n", config.mistakes.items[i]);
    for (size_t i = 0; i < change.hints.count; i++)
        sb_buf_printf(&said, "\n%s", change.hints.items[i]);
    assert_null(strstr(sb_buf_text(&said), "hunter2"));
    sb_config_free(&config);
    return commit(root, &change);
}

static size_t apply(struct root *root, const char *text, bool prune)
{
    size_t stamped = run(root, text, prune);

    if (said.data[0] != '[')
        fail_msg("%s", said.data);
    return stamped;
}

/* Lasts until the next. */
static const char *export(const struct root *root)
{
    static struct sb_buf text;
    struct sb_change at = begin(root);
    struct sb_strings files = {0};

    text.len = 0;
    sb_config_write(&at, &text, &files);
    sb_strings_free(&files);
    sb_change_free(&at);
    return sb_buf_text(&text);
}

/* Borrowed from the table; or NULL. */
static const struct sb_entity *named(const struct root *root, enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(root->table, kind, name);

    sb_entity_unref(entity);
    return entity;
}

static struct root new_root(const char *name)
{
    struct sb_entity *admin = sb_entity_new(SB_PRINCIPAL, sb_random_id(&dice.random), SB_ADMIN);
    struct root root = {name, sb_table_new(), admin, 1};

    admin->principal.role = SB_ROLE_ADMINISTRATOR;
    sb_table_put(root.table, admin);
    sb_entity_unref(admin);
    return root;
}

static int set_up(void **state)
{
    dice = dice_seeded(1);
    first = new_root("root");
    second = new_root("hq");
    files_exist = true;
    return 0;
}

static int tear_down(void **state)
{
    sb_table_free(first.table);
    sb_table_free(second.table);
    sb_buf_free(&said);
    return 0;
}

static void every_field_comes_back_as_it_went_in(void **state)
{
    struct sb_field field;
    char key[SB_NAME_MAX];

    for (int kind = 0; kind < SB_CONFIG_KINDS; kind++) {
        SB_CONFIG_EACH (field, &sb_config_shapes[kind]) {
            if (field.flags & SB_CONFIG_OPTION)
                continue;
            snprintf(key, sizeof key, "    %s", field.name);
            assert_contains(whole, key);
        }
    }
    assert_int_equal(apply(&first, whole, false), 19);
    assert_string_equal(export(&first), whole);
    assert_int_equal(apply(&first, whole, true), 0);
    assert_string_equal(
        named(&first, SB_SOURCE, "camera")->source.producer.texts[SB_PRODUCER_PASSWORD],
        " hunter2 ");
    assert_string_equal(named(&first, SB_SERVICE, "shut")->service.actions.items[0], "a=b");

    files_exist = false;
    assert_int_equal(apply(&first, whole, true), 0);
    assert_int_equal(run(&second, whole, false), 0);
    assert_contains(said.data, "write its password in the file secrets/source-camera.password");
}

/* Or an export would leave out what a command had chosen. */
static void the_usual_values_are_those_of_the_commands(void **state)
{
    struct sb_strings one = {(char *[]){"http://x.invalid/"}, 1};
    struct sb_change change = begin(&first);
    char token[SB_TOKEN_TEXT];
    struct sb_error err;

    change.node = first.name;
    assert_int_equal(sb_change_create_topic(&change, REQUEST(GIVE("name", "t")), &err), SB_OK);
    sb_table_put(first.table, change.subject);
    sb_change_create_service(
        &change, REQUEST(GIVE("name", "s"), GIVE("actions", actions_of(&one, &one))), &err);
    sb_change_subscribe(
        &change, REQUEST(GIVE("name", "s"), GIVE("expression", "t"), GIVE("url", "pull")), &err);
    sb_change_create_source(
        &change, REQUEST(GIVE("name", "s"), GIVE("path", "t"), GIVE("url", one.items[0])), token,
        &err);
    commit(&first, &change);
    assert_string_equal(export(&first),
                        "topics:\n  t: {}\n"
                        "services:\n  s:\n    actions:\n"
                        "      http://x.invalid/: http://x.invalid/\n"
                        "subscriptions:\n  s:\n    expression: t\n    url: pull\n"
                        "sources:\n  s:\n    path: t\n    url: http://x.invalid/\n");
}

static void a_root_of_another_name_takes_the_old_ones_place(void **state)
{
    apply(&second, whole, true);
    assert_string_equal(named(&second, SB_TOPIC, "007")->topic.publishers.items[1], "node:hq");
    assert_string_equal(named(&second, SB_SERVICE, "open")->service.node, "hq");
    assert_string_equal(named(&second, SB_SUBSCRIPTION, "gone")->subscription.home, "hq");
    assert_string_equal(named(&second, SB_NODE, "west")->node.parent, "");
    assert_int_equal(named(&second, SB_NODE, "east")->id, 0xa0000003);
    assert_int_equal(named(&second, SB_NODE, "east")->node.id_salt, second.admin->id);
    assert_ptr_equal(named(&second, SB_PRINCIPAL, SB_ADMIN), second.admin);
    assert_int_equal(apply(&second, whole, true), 0);

    /* Homes keep the name that the root had when they were chosen. */
    second.name = "renamed";
    assert_null(strstr(export(&second), "home: hq"));
    assert_int_equal(apply(&second, export(&second), true), 0);
}

static void spelling_changes_no_stamp(void **state)
{
    static const char *const spellings[] = {
        "\xef\xbb\xbf---\r\ntopics:\r\n  no:\r\n    retention: 168h # a week\r\n"
        "    publishers: admin, admin\r\n  007: ~\r\n  null:\r\n  1e3: {tier: AUTO}\r\n...\r\n",
        "{\"topics\": {\"no\": {\"retention\": \"1w\", \"publishers\": [\"admin\"]}}}",
        "x-a: &a {retention: 1s, publishers: [admin]}\n"
        "topics:\n  no: {<<: *a, retention: 7d, quota: 1048576 TiB}\nnodes: null\n---\n",
        "topics:\n- name: no\n  retention: 7d\n  publishers:\n  - admin\n- 007\n- null\n"};

    assert_int_equal(apply(&first,
                           "topics:\n  'no': {retention: 7d, publishers: [admin]}\n  '007':\n"
                           "  'null':\n  '1e3':\n",
                           false),
                     4);
    for (size_t i = 0; i < SB_COUNT(spellings); i++)
        assert_int_equal(apply(&first, spellings[i], false), 0);

#define ARCHIVE "subscriptions: {s: {expression: no, url: 'archive:a', "
    apply(&first, ARCHIVE "max-age: 7d, compression: gzip, rotate-size: 1MiB}}", false);
    assert_int_equal(
        apply(&first, ARCHIVE "max-age: 168h, compression: GZIP, rotate-size: 1024KiB}}", false),
        0);
    assert_int_equal(
        apply(&first, ARCHIVE "max-age: 167h, compression: gzip, rotate-size: 1MiB}}", false), 1);

    apply(&first, "topics: {t: {publishers: [admin, 'node:root']}}", false);
    assert_int_equal(apply(&first, "topics: {t: {publishers: ['node:root', admin]}}", false), 0);
    assert_int_equal(apply(&first, "topics: {t: {publishers: [admin, admin]}}", false), 1);
}

static void a_change_touches_only_what_differs(void **state)
{
    apply(&first,
          "topics: {a: {weight: 2, holds: [h]}, b: , c: }\n"
          "nodes: {n: {settings: {pin: a, log-level: debug}}}\n"
          "subscriptions: {s: {expression: a, url: 'http://x.invalid', header-file: x.header}}",
          false);
    assert_int_equal(apply(&first,
                           "topics: {a: , b: }\nnodes: {n: {settings: {pin: b}}}\nsubscriptions: "
                           "{s: {expression: b, url: 'http://x.invalid', header-file: x.other}}",
                           false),
                     5);
    assert_contains(said.data,
                    "\"fields\":[{\"name\":\"weight\",\"before\":\"2\",\"after\":\"1\"}]");
    assert_contains(said.data, "\"before\":\"(a secret)\",\"after\":\"(another secret)\"");
    assert_contains(said.data, "f:1: topic \"a\": it keeps the holds");
    assert_int_equal(named(&first, SB_NODE, "n")->node.settings.count, 1);

    /* An event is stamped by its topic, and must then be the successor's. */
    const struct sb_entity *successor = named(&first, SB_SUBSCRIPTION, "s");
    assert_int_equal(successor->subscription.since, successor->stamp.counter);
    assert_true(named(&first, SB_TOPIC, "b")->stamp.counter > successor->stamp.counter);
    assert_null(strchr(export(&first), '~'));

    assert_non_null(named(&first, SB_TOPIC, "c"));
    assert_int_equal(run(&first, "topics: {}", true), 0);
    assert_contains(said.data, "f: cannot prune topic \"a\": topic \"a\" is under the hold");
    apply(&first, "topics: {a: }", true);
    assert_string_equal(export(&first), "topics:\n  a: {}\n");
}

static void only_a_parent_that_is_written_moves_a_node(void **state)
{
    apply(&first, "nodes: {n: , m: {parent: n}}", false);
    assert_int_equal(run(&first, "nodes: {n: , m: {labels: {a: b}}}", false), 0);
    assert_contains(said.data, "f:1: node \"m\": it is under \"n\"; write \"parent: n\" to keep it "
                               "there, or \"parent: root\" to move it");
    assert_string_equal(named(&first, SB_NODE, "m")->node.parent, "n");

    apply(&first, "nodes: {m: {parent: root}}", false);
    assert_string_equal(named(&first, SB_NODE, "m")->node.parent, "");
    assert_int_equal(apply(&first, "nodes: {n: , m: }", false), 0);
}

static void pruning_spares_what_the_file_relies_on(void **state)
{
    static const char all[] = "principals: {p: }\nnodes: {n: , m: {parent: n}}\n"
                              "topics: {t: {subscribers: p}}\n"
                              "subscriptions: {s: {expression: t, url: pull, owner: p, home: m}}";

    apply(&first, all, false);
    assert_int_equal(run(&first, strchr(all, '\n') + 1, true), 0);
    assert_contains(said.data, "f:2: topic \"t\": unknown principal \"p\"");
    assert_contains(said.data, "f:3: subscription \"s\": its owner or its home is not listed");
    assert_int_equal(run(&first, "nodes: {m: {parent: n}}", true), 0);
    assert_contains(said.data, "cannot prune node \"n\": node \"n\" still has the child \"m\"");
    apply(&first, "principals: {p: , q: }", false);
    apply(&first, all, true);
    assert_null(strstr(said.data, "pruning"));
    apply(&first, "{}", true);
    assert_contains(said.data, "pruning a subscription discards its backlog");
    assert_contains(said.data, "pruning a topic discards its stored events");
    assert_contains(said.data, "pruning a node");
    assert_string_equal(export(&first), "topics: {}\n");
    assert_non_null(named(&first, SB_PRINCIPAL, SB_ADMIN));
}

static void an_old_file_undoes_no_revocation(void **state)
{
    static const char file[] = "principals: {p: {id: 00000000a0000001, token-hashes: " HASH "}}\n"
                               "subscriptions: {s: {expression: '*//.', url: pull, owner: p}}";
    struct sb_error err;

    apply(&first, file, false);
    assert_non_null(sb_token_by_hash(named(&first, SB_PRINCIPAL, "p"), HASH));

    struct sb_change change = begin(&first);
    assert_int_equal(sb_change_revoke_tokens(&change, SB_PRINCIPAL, "p", false, &err), SB_OK);
    commit(&first, &change);
    assert_int_equal(apply(&first, file, true), 0);
    assert_int_equal(run(&first, "principals: {p: {certificates: any}}", false), 0);
    assert_contains(said.data, "as after being revoked");

    apply(&first, "{}", true);
    apply(&first, file, false);
    assert_contains(said.data, "comes back with no token");
    assert_int_equal(named(&first, SB_PRINCIPAL, "p")->principal.tokens.count, 0);
    assert_int_not_equal(named(&first, SB_PRINCIPAL, "p")->id, 0xa0000001);
}

static void a_mistake_has_its_line_and_changes_nothing(void **state)
{
#define SUB "subscriptions:\n  s:\n    expression: alerts//.\n    url: http://x.invalid/\n"
    static const char *const cases[][2] = {
        {"# nothing\n", "f: it is empty"},
        {"topic:\n  a:", "f:1: unknown section \"topic\"; closest is \"topics\""},
        {"topics:\n  a:\n    retension: 1d", "f:3: a topic has no \"retension\"; closest is"},
        {"topics:\n  a:\n    tier: durabel", "f:3: tier: unknown value \"durabel\"; closest is"},
        {"topics:\n  a:\n    retention: 7", "f:3: retention: "},
        {"topics:\n  a:\n    weight: 2\n    quota: 1\n", "f:4: topic \"a\": the quota must be"},
        {"topics:\n  a:\n  b:\n  a:", "f:4: topic \"a\" is given twice, first on line 2"},
        {"topics:\n  a:\n    tier: auto\n    tier: auto", "f:4: tier is given twice"},
        {"topics:\n  a/b:", "f:2: \"a/b\" is not a valid topic name"},
        {"topics:\n  _a:\n    weight: 2", "f:2: topic \"_a\": topic names that start with '_'"},
        {"topics:\n  a: durable", "f:2: topic \"a\" must have its fields below it"},
        {"topics:\n  a:\n    publishers: [admn]",
         "f:3: topic \"a\": unknown principal \"admn\"; c"},
        {"topics:\n  a:\n    publishers: [node: x]", "f:3: publishers: each item must be one word"},
        {"topics:\n  a:\n    rules:\n    - name: r\n      where: pth = a", "f:5: where: "},
        {"topics:\n  a:\n    rules:\n    - name: r",
         "f:3: topic \"a\": rule \"r\": a rule must set"},
        {"topics:\n  a:\n    schema-file: a.xsd", "f:3: schema-file: cannot read a.xsd"},
        {"topics:\n  a:\n  b:\u00a0{}\n  c:", "has a no-break space"},
        {"topics:\n\ta:", "f:2: malformed YAML: "},
        {"topics:\n  a: 'b\n\n\n", "f:2: malformed YAML: "},
        {"topics:\n\n  a\xff:", "f:3: malformed YAML: "},
        {"topics:\n  \"a\\0b\":", "f:2: this holds a control character"},
        {"topics: {}\n---\nnodes: {}", "f:2: a second document starts here"},
        {"topics: &a\n  a: *a", "nested at most 16 deep"},
        {"topics: [[[[[[[[[[[[[[[[[[[[", "nested at most 16 deep"},
        {"subscriptions:\n  s:\n    expression: *//.", "f:3: malformed YAML"},
        {"subscriptions:\n  s:\n    url: pull", "f:2: subscription \"s\" lacks its expression"},
        {"subscriptions:\n  s:\n    url: pull\n    expression: alrets",
         "f:4: subscription \"s\": unknown topic \"alrets\"; closest is \"alerts\""},
        {SUB "    home: nort",
         "f:5: subscription \"s\": unknown node \"nort\"; closest is \"north\""},
        {SUB "    owner: admn", "f:5: subscription \"s\": unknown principal \"admn\"; closest is"},
        {SUB "    batch: 5\n    max-age: soon", "f:6: subscription \"s\": max-age: "},
        {SUB "    owner:", "f:5: owner has no value"},
        {SUB "    header-file: ''", "f:5: header-file has no value"},
        {SUB "    secret: hunter2", "f:5: secret: it may be a secret, so put it in a file"},
        {SUB "    header-file: typo", "f:5: header-file: cannot read typo"},
        {SUB "    header-file: a.broken",
         "f:5: subscription \"s\": header 1 does not have the form"},
        {SUB "    template-file: a.unquoted",
         "template: line 2: malformed JSON: expected a value\n"},
        {SUB "    url-file: a.url", "f:5: url is given twice"},
        {"nodes:\n  north:\n    parent: north", "node \"north\": that would make a cycle"},
        {"nodes:\n  a: {parent: b}\n  b: {parent: a}", "f:2: node \"a\": unknown node \"b\""},
        {"root: north\ntopics: {}", "f: it calls the root \"north\""},
        {"principals:\n  admin: {role: viewer}",
         "f:2: principal \"admin\": the node looks after it"},
        {"principals:\n  p: {id: '0000000000000001'}", "its id is not one that a root gives"},
        {"principals:\n  p: {id: 00000000a0000001}\n  q: {id: 00000000a0000001}",
         "f:3: principal \"q\": its id is that of principal \"p\""}};

    apply(&first, "topics: {alerts: }\nnodes: {north: }", false);
    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(run(&first, cases[i][0], false), 0);
        assert_contains(said.data, cases[i][1]);
    }

    /* All at once, but for those that only follow from another. */
    run(&first,
        "topics:\n  fine:\n  a: {weight: 5000}\n  b: {publishers: x}\n"
        "subscriptions: {s: {expression: a, url: pull}}",
        false);
    assert_string_equal(said.data, "f:3: topic \"a\": the weight must be from 1 to 1000\n"
                                   "f:4: topic \"b\": unknown principal \"x\"; if that is meant, "
                                   "add \"dangling: true\"\n");
    assert_null(named(&first, SB_TOPIC, "fine"));
}

static void aliases_cannot_swell_it_without_end(void **state)
{
    struct sb_buf text = {0};

    sb_buf_printf(&text, "x-0: &a0 %0999d\n", 0);
    for (int i = 1; i < 12; i++)
        sb_buf_printf(&text, "x-%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1,
                      i - 1);
    run(&first, sb_buf_text(&text), false);
    assert_contains(said.data, "with its aliases spelt out");
    sb_buf_free(&text);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(every_field_comes_back_as_it_went_in),
                                       TEST(the_usual_values_are_those_of_the_commands),
                                       TEST(a_root_of_another_name_takes_the_old_ones_place),
                                       TEST(spelling_changes_no_stamp),
                                       TEST(a_change_touches_only_what_differs),
                                       TEST(only_a_parent_that_is_written_moves_a_node),
                                       TEST(pruning_spares_what_the_file_relies_on),
                                       TEST(an_old_file_undoes_no_revocation),
                                       TEST(a_mistake_has_its_line_and_changes_nothing),
                                       TEST(aliases_cannot_swell_it_without_end)};

    sb_outputs_register();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
