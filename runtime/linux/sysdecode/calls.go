package sysdecode

import "slices"

// A rule gives the kind of some parameters of some calls. Both are lists with spaces between the names, and the
// parameters have the names that the kernel declares. A call need not have all of them.
type rule struct {
	calls, params string
	kind          kind
}

const (
	// anyCall stands for the calls that have no rule of their own for the parameter.
	anyCall = "*"
	// theResult stands in the place of a parameter.
	theResult = "="
)

// rules returns the kinds that do not follow from a parameter's type.
func (a *abi) rules() []rule {
	return slices.Concat(a.generalRules(), a.fileRules(), a.mountRules(), a.memoryRules(), a.processRules(), a.signalRules(),
		a.waitingRules(), a.socketRules(), a.ipcRules(), a.machineRules())
}

// asInput stands for the kind of the parameter's type, where the kernel does not declare an input as const.
func asInput() kind { return kind{} }

func (a *abi) generalRules() []rule {
	return []rule{
		{anyCall, "fd oldfd newfd fildes epfd ufd fd_in fd_out fdin fdout in_fd out_fd pidfd group_fd fs_fd kernel_fd " +
			"initrd_fd fanotify_fd ruleset_fd mqdes", descriptor()},
		{anyCall, "dfd olddfd newdfd from_dfd to_dfd mountdirfd", directory()},
		{anyCall, "sig", signal()},
		{anyCall, "start brk new_addr newsp tls entry uaddr uaddr2 tidptr parent_tidptr child_tidptr shmaddr", a.address()},
		{anyCall, "at_flags", a.named("at")},
		{anyCall, "rqtp uts tsp tvp timeout nset uthese unewset user_mask uinfo timer_event_spec new_setting utmr", asInput()},
		{"open openat openat2 creat open_by_handle_at open_tree open_tree_attr dup dup2 dup3 socket accept accept4 epoll_create " +
			"epoll_create1 eventfd eventfd2 signalfd signalfd4 timerfd_create inotify_init inotify_init1 fanotify_init memfd_create " +
			"memfd_secret userfaultfd perf_event_open pidfd_open pidfd_getfd io_uring_setup fsopen fsmount fspick mq_open", theResult, descriptor()},
	}
}

func (a *abi) fileRules() []rule {
	const xattrs = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr listxattrat"
	times := func(k kind) kind { return a.in(array(k, fixed(2))) }
	return []rule{
		{"read pread64", "buf", a.out(data(result()))},
		{"write pwrite64", "buf", a.in(data(given("count")))},
		{"readv preadv preadv2", "vec", a.out(received(a.ioVector(given("vlen"))))},
		{"writev pwritev pwritev2", "vec", a.in(a.ioVector(given("vlen")))},
		{"preadv pwritev preadv2 pwritev2", "pos_l", signed(a.word)},
		{"preadv pwritev preadv2 pwritev2", "pos_h", a.highHalf()},
		{"vmsplice", "uiov", a.in(a.ioVector(given("nr_segs")))},
		{"sendfile", "offset", a.offsetPointer(a.word)},
		{"sendfile64", "offset", a.offsetPointer(8)},
		{"splice copy_file_range", "off_in off_out", a.offsetPointer(8)},
		{"splice tee vmsplice", "flags", a.named("splice")},
		{"lseek _llseek", "whence", a.named("seek")},

		{"open openat open_by_handle_at", "flags", a.named("open")},
		{"open openat", "mode", ifAny("flags", creates, a.fileMode(2))},
		{"openat2", "how", asInput()},
		{"pipe pipe2", "fildes", a.out(array(descriptor(), fixed(2)))},
		{"pipe2 dup3", "flags", a.named("descriptor")},
		{"close_range", "flags", a.named("close_range")},
		{"fcntl", "cmd", a.named("fcntl")},
		{"fcntl", "arg", a.fcntlArgument()},
		{"fcntl", theResult, a.fcntlResult()},
		{"ioctl", "cmd", a.ioctlCommand()},
		{"ioctl", "arg", a.ioctlArgument()},
		{"flock", "cmd", a.named("flock")},
		{"fallocate", "mode", a.named("fallocate")},
		{"fadvise64 fadvise64_64", "advice", a.named("fadvise")},
		{"sync_file_range", "flags", a.named("sync_range")},
		{"memfd_create", "flags", a.named("memfd")},
		{"memfd_secret", "flags", a.named("descriptor")},

		{"access faccessat faccessat2", "mode", a.named("access")},
		{"faccessat2", "flags", a.named("at_access")},
		{"newfstatat fstatat64 fchownat fchmodat2 linkat utimensat execveat mount_setattr", "flag flags", a.named("at")},
		{"unlinkat", "flag", a.named("at_unlink")},
		{"name_to_handle_at", "flag", a.named("at_handle")},
		{"renameat2", "flags", a.named("rename")},
		{"statx", "flags", a.named("at_statx")},
		{"statx", "mask", a.named("statx")},
		{"readlink readlinkat", "buf", a.out(name(result()))},
		{"getcwd", "buf", a.out(cString())},
		{"umask", "mask " + theResult, octal(4)},
		{"mknod mknodat", "dev", ifParam("mode", isDevice, device(4))},
		{"ustat", "dev", device(4)},
		{"utime", "filename times", asInput()},
		{"utimes", "filename", asInput()},
		{"utimes futimesat", "utimes", times(timeval(a.word))},
		{"utimensat", "utimes", times(fileTime(a.word))},
		{"utimensat_time64", "utimes", times(fileTime(8))},
		{"cachestat", "cstat_range", asInput()},

		{xattrs, "value list", a.out(data(resultUpTo("size")))},
		{"setxattr lsetxattr fsetxattr", "value", a.in(data(given("size")))},
		{"setxattr lsetxattr fsetxattr", "flags", a.named("xattr")},
		{"inotify_init1", "flags", a.named("inotify_init")},
		{"inotify_add_watch", "mask", a.named("inotify")},
		{"fanotify_init", "flags", a.named("fanotify_init")},
		{"fanotify_init", "event_f_flags", a.named("open")},
		{"fanotify_mark", "flags", a.named("fanotify_mark")},
		{"fanotify_mark", "mask", a.named("fanotify")},
	}
}

