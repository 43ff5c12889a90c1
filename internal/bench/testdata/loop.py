"""The traced program for Python's rows: loop.py MODE COUNT. It reports as loop.c does."""
import os
import sys
import time

mode, count = sys.argv[1], int(sys.argv[2])


def leaf(n):
    if mode == "seek":
        for _ in range(n):
            os.lseek(null, 1, os.SEEK_SET)
    else:
        total = 0
        for i in range(1_000_000):
            total += i & 1


def descend(depth, n):
    return descend(depth - 1, n) if depth else leaf(n)


null = os.open("/dev/null", os.O_RDONLY)
parts, times = 200 if mode == "seek" else 40, []
for part in range(parts):
    start = time.monotonic_ns()
    descend(17, count // parts)  # With the module's, that makes 20 frames.
    times.append(time.monotonic_ns() - start)
print("loop:", sum(times), min(times) * parts, time.time_ns(), file=sys.stderr)
