/* node.h - the commands that run a node and check its settings. */
#ifndef SB_NODE_NODE_H
#define SB_NODE_NODE_H

/* `signalbox serve` and `signalbox check`. argv holds what follows the command's name. They
 * print their own errors and help, and return the exit status. */
int sb_node_serve(int argc, char **argv);
int sb_node_check(int argc, char **argv);

#endif
