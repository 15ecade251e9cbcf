/* yaml_folder.h - finds the YAML files of a folder that is to be applied. */
#ifndef SB_CLI_COMMANDS_YAML_FOLDER_H
#define SB_CLI_COMMANDS_YAML_FOLDER_H

#include "base/error.h"
#include "base/string_list.h"

/* Adds the name, from the folder, of each *.yaml and *.yml in it or below it, in byte order. Skips
 * whatever starts with a dot, and follows links. Fails if there is none, or anything is unreadable,
 * since pruning would then delete what a missing file lists. */
enum sb_status sb_yaml_folder_list(const char *folder, struct sb_strings *out,
                                   struct sb_error *err);

#endif
