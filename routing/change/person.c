#include "routing/change/person.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/access/token.h"
#include "routing/change/steps.h"

/* People may choose their names at the provider. This keeps them out of ACLs that list others. */
#define NAME_PREFIX "sso."

/* The mapping */

/* SB_ROLE_PLAIN if the entry is malformed. A group's name may have an '=' of its own. */
static enum sb_role read_entry(const char *entry, struct sb_bytes *group)
{
    const char *equals = strrchr(entry, '=');

    *group = (struct sb_bytes){entry, equals ? (size_t)(equals - entry) : 0};
    for (enum sb_role role = SB_ROLE_VIEWER; group->len && role <= SB_ROLE_ADMINISTRATOR; role++)
        if (strcmp(entry + group->len + 1, sb_role_names[role]) == 0)
            return role;
    return SB_ROLE_PLAIN;
}

enum sb_status sb_role_mapping_check_entry(const char *entry, struct sb_error *err)
{
    struct sb_bytes group;

    if (read_entry(entry, &group) == SB_ROLE_PLAIN || !sb_utf8_valid(group))
        return sb_fail(err, SB_INVALID,
                       "write GROUP=ROLE, where the role is viewer, operator or administrator");
    return SB_OK;
}

/* The highest role of the groups. Adds those that have a role to `mapped`, unless that is NULL. */
static enum sb_role role_of(struct sb_role_mapping mapping, const struct sb_strings *groups,
                            struct sb_strings *mapped)
{
    enum sb_role highest = SB_ROLE_PLAIN;

    for (size_t i = 0; i < mapping.entries->count; i++) {
        struct sb_bytes group;
        enum sb_role role = read_entry(mapping.entries->items[i], &group);

        for (size_t n = 0; n < groups->count; n++) {
            if (!sb_text_equals(group, groups->items[n]))
                continue;
            highest = SB_MAX(highest, role);
            if (mapped && !sb_strings_contain(mapped, groups->items[n]))
                sb_strings_add(mapped, groups->items[n]);
        }
    }
    return highest;
}

/* Principals */

static bool is_from(const struct sb_entity *principal, const char *issuer)
{
    return issuer && principal->principal.issuer &&
           strcmp(principal->principal.issuer, issuer) == 0;
}

/* Returns NULL if the person has no principal. Sets *people to how many have one. */
static const struct sb_entity *find(struct sb_change *change, const char *issuer,
                                    const char *subject, size_t *people)
{
    struct sb_entities all = sb_table_gather(change->table, SB_PRINCIPAL);
    const struct sb_entity *found = NULL;

    *people = 0;
    for (size_t i = 0; i < all.count; i++) {
        const char *known = all.items[i]->principal.subject;

        *people += sb_is_person(all.items[i]);
        if (is_from(all.items[i], issuer) && known && strcmp(known, subject) == 0)
            found = sb_change_look_up(change, SB_PRINCIPAL, all.items[i]->name);
    }
    sb_entities_free(&all);
    return found;
}

/* An ACL can list a name that no principal has, and would admit whoever chose that name. */
static bool is_taken(struct sb_change *change, const char *name)
{
    if (sb_change_look_up(change, SB_PRINCIPAL, name))
        return true;

    struct sb_entities topics = sb_table_listing(change->table, name);
    struct sb_entities services = sb_table_gather(change->table, SB_SERVICE);
    bool is_listed = topics.count > 0;

    for (size_t i = 0; i < services.count; i++)
        is_listed |= sb_strings_contain(&services.items[i]->service.callers, name);
    sb_entities_free(&topics);
    sb_entities_free(&services);
    return is_listed;
}

