#!/usr/bin/env -S sonde -s
/*
 * Where do the bytes go? Totals the reads and writes of each descriptor.
 *
 *     sonde -s io.d -p PID
 */
#pragma D option quiet

pid$target:libc:read:return,
pid$target:libc:write:return,
pid$target:libc:recv:return,
pid$target:libc:send:return
/(ssize_t)retval > 0/
{
    @bytes[probefunc, (int)entry(arg0)] = sum(retval);
    @calls[probefunc, (int)entry(arg0)] = count();
}

END
{
    printa("%-5s fd %-4d %@12d bytes in %@d calls\n", @bytes, @calls);
}
