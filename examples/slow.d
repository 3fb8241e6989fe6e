#!/usr/bin/env -S sonde -s
/*
 * Which calls were slow? Prints each that took longer than a limit, with its first argument.
 *
 *     sonde -s slow.d -p PID FUNCTION MICROSECONDS
 */
#pragma D option quiet

pid$target::$1:return
/duration > (uint64_t)$2 * 1000/
{
    printf("%Y thread %d: %s(%#x) took %d us\n", walltimestamp, tid, probefunc, entry(arg0),
        duration / 1000);
}
