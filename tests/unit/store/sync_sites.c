#include "sync_sites.h"

#include "store/journal/segment.h"

enum { SITES_MAX = 32, FIRST_SITE = __COUNTER__ + 1 };

int sync_site_ignored = -1;

static const char *names[SITES_MAX];
static int current = -1;

static void enter(int site, const char *name)
{
    SB_ASSERT(site < SITES_MAX);
    names[current = site] = name;
}

static enum sb_status leave(enum sb_status status)
{
    current = -1;
    return status;
}

#define QUOTED(line) #line
#define SITE(line, call) (enter(__COUNTER__ - FIRST_SITE, __FILE__ ":" QUOTED(line)), leave(call))
#define sb_frame_file_sync(file, err) SITE(__LINE__, sb_frame_file_sync(file, err))
#define sb_disk_sync_folder(disk, err) SITE(__LINE__, sb_disk_sync_folder(disk, err))

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "store/journal/journal.c"
#include "store/journal/recover.c"
#include "store/journal/segment.c"
/* NOLINTEND(bugprone-suspicious-include) */

const int sync_site_count = __COUNTER__ - FIRST_SITE;

const char *sync_site_name(int site)
{
    return names[site];
}

bool sync_site_is_ignored(void)
{
    if (current < 0)
        sb_panic(__FILE__, __LINE__, "a sync came from a place that is not known here");
    return current == sync_site_ignored;
}
