// What __tcpinfo() says of a socket, in one word. It is 0 for anything but TCP.
#pragma once

#include "base/util.h"

// A figure that is too large for its field stays at the field's greatest value.
union tcp_sample {
    uint64_t word;
    struct {
        uint64_t is_tcp : 1;
        uint64_t is_first : 1; // nothing has been sent, and only the bytes just read have come
        uint64_t retransmits : 16;
        uint64_t rtt_us : 24;
        uint64_t quiet_ms : 22; // since data last came
    };
};
