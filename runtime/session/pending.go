package session

// Pending counts the probes that wait for the next commit, and their sites.
func (s *Session) Pending() (probes, sites int) {
	for _, probe := range s.pending {
		sites += len(probe.Sites)
	}
	return len(s.pending), sites
}
