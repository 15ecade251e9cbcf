#include "bus/admit/heartbeat.h"

#include "bus/context.h"
#include "bus/senders/monitor.h"
#include "routing/match/path.h"

void sb_bus_heartbeat(struct sb_bus *bus, const char *path, const char *host, const char *address)
{
    const struct sb_route *route = sb_directory_find(&bus->directory, sb_path_topic(path));
    int64_t now = sb_wall_time();

    if (route)
        sb_sender_monitor_hear(
            bus->sender_monitor,
            &(struct sb_sender_key){route->topic, route->topic, sb_bytes_of(host), address},
            &(struct sb_activity){now, now});
    sb_route_unref(route);
}
