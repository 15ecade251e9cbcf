/* serve.c - signalbox serve and check. The node reads their flags, which are its settings. */
#include "cli/framework/command.h"
#include "node/node.h"

const struct sb_command sb_serve_commands[] = {
    {"serve", NULL, "", "run a node", .run_with_settings = sb_node_serve},
    {"check", NULL, "", "check a node's settings", .run_with_settings = sb_node_check},
    {0}};
