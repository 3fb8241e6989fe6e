#!/usr/bin/env -S sonde -s
/*
 * What led to a failure? Holds back the calls made beneath a function, and prints them only if it
 * returns a negative int.
 *
 *     sonde -s failures.d -p PID FUNCTION
 */
#pragma D option quiet
#pragma D option nspec=64

pid$target:a.out:$1:entry
/!self->held/
{
    self->held = speculation();
}

pid$target:a.out::return
/self->held/
{
    speculate(self->held);
    printf("%s(%d) = %d\n", probefunc, entry(arg0), (int)retval);
}

pid$target:a.out:$1:return
/self->held && (int)retval < 0/
{
    commit(self->held);
    self->held = 0;
}

pid$target:a.out:$1:return
/self->held/
{
    discard(self->held);
    self->held = 0;
}
