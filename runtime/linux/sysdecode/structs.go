package sysdecode

import (
	"slices"

	"gtr/compiler/target"
)

// describeStructs returns the kinds of the C types that parameters point to. A type that is missing here is shown as an
// address. A compat_ type has the kind of the plain one, with this ABI's size of a long, unless it is listed itself.
func (a *abi) describeStructs() map[string]kind {
	w := a.word
	long, ulong, u32, u64 := signed(w), unsigned(w), unsigned(4), unsigned(8)
	box := func(k kind) kind { return inlineArray(k, 1) }
	interval := func(k kind) kind { return alike(k, "it_interval", "it_value") }
	stat := map[target.ABI]kind{target.AMD64: a.stat(24, 40, 48, 8), target.ARM64: a.stat(16, 32, 48, 8), target.I386: a.stat(8, 16, 20, 4)}
	statfs := func(count kind) kind {
		id := 2*w + 5*count.size
		return record(id+8+3*w, slices.Concat(
			[]field{{"f_type", 0, a.named("magic")}, {"f_bsize", w, ulong}},
			inOrder(2*w, count, "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree"),
			[]field{{"f_fsid", id, record(8, field{"val", 0, inlineArray(hex(4), 2)})}},
			inOrder(id+8, ulong, "f_namelen", "f_frsize"),
			[]field{{"f_flags", id + 8 + 2*w, a.named("statfs")}},
		)...)
	}
	return map[string]kind{
		"int": box(signed(4)), "unsigned": box(u32), "unsigned int": box(u32), "size_t": box(ulong),
		"loff_t": box(signed(8)), "off_t": box(long), "timer_t": box(signed(4)), "aio_context_t": box(hex(w)),
		"uid_t": box(id(4)), "gid_t": box(id(4)), "old_uid_t": box(id(2)), "old_gid_t": box(id(2)),
		"__kernel_old_time_t": box(long), "old_time32_t": box(long),

		"__kernel_timespec": timespec(8), "old_timespec32": timespec(4),
		"__kernel_old_timeval": timeval(w), "old_timeval32": timeval(4),
		"__kernel_itimerspec": interval(timespec(8)), "old_itimerspec32": interval(timespec(4)),
		"__kernel_old_itimerval": interval(timeval(w)), "old_itimerval32": interval(timeval(4)),
		"timezone":       alike(signed(4), "tz_minuteswest", "tz_dsttime"),
		"utimbuf":        alike(long, "actime", "modtime"),
		"old_utimbuf32":  alike(signed(4), "actime", "modtime"),
		"tms":            alike(long, "tms_utime", "tms_stime", "tms_cutime", "tms_cstime"),
		"__kernel_timex": abridged(field{"modes", 0, a.named("adjtimex")}, field{"offset", 8, signed(8)}, field{"freq", 16, signed(8)}),

		"stat": stat[a.id], "stat64": a.stat(16, 32, 44, 8), "statfs": statfs(ulong), "statfs64": statfs(u64),
		"statx": abridged(field{"stx_mask", 0, a.named("statx")}, field{"stx_attributes", 8, a.named("statx_attr")},
			field{"stx_mode", 28, a.fileMode(2)}, field{"stx_size", 40, u64}),
		"open_how": record(24, field{"flags", 0, a.named("open")}, field{"mode", 8, onlyIf(hasBits(0, creates), octal(8))},
			field{"resolve", 16, a.named("resolve")}),
		"mount_attr": record(32, field{"attr_set", 0, a.named("mount_attr")}, field{"attr_clr", 8, a.named("mount_attr")},
			field{"propagation", 16, a.named("mount")}, field{"userns_fd", 24, u64}),
		"cachestat_range": alike(u64, "off", "len"),
		"cachestat":       alike(u64, "nr_cache", "nr_dirty", "nr_writeback", "nr_evicted", "nr_recently_evicted"),

		"sigset_t": signalSet(8), "old_sigset_t": signalSet(4), "sigaction": a.sigaction(),
		"siginfo_t": a.signalInfo(), "siginfo": a.signalInfo(),
		"stack_t":  record(3*w, field{"ss_sp", 0, a.address()}, field{"ss_flags", w, a.named("sigaltstack")}, field{"ss_size", 2 * w, ulong}),
		"sigevent": abridged(field{"sigev_value", 0, hex(w)}, field{"sigev_signo", w, signal()}, field{"sigev_notify", w + 4, a.named("sigevent")}),

		"clone_args": a.cloneArgs(), "rlimit": rlimit(w, "RLIM_INFINITY"), "rlimit64": rlimit(8, "RLIM64_INFINITY"),
		"rusage":      abridged(inOrder(0, timeval(w), "ru_utime", "ru_stime")...),
		"sched_param": box(signed(4)),
		"sched_attr": record(48, slices.Concat(
			[]field{{"size", 0, u32}, {"sched_policy", 4, a.named("sched")}, {"sched_flags", 8, a.named("sched_flags")}},
			[]field{{"sched_nice", 16, signed(4)}, {"sched_priority", 20, u32}},
			inOrder(24, u64, "sched_runtime", "sched_deadline", "sched_period"),
		)...),
		"new_utsname": abridged(inOrder(0, chars(65), "sysname", "nodename")...),
		"sysinfo": record(13*w+4, slices.Concat(
			[]field{{"uptime", 0, long}, {"loads", w, inlineArray(ulong, 3)}},
			inOrder(4*w, ulong, "totalram", "freeram", "sharedram", "bufferram", "totalswap", "freeswap"),
			[]field{{"procs", 10 * w, unsigned(2)}},
			inOrder(11*w, ulong, "totalhigh", "freehigh"),
			[]field{{"mem_unit", 13 * w, u32}},
		)...),

		"iovec": a.iovec(), "user_msghdr": a.msghdr(), "mmsghdr": a.mmsghdr(false), "epoll_event": a.epollEvent(),
		"mq_attr":         abridged(inOrder(0, long, "mq_flags", "mq_maxmsg", "mq_msgsize", "mq_curmsgs")...),
		"sembuf":          record(6, field{"sem_num", 0, unsigned(2)}, field{"sem_op", 2, signed(2)}, field{"sem_flg", 4, a.namedOfSize("semop", 2)}),
		"futex_waitv":     record(24, field{"val", 0, hex(8)}, field{"uaddr", 8, hex(8)}, field{"flags", 16, a.named("futex2")}),
		"io_event":        record(32, append(inOrder(0, hex(8), "data", "obj"), inOrder(16, signed(8), "res", "res2")...)...),
		"io_uring_params": abridged(field{"flags", 8, a.named("uring_setup")}, field{"sq_entries", 0, u32}, field{"cq_entries", 4, u32}),
		"perf_event_attr": abridged(field{"type", 0, a.named("perf_type")}, field{"size", 4, u32}, field{"config", 8, hex(8)}),
	}
}
