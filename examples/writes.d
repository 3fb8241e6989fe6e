#!/usr/bin/env -S sonde -s
/*
 * What is the program writing? Dumps the first 256 bytes of each write to one descriptor.
 *
 *     sonde -s writes.d -p PID FD
 */
#pragma D option quiet

pid$target:libc:write:entry
/(int)arg0 == $1 && arg2 > 0/
{
    printf("\nthread %d writes %d bytes", tid, arg2);
    tracemem(arg1, 256, arg2);
}