// highHalf is the kind of the upper half of an offset, which only 32-bit programs use.
func (a *abi) highHalf() kind {
	if a.word == 4 {
		return signed(4)
	}
	return ignored()
}

func (a *abi) offsetPointer(size int) kind { return a.in(updated(signed(size))) }

func (a *abi) mountRules() []rule {
	return []rule{
		{"mount umount umount2", "dev_name dir_name type name", asInput()},
		{"mount", "flags", a.mountFlags()},
		{"mount", "data", a.in(cString())},
		{"umount2", "flags", a.named("umount")},
		{"mount_setattr open_tree_attr", "uattr", asInput()},
		{"open_tree open_tree_attr", "flags", a.named("open_tree")},
		{"move_mount", "flags", a.named("move_mount")},
		{"fsopen", "flags", a.named("fsopen")},
		{"fspick", "flags", a.named("fspick")},
		{"fsmount", "flags", a.named("fsmount")},
		{"fsmount", "attr_flags", a.named("mount_attr")},
		{"fsconfig", "cmd", a.named("fsconfig")},
		{"fsconfig", "_value", a.by("cmd", allBits, "fsconfig", a.address(),
			choice{"FSCONFIG_SET_STRING FSCONFIG_SET_PATH FSCONFIG_SET_PATH_EMPTY", a.in(cString())})},
		{"listmount", "flags", a.named("listmount")},
		{"listmount", "mnt_ids", a.out(array(hex(8), result()))},
		{"statmount", "flags", a.named("statmount")},
		{"quotactl quotactl_fd", "cmd", a.quotaCommand()},
		{"swapon", "swap_flags", a.named("swap")},
	}
}

