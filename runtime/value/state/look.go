package state

// Reads notes which aggregations host code reads from now on. The function that it
// returns ends that and reports whether there were any. With forget, they do not
// count as read, and are still printed at the end.
func (s *Store) Reads() (end func(forget bool) (some bool)) {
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

// Reports returns Report of each aggregation that probes use, and counts none as read.
func (s *Store) Reports() (reports []string, err error) {
	defer s.Reads()(true)
	for _, a := range s.aggregations {
		if a.Decl.Shape == nil {
			continue
		}
		snapshot, err := a.Snapshot()
		if err != nil {
			return nil, err
		}
		reports = append(reports, s.Report(snapshot))
	}
	return reports, nil
}
