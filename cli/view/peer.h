/* Who is at the other end of a connection on the loopback address. */
#ifndef CLI_VIEW_PEER_H
#define CLI_VIEW_PEER_H

#include <stdbool.h>

/* Whether the other socket belongs to this process's user. False if the kernel does not tell. */
bool peer_is_own_user(int connection);

#endif
