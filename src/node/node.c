/* node.c - wires the parts together, runs the control loop, and takes them apart again.
 *
 * Stopping has three steps: refuse new work, wait for what is under way, free. None of it is needed
 * for safety, since whatever was acknowledged is already stored.
 */
#include "node/node.h"
#include "net/trusted_proxies.h"

#include <curl/curl.h>
#include <event2/event.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/audit.h"
#include "base/text.h"
#include "node/folder.h"
#include "node/key_file.h"
#include "node/process.h"
#include "node/sd_notify.h"
#include "node/setting_table.h"
#include "node/settings_reader.h"
#include "node/state.h"
#include "output/format/fill.h"
#include "routing/model/group.h"
#include "routing/model/labels.h"
#include "routing/model/subchannel.h"
#include "store/journal/durable.h"
#include "store/memory/memory.h"
#include "store/sql/database.h"

enum { EXIT_USAGE = 2 };

/* How long a stop waits for receivers, and then for everything else. */
#define DELIVERY_GRACE (3 * SB_SECOND)
#define STOP_GRACE (20 * SB_SECOND)

void sb_node_stop_loop(void *arg)
{
    struct sb_daemon *node = arg;

    sb_loop_stop(node->control);
}

static void on_audit_stored(void *arg)
{
    struct sb_daemon *node = arg;

    sb_timer_set(node->delivery_timer, DELIVERY_GRACE);
    sb_bus_drain(node->bus, sb_node_callback(node, sb_node_stop_loop));
}

static void on_part_stopped(void *arg)
{
    struct sb_daemon *node = arg;

    if (--node->parts_stopping == 0)
        sb_audit_writer_stop(node->audit_writer, sb_node_callback(node, on_audit_stored));
}

static void stop_waiting_for_receivers(void *arg)
{
    struct sb_daemon *node = arg;

    sb_dispatcher_give_up(node->dispatcher);
    sb_tree_abort_pushes(node->routes.tree);
}

static void stop_at_once(void *arg)
{
    sb_log(SB_WARNING, "stopping without waiting any longer");
    _exit(EXIT_FAILURE);
}

static void stop(void *arg)
{
    struct sb_daemon *node = arg;

    if (node->stopping)
        return;
    sb_log(SB_INFO, "stopping");
    if (!node->restarts)
        sb_sd_notify("STOPPING=1");
    node->stopping = true;
    sb_renewer_stop(node->renewer);
    sb_timer_set(node->stop_timer, STOP_GRACE);
    if (node->routes.standing_by) {
        sb_node_stop_loop(node);
        return;
    }
    node->parts_stopping = 6;
    sb_tails_stop(node->tails);
    sb_api_stop(node->routes.api, sb_node_callback(node, on_part_stopped));
    sb_status_publisher_stop(node->status_publisher, sb_node_callback(node, on_part_stopped));
    sb_tree_stop(node->routes.tree, sb_node_callback(node, on_part_stopped));
    sb_listeners_stop(node->listeners, sb_node_callback(node, on_part_stopped));
    sb_sources_stop(node->inputs.sources, sb_node_callback(node, on_part_stopped));
    sb_server_drain(node->server, sb_node_callback(node, on_part_stopped));
}

void sb_node_restart(struct sb_daemon *node)
{
    node->restarts = true;
    sb_loop_call(node->control, stop, node);
}

static void on_token_refused(void *arg)
{
    const struct sb_daemon *node = arg;

    if (node->renewer)
        sb_renewer_on_token_refused(node->renewer);
}

static void on_rejected(void *arg, const struct sb_error *why)
{
    struct sb_daemon *node = arg;

    if (node->renewer && why->status == SB_UNAUTHENTICATED) /* It may yet get another token. */
        return;
    node->failure = *why;
    sb_error_wrap(&node->failure, "cannot join the tree");
    sb_loop_call(node->control, stop, node);
}

static void on_signal(evutil_socket_t descriptor, short what, void *arg)
{
    struct sb_daemon *node = arg;
    int number = sb_process_take_signal(descriptor);

    if (number == SIGTERM || number == SIGINT) {
        node->restarts = false;
        stop(node);
    } else if (number == SIGHUP && !node->stopping) {
        sb_node_reload(node);
    }
}

void sb_node_set_listening(struct sb_daemon *node, bool listening)
{
    for (size_t i = 0; node->listening != listening && i < node->loop_count; i++)
        (listening ? sb_loop_start : sb_loop_stop)(node->ingress[i]);
    node->listening = listening;
}

