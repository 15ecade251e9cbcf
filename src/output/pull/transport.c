/* transport.c - the descriptor for the URL "pull". The node sends nothing to such a subscription:
 * its subscriber fetches the events, through the endpoint in this folder. */
#include "output/transport.h"

#include "output/format/format.h"

/* A pull point's URL has its id too, but only the node makes those. */
static enum sb_status check_url(const char *url, struct sb_error *err)
{
    if (strcmp(url, SB_PULL) != 0)
        return sb_fail(err, SB_INVALID,
                       "the URL of a pulled subscription is \"" SB_PULL "\", with no more");
    return SB_OK;
}

static enum sb_status check(const struct sb_subscription *to, struct sb_error *err)
{
    if (!sb_format_of(to)->can_be_pulled)
        return sb_fail_field(err, "Format", SB_INVALID, "the format %s cannot be pulled",
                             sb_format_names[to->format]);
    return SB_OK;
}

const struct sb_transport sb_pull_transport = {
    .info = {.name = "pull",
             .title = "pulled subscriptions",
             .schemes = (const char *const[]){SB_PULL, NULL},
             .url_help = SB_PULL,
             .takes_headers = true,
             .is_pulled = true,
             .check_url = check_url,
             .check = check},
};
