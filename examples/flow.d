#!/usr/bin/env -S sonde -s
/*
 * What does a function do? Shows the program's calls beneath it as a tree, and stops after one.
 *
 *     sonde -s flow.d -p PID FUNCTION
 */
#pragma D option flowindent

pid$target:a.out:$1:entry
{
    self->depth++;
}

pid$target:a.out::entry,
pid$target:a.out::return
/self->depth/
{
}

pid$target:a.out:$1:return
/self->depth && --self->depth == 0/
{
    exit(0);
}
