/* command.h - the commands and flags, declared once. Parsing, usage errors and help follow. */
#ifndef SB_CLI_FRAMEWORK_COMMAND_H
#define SB_CLI_FRAMEWORK_COMMAND_H

#include "base/buf.h"
#include "routing/model/entity.h"

enum { SB_EXIT_DONE, SB_EXIT_FAILED, SB_EXIT_USAGE };

/* In the order that help shows them. */
enum sb_flag_id {
    SB_FLAG_NAME,
    SB_FLAG_EXPRESSION,
    SB_FLAG_WHERE,
    SB_FLAG_XPATH,
    SB_FLAG_FORMAT,
    SB_FLAG_TIER,
    SB_FLAG_HOME,
    SB_FLAG_PUBLISHERS,
    SB_FLAG_SUBSCRIBERS,
    SB_FLAG_RETENTION,
    SB_FLAG_QUOTA,
    SB_FLAG_WEIGHT,
    SB_FLAG_SCHEMA,
    SB_FLAG_BATCH,
    SB_FLAG_ON_FULL,
    SB_FLAG_HEADER,
    SB_FLAG_HEADER_FILE,
    SB_FLAG_MAX_AGE,
    SB_FLAG_CONCURRENCY,
    SB_FLAG_MIX_TOPICS,
    SB_FLAG_TIMEOUT,
    SB_FLAG_CONNECT_TIMEOUT,
    SB_FLAG_COMPRESSION,
    SB_FLAG_PROXY,
    SB_FLAG_CA_FILE,
    SB_FLAG_CERT_FILE,
    SB_FLAG_KEY_FILE,
    SB_FLAG_SECRET_FILE,
    SB_FLAG_TEMPLATE_FILE,
    SB_FLAG_INDEX,
    SB_FLAG_SOURCETYPE,
    SB_FLAG_SOURCE,
    SB_FLAG_HOST,
    SB_FLAG_TIME,
    SB_FLAG_FRAMING,
    SB_FLAG_MAX_SIZE,
    SB_FLAG_ROTATE_SIZE,
    SB_FLAG_ROTATE_AGE,
    SB_FLAG_PRIORITY,
    SB_FLAG_KEEP,
    SB_FLAG_BEFORE,
    SB_FLAG_SINCE,
    SB_FLAG_TYPE,
    SB_FLAG_FOLLOW,
    SB_FLAG_STATE_FILE,
    SB_FLAG_FROM_END,
    SB_FLAG_RETRY_FOR,
    SB_FLAG_ACTION,
    SB_FLAG_CALLERS,
    SB_FLAG_PATH,
    SB_FLAG_PUBLISHER,
    SB_FLAG_MODE,
    SB_FLAG_PROTOCOL,
    SB_FLAG_USERNAME,
    SB_FLAG_PASSWORD_FILE,
    SB_FLAG_AUTH,
    SB_FLAG_CALLBACK,
    SB_FLAG_LEASE,
    SB_FLAG_ROLE,
    SB_FLAG_CERTIFICATES,
    SB_FLAG_EXPIRES,
    SB_FLAG_OVERLAP,
    SB_FLAG_PREVIOUS,
    SB_FLAG_PARENT,
    SB_FLAG_TRUSTED,
    SB_FLAG_UNTRUSTED,
    SB_FLAG_BANDWIDTH,
    SB_FLAG_UPLINK_BANDWIDTH,
    SB_FLAG_DOWNLINK_BANDWIDTH,
    SB_FLAG_DISK_LIMIT,
    SB_FLAG_ALSO_LISTEN,
    SB_FLAG_SYSLOG,
    SB_FLAG_CALLBACK_ALLOW,
    SB_FLAG_CALLBACK_DENY,
    SB_FLAG_PIN,
    SB_FLAG_LOG_LEVEL,
    SB_FLAG_HOSTS,
    SB_FLAG_VALID_FOR,
    SB_FLAG_DIR,
    SB_FLAG_REPLACE,
    SB_FLAG_CONFIG,
    SB_FLAG_DATA,
    SB_FLAG_DATABASE,
    SB_FLAG_DRY_RUN,
    SB_FLAG_PRUNE,
    SB_FLAG_DISCARD,
    SB_FLAG_AS,
    SB_FLAG_AT,
    SB_FLAG_TREE,
    SB_FLAG_NODE,
    SB_FLAG_URL,
    SB_FLAG_TOKEN_FILE,
    SB_FLAG_TLS_CA,
    SB_FLAG_TLS_CERT,
    SB_FLAG_TLS_KEY,
    SB_FLAG_JSON,
    SB_FLAG_HELP,
    SB_FLAG_VERSION,
    SB_FLAG_COUNT
};

__extension__ typedef unsigned __int128 sb_flag_set;

_Static_assert(SB_FLAG_COUNT <= 128, "a command's flags are the bits of one number");

#define SB_WITH(flag) ((sb_flag_set)1 << SB_FLAG_##flag)
#define SB_SPAN(first, last) ((SB_WITH(last) << 1) - SB_WITH(first))
#define SB_CALLING_FLAGS                                                                           \
    (SB_WITH(URL) | SB_WITH(TOKEN_FILE) | SB_WITH(TLS_CA) | SB_WITH(TLS_CERT) | SB_WITH(TLS_KEY))
#define SB_COMMON_FLAGS (SB_CALLING_FLAGS | SB_WITH(JSON) | SB_WITH(HELP))

static inline bool sb_flags_have(sb_flag_set flags, enum sb_flag_id id)
{
    return (flags >> id & 1) != 0;
}