func (a *abi) memoryRules() []rule {
	ranges := alike(hex(a.word), "iov_base", "iov_len")
	return []rule{
		{"brk mmap mmap2 mremap shmat map_shadow_stack", theResult, hex(8)},
		{"mmap mmap2 munmap mremap get_mempolicy map_shadow_stack ptrace", "addr", a.address()},
		{"mmap mmap2 mprotect pkey_mprotect remap_file_pages", "prot", a.named("prot")},
		{"mmap mmap2 remap_file_pages", "flags", a.named("map")},
		{"mmap mmap2", "off pgoff", hex(a.word)},
		{"mremap", "flags", a.named("mremap")},
		{"mremap", "new_addr", ifAny("flags", 2|4, a.address())}, // MREMAP_FIXED and MREMAP_DONTUNMAP
		{"madvise process_madvise", "behavior", a.named("madvise")},
		{"process_madvise", "vec", a.in(array(ranges, given("vlen")))},
		{"process_vm_readv", "lvec", a.out(received(a.ioVector(given("liovcnt"))))},
		{"process_vm_writev", "lvec", a.in(a.ioVector(given("liovcnt")))},
		{"process_vm_readv process_vm_writev", "rvec", a.in(array(ranges, given("riovcnt")))},
		{"msync", "flags", a.named("msync")},
		{"mlock2", "flags", a.named("mlock")},
		{"mlockall", "flags", a.named("mlockall")},
		{"pkey_alloc", "init_val", a.named("pkey")},
		{"map_shadow_stack", "flags", a.named("shadow_stack")},
		{"mbind set_mempolicy", "mode", a.named("mempolicy")},
		{"get_mempolicy", "policy", a.out(boxed(a.named("mempolicy")))},
		{"get_mempolicy", "flags", a.named("mempolicy_get")},
		{"mbind move_pages", "flags", a.named("mempolicy_move")},
		{"mbind set_mempolicy get_mempolicy migrate_pages", "nmask old_nodes new_nodes", a.address()},
		{"move_pages", "nodes", a.in(array(signed(4), given("nr_pages")))},
		{"move_pages", "status", a.out(array(signed(4), given("nr_pages")))},
		{"membarrier", "cmd", a.named("membarrier")},
		{"membarrier", "flags", a.named("membarrier_flags")},
		{"userfaultfd", "flags", a.named("userfaultfd")},
	}
}

func (a *abi) processRules() []rule {
	foundChild := func(w *writer) bool { return w.exit.result() > 0 }
	groupID := id(2)
	if a.word == 8 {
		groupID = id(4)
	}
	capabilities := one(a.capabilities())
	return append(a.prctlArguments(), []rule{
		{"execve execveat", "filename", a.execPath()},
		{"execve execveat", "argv", a.execArguments()},
		{"execve execveat", "envp", a.execEnvironment()},
		{"execve execveat", theResult, a.execResult()},
		{"execveat", "fd", directory()},
		{"clone", "clone_flags", a.cloneFlags()},
		{"clone3", "uargs", asInput()},
		{"unshare setns", "unshare_flags flags", a.named("clone")},
		{"wait4 waitpid", "stat_addr", a.outIf(foundChild, boxed(waitStatus()))},
		{"wait4", "ru", a.outIf(foundChild, one(a.structs["rusage"]))},
		{"wait4 waitpid waitid", "options", a.named("wait")},
		{"waitid", "which", a.named("wait_id")},
		{"pidfd_open", "flags", a.named("pidfd")},
		{"pidfd_getfd", "fd", signed(4)}, // it is one of the other process's
		{"arch_prctl", "option", a.named("arch_prctl")},
		{"arch_prctl", "arg2", hex(a.word)},
		{"ptrace", "request", a.named("ptrace")},
		{"ptrace", "data", hex(a.word)},
		{"personality", "personality", a.named("personality")},
		{"kcmp", "type", a.named("kcmp")},
		{"rseq", "rseq_len sig", hex(4)},
		{"rseq", "flags", a.named("rseq")},

		{"getrlimit ugetrlimit setrlimit prlimit64", "resource", a.named("rlimit")},
		{"setrlimit", "rlim", asInput()},
		{"getrusage", "who", a.named("rusage")},
		{"getpriority setpriority", "which", a.named("priority")},
		{"ioprio_get ioprio_set", "which", a.named("io_priority")},
		{"sched_setscheduler sched_get_priority_max sched_get_priority_min", "policy", a.named("sched")},
		{"sched_setscheduler sched_setparam sched_setattr", "param uattr", asInput()},
		{"sched_getaffinity", "user_mask_ptr", a.out(cpus(result()))},
		{"sched_setaffinity", "user_mask_ptr", a.in(cpus(given("len")))},

		{"getgroups", "grouplist", a.out(array(groupID, resultUpTo("gidsetsize")))},
		{"setgroups", "grouplist", a.in(array(groupID, given("gidsetsize")))},
		{"getgroups32", "grouplist", a.out(array(id(4), resultUpTo("gidsetsize")))},
		{"setgroups32", "grouplist", a.in(array(id(4), given("gidsetsize")))},
		{"capget capset", "header", a.in(one(record(8, field{"version", 0, hex(4)}, field{"pid", 4, signed(4)})))},
		{"capget", "dataptr", a.out(capabilities)},
		{"capset", "data", a.in(capabilities)},
		{"seccomp", "op", a.named("seccomp")},
		{"seccomp", "uargs", a.by("op", allBits, "seccomp", a.address(), choice{"SECCOMP_SET_MODE_FILTER", a.filterProgram()})},
		{"seccomp", "flags", a.named("seccomp_flags")},
		{"landlock_create_ruleset", "flags", a.named("landlock_create")},
		{"landlock_add_rule", "rule_type", a.named("landlock_rule")},
		{"landlock_restrict_self", "flags", a.named("landlock_self")},
		{"lsm_get_self_attr lsm_set_self_attr", "attr", a.named("lsm_attr")},
		{"lsm_get_self_attr", "flags", a.named("lsm")},
		{"keyctl", "option", a.named("keyctl")},
		{"keyctl", "arg2 arg3 arg4 arg5", hex(a.word)},
		{"add_key", "_payload", a.in(data(given("plen")))},
	}...)
}

