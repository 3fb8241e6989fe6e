#!/usr/bin/env -S sonde -s
/*
 * Whom does the program call? Declares the C struct, and reads IPv4 addresses through it.
 *
 *     sonde -s connects.d -p PID
 */
#pragma D option quiet

struct ipv4_address {
    uint16_t family;
    uint16_t port;
    uint32_t host;
};

pid$target:libc:connect:entry
/((struct ipv4_address *)arg1)->family == AF_INET/
{
    this->to = (struct ipv4_address *)arg1;
    printf("fd %d connects to %s port %d\n", (int)arg0, inet_ntoa(&this->to->host),
        ntohs(this->to->port));
}
