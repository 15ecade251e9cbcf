/* list.h - a doubly linked list whose links live inside its items.
 *
 * Zeroed lists and links are ready. A link knows its list, so removing one that is on no list is
 * harmless. SB_OWNER gets from a link to its item.
 */
#ifndef SB_BASE_LIST_H
#define SB_BASE_LIST_H

#include <stddef.h>

struct sb_list_node {
    struct sb_list_node *prev, *next;
    struct sb_list *list; /* NULL while on none. */
};

struct sb_list {
    struct sb_list_node *first, *last;
    size_t count;
};

/* Moves link to the end of list, from wherever it was. */
void sb_list_append(struct sb_list *list, struct sb_list_node *link);
void sb_list_remove(struct sb_list_node *link);

/* Removes and returns the first link, or NULL. */
struct sb_list_node *sb_list_pop(struct sb_list *list);

/* Visits each link. The body may remove the link that it is given, and no other. */
#define SB_LIST_EACH(link, list)                                                                   \
    for (struct sb_list_node *link = (list)->first, *link##_after = NULL;                          \
         link && (link##_after = link->next, 1); link = link##_after)

#endif