/* Different people can have the same name, or names that differ only in what is replaced here. */
static void choose_name(struct sb_change *change, const char *person, char name[SB_NAME_MAX + 1])
{
    char base[SB_NAME_MAX + 1 - sizeof "-4294967295"];

    snprintf(base, sizeof base, NAME_PREFIX "%s", person);
    for (char *at = base; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.' && *at != '-')
            *at = '_';
    snprintf(name, SB_NAME_MAX + 1, "%s", base);
    for (unsigned n = 2; is_taken(change, name); n++)
        snprintf(name, SB_NAME_MAX + 1, "%s-%u", base, n);
}

static struct sb_entity *add_principal(struct sb_change *change, const char *issuer,
                                       const struct sb_person *person)
{
    char name[SB_NAME_MAX + 1];

    choose_name(change, person->name, name);

    struct sb_entity *entity = sb_change_add(
        change, sb_entity_new(SB_PRINCIPAL, sb_change_new_id(change, SB_PRINCIPAL), name));
    entity->principal.issuer = sb_strdup(issuer);
    entity->principal.subject = sb_strdup(person->subject);
    return entity;
}

static void set_role(struct sb_change *change, struct sb_entity *entity, enum sb_role role)
{
    enum sb_role old = entity->principal.role;

    entity->principal.role = role;
    if (role == SB_ROLE_PLAIN)
        entity->principal.tokens.count = 0;
    if (role != old)
        sb_change_pass_on_role(change, entity, old);
}

void sb_change_review_people(struct sb_change *change, struct sb_role_mapping mapping)
{
    struct sb_entities all = sb_table_gather(change->table, SB_PRINCIPAL);

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_entity *old = all.items[i];
        enum sb_role role = is_from(old, mapping.issuer)
                                ? role_of(mapping, &old->principal.groups, NULL)
                                : SB_ROLE_PLAIN;

        if (sb_is_person(old) && role != old->principal.role)
            set_role(change, sb_change_add(change, sb_entity_copy(old)), role);
    }
    sb_entities_free(&all);
}

/* Sessions */

static void remove_token(struct sb_tokens *tokens, size_t at)
{
    memmove(tokens->items + at, tokens->items + at + 1,
            (--tokens->count - at) * sizeof *tokens->items);
}

enum sb_status sb_change_start_session(struct sb_change *change, struct sb_role_mapping mapping,
                                       const struct sb_person *person, int64_t seconds, char *token,
                                       struct sb_error *err)
{
    size_t people = 0;
    const struct sb_entity *old = find(change, mapping.issuer, person->subject, &people);
    bool has_role = role_of(mapping, &person->groups, NULL) != SB_ROLE_PLAIN;

    token[0] = '\0';
    if (!has_role && (!old || old->principal.role == SB_ROLE_PLAIN))
        return SB_OK;
    if (!old && people >= SB_PEOPLE_MAX)
        return sb_fail(err, SB_CONFLICT,
                       "%d people have signed on already; an administrator must delete the "
                       "principals of those who have left",
                       SB_PEOPLE_MAX);

    struct sb_entity *entity = old ? sb_change_add(change, sb_entity_copy(old))
                                   : add_principal(change, mapping.issuer, person);
    struct sb_principal *principal = &entity->principal;

    change->subject = entity;
    free(principal->person);
    principal->person = sb_strdup(person->name);
    sb_strings_free(&principal->groups);
    set_role(change, entity, role_of(mapping, &person->groups, &principal->groups));
    if (!has_role)
        return SB_OK;
    if (principal->tokens.count == SB_TOKENS_MAX)
        remove_token(&principal->tokens, 0);
    return sb_change_issue_token(
        change, entity, (struct sb_token_validity){.lifetime = &seconds, .overlap = &seconds},
        token, err);
}

enum sb_status sb_change_end_session(struct sb_change *change, const char *token,
                                     struct sb_error *err)
{
    const struct sb_entity *old = sb_change_look_up(change, SB_PRINCIPAL, change->caller->name);
    const struct sb_token *session = old && sb_is_person(old) ? sb_token_find(old, token) : NULL;

    if (!session)
        return sb_fail(err, SB_INVALID, "that token does not come from single sign-on");

    struct sb_entity *entity = sb_change_add(change, sb_entity_copy(old));
    remove_token(&entity->principal.tokens, (size_t)(session - old->principal.tokens.items));
    change->subject = entity;
    return SB_OK;
}

size_t sb_count_sessions(struct sb_table *table, int64_t now)
{
    struct sb_entities all = sb_table_gather(table, SB_PRINCIPAL);
    size_t count = 0;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_tokens *tokens = &all.items[i]->principal.tokens;

        for (size_t n = 0; sb_is_person(all.items[i]) && n < tokens->count; n++)
            count += !sb_token_has_expired(&tokens->items[n], now);
    }
    sb_entities_free(&all);
    return count;
}