func (a *abi) signalRules() []rule {
	return []rule{
		{"rt_sigprocmask sigprocmask", "how", a.named("sigprocmask")},
		{"rt_sigtimedwait", "uinfo", a.out(one(a.signalInfo()))},
		{"rt_sigtimedwait", theResult, signalResult()},
		{"pidfd_send_signal", "info", asInput()},
		{"pidfd_send_signal", "flags", a.named("pidfd_signal")},
		{"signalfd4", "flags", a.named("signalfd")},
		{"signal", "handler", a.signalHandler()},
		{"sigsuspend ssetmask", "mask newmask", signalSet(4)},
	}
}

func (a *abi) waitingRules() []rule {
	const epollWaits, selects = "epoll_wait epoll_pwait epoll_pwait2", "_newselect select pselect6"
	return slices.Concat(a.futexArguments("futex", timespec(a.word)), a.futexArguments("futex_time64", timespec(8)), []rule{
		{"nanosleep clock_nanosleep", "rmtp", a.outIf((*writer).wasInterrupted, one(timespec(a.word)))},
		{"clock_nanosleep_time64", "rmtp", a.outIf((*writer).wasInterrupted, one(timespec(8)))},
		{"clock_nanosleep timer_settime", "flags", a.named("timer")},
		{"clock_settime settimeofday stime setitimer", "tp tv tz tptr value", asInput()},
		{"getitimer setitimer", "which", a.named("itimer")},
		{"timerfd_create", "clockid", a.named("clock")},
		{"timerfd_create", "flags", a.named("timerfd")},
		{"timerfd_settime", "flags", a.named("timerfd_set")},

		{"poll ppoll", "ufds", a.in(a.polled())},
		{"poll ppoll", theResult, a.pollResult()},
		{selects, "inp outp exp", a.in(descriptorSet())},
		{a.selectsWithSets(), theResult, selectResult()},
		{"pselect6", "sig", a.in(one(record(2*a.word, field{"sigmask", 0, a.in(one(signalSet(8)))}, field{"sigsetsize", a.word, unsigned(a.word)})))},
		{"epoll_create1", "flags", a.named("epoll_create")},
		{"epoll_ctl", "op", a.named("epoll_ctl")},
		{"epoll_ctl", "event", a.by("op", allBits, "epoll_ctl", a.in(one(a.epollEvent())), choice{"EPOLL_CTL_DEL", a.address()})},
		{epollWaits, "events", a.out(array(a.epollEvent(), result()))},
		{"eventfd2", "flags", a.named("eventfd")},

		{"futex_wait futex_wake", "flags", a.named("futex2")},
		{"futex_wait futex_wake", "mask", a.named("futex_bitset")},
		{"futex_waitv", "waiters", a.in(array(a.structs["futex_waitv"], given("nr_futexes")))},
		{"futex_requeue", "waiters", a.in(array(a.structs["futex_waitv"], fixed(2)))},
		{"io_getevents io_pgetevents", "events", a.out(array(a.structs["io_event"], result()))},
		{"io_uring_setup", "params", a.latest(one(a.structs["io_uring_params"]))},
		{"io_uring_enter", "flags", a.named("uring_enter")},
		{"io_uring_register", "opcode", a.named("uring_register")},
	})
}

