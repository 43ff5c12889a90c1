package sysdecode

import (
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// socketAddress is a struct sockaddr of any family.
func socketAddress(n length) pointee {
	return block(n, 128, func(w *writer, b string, _ int) {
		if len(b) < 2 {
			w.text("{}")
			return
		}
		family := integer(b, 2)
		w.text("{sa_family=")
		w.abi.group("family").show(w, family)
		w.addressOfFamily(family, b)
		w.text("}")
		w.content, w.hasContent = b, true
	})
}

func (w *writer) addressOfFamily(family uint64, b string) {
	port := func() uint16 { return bits.ReverseBytes16(uint16(integer(b[2:], 2))) }
	ip := func(from, to int) netip.Addr {
		address, _ := netip.AddrFromSlice([]byte(b[from:to]))
		return address
	}
	switch {
	case len(b) == 2:
	case family == unix.AF_INET && len(b) >= 8:
		w.out = fmt.Appendf(w.out, `, sin_port=htons(%d), sin_addr=inet_addr("%s")`, port(), ip(4, 8))
	case family == unix.AF_INET6 && len(b) >= 24:
		flow := bits.ReverseBytes32(uint32(integer(b[4:], 4)))
		w.out = fmt.Appendf(w.out, `, sin6_port=htons(%d), sin6_flowinfo=htonl(%d), inet_pton(AF_INET6, "%s", &sin6_addr)`, port(), flow, ip(8, 24))
		if len(b) >= 28 {
			w.out = fmt.Appendf(w.out, ", sin6_scope_id=%d", integer(b[24:], 4))
		}
	case family == unix.AF_UNIX:
		w.text(", sun_path=")
		if abstract, is := strings.CutPrefix(b[2:], "\x00"); is {
			w.text("@")
			w.quoted(abstract, false)
		} else {
			w.quoted(withoutNUL(b[2:]), false)
		}
	case family == unix.AF_NETLINK && len(b) >= 12:
		w.out = fmt.Appendf(w.out, ", nl_pid=%d, nl_groups=%08x", integer(b[4:], 4), integer(b[8:], 4))
	default:
		w.text(", sa_data=")
		w.quoted(b[2:], false)
	}
}

func (a *abi) ioVector(n length) pointee { return array(a.iovec(), n) }

func (a *abi) iovec() kind {
	return record(2*a.word, field{"iov_base", 0, a.in(data(sibling(a.word, a.word)))}, field{"iov_len", a.word, unsigned(a.word)})
}

func (a *abi) msghdr() kind {
	w := a.word
	return record(7*w,
		field{"msg_name", 0, a.in(socketAddress(sibling(w, 4)))},
		field{"msg_namelen", w, signed(4)},
		field{"msg_iov", 2 * w, a.in(a.ioVector(sibling(3*w, w)))},
		field{"msg_iovlen", 3 * w, unsigned(w)},
		field{"msg_control", 4 * w, onlyIf(hasBits(5*w, allBits), a.in(a.control(sibling(5*w, w))))},
		field{"msg_controllen", 5 * w, unsigned(w)},
		field{"msg_flags", 6 * w, a.named("msg")},
	)
}

// mmsghdr is the kind of one of several messages. That of a message which was received has the length of its data.
func (a *abi) mmsghdr(isReceived bool) kind {
	lengthAt := 7 * a.word
	k := record(8*a.word, field{"msg_hdr", 0, a.msghdr()}, field{"msg_len", lengthAt, unsigned(4)})
	show := k.show
	k.show = func(w *writer, b string) {
		if w.received = math.MaxInt; isReceived {
			w.received = int(integer(b[lengthAt:], 4))
		}
		show(w, b)
	}
	return k
}

// control is the ancillary data of a message.
func (a *abi) control(n length) pointee {
	messages := block(n, 256, a.controlMessages)
	read := messages.read
	messages.read = func(p *planner, address register) {
		if read(p, address); p.Paths {
			a.describeRights(p, address)
		}
	}
	return messages
}

// describeRights reads what the descriptors of an SCM_RIGHTS message refer to. That message is the first, or follows
// the credentials, which the kernel puts before it.
func (a *abi) describeRights(p *planner, address register) {
	const all = math.MaxUint32
	header := a.word + 8
	absent := p.jump(target.ReadJumpIfEqual, address, all, 0, 0)
	next := p.sum(address, 0)
	word := p.sum(target.ZeroRegister, 0)
	load := func(offset int) register {
		p.add(target.ReadStep{Op: target.ReadLoad, To: word, Base: next, Offset: int32(offset), Limit: 4})
		return word
	}
	p.when(load(a.word+4), all, []uint32{unix.SCM_CREDENTIALS}, func() { p.increase(next, header+(ucred().size+a.word-1)&-a.word) })
	otherLevel := p.jump(target.ReadJumpUnlessEqual, load(a.word), all, unix.SOL_SOCKET, 0)
	otherType := p.jump(target.ReadJumpUnlessEqual, load(a.word+4), all, unix.SCM_RIGHTS, 0)
	left := p.compute(target.ReadStep{
		Op: target.ReadSet, Base: target.ZeroRegister, Offset: int32(-header), Count: load(0), Scale: 1, Limit: uint32(header + 4*maxItems),
	})
	tooShort := p.jump(target.ReadJumpUnlessEqual, left, 1<<31, 0, 0)
	head := p.jump(target.ReadJumpIfEqual, left, all&^3, 0, 0)
	p.add(target.ReadStep{Op: target.ReadDescriptor, Base: load(header)})
	p.increase(next, 4)
	p.increase(left, -4)
	p.jump(target.ReadJumpIfEqual, target.ZeroRegister, 0, 0, head)
	p.land(absent, otherLevel, otherType, tooShort, head)
}

// controlMessages shows a series of struct cmsghdr, each with its data.
func (a *abi) controlMessages(w *writer, b string, whole int) {
	header := a.word + 8
	w.text("[")
	messages, isCut := list{w: w, separator: ", "}, len(b) < whole
	for len(b) >= header {
		size, level, kind := int(integer(b, 4)), integer(b[a.word:], 4), integer(b[a.word+4:], 4)
		if size < header || size > len(b) {
			isCut = true
			break
		}
		messages.next()
		w.out = fmt.Appendf(w.out, "{cmsg_len=%d, cmsg_level=", size)
		a.group("level").show(w, level)
		w.text(", cmsg_type=")
		if level == unix.SOL_SOCKET {
			a.group("scm").show(w, kind)
		} else {
			w.hex(kind)
		}
		w.text(", cmsg_data=")
		switch content := b[header:size]; {
		case level == unix.SOL_SOCKET && kind == unix.SCM_RIGHTS:
			w.items(descriptor(), content, len(content)/4)
		case level == unix.SOL_SOCKET && kind == unix.SCM_CREDENTIALS && len(content) >= ucred().size:
			ucred().show(w, content)
		default:
			w.quoted(content, false)
		}
		w.text("}")
		b = b[min(len(b), (size+a.word-1)&-a.word):]
	}
	if isCut {
		messages.next()
		w.text("...")
	}
	w.text("]")
}

func ucred() kind { return alike(id(4), "pid", "uid", "gid") }

func (a *abi) socketProtocol() kind {
	return a.by("family", allBits, "family", signed(4),
		choice{"AF_INET AF_INET6", a.named("ip_protocol")}, choice{"AF_NETLINK", a.named("netlink")})
}

func (a *abi) optionName() kind {
	var levels []choice
	for _, level := range []string{"SOL_SOCKET", "SOL_IP", "SOL_IPV6", "SOL_TCP", "SOL_UDP"} {
		levels = append(levels, choice{level, a.named(level)})
	}
	return a.by("level", allBits, "level", signed(4), levels...)
}

// optionValue is the value of a socket's option. Most are an int.
func (a *abi) optionValue(n length) pointee {
	const socketLevel = unix.SOL_SOCKET << 32
	structs := map[uint64]kind{
		socketLevel | unix.SO_LINGER:       alike(signed(4), "l_onoff", "l_linger"),
		socketLevel | unix.SO_PEERCRED:     ucred(),
		socketLevel | unix.SO_RCVTIMEO_OLD: timeval(a.word),
		socketLevel | unix.SO_SNDTIMEO_OLD: timeval(a.word),
	}
	return block(n, 32, func(w *writer, b string, whole int) {
		option := w.word("level")<<32 | w.word("optname")
		switch k, isStruct := structs[option]; {
		case isStruct && len(b) == k.size:
			k.show(w, b)
		case len(b) == 4 && option == socketLevel|unix.SO_ERROR:
			w.items(errorNumber(), b, 1)
		case len(b) == 4 && option == socketLevel|unix.SO_TYPE:
			w.items(a.named("socket_type"), b, 1)
		case len(b) == 4 && option != unix.SOL_TCP<<32|unix.TCP_CONGESTION:
			w.items(signed(4), b, 1)
		default:
			w.data(b, whole)
		}
	})
}

func errorNumber() kind {
	return scalar(4, func(w *writer, v uint64) {
		if name := errorName(int64(v)); name != "" {
			w.text(name)
		} else {
			w.unsigned(v)
		}
	})
}
