/* entity.h - the entities that the routing table holds: topics, subscriptions, principals,
 * services, nodes, sources, groups and join tokens.
 *
 * An entity has a name, an id that is never reused, and an update stamp. Its maker fills it in;
 * once it is shared it never changes, and any thread may hold a reference. An update is a new
 * entity with the same id, and a deletion is one marked as a tombstone.
 *
 * Each member of a kind's struct has a row in entity_fields.c, by which it is copied, freed,
 * stored, shown and changed.
 */
#ifndef SB_ROUTING_MODEL_ENTITY_H
#define SB_ROUTING_MODEL_ENTITY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/limits.h"
#include "base/random.h"
#include "base/string_list.h"
#include "content/xml/xsd.h"
#include "routing/match/expression.h"
#include "routing/match/filter.h"
#include "routing/model/service.h"
#include "routing/model/source.h"
#include "routing/transform/rules.h"

enum sb_kind {
    SB_TOPIC,
    SB_SUBSCRIPTION,
    SB_PRINCIPAL,
    SB_SERVICE,
    SB_NODE,
    SB_SOURCE,
    SB_GROUP,
    SB_JOIN_TOKEN,
    SB_UNKNOWN_KIND /* Any that only a newer version knows. */
};
enum { SB_KINDS = SB_UNKNOWN_KIND };

enum sb_on_full { SB_BLOCK, SB_SKIP };
enum sb_role {
    SB_ROLE_PLAIN,
    SB_ROLE_VIEWER,
    SB_ROLE_OPERATOR,
    SB_ROLE_ADMINISTRATOR, /* Of the tree. */
    SB_ROLE_LOCAL          /* A child's own administrator, whom no other node knows. */
};

/* The principal that governs the tree. */
#define SB_ADMIN "admin"

/* The names that users type, indexed by value, with NULL at the end. See sb_text_choose. */
extern const char *const sb_kind_names[];
extern const char *const sb_on_full_names[];
extern const char *sb_format_names[]; /* Filled in when the program starts. See outputs.h. */
extern const char *const sb_role_names[];
extern const char *const sb_given_role_names[]; /* All but SB_ROLE_LOCAL. */

/* Issued by the root. The counter rises with each change; the epoch changes with the root. */
struct sb_stamp {
    uint64_t epoch, counter;
};

enum { SB_TOKENS_MAX = 4 };

struct sb_token {
    char hash[2 * SB_HASH_SIZE + 1]; /* SHA-256, in hex. */
    int64_t expires;                 /* Wall time; 0 for never. */
};

/* Latest last. Zeroed is empty. */
struct sb_tokens {
    struct sb_token items[SB_TOKENS_MAX];
    size_t count;
    uint64_t lifetime; /* Of each new one, in seconds; 0 for ever. */
};

/* A token that was ended before its time. See routing/access/revocation.h. */
struct sb_revocation {
    uint64_t token; /* The start of its hash. */
    int64_t until;  /* When its overlap ends, in wall time; 0 if it has none. */
    bool returned;  /* The root has been restored, and honours it again. */
};

/* Latest last. Zeroed is empty. */
struct sb_revocations {
    struct sb_revocation *items;
    size_t count;
};

struct sb_topic {
    enum sb_tier_kind tier;                    /* SB_TIER_AUTO: by priority. */
    struct sb_strings publishers, subscribers; /* ACLs. */
    uint64_t retention;                        /* Seconds. */
    uint64_t quota;                            /* Of both stored tiers; or SB_QUOTA_NONE. */

    /* They may not publish here, and yet their events may be on their way: from when they could, or
     * through a rule of another topic. Latest last. */
    struct sb_strings former_publishers;

    uint64_t silent_after; /* Seconds until a sender counts as silent; or 0 for never. */
    uint64_t weight;       /* Against other topics, when bandwidth is short. */
    struct sb_rules rules;
    char *hash_key;           /* For its masks; or NULL. A partial copy has none. */
    const struct sb_xsd *xsd; /* That its events must satisfy; or NULL. */
    struct sb_strings holds;  /* While it has one, nothing leaves the persistent tier. */
};

/* As a home: whichever node accepted the event. */
#define SB_ORIGIN "origin"

/* What was last commanded for all the members that deliver a subscription. */
struct sb_group_controls {
    bool paused;
    uint64_t rate; /* Events an hour; 0 for no limit. */
};

/* Its expression, filter, tier and home are fixed. Changing one makes a successor, which has the
 * name and takes the events accepted from then on, while the predecessor drains. */
