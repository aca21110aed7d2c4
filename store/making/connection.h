/* The connection of a store in the making, which others may read meanwhile. */
#ifndef STORE_MAKING_CONNECTION_H
#define STORE_MAKING_CONNECTION_H

#include "store/writer.h"

/* These begin a transaction. Disconnect also after a failure. */
bool writer_connect(struct writer *writer, const char *path, bool is_new, struct error *error);
bool writer_connect_temporary(struct writer *writer, struct error *error);
void writer_disconnect(struct writer *writer);

bool database_begin(struct database *database, struct error *error);
bool database_commit(struct database *database, struct error *error);

/* The rest is for between transactions. This waits until the disk has the file and its log. */
bool database_sync(struct database *database, struct error *error);

/* Moves the log into the file, unless a reader puts that off. Later moves wait for the disk. */
bool database_fold_log(struct database *database, struct error *error);

/* Writes a compact copy to an empty file. */
bool database_compact_into(struct database *database, const char *path, struct error *error);

/* Whether the last failure says that the file is damaged, or no database. */
bool database_is_ruined(const struct database *database);

/* Lets SQLite apply the journal or log that a writer left beside the file. */
void apply_journals(const char *path);

#endif
