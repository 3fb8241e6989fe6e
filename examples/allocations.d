#!/usr/bin/env -S sonde -s
/*
 * What sizes does the program allocate?
 *
 *     sonde -s allocations.d -p PID
 */
#pragma D option quiet

pid$target:libc:malloc:entry
{
    @bytes[probefunc] = quantize(arg0);
}

pid$target:libc:calloc:entry
{
    @bytes[probefunc] = quantize(arg0 * arg1);
}

pid$target:libc:realloc:entry
{
    @bytes[probefunc] = quantize(arg1);
}
