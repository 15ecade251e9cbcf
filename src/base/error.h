/* error.h - status codes, error messages and assertions.
 *
 * A call that meets bad input, a full disk or a dead peer returns a status, and fills the caller's
 * sb_error with a message for an operator. Each layer may add context. The layer that decides what
 * happens logs the message, once. A bug aborts, in release builds too.
 */
#ifndef SB_BASE_ERROR_H
#define SB_BASE_ERROR_H

#define SB_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define SB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SB_MAX(a, b) ((a) > (b) ? (a) : (b))

enum sb_status {
    SB_OK,
    SB_INVALID,         /* Malformed; retrying cannot help. */
    SB_NOT_UNDERSTOOD,  /* A mandatory SOAP header that we do not know. */
    SB_WRONG_VERSION,   /* An envelope of neither SOAP 1.1 nor 1.2. */
    SB_UNAUTHENTICATED, /* No credential, or a wrong one. */
    SB_FORBIDDEN,       /* Known caller, not allowed. */
    SB_NOT_FOUND,
    SB_CONFLICT,    /* The name is taken, or the thing is in use. */
    SB_TOO_LARGE,   /* Over a stated limit. */
    SB_UNSUPPORTED, /* A media type, charset or stored format that we do not read. */

    /* From here on, the request is not at fault. */
    SB_FULL,        /* A quota is reached. Nothing stored; retry later. */
    SB_UNAVAILABLE, /* Nothing stored; retry later. */
    SB_NO_ANSWER,   /* A request was sent, and may or may not have been carried out. */
    SB_CORRUPT,     /* Stored data is damaged; the text says where. */
    SB_IO           /* Storage failed, and the outcome is unknown. */
};

struct sb_error {
    enum sb_status status;
    char text[512];
    char field[40]; /* The element of a platform request that is to blame, or empty. */
};

/* Fills err. Text that is too long is cut. */
void sb_error_set(struct sb_error *err, enum sb_status status, const char *format, ...)
    SB_PRINTF(3, 4);

/* Fills err and yields status. A macro, so that analysers see which value comes back. */
#define sb_fail(err, status, ...) (sb_error_set(err, status, __VA_ARGS__), (status))

/* Puts "context: " before err's text, and returns its status. */
enum sb_status sb_error_wrap(struct sb_error *err, const char *format, ...) SB_PRINTF(2, 3);

/* Names the field that caused err, and returns its status. Other characters than letters, digits,
 * '-' and '/' end the name. */
enum sb_status sb_error_blame(struct sb_error *err, const char *format, ...) SB_PRINTF(2, 3);

/* As sb_fail, for the fault of one field. */
#define sb_fail_field(err, field, status, ...)                                                     \
    (sb_error_set(err, status, __VA_ARGS__), sb_error_blame(err, "%s", field), (status))

/* Returns from the calling function unless call gives SB_OK. */
#define SB_TRY(call)                                                                               \
    do {                                                                                           \
        enum sb_status tried_ = (call);                                                            \
        if (tried_ != SB_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

/* The same, and blames the field. */
#define SB_TRY_FIELD(err, field, call)                                                             \
    do {                                                                                           \
        enum sb_status tried_ = (call);                                                            \
        if (tried_ != SB_OK) {                                                                     \
            sb_error_blame(err, "%s", field);                                                      \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

_Noreturn void sb_panic(const char *file, int line, const char *what);

#define SB_ASSERT(condition) ((condition) ? (void)0 : sb_panic(__FILE__, __LINE__, #condition))

#endif