void sb_node_announce(struct sb_daemon *node)
{
    if (node->announced)
        return;
    node->announced = true;
    sb_local_announce(node->local, node->routes.url);
    printf("listening on %s\n", node->routes.url);
    fflush(stdout);
    sb_sd_notify("READY=1");
}

/* The first call starts the serving, so that no publish is accepted before the limit is known. */
static void on_disk_known(void *arg)
{
    struct sb_daemon *node = arg;

    sb_timer_set(node->disk_timer, SB_SECOND);
    if (node->serving)
        return;
    node->serving = true;
    sb_node_set_listening(node, true);
    sb_listeners_start(node->listeners);
    sb_sources_start(node->inputs.sources);
    sb_node_announce(node);
}

static void configure_transports(struct sb_daemon *node)
{
    struct sb_entities all = sb_table_all(sb_live_table(node->live)), subscriptions = {0};

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_entity *entity = all.items[i];

        if (entity->kind == SB_SUBSCRIPTION && !entity->deleted &&
            (sb_subscription_is_at(&entity->subscription, node->identity.name) ||
             (sb_group_named(entity->subscription.home) && sb_live_is_root(node->live))))
            sb_entities_add(&subscriptions, entity);
    }
    sb_transports_configure(sb_dispatcher_transports(node->dispatcher), &subscriptions);
    node->are_transports_configured = true;
    sb_entities_free(&subscriptions);
    sb_entities_free(&all);
}

static void measure_disk(void *arg)
{
    struct sb_daemon *node = arg;
    struct statvfs volume = {0};

    if (statvfs(node->settings.data, &volume) != 0)
        sb_log(SB_ERROR, "cannot measure %s: %m", node->settings.data);
    if (!node->are_transports_configured)
        configure_transports(node);

    const struct sb_disk_state disk = {
        .limit = node->applier.in_force.disk_limit,
        .volume_size = volume.f_blocks * volume.f_frsize,
        .volume_free = volume.f_bavail * volume.f_frsize,
        .archived = sb_transports_disk_used(sb_dispatcher_transports(node->dispatcher))};
    sb_bus_set_disk(node->bus, disk, sb_node_callback(node, on_disk_known));
}

static int count_cores(void)
{
    cpu_set_t cores;

    CPU_ZERO(&cores);
    sched_getaffinity(0, sizeof cores, &cores);
    return CPU_COUNT(&cores);
}

static size_t loops_for(int cores)
{
    return (size_t)SB_MIN(SB_MAX(cores, 1), SB_LOOPS_MAX);
}

static void make_loops(struct sb_daemon *node)
{
    /* Ingress is about half of the work, and less with each further subscriber. */
    node->loop_count = loops_for(count_cores() / 2);
    for (size_t i = 0; i < node->loop_count; i++)
        node->ingress[i] = sb_loop_new("ingress");

    node->control = sb_loop_new("control");
    node->disk_timer = sb_timer_new(node->control, measure_disk, node);
    node->delivery_timer = sb_timer_new(node->control, stop_waiting_for_receivers, node);
    node->stop_timer = sb_timer_new(node->control, stop_at_once, node);
    node->signals = event_new(sb_loop_base(node->control), sb_process_hold_signals(),
                              EV_READ | EV_PERSIST, on_signal, node);
    SB_ASSERT(node->signals && event_add(node->signals, NULL) == 0);
}

static uint64_t holder(const struct sb_daemon *node)
{
    return node->leader_lease ? node->routes.leader_state->holder : 0;
}

static enum sb_status make_tiers(struct sb_daemon *node, struct sb_error *err)
{
    const struct sb_settings *settings = &node->settings;
    uint64_t generation = SB_GENERATION_BYTES_DEFAULT;
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/durable", settings->data);
    SB_TRY(sb_disk_open(folder, &node->disk, err));
    if (settings->live.disk_limit)
        generation = SB_MIN(generation, settings->live.disk_limit / 32);
    node->tiers[SB_TRANSIENT] = sb_memory_tier_new(&sb_system_random);
    node->tiers[SB_DURABLE] = sb_durable_tier_new(
        &(struct sb_durable_setup){node->disk, &sb_system_clock, &sb_system_random, generation});
    node->tiers[SB_PERSISTENT] =
        sb_database_tier_new(settings->data, settings->database, holder(node), &sb_system_random);
    return SB_OK;
}

/* The table, the tree and the services each need the others, so they meet here. */

