// The fixed parts of the D program of `sonde requests`. script.c gives each its probes, and defines
// the constants, which are those of event.h. A line `%part NAME` starts a part, and a line
// `%insert NAME` stands for one.

%part declarations
#pragma D option zdefs
#pragma D option scratchsize=128k
// A word for each descriptor and SSL object: its use, and a serial number.
long sockets[int, int], objects[int, long];
// A goroutine may change threads inside a call of its TLS library, so its copies of the last four of
// the thread's variables are kept here, by its address.
long carried[int, long, int];
// The writes that are under way on each of Go's connections, plus CLOSED once it is.
long writers[int, long];
inline long CLOSED = 1 << 30;
self long moves, tls_moves, moved, socket, socket_state, sampled_at, tcp;
this long kind, key, state, use, size, data, pieces, tcp, left, done, length, more, first, who;

// this->data is a buffer, or if this->pieces is set an array of so many iovecs.
%part copy_slice
this->length = this->left < SLICE_SIZE ? this->left : SLICE_SIZE;
tracemem(this->pieces ? __gather(this->data, this->pieces, this->done, this->length)
                      : this->data + this->done, SLICE_SIZE, this->length);
this->done += this->length;
this->left -= this->length;

%part copy_first_slice
if (this->data && this->size > 0) {
    this->left = this->size;
    %insert copy_slice
}

// A connection whose start was not seen may be any protocol's, so nothing is copied until a transfer
// begins as a server's would: with a TLS record, a read of a method or of HTTP/2's headers, or a
// write of a status line. A TLS library may read a record's header by itself.
%part judge_midway
this->use = (this->first & 0xfffc) == 0x0314 ? USE_CIPHER
          : (this->kind == EVENT_WRITE ? this->first == HTTP_WORD
             : this->first != HTTP_WORD && ((this->first & 0xe0e0e0) == 0x404040 ||
                                            (this->first & 0xff0000ff) == 0x01000000))
          ? USE_PLAIN : USE_MIDWAY;
if (this->use != USE_MIDWAY) {
    this->state = timestamp << CLOCK_SHIFT | (this->use == USE_CIPHER ? CIPHER_LIMIT : 0) | this->use;
    this->tcp = __tcpinfo(this->key, this->size);
    this->length = this->use == USE_CIPHER && this->size == 5 && !this->pieces
                 ? 5 + (this->first >> 24 << 8 | *(uint8_t *)(this->data + 4)) : this->size;
    __record(io, kind(EVENT_PICK_UP), key(this->key), state(this->state),
        size(this->kind == EVENT_READ ? __tcpreceived(this->key) - this->length : -1));
}

// This ends the own clause of each function that reads or writes a descriptor. One of unknown use
// is judged by its first bytes: a TLS record has a type from 20 to 23, which is 22 in a handshake,
// and then a 3.
%part socket_moved
if (this->size > 0 || this->kind == EVENT_WRITE) {
    this->tcp = 0;
    this->state = sockets[pid, this->key];
    this->use = this->state & USE_MASK;
    if (this->use == USE_UNKNOWN || (this->kind == EVENT_READ && this->use < USE_IGNORED)) {
        this->tcp = __tcpinfo(this->key, this->size);
    }
    if (this->use == USE_UNKNOWN && !this->tcp) {
        if (this->size > 0) { sockets[pid, this->key] = USE_IGNORED; }
    } else if (this->size > 0 && this->data &&
               (this->use == USE_UNKNOWN || this->use == USE_MIDWAY ||
                (this->use == USE_UNREAD && this->kind == EVENT_READ))) {
        this->length = this->size < 4 ? 1 : 4;
        this->first = this->pieces ? __gather(this->data, this->pieces, 0, this->length) : this->data;
        this->first = this->length == 1 ? *(uint8_t *)this->first : *(uint32_t *)this->first;
        if (this->use == USE_UNREAD || this->tcp & TCP_IS_FIRST ||
            (this->use == USE_UNKNOWN && (this->first & 0xffff) == 0x0316)) {
            this->use = (this->first & 0xfc) == 0x14 ? USE_CIPHER : USE_PLAIN;
            if (!this->state) {
                this->state = timestamp << CLOCK_SHIFT;
                __record(io, kind(EVENT_ACCEPT), key(this->key), state(this->state));
            }
        } else {
            %insert judge_midway
        }
        this->state = this->state & ~USE_MASK | this->use;
        sockets[pid, this->key] = this->state;
    }
}

%part recall_read
this->who = uregs[R_G];
self->socket = carried[pid, this->who, 0]; carried[pid, this->who, 0] = 0;
self->socket_state = carried[pid, this->who, 1]; carried[pid, this->who, 1] = 0;
self->sampled_at = carried[pid, this->who, 2]; carried[pid, this->who, 2] = 0;
self->tcp = carried[pid, this->who, 3]; carried[pid, this->who, 3] = 0;

// Likewise for each function that reads or writes an SSL object, or shakes hands.
%part tls_moved
if (this->size > 0 || this->kind != EVENT_TLS_READ || self->sampled_at) {
    this->state = objects[pid, this->key];
    if (this->state != USE_IGNORED) {
        if (!this->state) { objects[pid, this->key] = timestamp << CLOCK_SHIFT | USE_UNREAD; }
        this->state = (objects[pid, this->key] += SERIAL_STEP);
        this->more = EVENT_TLS_MORE;
        if (this->size > 0 && this->kind != EVENT_TLS_HANDSHAKE) {
            self->tls_moves++;
            self->moved = this->key;
        }
        __record(io, kind(this->kind), key(this->key), state(this->state), size(this->size),
            start(timestamp - duration), socket(self->socket), socket_state(self->socket_state),
            sampled_at(self->sampled_at), tcp(self->tcp));
        %insert copy_first_slice
    }
    self->sampled_at = 0;
}

