package sink

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"gtr/runtime/sink/metrics"
)

// A metricsServer answers scrapes on the HTTP server's goroutines. It never waits for the
// session's, so a scrape goes on while a handler runs.
type metricsServer struct {
	*metrics.Server
	// started is closed when the run has begun.
	started chan struct{}

	// mutex lets one scrape gather at a time.
	mutex    sync.Mutex
	gatherer *gatherer // nil before the run and after it
}

func listenForScrapes(address netip.AddrPort) (s *metricsServer, err error) {
	s = &metricsServer{started: make(chan struct{})}
	if s.Server, err = metrics.Listen(address, s.scrape); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *metricsServer) serve(g *gatherer) {
	s.setGatherer(g)
	close(s.started)
}

// stopServing waits for a scrape in progress, which reads maps that are about to be closed.
func (s *metricsServer) stopServing() { s.setGatherer(nil) }

func (s *metricsServer) setGatherer(g *gatherer) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.gatherer = g
}

// startTimeout is how long a scrape waits for the run to begin. It is just under Prometheus's
// default timeout.
const startTimeout = 9 * time.Second

func (s *metricsServer) scrape() ([]byte, error) {
	select {
	case <-s.started:
	case <-time.After(startTimeout):
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.gatherer == nil {
		return nil, errors.New("gtr is starting or ending")
	}
	return s.gatherer.gather()
}