static void on_table_changed(void *arg, const struct sb_entities *entities)
{
    struct sb_daemon *node = arg;

    node->are_transports_configured = false;
    sb_tree_on_change(node->routes.tree, entities);
    sb_api_note(node->routes.api, entities);
    sb_sources_update(node->inputs.sources, entities);
}

static void fetch(void *arg, const struct sb_lookup_key *key, struct sb_error *result,
                  struct sb_done done)
{
    const struct sb_daemon *node = arg;

    sb_tree_fetch(node->routes.tree, key, result, done);
}

static void serve_rpc(void *arg, struct sb_rpc *rpc, sb_rpc_finish *finish, void *finish_arg)
{
    const struct sb_daemon *node = arg;

    sb_api_serve(node->routes.api, rpc, finish, finish_arg);
}

static void visit_inputs(void *arg, sb_input_status_visitor *visit, void *visit_arg)
{
    const struct sb_daemon *node = arg;

    sb_listeners_visit(node->listeners, visit, visit_arg);
    sb_sources_visit(node->inputs.sources, visit, visit_arg);
}

/* A source must not publish what would let its readers act as the node, or as its administrator. */
static void confine_sources(struct sb_daemon *node)
{
    const struct sb_settings *settings = &node->settings;
    const char *own[] = {
        settings->data,     settings->config,     settings->token_file,      settings->tls.key,
        settings->tls.cert, settings->tls.ca_key, settings->oidc.secret_file};

    node->files.allowed = settings->file_allow;
    for (size_t i = 0; i < SB_COUNT(own); i++)
        if (own[i])
            sb_strings_add(&node->files.denied, own[i]);
}

static void make_inputs(struct sb_daemon *node)
{
    confine_sources(node);
    node->inputs = (struct sb_input_context){.control = node->control,
                                             .ingress = node->ingress,
                                             .ingress_count = node->loop_count,
                                             .bus = node->bus,
                                             .live = node->live,
                                             .node = node->identity.name,
                                             .url = node->identity.url,
                                             .spill_key = node->identity.spill_key,
                                             .data = node->settings.data,
                                             .files = &node->files,
                                             .cert = sb_keyring_files(node->keyring).cert,
                                             .key = sb_keyring_files(node->keyring).key,
                                             .server = node->server,
                                             .https = sb_keyring_https(node->keyring),
                                             .allow_plaintext = node->settings.tls.allow_plaintext};
    node->inputs.sources = sb_sources_new(&node->inputs);
    node->listeners = sb_listeners_new(&node->inputs);
}

static void connect_parts(struct sb_daemon *node)
{
    const struct sb_settings *settings = &node->settings;
    const char *name = node->identity.name;
    struct sb_routes *routes = &node->routes;
    const _Atomic int64_t *leader_lease = node->leader_lease ? &routes->leader_state->until : NULL;

    sb_labels_set_root(name, &settings->labels);
    sb_fill_use_table(sb_live_table(node->live));
    node->dispatcher = sb_dispatcher_new(
        loops_for(count_cores()),
        &(struct sb_transport_context){settings->data, {name, node->signing_key}});
    routes->tree = sb_tree_new(&(struct sb_tree_setup){
        .loop = node->control,
        .live = node->live,
        .name = name,
        .data = settings->data,
        .address = settings->advertise ? settings->advertise : node->identity.url,
        .parent = settings->parent.count ? &settings->parent : NULL,
        .token = node->identity.token,
        .leader_lease = leader_lease,
        .serve = serve_rpc,
        .rejected = on_rejected,
        .token_refused = sb_node_callback(node, on_token_refused),
        .arg = node});

    struct sb_bus_setup bus = {.node = name,
                               .has_parent = settings->parent.count != 0,
                               .leader_lease = leader_lease,
                               .sink = sb_dispatcher_sink(node->dispatcher),
                               .link_sink = sb_tree_sink(routes->tree),
                               .store_command = sb_live_post_control,
                               .arg = node->live};
    memcpy(bus.tiers, node->tiers, sizeof bus.tiers);
    node->bus = sb_bus_new(&bus);
    node->tails = sb_tails_new(node->control, node->bus);
    make_inputs(node);
    sb_keyring_attach(node->keyring, (struct sb_keyring_users){node->control, node->local,
                                                               routes->tree, node->listeners});
    node->applier = (struct sb_settings_applier){.server = node->server,
                                                 .listeners = node->listeners,
                                                 .bus = node->bus,
                                                 .tree = routes->tree};

    routes->inputs = &node->inputs;
    routes->api = sb_api_new(
        &(struct sb_api_setup){.loop = node->control,
                               .ingress = node->ingress,
                               .ingress_count = node->loop_count,
                               .live = node->live,
                               .bus = node->bus,
                               .tree = routes->tree,
                               .tails = node->tails,
                               .data = settings->data,
                               .dispatcher = node->dispatcher,
                               .settings = sb_settings_applier_values(&node->applier),
                               .inputs = visit_inputs,
                               .inputs_arg = node,
                               .expiries = sb_keyring_visit,
                               .expiries_arg = node->keyring,
                               .authority = sb_keyring_authority(node->keyring),
                               .keys = sb_keyring_keys(node->keyring),
                               .renewal = node->renewer ? sb_renewer_status(node->renewer) : NULL,
                               .metrics_allow = &settings->metrics_allow,
                               .node = name,
                               .token = node->identity.token,
                               .url = node->identity.url,
                               .database = settings->database ? "postgresql" : "sqlite"});
}