// The rest are whole clauses.

// A read of ciphertext is left in self->, where the thread's next call of the TLS library finds it.
// That is what pairs an SSL object with its socket.
%part connection_moved
/this->use/ {
    if (this->use == USE_PLAIN || this->use == USE_UNREAD) {
        self->moves++;
        this->state = (sockets[pid, this->key] += SERIAL_STEP);
        this->more = EVENT_MORE;
        __record(io, kind(this->kind), key(this->key), state(this->state), size(this->size),
            start(timestamp - duration), sampled_at(timestamp), tcp(this->tcp));
        %insert copy_first_slice
    } else if (this->use == USE_CIPHER && this->size > 0) {
        if ((this->state & COUNT_MASK) < CIPHER_LIMIT) {
            self->moves++;
            this->state = (sockets[pid, this->key] += SERIAL_STEP);
            __record(io, kind(this->kind == EVENT_READ ? EVENT_CIPHER_READ : EVENT_CIPHER_WRITE),
                key(this->key), state(this->state), size(this->size), start(timestamp - duration),
                sampled_at(timestamp), tcp(this->tcp));
        }
        if (HAS_GO && this->kind == EVENT_READ) {
            this->who = uregs[R_G];
            carried[pid, this->who, 0] = this->key; carried[pid, this->who, 1] = this->state;
            carried[pid, this->who, 2] = timestamp; carried[pid, this->who, 3] = this->tcp;
        }
        if (this->kind == EVENT_READ) {
            self->socket = this->key; self->socket_state = this->state;
            self->sampled_at = timestamp; self->tcp = this->tcp;
        }
    }
}

// D has no loops, so there is one of these for each further slice that may be copied.
%part more_moved
/this->left/ {
    this->state = this->more == EVENT_MORE ? (sockets[pid, this->key] += SERIAL_STEP)
                                           : (objects[pid, this->key] += SERIAL_STEP);
    __record(io, kind(this->more), key(this->key), state(this->state), size(this->left),
        start(timestamp - duration));
    %insert copy_slice
}

%part accepted
/(int)arg1 >= 0/ {
    this->key = (int)arg1;
    sockets[pid, this->key] = timestamp << CLOCK_SHIFT | USE_UNREAD;
    __record(io, kind(EVENT_ACCEPT), key(this->key), state(sockets[pid, this->key]));
}

%part connecting
{ sockets[pid, arg0] = USE_IGNORED; }

%part closing
/this->kind/ {
    this->state = sockets[pid, this->key];
    sockets[pid, this->key] = 0;
    if (this->state && (this->state & USE_MASK) < USE_IGNORED) {
        __record(io, kind(EVENT_CLOSE), key(this->key), state(this->state + SERIAL_STEP));
    }
}

%part begin_object
objects[pid, this->key] = timestamp << CLOCK_SHIFT | USE_UNREAD;
__record(io, kind(EVENT_TLS_NEW), key(this->key), state(objects[pid, this->key]));

%part tls_made
/arg1/ {
    this->key = arg1;
    %insert begin_object
}

%part tls_serving
{
    this->key = arg0;
    %insert begin_object
}

%part tls_clearing
/objects[pid, arg0] != USE_IGNORED/ {
    if (!objects[pid, arg0]) { objects[pid, arg0] = timestamp << CLOCK_SHIFT | USE_UNREAD; }
    __record(io, kind(EVENT_TLS_CLEAR), key(arg0), state(objects[pid, arg0] += SERIAL_STEP));
}

%part end_object
this->state = objects[pid, this->key];
objects[pid, this->key] = 0;
if (this->state && (this->state & USE_MASK) != USE_IGNORED) {
    __record(io, kind(EVENT_TLS_FREE), key(this->key), state(this->state + SERIAL_STEP));
}

%part tls_freeing
{
    this->key = arg0;
    %insert end_object
}

// In Go, a client may have its answer, and another goroutine close the connection, before the write
// has returned. The last of them to leave ends the object.
%part tls_writing
{ writers[pid, arg0]++; }

%part tls_closing
/(writers[pid, arg0] += CLOSED) % CLOSED == 0/ {
    this->key = arg0;
    writers[pid, this->key] = 0;
    %insert end_object
}

%part tls_written
/(writers[pid, entry(arg0)] -= 1) % CLOSED == 0 && writers[pid, entry(arg0)]/ {
    this->key = entry(arg0);
    writers[pid, this->key] = 0;
    %insert end_object
}

%part tls_connecting
{ objects[pid, arg0] = USE_IGNORED; }

// Some plain text may have come before the handshake, such as a proxy's header.
%part tls_setting_fd
/(sockets[pid, arg1] & USE_MASK) == USE_PLAIN/ { sockets[pid, arg1] += USE_CIPHER - USE_PLAIN; }

%part process_ended
proc:::exit, proc:::exec-success { __record(io, kind(EVENT_PROCESS_END)); }
