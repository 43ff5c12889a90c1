#!/bin/sh
# Times calltree and bpftrace from start to exit, with entry and return probes on about 2,000 kernel functions.
# It probes the whole kernel, so it is for a guest; docs/performance.md has the command.
set -eu
mount -t tracefs none /sys/kernel/tracing

now() { cut -d ' ' -f 1 /proc/uptime; }

measure() {
	label=$1
	shift
	start=$(now)
	"$@" >/tmp/said 2>&1
	echo "$label: $(echo "$start $(now)" | awk '{ print $2 - $1 }') s, $(grep -Eo 'probing [0-9]+ functions|Attached [0-9]+ probes' /tmp/said)"
}

for _ in $(seq "${1:-3}"); do
	measure "calltree, by a wildcard" gtr run calltree syscall:sync --depth 0 --follow '*_get_*' -- true
	measure "bpftrace, by that wildcard" bpftrace -e 'kprobe:*_get_* { @start[tid] = nsecs } kretprobe:*_get_* { @returns = count() } begin { exit() }'
	measure "calltree, by reading the code" gtr run calltree syscall:openat --depth 30 --limit 8000 -- true
done
