#!/usr/bin/env -S sonde -s
/*
 * Which files does the program open, and which does it fail to?
 *
 *     sonde -s opens.d -p PID
 */
#pragma D option quiet
#pragma D option strsize=4k

pid$target:libc:open:return
{
    this->path = copyinstr(entry(arg0));
}

pid$target:libc:openat:return
{
    this->path = copyinstr(entry(arg1));
}

pid$target:libc:open:return,
pid$target:libc:openat:return
{
    if ((int)retval < 0) {
        printf("errno %-3d %S\n", errno, this->path);
    } else {
        printf("fd %-6d %S\n", (int)retval, this->path);
    }
}
