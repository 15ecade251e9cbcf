/* flag.h - describes a command-line flag, and reads a value for it.
 *
 * A flag is known by its name. A command's file declares its own flags as constants, and builds
 * others from tables such as an entity's fields. No error quotes a value unless it is a number or a
 * choice, because any other value may be a secret.
 */
#ifndef SB_CLI_FLAG_H
#define SB_CLI_FLAG_H

#include "base/buf.h"
#include "routing/model/entity.h"

enum { SB_FLAG_NAME_SIZE = 64, SB_FLAG_DEFAULT_SIZE = 128 };

enum sb_flag_type {
    SB_FLAG_SWITCH, /* Takes no value. */
    SB_FLAG_TEXT,
    SB_FLAG_FILE,
    SB_FLAG_CHOICE,
    SB_FLAG_NUMBER,
    SB_FLAG_SIZE,
    SB_FLAG_SIZE_LIMIT, /* A size, or "off". */
    SB_FLAG_DURATION,
    SB_FLAG_LIST,    /* Comma-separated, and may be repeated. '' is an empty list. */
    SB_FLAG_REPEATED /* A list that takes one item each time the flag is given. */
};

struct sb_flag {
    char name[SB_FLAG_NAME_SIZE]; /* With its dashes. */
    enum sb_flag_type type;
    const char *help;
    const char *value_name; /* What help calls the value. By default it follows from the type. */

    /* Help shows either. The first is also read as the value when the flag is not given. */
    const char *default_value;
    char default_help[SB_FLAG_DEFAULT_SIZE];

    const char *const *choices; /* Of a choice. Ends with NULL. */
    uint64_t min, max;          /* Of a number. */
    bool required;
    bool may_be_empty;       /* '' is accepted for a choice or an amount, to remove the value. */
    bool last_wins;          /* Otherwise two different values are an error, */
    const char *if_repeated; /* which ends with this advice, if there is any. */
};

/* A growing list of flags. Zeroed is empty, and free(items) frees it. */
struct sb_flags {
    struct sb_flag *items;
    size_t count;
};

/* Starts zeroed. */
struct sb_flag_value {
    bool given;
    char *text;              /* NULL for a switch, or if there is no value and no default. */
    int64_t number;          /* An amount, or the index of a choice. */
    struct sb_strings items; /* Of a list. */
};

void sb_flags_add(struct sb_flags *flags, const struct sb_flag *flag);

/* NULL if there is none. */
const struct sb_flag *sb_flags_find(const struct sb_flags *flags, struct sb_bytes name);

/* Checks the text, and puts it in *value, which borrows it. The error names the flag. */
enum sb_status sb_flag_parse(const struct sb_flag *flag, char *text, struct sb_flag_value *value,
                             struct sb_error *err);

const char *sb_flag_value_name(const struct sb_flag *flag);

/* These append "--on-full block|skip", and the help with the default. */
void sb_flag_write_usage(struct sb_buf *out, const struct sb_flag *flag);
void sb_flag_write_help(struct sb_buf *out, const struct sb_flag *flag);

#endif
