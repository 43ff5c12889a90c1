"""The traced program for Python's rows: loop.py MODE COUNT. It reports as loop.c does."""
import os
import sys
from time import monotonic_ns, time_ns

mode, count = sys.argv[1], int(sys.argv[2])
parts = 200 if mode == "seek" else 10
null = os.open("/dev/null", os.O_RDONLY)


def leaf_seek():
    start = monotonic_ns()
    for _ in range(count // parts):
        os.lseek(null, 1, os.SEEK_SET)
    return monotonic_ns() - start


def leaf_spin():
    """Returns how long it takes to get 101 ms of the CPU, which is ten samples at 99 Hz.

    The time for a fixed amount of work would differ more between two processes than a profile adds.
    """
    start = last = monotonic_ns()
    running = 0
    while running < 101_000_000:
        now = monotonic_ns()
        if now - last < 2000:
            running += now - last
        last = now
    return last - start


def descend(depth):
    return descend(depth - 1) if depth else globals()["leaf_" + mode]()


times = []
for _ in range(parts):
    times.append(descend(17))  # With the leaf's and the module's, that makes 20 frames.
print("loop:", sum(times), min(times) * parts, time_ns(), file=sys.stderr)
