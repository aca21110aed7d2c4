/* Runs an inquiry, and prints its answer in the form that its options ask for. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "query/engine/question.h"

bool print_answer(struct inquiry *inquiry, struct error *error);

#endif