// selectsWithSets leaves out the select of 32-bit programs, which has its arguments in a struct.
func (a *abi) selectsWithSets() string {
	if a.word == 4 {
		return "_newselect pselect6"
	}
	return "select pselect6"
}

func (a *abi) socketRules() []rule {
	const lengths = "upeer_addrlen usockaddr_len addr_len optlen"
	return []rule{
		{"socket socketpair", "family", a.named("family")},
		{"socket socketpair", "type", a.named("socket_type")},
		{"socket socketpair", "protocol", a.socketProtocol()},
		{"socketpair", "usockvec", a.out(array(descriptor(), fixed(2)))},
		{"socketcall", "call", a.named("socketcall")},
		{"bind connect", "umyaddr uservaddr", a.in(socketAddress(given("addrlen")))},
		{"accept accept4", "upeer_sockaddr", a.out(socketAddress(stored("upeer_addrlen")))},
		{"getsockname getpeername", "usockaddr", a.out(socketAddress(stored("usockaddr_len")))},
		{"accept accept4 getsockname getpeername recvfrom getsockopt", lengths, a.in(updated(signed(4)))},
		{"accept4", "flags", a.named("socket_flags")},
		{"shutdown", "how", a.named("shutdown")},

		{"sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg", "flags", a.named("msg")},
		{"sendto", "buff", a.in(data(given("len")))},
		{"sendto", "addr", a.in(socketAddress(given("addr_len")))},
		{"recvfrom", "ubuf", a.out(data(resultUpTo("size")))},
		{"recvfrom", "addr", a.out(socketAddress(stored("addr_len")))},
		{"sendmsg", "msg", a.in(one(a.msghdr()))},
		{"recvmsg", "msg", a.out(received(one(a.msghdr())))},
		{"sendmmsg", "mmsg", a.latest(array(a.mmsghdr(false), given("vlen")))},
		{"recvmmsg", "mmsg", a.out(array(a.mmsghdr(true), result()))},

		{"setsockopt getsockopt", "level", a.named("level")},
		{"setsockopt getsockopt", "optname", a.optionName()},
		{"setsockopt", "optval", a.in(a.optionValue(given("optlen")))},
		{"getsockopt", "optval", a.out(a.optionValue(stored("optlen")))},
	}
}

func (a *abi) ipcRules() []rule {
	return []rule{
		{"msgget semget shmget", "msgflg semflg shmflg", a.ipcFlags()},
		{"msgctl shmctl", "cmd", a.named("ipc_control")},
		{"semctl", "cmd", a.named("semctl")},
		{"semctl", "arg", hex(a.word)},
		{"semop semtimedop", "tsops", a.in(array(a.structs["sembuf"], given("nsops")))},
		{"msgsnd msgrcv", "msgflg", a.named("msg_queue")},
		{"shmat", "shmflg", a.named("shmat")},
		{"ipc", "call", a.namedOfSize("ipc_call", 2)},
		{"mq_open", "oflag", a.named("open")},
		{"mq_open", "mode", ifAny("oflag", creates, a.fileMode(2))},
		{"mq_open", "u_attr", ifAny("oflag", creates, a.in(one(a.structs["mq_attr"])))},
		{"mq_timedsend", "u_msg_ptr", a.in(data(given("msg_len")))},
		{"mq_timedreceive", "u_msg_ptr", a.out(data(result()))},
	}
}

func (a *abi) machineRules() []rule {
	return []rule{
		{"getrandom", "ubuf", a.out(random(result()))},
		{"getrandom", "flags", a.named("getrandom")},
		{"sethostname setdomainname", "name", a.in(name(given("len")))},
		{"bpf", "cmd", a.named("bpf")},
		{"perf_event_open", "attr_uptr", asInput()},
		{"perf_event_open", "flags", a.named("perf_flags")},
		{"finit_module", "flags", a.named("module_load")},
		{"delete_module", "flags", a.named("module_delete")},
		{"kexec_load", "flags", a.named("kexec")},
		{"kexec_file_load", "flags", a.named("kexec_file")},
		{"reboot", "magic1 magic2 cmd", a.named("reboot")},
		{"syslog", "type", a.named("syslog")},
		{"syslog", "buf", a.out(data(result()))},
	}
}
