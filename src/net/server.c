/* server.c - listens, and deals the connections out among the loops. */
#include "net/server.h"

#include <event2/event.h>
#include <event2/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "net/listener.h"
#include "net/reception.h"

/* A listening socket. It is served on the first loop. */
struct door {
    struct sb_server *server;
    int fd;
    char bound[SB_ADDRESS_TEXT];
    struct evconnlistener *listener;
    struct sb_link link;
};

struct sb_server {
    struct sb_server_setup setup;
    char url[sizeof "https://" + SB_ADDRESS_TEXT];
    struct sb_list doors;      /* That are being served. */
    struct sb_map other_doors; /* By address. It belongs to whoever sets them. */
    struct sb_timer *listen_again;
    struct sb_desk *desks; /* One for each loop. */
    size_t next_desk;
    struct sb_reception reception;
};

struct arrival {
    struct sb_desk *desk;
    int fd;
    char peer[INET6_ADDRSTRLEN];
};

static void add_connection(void *arg)
{
    struct arrival *arrival = arg;

    sb_visit_begin(arrival->desk, arrival->fd, arrival->peer);
    free(arrival);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int len, void *arg)
{
    struct sb_server *server = arg;
    struct arrival *arrival = SB_NEW(struct arrival);

    arrival->desk = &server->desks[server->next_desk++ % server->setup.loop_count];
    arrival->fd = fd;
    sb_address_format(address, arrival->peer);
    sb_loop_call(arrival->desk->loop, add_connection, arrival);
}

