/* migrations.h - the files of sql/, which the build turns into gen/migrations.c. */
#ifndef SB_STORE_SQL_MIGRATIONS_H
#define SB_STORE_SQL_MIGRATIONS_H

struct sb_migration {
    const char *path; /* "sql/DIALECT/PART-NNN.sql". NULL ends the array. */
    const char *text;
};

extern const struct sb_migration sb_migrations[];

#endif
