"""mark() makes the system call that traceback.lua probes, and appends Python's own traceback to the file "want"."""
import os
import sys

want = open("want", "a", buffering=1, encoding="utf-8", errors="surrogateescape")
os.dup2(os.open("/dev/null", os.O_RDONLY), 777)


def describe(frame):
    names = []
    while frame:
        code = frame.f_code
        names.append(f"{getattr(code, 'co_qualname', code.co_name)} {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    return " < ".join(names)


def mark(*_):
    return os.lseek(777, 0, 0) + want.write(describe(sys._getframe()) + "\n")