/* Most likely out of descriptors. The connection stays queued, and trying at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *arg)
{
    const struct sb_server *server = arg;

    sb_log(SB_WARNING, "cannot accept a connection: %m");
    evconnlistener_disable(listener);
    sb_timer_set(server->listen_again, SB_SECOND);
}

static void listen_again(void *arg)
{
    const struct sb_server *server = arg;

    SB_LIST_EACH (link, &server->doors)
        evconnlistener_enable(SB_OWNER(link, struct door, link)->listener);
}

static struct door *new_door(struct sb_server *server, int fd, const char bound[SB_ADDRESS_TEXT])
{
    struct door *door = SB_NEW(struct door);

    *door = (struct door){.server = server, .fd = fd};
    memcpy(door->bound, bound, sizeof door->bound);
    return door;
}

static void open_door(void *arg)
{
    struct door *door = arg;
    struct sb_server *server = door->server;

    door->listener = evconnlistener_new(sb_loop_base(server->setup.loops[0]), on_accept, server,
                                        LEV_OPT_CLOSE_ON_EXEC, 0, door->fd);
    SB_ASSERT(door->listener);
    evconnlistener_set_error_cb(door->listener, on_accept_error);
    sb_list_append(&server->doors, &door->link);
}

static void close_door(void *arg)
{
    struct door *door = arg;

    if (door->listener)
        evconnlistener_free(door->listener);
    close(door->fd);
    sb_list_remove(&door->link);
    free(door);
}

static void close_doors(struct sb_server *server)
{
    SB_LIST_EACH (link, &server->doors)
        close_door(SB_OWNER(link, struct door, link));
}

enum sb_status sb_server_check_plaintext(const char *address, struct sb_error *err)
{
    if (sb_listen_is_loopback(address))
        return SB_OK;
    return sb_fail(err, SB_INVALID,
                   "%s is beyond loopback, so tokens and events would travel in the clear; give "
                   "the node tls-cert and tls-key (see \"signalbox cert\"), or allow-plaintext",
                   address);
}

static enum sb_status listen_on(const struct sb_server_setup *setup, const char *address, int *fd,
                                char bound[SB_ADDRESS_TEXT], struct sb_error *err)
{
    if (!setup->https && !setup->allow_plaintext)
        SB_TRY(sb_server_check_plaintext(address, err));
    return sb_listen(address, fd, bound, err);
}

enum sb_status sb_server_also_listen(struct sb_server *server, char *const *addresses, size_t count,
                                     struct sb_error *err)
{
    struct sb_map doors = {0};
    enum sb_status status = SB_OK;
    char bound[SB_ADDRESS_TEXT];

    for (size_t i = 0; i < count && status == SB_OK; i++) {
        size_t size = strlen(addresses[i]) + 1;
        int fd = -1;

        if (sb_map_get(&server->other_doors, addresses[i], size) ||
            sb_map_get(&doors, addresses[i], size))
            continue;
        status = listen_on(&server->setup, addresses[i], &fd, bound, err);
        if (status == SB_OK)
            sb_map_put(&doors, addresses[i], size, new_door(server, fd, bound));
    }
    SB_MAP_EACH (entry, &doors) {
        if (status == SB_OK)
            sb_loop_call(server->setup.loops[0], open_door, sb_map_value(entry));
        else
            close_door(sb_map_value(entry));
    }
    if (status != SB_OK) {
        sb_map_free(&doors);
        return status;
    }

    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(addresses[i]) + 1;
        struct door *kept = sb_map_remove(&server->other_doors, addresses[i], size);

        if (kept)
            sb_map_put(&doors, addresses[i], size, kept);
    }
    SB_MAP_EACH (entry, &server->other_doors)
        sb_loop_call(server->setup.loops[0], close_door, sb_map_value(entry));
    sb_map_free(&server->other_doors);
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(addresses[i]) + 1;

        sb_map_put(&server->other_doors, addresses[i], size,
                   sb_map_get(&doors, addresses[i], size));
    }
    sb_map_free(&doors);
    return SB_OK;
}

enum sb_status sb_server_open(const struct sb_server_setup *setup, struct sb_server **out,
                              struct sb_error *err)
{
    char bound[SB_ADDRESS_TEXT];
    int fd = -1;

    *out = NULL;
    SB_TRY(listen_on(setup, setup->listen, &fd, bound, err));

    struct sb_server *server = SB_NEW(struct sb_server);
    server->setup = *setup;
    server->reception.setup = &server->setup;
    server->reception.census = sb_census_new();
    server->reception.most_headers = sb_limit(SB_LIMIT_HEADERS);
    atomic_init(&server->reception.holds, 1);
    snprintf(server->url, sizeof server->url, "%s://%s", setup->https ? "https" : "http", bound);
    server->desks = sb_calloc(setup->loop_count, sizeof *server->desks);
    for (size_t i = 0; i < setup->loop_count; i++) {
        server->desks[i].reception = &server->reception;
        server->desks[i].loop = setup->loops[i];
        sb_watch_open(&server->desks[i]);
    }

    server->listen_again = sb_timer_new(setup->loops[0], listen_again, server);
    open_door(new_door(server, fd, bound));
    *out = server;
    return SB_OK;
}

const char *sb_server_url(const struct sb_server *server)
{
    return server->url;
}

void sb_server_addresses(const struct sb_server *server, struct sb_strings *out)
{
    sb_strings_add(out, strstr(server->url, "//") + strlen("//"));
    SB_MAP_EACH (entry, &server->other_doors)
        sb_strings_add(out, ((const struct door *)sb_map_value(entry))->bound);
}

static void stop_listening(void *arg)
{
    struct sb_server *server = arg;

    close_doors(server);
    sb_reception_release(&server->reception);
}

void sb_server_drain(struct sb_server *server, struct sb_done done)
{
    server->reception.when_drained = done;
    server->reception.draining = true;
    sb_loop_call(server->setup.loops[0], stop_listening, server);
}

void sb_server_free(struct sb_server *server)
{
    if (!server)
        return;
    sb_loop_drain(server->setup.loops[0]);
    close_doors(server);
    sb_map_free(&server->other_doors);
    sb_timer_free(server->listen_again);
    for (size_t i = 0; i < server->setup.loop_count; i++) {
        sb_loop_drain(server->desks[i].loop);
        sb_watch_close(&server->desks[i]);
    }
    sb_census_free(server->reception.census);
    free(server->desks);
    free(server);
}
