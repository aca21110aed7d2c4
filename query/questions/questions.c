#include "query/questions/questions.h"

const struct question *const questions[] = {
#define QUESTION(name) &name##_question,
#include "query/questions/list.h"
#undef QUESTION
    NULL,
};