struct sb_subscription {
    struct sb_expression *expression;
    const struct sb_filter *filter; /* Or NULL. */
    uint64_t owner; /* A principal's id. Its name and role are here for nodes that lack it. */
    char owner_name[SB_NAME_MAX + 1];
    enum sb_role owner_role;
    uint64_t family;       /* The id of the first in its line. */
    uint64_t since, until; /* It takes events stamped with these counters. `until` may be 0. */
    int64_t created;       /* When its line began, by the root's clock; 0 if that is unknown. */
    bool superseded;       /* The bus's own note on an orphan: the root has a namesake. */
    bool suspended; /* Its owner's tokens were revoked. It keeps its events, and sends none. */
    bool tail_subscription; /* It delivers nothing, and only draws events to a tail at its home. */
    char home[SB_NAME_MAX + 1]; /* The node that delivers it, or "group:NAME". */
    struct sb_strings members;  /* If its home is a group: the nodes that may deliver it. */
    uint64_t assignment_key;    /* If its home is a group; or 0. See event/assignment.h. */
    struct sb_group_controls group_controls;
    enum sb_tier_kind tier; /* SB_TIER_AUTO: each event's own. */
    enum sb_on_full on_full;
    char *url; /* NULL in a tail subscription, and in a partial copy, which also lacks headers and
                  options. */
    const struct sb_options *options; /* NULL if it has none. */
    unsigned format;                  /* An index into sb_format_names. */
    uint32_t batch;                   /* The most events in a POST. */
    struct sb_strings headers;        /* "Name: value". The values are secrets. */
    bool soap12;                      /* The format soap uses version 1.2. */
    bool unwrapped;                   /* The format soap sends each payload as a Body of its own. */
    bool leased;                      /* It ends with its lease, which its home keeps. */
    char *reference; /* SOAP headers that the receiver wants back, as XML; or NULL. Secret. */
};

struct sb_principal {
    enum sb_role role;
    struct sb_tokens tokens;        /* A partial copy has none. */
    struct sb_strings certificates; /* That it may sign in with. See routing/access/assertion.h. */

    /* Only if it stands for a person who signs on. See routing/change/person.h. */
    char *person;             /* Their name at the provider. */
    char *issuer, *subject;   /* The provider, and its lasting id for them. */
    struct sb_strings groups; /* Those of theirs that had a role at their last sign-on. */
};

struct sb_source {
    char *path; /* Its events go beneath it. */
    char home[SB_NAME_MAX + 1], publisher[SB_NAME_MAX + 1];
    enum sb_priority priority;
    struct sb_producer producer; /* A partial copy has none, */
    struct sb_tokens tokens;     /* and no tokens. They are of the secret in its own URL. */
};

enum { SB_FORMER_NODES_MAX = 1000 };

/* What people are shown for the root, where its name is not known. */
#define SB_NAMELESS_ROOT "(root)"

/* Under which parent a node is attached now. See routing/tree/attachment.h. */
struct sb_attachment {
    char parent[SB_NAME_MAX + 1]; /* Empty for the root. */
    uint64_t serial;              /* 0 if the node has never had another parent than its first. */
    bool is_local;                /* It was not in the copy that this node's parent sent. */
};

/* Every node but the root has one. */
struct sb_child_node {
    char parent[SB_NAME_MAX + 1];    /* Empty for the root. */
    char fallback[SB_NAME_MAX + 1];  /* Empty for none. The root goes by its name here. */
    uint64_t failback_after;         /* Seconds for which the parent must be steady. */
    bool moved;                      /* So the node's own setting may name a former parent. */
    char *parent_url, *fallback_url; /* Or NULL. The first is set only after a move. */
    struct sb_attachment attachment; /* Describes this copy, and has no row. */
    bool trusted;                    /* Principals who have a role may sign in there. */
    uint64_t id_salt;                /* Stored as "seal". See routing/access/id_check.h. */
    struct sb_tokens tokens;
    struct sb_strings settings; /* "name=value". */
    struct sb_strings labels;   /* "key=value". */
    char refusal[256];          /* Why the last settings were rolled back; or empty. */

    struct sb_strings groups;         /* Names. An earlier group's value wins. See group.h. */
    struct sb_strings inherited;      /* The groups' settings, which its own override. */
    struct sb_strings inherited_from; /* "name=group", for those and for an inherited fallback. */

    /* Only for a node that has joined with a join token. See routing/change/join.h. */
    char joined_with[SB_NAME_MAX + 1];
    char key[2 * SB_HASH_SIZE + 1];    /* The hash of its public key; empty once that is revoked. */
    struct sb_strings hosts;           /* From the join token. */
    struct sb_strings certified_hosts; /* Those of its latest certificate. */

    /* Deleted or moved from its subtree. Their events may still be on their way. Latest last. */
    struct sb_strings former_nodes;
};

struct sb_group {
    struct sb_strings settings;     /* "name=value". */
    char fallback[SB_NAME_MAX + 1]; /* Empty for none. */
};