/* A standby runs only this much. */
static enum sb_status open_server(struct sb_daemon *node, struct sb_error *err)
{
    const struct sb_settings *settings = &node->settings;

    sb_trusted_proxies_set(&settings->trusted_proxies);
    make_loops(node);
    SB_TRY(sb_routes_check_access_rules(err));
    SB_TRY(sb_identity_read(settings, &node->identity, err));
    SB_TRY(sb_keyring_open(settings, node->identity.name, &node->keyring, err));
    SB_TRY(sb_oidc_settings_load(&node->settings.oidc, err));
    sb_audit_open(node->identity.name);
    if (settings->database && sb_folder_check_server(settings->database, err) == SB_UNSUPPORTED)
        return SB_UNSUPPORTED;
    SB_TRY(sb_local_lock(settings->data, &node->local, err));
    if (settings->parent.count)
        SB_TRY(sb_spill_key_read(settings->data, node->identity.spill_key, err));
    if (!settings->failover) /* A standby may have been given a token, and have no tiers yet. */
        sb_folder_report_loss(settings->data);
    if (node->identity.uses_join_token)
        SB_TRY(sb_node_join(node));
    if (node->stopping)
        return SB_OK;

    const struct sb_server_setup setup = {.listen = settings->listen,
                                          .loops = node->ingress,
                                          .loop_count = node->loop_count,
                                          .handler = {sb_routes_serve, sb_routes_recognise,
                                                      &node->routes,
                                                      sb_keyring_https(node->keyring)},
                                          .allow_plaintext = settings->tls.allow_plaintext};
    SB_TRY(sb_server_open(&setup, &node->server, err));
    node->routes.url = sb_server_url(node->server);
    sb_identity_set_url(&node->identity, node->routes.url, sb_keyring_keys(node->keyring)->own);
    return SB_OK;
}

struct sb_live_setup sb_node_live_setup(struct sb_daemon *node)
{
    const struct sb_settings *settings = &node->settings;

    return (struct sb_live_setup){node->control,
                                  settings->data,
                                  settings->database,
                                  settings->parent.count != 0,
                                  on_table_changed,
                                  fetch,
                                  node,
                                  sb_token_principal(node->identity.token),
                                  holder(node)};
}

static enum sb_status start_parts(struct sb_daemon *node, struct sb_error *err)
{
    const struct sb_settings *settings = &node->settings;
    struct sb_live_setup live = sb_node_live_setup(node);

    SB_TRY(sb_live_open(&live, &node->live, err));
    SB_TRY(sb_key_file_open(settings->data, node->leader_lease ? settings->database : NULL,
                            &node->signing_key, err));
    SB_TRY(make_tiers(node, err));
    connect_parts(node);
    SB_TRY(sb_settings_applier_set_own(&node->applier, &settings->live, err));
    sb_api_start(node->routes.api);
    SB_TRY(sb_live_start_bus(node->live, node->bus, err));
    sb_tree_start(node->routes.tree, node->bus);
    if (node->renewer)
        sb_renewer_start(node->renewer);
    node->audit_writer = sb_audit_writer_new(node->control, node->bus);
    node->status_publisher = sb_status_publisher_new(node->control, node->bus, node->identity.name);
    sb_api_set_oidc(node->routes.api, &node->settings.oidc);
    return SB_OK;
}

/* Sets node->failure. */
static void run(struct sb_daemon *node)
{
    if (open_server(node, &node->failure) != SB_OK || node->stopping ||
        (node->settings.failover && (sb_node_stand_by(node) != SB_OK || node->stopping)))
        return;

    enum sb_status status = start_parts(node, &node->failure);
    if (node->leader_lease && (status == SB_UNAVAILABLE || status == SB_IO) && node->announced) {
        sb_log(SB_WARNING, "cannot take over: %s", node->failure.text);
        sb_leader_lease_yield(node->leader_lease);
        sb_process_restart(node->argc, node->argv);
    }
    if (status != SB_OK)
        return;
    node->failure.status = SB_OK;
    measure_disk(node);
    sb_loop_run(node->control);
}

