/* Puts the start of the heap on one huge page, where the system allows it. A point query touches
 * some hundred pages once, and their faults would take a fifth of its time. */
#ifndef CLI_HEAP_H
#define CLI_HEAP_H

void heap_prepare(void);

#endif
