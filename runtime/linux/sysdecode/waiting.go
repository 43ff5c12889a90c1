package sysdecode

import (
	"math"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

func timespec(size int) kind { return alike(signed(size), "tv_sec", "tv_nsec") }
func timeval(size int) kind  { return alike(signed(size), "tv_sec", "tv_usec") }

// wasInterrupted reports whether a sleep has stored the time that was left.
func (w *writer) wasInterrupted() bool {
	return restart(-w.exit.result()) != "" || w.exit.result() == -int64(unix.EINTR)
}

// pollfd is the kind of a struct pollfd, with one of its two sets of events.
func (a *abi) pollfd(events string, offset int) kind {
	isUsed := func(b string) bool { return int32(integer(b, 4)) >= 0 }
	return record(8, field{"fd", 0, descriptor()}, field{events, offset, onlyIf(isUsed, a.namedOfSize("poll", 2))})
}

// polled is the array that poll is given. More of it is read than is shown, to find the items that are ready.
func (a *abi) polled() pointee { return arrayUpTo(a.pollfd("events", 4), given("nfds"), 256) }

// readiness is the kind of the result of poll or select. It is followed by what is ready, and by the time that was left.
func readiness(showReady func(w *writer, parts *list)) kind {
	return scalar(8, func(w *writer, count uint64) {
		w.unsigned(count)
		if count == 0 {
			w.text(" (Timeout)")
			return
		}
		w.text(" (")
		parts := list{w: w, separator: ", "}
		showReady(w, &parts)
		for _, param := range w.call.params {
			if (param.name == "tsp" || param.name == "tvp") && w.word(param.name) != 0 {
				parts.next()
				w.text("left ")
				param.kind.show(w, w.bytesOf(param))
			}
		}
		w.text(")")
	})
}

func (a *abi) pollResult() kind {
	item := a.pollfd("revents", 6)
	return readiness(func(w *writer, parts *list) {
		all, _ := w.memory(w.word("ufds"), 0)
		var ready []byte
		for ; len(all) >= item.size; all = all[item.size:] {
			if integer(all[6:], 2) != 0 {
				ready = append(ready, all[:item.size]...)
			}
		}
		parts.next()
		w.items(item, string(ready), result().count(w))
	})
}

// descriptorSet is an fd_set. Its length is in bits, so reading as many bytes reads enough.
func descriptorSet() pointee {
	const mostBytes = 128
	set := block(given("n"), mostBytes, func(w *writer, b string, count int) {
		w.bits(b, count, func(fd int) {
			w.decimal(int64(fd))
			w.describe(int32(fd))
		})
	})
	read := set.read
	set.read = func(p *planner, address register) {
		if read(p, address); p.Paths {
			p.describeMembers(address, given("n").in(p), 8*mostBytes)
		}
	}
	return set
}

// describeMembers reads what the descriptors in the first count bits of an fd_set refer to, 32 bits at a time.
func (p *planner) describeMembers(address, count register, most uint32) {
	const width, all = 32, math.MaxUint32
	absent := p.jump(target.ReadJumpIfEqual, address, all, 0, 0)
	left := p.compute(target.ReadStep{Op: target.ReadSet, Base: target.ZeroRegister, Offset: width - 1, Count: count, Scale: 1, Limit: most})
	next, first := p.sum(address, 0), p.sum(target.ZeroRegister, 0)
	head := p.jump(target.ReadJumpIfEqual, left, all&^(width-1), 0, 0)
	word := p.value(place{register: next, inMemory: true}, width/8)
	empty := p.jump(target.ReadJumpIfEqual, word, all, 0, 0)
	for bit := range int32(width) {
		unset := p.jump(target.ReadJumpIfEqual, word, 1<<bit, 0, 0)
		p.add(target.ReadStep{Op: target.ReadDescriptor, Base: first, Offset: bit})
		p.land(unset)
	}
	p.land(empty)
	p.increase(next, width/8)
	p.increase(first, width)
	p.increase(left, -width)
	p.jump(target.ReadJumpIfEqual, target.ZeroRegister, 0, 0, head)
	p.land(absent, head)
}

func selectResult() kind {
	sets := descriptorSet()
	return readiness(func(w *writer, parts *list) {
		for _, set := range [...]struct{ param, label string }{{"inp", "in "}, {"outp", "out "}, {"exp", "except "}} {
			before := len(w.out)
			parts.next()
			w.text(set.label)
			if start := len(w.out); !sets.show(w, w.word(set.param)) || len(w.out) == start+len("[]") {
				w.out, parts.items = w.out[:before], parts.items-1
			}
		}
	})
}

func (a *abi) epollEvent() kind {
	dataAt := 4 // x86 packs the struct
	if a.id == target.ARM64 {
		dataAt = 8
	}
	return record(dataAt+8, field{"events", 0, a.named("epoll")}, field{"data", dataAt, hex(8)})
}

// futexArguments returns the rules for those arguments of futex whose meaning depends on the operation.
func (a *abi) futexArguments(calls string, time kind) []rule {
	const command = 0x7f
	by := func(otherwise kind, choices ...choice) kind {
		return a.by("op", command, "futex", otherwise, choices...)
	}
	const requeues = "FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_CMP_REQUEUE_PI FUTEX_WAKE_OP"
	return []rule{
		{calls, "op", a.named("futex")},
		{calls, "val", by(unsigned(4), choice{"FUTEX_LOCK_PI FUTEX_LOCK_PI2 FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI", ignored()})},
		{calls, "utime", by(ignored(),
			choice{"FUTEX_WAIT FUTEX_WAIT_BITSET FUTEX_WAIT_REQUEUE_PI FUTEX_LOCK_PI FUTEX_LOCK_PI2", a.in(one(time))},
			choice{requeues, unsigned(4)})},
		{calls, "uaddr2", by(ignored(), choice{requeues + " FUTEX_WAIT_REQUEUE_PI", a.address()})},
		{calls, "val3", by(ignored(),
			choice{"FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET", a.named("futex_bitset")},
			choice{"FUTEX_CMP_REQUEUE FUTEX_CMP_REQUEUE_PI", unsigned(4)},
			choice{"FUTEX_WAKE_OP", hex(4)})},
	}
}
