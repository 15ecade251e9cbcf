/* person.h - the principals of people who sign in through an OpenID Connect provider.
 *
 * The root makes a principal for each person at the first sign-on. A session is one of that
 * principal's tokens, so it expires, travels the tree and survives a restart as any token does.
 * The principal's role follows from the person's groups alone. These changes need no caller.
 */
#ifndef SB_ROUTING_CHANGE_PERSON_H
#define SB_ROUTING_CHANGE_PERSON_H

#include "routing/change/change.h"

enum { SB_PEOPLE_MAX = 10000 };

/* Who may sign on, and as what. All is borrowed. */
struct sb_role_mapping {
    const char *issuer;               /* NULL if nobody may. */
    const struct sb_strings *entries; /* Each is GROUP=ROLE. */
};

enum sb_status sb_role_mapping_check_entry(const char *entry, struct sb_error *err);

/* What the provider says of a person. */
struct sb_person {
    char subject[256]; /* It never changes, and nobody else at the provider ever has it. */
    char name[256];
    struct sb_strings groups;
};

/* Starts a session, and writes its token. If no group has a role, it leaves the token empty and
 * ends the person's other sessions. The subject of the change is the principal, if there is one. */
enum sb_status sb_change_start_session(struct sb_change *change, struct sb_role_mapping mapping,
                                       const struct sb_person *person, int64_t seconds, char *token,
                                       struct sb_error *err);

/* Ends the caller's session that has this token. */
enum sb_status sb_change_end_session(struct sb_change *change, const char *token,
                                     struct sb_error *err);

/* Gives each person the role that the mapping now gives to the groups of their last sign-on, and
 * ends the sessions of those who get none. */
void sb_change_review_people(struct sb_change *change, struct sb_role_mapping mapping);

/* Those that have not expired. */
size_t sb_count_sessions(struct sb_table *table, int64_t now);

#endif
