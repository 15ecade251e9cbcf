#include "base/list.h"

void sb_list_append(struct sb_list *list, struct sb_list_node *link)
{
    sb_list_remove(link);
    *link = (struct sb_list_node){.prev = list->last, .list = list};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

void sb_list_remove(struct sb_list_node *link)
{
    struct sb_list *list = link->list;

    if (!list)
        return;
    *(link->prev ? &link->prev->next : &list->first) = link->next;
    *(link->next ? &link->next->prev : &list->last) = link->prev;
    list->count--;
    *link = (struct sb_list_node){0};
}

struct sb_list_node *sb_list_pop(struct sb_list *list)
{
    struct sb_list_node *link = list->first;

    if (link)
        sb_list_remove(link);
    return link;
}
