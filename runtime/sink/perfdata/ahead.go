package perfdata

// readAhead reads, unpacks and sorts the next batch of records on another core, while its caller
// handles the batch before. Each goroutine ends with its batch, so there is nothing to close.
type readAhead struct {
	source func() (record, error)
	filled chan batch
	// current is the batch that next takes from.
	current batch
}

type batch struct {
	run
	err error // what follows the records
}

func newReadAhead(source func() (record, error)) *readAhead {
	a := &readAhead{source: source, filled: make(chan batch, 1)}
	go a.fill(nil)
	return a
}

func (a *readAhead) fill(memory []byte) {
	const batchSize = 1 << 20
	// The two cores would slow each other if both kept using the memory of a.
	b, source := batch{run: run{data: memory[:0]}}, a.source
	for len(b.data) < batchSize {
		var rec record
		if rec, b.err = source(); b.err != nil {
			break
		}
		b.add(0, rec)
	}
	a.filled <- b
}

// next returns the next record, which is valid until the next call.
func (a *readAhead) next() (record, error) {
	for a.current.read == len(a.current.data) {
		if a.current.err != nil {
			return record{}, a.current.err
		}
		spent := a.current.data
		if a.current = <-a.filled; a.current.err == nil {
			go a.fill(spent)
		}
	}
	return a.current.take(), nil
}
