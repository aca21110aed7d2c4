#include "cli/view/peer.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In a line of /proc/net/tcp, the owner is so many fields after the state. */
enum { FIELDS_TO_OWNER = 4 };

bool peer_is_own_user(int connection)
{
    struct sockaddr_in own = {0}, peer = {0};
    if (getsockname(connection, (struct sockaddr *)&own, &(socklen_t){sizeof own}) ||
        getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}))
        return false;
    /* The state must be 01, established: a socket that was closed is listed as root's. */
    char wanted[64], line[256];
    snprintf(wanted, sizeof wanted, " %08X:%04X %08X:%04X 01", peer.sin_addr.s_addr,
             ntohs(peer.sin_port), own.sin_addr.s_addr, ntohs(own.sin_port));
    FILE *sockets = fopen("/proc/net/tcp", "re");
    const char *at = NULL;
    while (sockets && !at && fgets(line, sizeof line, sockets))
        at = strstr(line, wanted);
    if (sockets)
        fclose(sockets);
    if (!at)
        return false;
    at += strlen(wanted);
    for (int field = 1; field < FIELDS_TO_OWNER; field++) {
        at += strspn(at, " ");
        at += strcspn(at, " ");
    }
    char *end;
    return strtoul(at, &end, 10) == geteuid() && end > at;
}