/* Only the root holds one. */
struct sb_join_token {
    struct sb_tokens tokens;      /* It has one. */
    char parent[SB_NAME_MAX + 1]; /* Empty for any. The root goes by its name here. */
    struct sb_strings groups;
    uint64_t uses, used;     /* With `uses` 0, there is no limit. */
    uint64_t lifetime;       /* Of each site's token and certificate, in seconds. */
    struct sb_strings hosts; /* Patterns for those in a site's certificate; none for any. */
    char *authority;         /* See SB_OWN_AUTHORITY. */
};

/* Which nodes must understand a part of an entity: all that use the entity, or only its home. The
 * home of a service is the node that relays it. */
enum sb_scope { SB_EVERYWHERE, SB_AT_HOME };
enum { SB_SCOPES = 2 };

/* An entity as a newer version wrote it. It is stored and passed on in this form. */
struct sb_received {
    char *body;
    char kind[SB_NAME_MAX + 1];
    char home[SB_NAME_MAX + 1];            /* Of an unknown kind. May be empty. */
    struct sb_strings required[SB_SCOPES]; /* Capabilities. See capability.h. */
    char *unsupported[SB_SCOPES];          /* Why this version cannot honour it; or NULL. */
};

void sb_received_free(struct sb_received *received); /* Accepts NULL. */

/* Both ends are in it. Zeroed is empty. */
struct sb_id_range {
    uint64_t first, last;
};

/* Why a subscription does not get a topic. They are sent, so the values are fixed. */
enum sb_topic_problem {
    SB_NO_TOPIC_PROBLEM,
    SB_TOPIC_MISSING,
    SB_HOME_DENIED,
    SB_OWNER_DENIED,
    SB_TOPIC_PROBLEMS
};

struct sb_entity {
    atomic_uint refs;
    enum sb_kind kind;
    uint64_t id;
    struct sb_stamp stamp;
    uint64_t revision; /* Random. Tells apart two changes that a restored root stamped alike. */
    bool deleted;      /* A tombstone has nothing that is particular to its kind. */
    bool partial;      /* This copy lacks the secrets, which this node has no use for. */
    bool orphan;       /* The root does not know it. */
    enum sb_topic_problem topic_problem; /* At a child. See routing/tree/topic_problem.h. */
    char name[SB_NAME_MAX + 1];
    struct sb_received *received;  /* NULL if the other members hold all of it. */
    struct sb_revocations revoked; /* A tombstone has them too. */
    struct sb_id_range collected;  /* Of a range tombstone. See routing/tree/tombstones.h. */
    union {
        struct sb_topic topic;
        struct sb_subscription subscription;
        struct sb_principal principal;
        struct sb_service service;
        struct sb_child_node node;
        struct sb_source source;
        struct sb_group group;
        struct sb_join_token join_token;
    };
};

/* These return an unshared entity with one reference. A new one has its kind's defaults. */
struct sb_entity *sb_entity_new(enum sb_kind kind, uint64_t id, const char *name);
struct sb_entity *sb_entity_copy(const struct sb_entity *entity);
struct sb_entity *sb_entity_tombstone(const struct sb_entity *entity);

struct sb_rules sb_rules_copy(const struct sb_rules *rules);
void sb_rules_free(struct sb_rules *rules);

/* Also of a kind that this version does not know. */
const char *sb_entity_kind_name(const struct sb_entity *entity);

/* Empty for a tombstone, and for a kind that has none. */
const struct sb_tokens *sb_tokens_of(const struct sb_entity *holder);

static inline bool sb_is_person(const struct sb_entity *entity)
{
    return entity->kind == SB_PRINCIPAL && entity->principal.person;
}

/* The parent that a node is attached to now. Empty for the root. */
static inline const char *sb_node_attached_to(const struct sb_entity *node)
{
    return node->node.attachment.serial ? node->node.attachment.parent : node->node.parent;
}

/* Renames a subscription whose successor takes the name, at the change with this counter. */
void sb_predecessor_rename(struct sb_entity *predecessor, uint64_t counter);

/* Whether a subscription is a predecessor that had this name, as far as its own name shows. */
bool sb_predecessor_had_name(const struct sb_entity *subscription, const char *name);

/* Whether an entity has the better right to its name than another that holds it. */
static inline bool sb_entity_displaces(const struct sb_entity *entity,
                                       const struct sb_entity *holder)
{
    return !entity->orphan || holder->orphan;
}

/* About how many bytes of text it has, in the fields that can be long. */
size_t sb_entity_text_size(const struct sb_entity *entity);

/* SB_CONFLICT if the topic is under a hold. `fate` ends the sentence "it cannot be". */
enum sb_status sb_topic_need_no_hold(const struct sb_entity *topic, const char *fate,
                                     struct sb_error *err);

const struct sb_entity *sb_entity_ref(const struct sb_entity *entity);
void sb_entity_unref(const struct sb_entity *entity); /* Accepts NULL. */

#endif
