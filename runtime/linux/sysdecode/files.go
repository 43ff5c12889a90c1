package sysdecode

import (
	"fmt"
	"math/bits"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// descriptor is the kind of a file descriptor.
func descriptor() kind {
	k := scalar(4, func(w *writer, v uint64) {
		w.decimal(int64(int32(v)))
		w.describe(int32(v))
	})
	k.read = func(p *planner, at place) {
		if p.Paths {
			p.add(target.ReadStep{Op: target.ReadDescriptor, Base: p.value(at, 4)})
		}
	}
	return k
}

// directory is the kind of the descriptor that a path starts from.
func directory() kind {
	k := descriptor()
	show := k.show
	k.show = func(w *writer, b string) {
		if int32(integer(b, 4)) != unix.AT_FDCWD {
			show(w, b)
			return
		}
		w.text("AT_FDCWD")
		w.describe(unix.AT_FDCWD)
	}
	return k
}

// describe writes what a descriptor refers to, if that was captured. The call may close or replace a descriptor that
// it is given, so those are looked for at its entry.
func (w *writer) describe(fd int32) {
	from := &w.entry
	if w.output || !from.exists() {
		from = &w.exit
	}
	p := from.find(target.PieceOfDescriptor, uint64(fd))
	if p == nil || len(p.bytes) < target.DescriptorPath {
		return
	}
	path, inode := p.bytes[target.DescriptorPath:], integer(p.bytes[target.DescriptorInode:], 8)
	magic, isDeleted := integer(p.bytes[target.DescriptorMagic:], 8), false
	escaped := func(text string) { w.escapedWith(text, "<>") }
	w.text("<")
	switch pid, hasPath := integer(p.bytes[target.DescriptorPID:], 8), strings.HasPrefix(path, "/"); {
	case hasPath:
		escaped(path)
		isDeleted = integer(p.bytes[target.DescriptorDeleted:], 8) != 0
	case magic == target.SocketMagic:
		escaped(path) // the name of its protocol
		w.out = fmt.Appendf(w.out, ":[%s]", socketEnds(p.bytes))
	case magic == unix.PIPEFS_MAGIC:
		w.out = fmt.Appendf(w.out, "pipe:[%d]", inode)
	case magic == target.NamespaceMagic:
		escaped(path)
		w.out = fmt.Appendf(w.out, ":[%d]", inode)
	case path == target.PidfdName && pid != 0:
		w.out = fmt.Appendf(w.out, "pid:%d", pid)
	case magic == target.AnonymousMagic || magic == target.PidfdMagic:
		escaped("anon_inode:" + path)
	case magic == unix.TMPFS_MAGIC || magic == unix.HUGETLBFS_MAGIC: // a memfd, which never had a name
		escaped("/" + path)
		isDeleted = true
	default:
		escaped(path)
	}
	if p.truncated {
		w.text("...")
	}
	if w.text(">"); isDeleted {
		w.text("(deleted)")
	}
}

// socketEnds returns the addresses of an internet socket as far as it has any, and otherwise the number of its inode.
func socketEnds(about string) string {
	word := func(offset int) uint64 { return integer(about[offset:], 8) }
	local, remote, size := target.DescriptorLocal4, target.DescriptorRemote4, 4
	if word(target.DescriptorFamily) == unix.AF_INET6 {
		local, remote, size = target.DescriptorLocal6, target.DescriptorRemote6, 16
	}
	end := func(offset int, port uint16) string {
		address, _ := netip.AddrFromSlice([]byte(about[offset : offset+size]))
		return netip.AddrPortFrom(address, port).String()
	}
	localPort, remotePort := uint16(word(target.DescriptorLocalPort)), bits.ReverseBytes16(uint16(word(target.DescriptorRemotePort)))
	switch family := word(target.DescriptorFamily); {
	case family != unix.AF_INET && family != unix.AF_INET6 || localPort == 0:
		return fmt.Sprint(word(target.DescriptorInode))
	case remotePort == 0:
		return end(local, localPort)
	}
	return end(local, localPort) + "->" + end(remote, remotePort)
}

// fileMode is the kind of a mode that may include the file's type.
func (a *abi) fileMode(size int) kind {
	types, special := a.group("file_type"), a.group("file_bits")
	return scalar(size, func(w *writer, mode uint64) {
		if mode&unix.S_IFMT == 0 {
			w.octal(mode)
			return
		}
		types.show(w, mode&unix.S_IFMT)
		w.text("|")
		if mode&0o7000 != 0 {
			special.show(w, mode&0o7000)
			w.text("|")
		}
		w.octal(mode & 0o777)
	})
}

func isDevice(mode uint64) bool {
	return mode&unix.S_IFMT == unix.S_IFCHR || mode&unix.S_IFMT == unix.S_IFBLK
}

func device(size int) kind {
	return scalar(size, func(w *writer, v uint64) {
		w.text("makedev(")
		w.hex(uint64(unix.Major(v)))
		w.text(", ")
		w.hex(uint64(unix.Minor(v)))
		w.text(")")
	})
}

// stat is the kind of a struct stat, given the offsets of three of its fields. It shows a device's number in place of
// its size.
func (a *abi) stat(mode, rdev, size, sizeOfNumbers int) kind {
	isOfDevice := func(b string) bool { return isDevice(integer(b[mode:], 2)) }
	return abridged(
		field{"st_mode", mode, a.fileMode(2)},
		field{"st_rdev", rdev, onlyIf(isOfDevice, device(sizeOfNumbers))},
		field{"st_size", size, onlyIf(func(b string) bool { return !isOfDevice(b) }, unsigned(sizeOfNumbers))},
	)
}

// creates has the flags of open with which it uses its mode: O_CREAT, and the bit that only O_TMPFILE has.
const creates = 1<<6 | 1<<22

// ioctlCommand is the kind of an ioctl's command. One that has no name is shown by its parts.
func (a *abi) ioctlCommand() kind {
	g := a.group("ioctl")
	return scalar(4, func(w *writer, v uint64) {
		if name := g.nameOf(v); name != "" {
			w.text(name)
			return
		}
		w.text("_IOC(" + [...]string{"_IOC_NONE", "_IOC_WRITE", "_IOC_READ", "_IOC_READ|_IOC_WRITE"}[v>>30])
		for _, part := range []uint64{v >> 8 & 0xff, v & 0xff, v >> 16 & 0x3fff} {
			w.text(", ")
			w.hex(part)
		}
		w.text(")")
	})
}

func (a *abi) ioctlArgument() kind {
	termios := abridged(field{"c_iflag", 0, a.named("tty_input")}, field{"c_oflag", 4, a.named("tty_output")},
		field{"c_cflag", 8, hex(4)}, field{"c_lflag", 12, a.named("tty_local")})
	window := alike(unsigned(2), "ws_row", "ws_col", "ws_xpixel", "ws_ypixel")
	return a.by("cmd", allBits, "ioctl", hex(a.word),
		choice{"TCGETS TCGETS2", a.out(one(termios))},
		choice{"TCSETS TCSETSW TCSETSF TCSETS2 TCSETSW2 TCSETSF2", a.in(one(termios))},
		choice{"TIOCGWINSZ", a.out(one(window))},
		choice{"TIOCSWINSZ", a.in(one(window))},
		choice{"FIONREAD TIOCOUTQ TIOCGPGRP TIOCGSID TIOCGPTN BLKSSZGET BLKROGET", a.out(boxed(signed(4)))},
		choice{"BLKGETSIZE64", a.out(boxed(unsigned(8)))},
		choice{"FIONBIO FIOASYNC TIOCSPGRP TIOCSPTLCK", a.in(boxed(signed(4)))},
		choice{"FICLONE LOOP_SET_FD", descriptor()},
		choice{"FIOCLEX FIONCLEX TIOCNOTTY", ignored()},
	)
}

func (a *abi) fcntlArgument() kind {
	lock := func(size int) []field {
		return append([]field{{"l_type", 0, a.namedOfSize("lock_type", 2)}, {"l_whence", 2, a.namedOfSize("seek", 2)}},
			inOrder(a.word, signed(size), "l_start", "l_len")...)
	}
	wanted := func(size int) kind { return a.in(one(record(a.word+2*size, lock(size)...))) }
	found := func(size int) kind {
		return a.latest(one(record(a.word+2*size+4, append(lock(size), field{"l_pid", a.word + 2*size, signed(4)})...)))
	}
	return a.by("cmd", allBits, "fcntl", hex(a.word),
		choice{"F_GETFD F_GETFL F_GETOWN F_GETSIG F_GETLEASE F_GETPIPE_SZ F_GET_SEALS", ignored()},
		choice{"F_DUPFD F_DUPFD_CLOEXEC F_SETOWN F_SETPIPE_SZ", signed(4)},
		choice{"F_SETFD", a.named("fd_flags")},
		choice{"F_SETFL", a.named("open")},
		choice{"F_SETSIG", signal()},
		choice{"F_SETLEASE", a.named("lock_type")},
		choice{"F_ADD_SEALS", a.named("seal")},
		choice{"F_SETLK F_SETLKW", wanted(a.word)},
		choice{"F_GETLK", found(a.word)},
		choice{"F_SETLK64 F_SETLKW64 F_OFD_SETLK F_OFD_SETLKW", wanted(8)},
		choice{"F_GETLK64 F_OFD_GETLK", found(8)},
	)
}

func (a *abi) fcntlResult() kind {
	flags := func(group string) kind {
		g := a.group(group)
		return scalar(4, func(w *writer, v uint64) {
			if w.hex(v); v != 0 || g.choice != 0 {
				w.text(" (flags ")
				g.show(w, v)
				w.text(")")
			}
		})
	}
	return a.by("cmd", allBits, "fcntl", signed(8),
		choice{"F_DUPFD F_DUPFD_CLOEXEC", descriptor()},
		choice{"F_GETFD", flags("fd_flags")},
		choice{"F_GETFL", flags("open")},
	)
}

// mountFlags leaves out the magic number that old programs put in the high bits.
func (a *abi) mountFlags() kind {
	g := a.group("mount")
	return scalar(4, func(w *writer, v uint64) {
		if v&unix.MS_MGC_MSK == unix.MS_MGC_VAL {
			v &^= unix.MS_MGC_MSK
		}
		g.show(w, v)
	})
}

func (a *abi) quotaCommand() kind {
	g := a.group("quota")
	return scalar(4, func(w *writer, v uint64) {
		w.text("QCMD(")
		g.show(w, v>>8)
		w.out = fmt.Appendf(w.out, ", %d)", v&0xff)
	})
}

// fileTime is the kind of a time for utimensat, which may stand for the present or for no change.
func fileTime(size int) kind {
	k := alike(signed(size), "tv_sec", "tv_nsec")
	show := k.show
	k.show = func(w *writer, b string) {
		switch integer(b[size:], size) {
		case unix.UTIME_NOW:
			w.text("UTIME_NOW")
		case unix.UTIME_OMIT:
			w.text("UTIME_OMIT")
		default:
			show(w, b)
		}
	}
	return k
}

// withoutNUL returns the start of b up to its first NUL.
func withoutNUL(b string) string {
	s, _, _ := strings.Cut(b, "\x00")
	return s
}
