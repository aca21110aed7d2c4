/* How a table and CSV spell the values of an answer. */
#ifndef CLI_TERMINAL_CELL_FORMS_H
#define CLI_TERMINAL_CELL_FORMS_H

#include "query/engine/cell.h"

void cell_write_csv(struct buffer *out, const struct cell *cell);

/* Returns the width. */
size_t cell_write_table(struct buffer *out, const struct cell *cell);

#endif
