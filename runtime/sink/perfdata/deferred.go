package perfdata

// deferredChains holds the user stacks of perf record --call-graph fp,defer.
//
// With that option, a sample that is taken in the kernel has a cookie in place of its user stack.
// The stack follows in a record of its own when the thread returns to user space, which may be
// hours later. The survey collects these records, so that samples can stay in the order of time.
type deferredChains struct {
	byCookie map[cookie]int32 // an index in chains
	chains   [][]Frame
	// distinct lets equal stacks share their memory.
	distinct map[chainKey]int32
}

type cookie struct {
	value uint64
	tid   int32
}

type chainKey struct {
	words   string
	version int // of the process's mappings
}

func (r *Reader) readDeferred(rec record) error {
	d, c := &r.deferred, newCursor(rec.body())
	value, words := c.u64(), c.words(c.u64())
	pid, tid := r.threadOf(rec)
	if c.Overrun {
		return tooShort(rec)
	} else if d.byCookie == nil {
		d.byCookie, d.distinct = map[cookie]int32{}, map[chainKey]int32{}
	}
	space := r.tasks.spaces.Get(pid)
	index, known := d.distinct[chainKey{string(words), space.version}]
	if !known {
		index = int32(len(d.chains))
		chain, _ := r.tasks.appendChain(nil, words, space)
		d.chains, d.distinct[chainKey{string(words), space.version}] = append(d.chains, chain), index
	}
	d.byCookie[cookie{value, int32(tid)}] = index
	return nil
}

func (d *deferredChains) find(value uint64, tid int) (chain []Frame, found bool) {
	if index, found := d.byCookie[cookie{value, int32(tid)}]; found {
		return d.chains[index], true
	}
	return nil, false
}