static void free_node(struct sb_daemon *node)
{
    node->stopping = true;
    sb_renewer_stop(node->renewer);
    sb_node_set_listening(node, false);
    sb_dispatcher_free(node->dispatcher);
    sb_signing_key_free(node->signing_key);
    sb_tree_stop_thread(node->routes.tree);
    sb_bus_free(node->bus);
    while (sb_loop_drain(node->control))
        continue;

    sb_server_free(node->server);
    sb_listeners_free(node->listeners);
    sb_sources_free(node->inputs.sources);
    sb_strings_free(&node->files.denied);
    sb_api_free(node->routes.api);
    sb_tree_free(node->routes.tree);
    sb_settings_applier_free(&node->applier);
    sb_tails_free(node->tails);
    sb_audit_writer_free(node->audit_writer);
    sb_status_publisher_free(node->status_publisher);
    sb_live_close(node->live);
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (node->tiers[tier])
            node->tiers[tier]->ops->close(node->tiers[tier]);
    sb_disk_close(node->disk);
    sb_leader_lease_end(node->leader_lease);
    sb_loop_drain(node->control);
    sb_renewer_free(node->renewer);
    sb_strings_free(&node->identity.join_token.authorities);
    sb_keyring_free(node->keyring);
    sb_local_release(node->local);

    int signals = event_get_fd(node->signals);
    event_free(node->signals);
    close(signals);
    sb_timer_free(node->disk_timer);
    sb_timer_free(node->delivery_timer);
    sb_timer_free(node->stop_timer);
    for (size_t i = 0; i < node->loop_count; i++) {
        sb_loop_drain(node->ingress[i]);
        sb_loop_free(node->ingress[i]);
    }
    sb_loop_free(node->control);
}

static void print_error(const char *text)
{
    char line[1024];

    sb_text_summary(line, sizeof line, sb_bytes_of(text));
    fprintf(stderr, "signalbox: %s\n", line);
}

/* True if the command should go on. Otherwise sets its exit status. */
static bool read_settings(const char *usage, int argc, char **argv, struct sb_settings *settings,
                          int *exit_status)
{
    struct sb_strings errors = {0};
    enum sb_settings_result result = sb_settings_read(argc, argv, settings, &errors);

    if (result == SB_SETTINGS_HELP) {
        printf("usage: signalbox %s\n\n", usage);
        sb_settings_help(stdout);
    }
    for (size_t i = 0; i < errors.count; i++)
        print_error(errors.items[i]);
    sb_strings_free(&errors);
    *exit_status = result == SB_SETTINGS_BAD_FLAGS  ? EXIT_USAGE
                   : result == SB_SETTINGS_BAD_FILE ? EXIT_FAILURE
                                                    : EXIT_SUCCESS;
    return result == SB_SETTINGS_OK;
}

int sb_node_serve(int argc, char **argv)
{
    struct sb_daemon node = {.argc = argc, .argv = argv};
    int exit_status = EXIT_SUCCESS;

    if (read_settings("serve [FLAGS]", argc, argv, &node.settings, &exit_status)) {
        sb_log_set_format(node.settings.log_format);
        sb_log_set_level(node.settings.live.log_level);
        sb_limits_enforce(&node.settings.live.limits);
        sb_process_prepare();
        SB_ASSERT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
        run(&node);
        if (node.failure.status != SB_OK) {
            if (node.settings.log_format == SB_LOG_JSON)
                sb_log(SB_ERROR, "%s", node.failure.text);
            else
                print_error(node.failure.text);
            exit_status = EXIT_FAILURE;
        }
        free_node(&node);
        curl_global_cleanup();
        if (node.restarts)
            sb_process_restart(argc, argv);
    }
    sb_settings_free(&node.settings);
    return exit_status;
}

int sb_node_check(int argc, char **argv)
{
    struct sb_settings settings;
    int exit_status = EXIT_SUCCESS;

    if (read_settings("check --config FILE", argc, argv, &settings, &exit_status)) {
        if (settings.config) {
            puts("the settings are valid");
        } else {
            print_error("check needs --config FILE");
            exit_status = EXIT_USAGE;
        }
    }
    sb_settings_free(&settings);
    return exit_status;
}