/* A flag that is given twice takes its last value, except for the two kinds that gather. */
enum sb_flag_kind {
    SB_SWITCH,
    SB_WORDS,
    SB_FILE_NAME,
    SB_CHOICE,
    SB_NUMBER,
    SB_SIZE,
    SB_SIZE_LIMIT, /* Or "off". */
    SB_DURATION,
    SB_COMMA_LIST, /* Gathers. Empty items are dropped, so '' is an empty list. */
    SB_REPEATED    /* The same, with one item each time. */
};

struct sb_flag {
    const char *name; /* With its dashes. */
    enum sb_flag_kind kind;
    const char *value; /* What help calls it. */
    const char *help;
    const char *const *choices;
    bool clears;   /* A choice or an amount may also be empty, which takes the value away. */
    uint64_t most; /* SB_NUMBER: from 1 to this. */
};

struct sb_client;
struct sb_invocation;

typedef enum sb_status sb_command_run(struct sb_invocation *invocation, struct sb_error *err);

struct sb_command {
    const char *name, *verb; /* "topic" and "create"; "status" and NULL. */
    const char *operands;    /* "NAME [URL]", "PATH [FILE...]". Parsing goes by this too. */
    const char *summary;
    sb_command_run *run;
    sb_flag_set flags; /* Beside the common ones. */
    const char *note;  /* For its help. */
    const char *idle;  /* If set, it needs a flag or an optional operand, and this is the error. */
    sb_flag_set needs; /* The flags that must be given. */
    sb_command_run *check; /* If set, it judges the flags together. A failure is a wrong usage. */
    bool offline;          /* It calls no node, and is given no client. */
    int (*run_alone)(int argc, char **argv); /* In place of run: it reads a node's settings. */
};

/* All that it takes of sb_flags, with the common ones. */
static inline sb_flag_set sb_command_flags(const struct sb_command *command)
{
    if (command->run_alone)
        return SB_WITH(HELP);
    return command->flags | (SB_COMMON_FLAGS & ~(command->offline ? SB_CALLING_FLAGS : 0));
}

extern const struct sb_flag sb_flags[SB_FLAG_COUNT];
extern const struct sb_command sb_commands[]; /* The last has no name. */

struct sb_flag_value {
    bool given;
    char *text;
    int64_t number;          /* Also the index of a choice. */
    struct sb_strings items; /* Of a kind that gathers. */
};

/* A command line, read. Starts zeroed. */
struct sb_invocation {
    const struct sb_command *command; /* NULL if the line names none, or only a group. */
    const char *group;                /* The command's name, even without its verb. */
    char **operands;
    size_t operand_count;
    struct sb_flag_value flags[SB_FLAG_COUNT];
    struct sb_client *client; /* While the command runs. */
};

/* Borrows argv, which follows the program's name. Every failure is wrong usage. After SB_OK, the
 * line asks for help or the version, or else has a command with all that it needs. */
enum sb_status sb_invocation_read(struct sb_invocation *invocation, int argc, char **argv,
                                  struct sb_error *err);
void sb_invocation_free(struct sb_invocation *invocation);

/* NULL if the flag was not given. */
int64_t *sb_flag_number(struct sb_invocation *invocation, enum sb_flag_id id);

/* These append "topic create NAME", and "--tier auto|transient|durable|persistent". */
void sb_help_command_form(struct sb_buf *out, const struct sb_command *command);
void sb_help_flag_form(struct sb_buf *out, const struct sb_flag *flag);

/* On standard output: about the command, or else the group, or else everything. */
void sb_help_print(const struct sb_invocation *invocation);

/* On standard error, after a usage error: the command's form, and where help is. */
void sb_help_remind(const struct sb_invocation *invocation);

sb_command_run sb_topic_create, sb_topic_list, sb_topic_show, sb_topic_set, sb_topic_delete;
sb_command_run sb_topic_purge, sb_topic_hold, sb_topic_release;
sb_command_run sb_rule_add, sb_rule_list, sb_rule_change, sb_rule_delete;
sb_command_run sb_subscription_rate, sb_subscription_report, sb_subscription_replay;
sb_command_run sb_subscription_test;
sb_command_run sb_subscribe, sb_subscription_list, sb_subscription_show, sb_subscription_set;
sb_command_run sb_subscription_pause, sb_subscription_resume, sb_subscription_delete;
sb_command_run sb_principal_create, sb_principal_list, sb_principal_rotate, sb_principal_delete;
sb_command_run sb_principal_set, sb_principal_revoke, sb_subscription_reinstate, sb_node_revoke;
sb_command_run sb_dead_letters_list, sb_dead_letters_retry, sb_dead_letters_drop;
sb_command_run sb_dead_letters_bury;
sb_command_run sb_service_create, sb_service_list, sb_service_show, sb_service_set,
    sb_service_delete;
sb_command_run sb_source_create, sb_source_list, sb_source_show, sb_source_set, sb_source_rotate;
sb_command_run sb_source_delete;
sb_command_run sb_node_add, sb_node_list, sb_node_show, sb_node_set, sb_node_rotate, sb_node_delete;
sb_command_run sb_complete, sb_reference, sb_reference_check;
sb_command_run sb_cert_ca, sb_cert_node, sb_cert_client;
sb_command_run sb_data_back_up, sb_data_restore, sb_data_migrate, sb_data_verify, sb_data_check;
sb_command_run sb_export_table, sb_apply_file, sb_explain_event, sb_status_show_tree;
sb_command_run sb_matrix_show, sb_orphans_drop;
sb_command_run sb_publish_check, sb_publish_files, sb_tail_follow, sb_status_show;

#endif
