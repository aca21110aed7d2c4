/* A question is a file of this folder that defines NAME_question, and a line in list.h. */
#ifndef QUERY_QUESTIONS_QUESTIONS_H
#define QUERY_QUESTIONS_QUESTIONS_H

#include "query/engine/question.h"

#define QUESTION(name) extern const struct question name##_question;
#include "query/questions/list.h"
#undef QUESTION

/* Ends with NULL. */
extern const struct question *const questions[];

#endif
