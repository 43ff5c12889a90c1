package state

// TrackReads starts to note which aggregations host code reads. The function that it returns
// ends that, and reports whether any was read. With forget, those reads do not count, so the
// aggregations are still printed at the end. The REPL uses this for entries that only look.
func (s *Store) TrackReads() (end func(forget bool) (some bool)) {
	var before []*Aggregation
	for _, a := range s.aggregations {
		if a.read {
			before, a.read = append(before, a), false
		}
	}
	return func(forget bool) (some bool) {
		for _, a := range s.aggregations {
			some, a.read = some || a.read, a.read && !forget
		}
		for _, a := range before {
			a.read = true
		}
		return some
	}
}

// Snapshots returns what each aggregation that probes use holds now. It counts none as read.
func (s *Store) Snapshots() (snapshots []*Snapshot, err error) {
	for _, a := range s.aggregations {
		if a.Decl.Shape == nil {
			continue
		}
		snapshot, err := a.contents(s.config.Codec)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}
