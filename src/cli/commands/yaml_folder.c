#include "cli/commands/yaml_folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>

#include "api/config/reader.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_yaml(const char *name)
{
    return fnmatch("*.yaml", name, 0) == 0 || fnmatch("*.yml", name, 0) == 0;
}

static enum sb_status add_entry(FTS *walk, FTSENT *entry, const char *folder,
                                struct sb_strings *out, struct sb_error *err)
{
    const char *below = entry->fts_path + strlen(folder);

    if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
        return SB_OK;
    }
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return sb_fail(err, SB_IO, "cannot read %s: %s", entry->fts_path,
                       strerror(entry->fts_errno));
    if (entry->fts_info == FTS_SLNONE)
        return sb_fail(err, SB_NOT_FOUND, "%s is a link to nothing", entry->fts_path);
    if (entry->fts_info != FTS_F || !is_yaml(entry->fts_name))
        return SB_OK;
    if (out->count == SB_CONFIG_PARTS_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a folder may have %d YAML files", SB_CONFIG_PARTS_MAX);
    sb_strings_add(out, below + strspn(below, "/"));
    return SB_OK;
}

enum sb_status sb_yaml_folder_list(const char *folder, struct sb_strings *out, struct sb_error *err)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, by_name);
    enum sb_status status = SB_OK;

    if (!walk)
        return sb_fail(err, SB_IO, "cannot read %s: %s", folder, strerror(errno));
    for (FTSENT *entry; status == SB_OK && (entry = fts_read(walk));)
        status = add_entry(walk, entry, folder, out, err);
    fts_close(walk);
    if (status == SB_OK && out->count == 0)
        return sb_fail(err, SB_NOT_FOUND, "%s has no file that ends in .yaml or .yml", folder);
    return status;
}
