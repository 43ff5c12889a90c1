// Package debuginfod fetches debug files by build ID from the servers in DEBUGINFOD_URLS.
//
// It shares its variables and its cache with the client of elfutils, which gdb and perf use. If that variable names
// no server, it touches neither the network nor the cache. Every download runs in the background, and each caller
// decides how long it can wait. The package may import elffile, cli/output and the internal helpers.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"gtr/runtime/cli/output"
	"gtr/runtime/internal/safetext"
)

// A Client fetches the debug files of one run. It is safe for concurrent use. A nil Client fetches nothing.
type Client struct {
	log     *output.Log
	servers []*server
	limits  limits
	// reportSkipped says, once, why words of DEBUGINFOD_URLS are not among the servers.
	reportSkipped func()

	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
	cleanOnce sync.Once

	mu       sync.Mutex
	requests map[string]*Request // by build ID
	waiters  int
	// impatient is closed once the user has asked gtr not to wait.
	impatient chan struct{}
}

// New returns a client that is set up by the environment, or nil if that names no server.
func New(log *output.Log) *Client {
	if !IsEnabled() {
		return nil
	}
	c := &Client{log: log.Background(), limits: readLimits(), requests: map[string]*Request{}, impatient: make(chan struct{})}
	var skipped []string
	c.servers, skipped = readServers()
	c.reportSkipped = sync.OnceFunc(func() {
		for _, why := range skipped {
			c.log.Notice("%s", why)
		}
	})
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close gives up the downloads that are under way, and removes their files.
func (c *Client) Close() {
	if c != nil {
		c.cancel()
		c.running.Wait()
	}
}

// A Request is the search for one debug file. A nil Request has ended without one.
type Request struct {
	client *Client
	name   string // of the program, for messages
	done   chan struct{}
	// arrived is set before done is closed. The sizes are in bytes, and size is not positive while it is unknown.
	arrived        atomic.Bool
	received, size atomic.Int64
	announced      sync.Once
}

// Request starts to fetch the debug file with a build ID into the cache, unless this run has asked for it before.
// The file that dwz has moved a part of its DWARF to is fetched with it.
func (c *Client) Request(id []byte, program string) *Request {
	if c == nil || len(id) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.requests[string(id)]; r != nil {
		return r
	}
	r := &Request{client: c, name: safetext.Line(path.Base(program)), done: make(chan struct{})}
	c.requests[string(id)] = r
	c.running.Go(func() {
		defer close(r.done)
		shared, found := r.fetch(id)
		if shared != nil {
			r.fetch(shared)
		}
		r.arrived.Store(found)
	})
	return r
}

// fetch brings one file into the cache, and returns the build ID of the dwz file that it refers to, if any.
func (r *Request) fetch(id []byte) (shared []byte, found bool) {
	file := Open(id)
	if file == nil && !isKnownMissing(id) && r.askServers(id) {
		file = Open(id)
	}
	if file == nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	_, shared, _ = file.SharedLink()
	return append([]byte(nil), shared...), true
}

// askServers tries the servers in turn, and tells the user of those that fail.
func (r *Request) askServers(id []byte) (found bool) {
	c, misses := r.client, 0
	c.reportSkipped()
	for _, s := range c.servers {
		switch err := r.download(s, id); {
		case err == nil:
			c.log.Detail("fetched the debug file of %s from %s", r.name, s)
			c.cleanOnce.Do(removeUnused)
			return true
		case errors.Is(err, errNotFound):
			c.log.Detail("%s has no debug file for %s", s, r.name)
			misses++
		case c.ctx.Err() != nil:
			return false
		case !errors.Is(err, errGivenUp):
			c.log.Notice("cannot fetch the debug file of %s from %s: %s", r.name, s, safetext.Line(err.Error()))
		}
	}
	if misses == len(c.servers) && misses > 0 {
		noteMissing(id)
	}
	return false
}

// Advice says what servers can do for a file with a build ID. It is a clause that follows the advice to install
// that file's debug package.
func Advice(id []byte) string {
	switch {
	case len(id) == 0:
		return "no server can have that, since the file has no build ID"
	case !IsEnabled():
		return "gtr can also fetch it from a server in " + urlsVariable + ", which sudo clears"
	case isKnownMissing(id):
		return "no server in " + urlsVariable + " had it, and to ask again at once, remove " + cachePath(id)
	}
	return "gtr has not fetched it from " + urlsVariable
}

// Arrived reports whether the request has ended with the file in the cache.
func (r *Request) Arrived() bool { return r != nil && r.arrived.Load() }

// IsPending reports whether the request is still under way.
func (r *Request) IsPending() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Wait waits until the request has ended, and shows its progress.
func (r *Request) Wait() { r.WaitUntil(context.Background()) }

// WaitUntil is Wait, but returns early when ctx ends. The download then goes on.
func (r *Request) WaitUntil(ctx context.Context) {
	if !r.IsPending() || ctx.Err() != nil {
		return
	}
	c := r.client
	c.countWaiter(1)
	defer c.countWaiter(-1)
	defer c.log.SetStatus("")
	for ticks := time.Tick(progressPeriod); ; r.showProgress() {
		select {
		case <-ticks:
		case <-r.done:
			return
		case <-ctx.Done():
			return
		case <-c.impatient:
			return
		}
	}
}

const progressPeriod = 250 * time.Millisecond

func (r *Request) showProgress() {
	log, text := r.client.log, "fetching the debug file of "+r.name
	if !log.Terminal {
		r.announced.Do(func() { log.Notice("%s", text) })
		return
	}
	if received, size := r.received.Load(), r.size.Load(); size > 0 {
		text += fmt.Sprintf(": %.1f of %.1f MB", megabytes(received), megabytes(size))
	} else if received > 0 {
		text += fmt.Sprintf(": %.1f MB", megabytes(received))
	}
	log.SetStatus(text)
}

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

func (c *Client) countWaiter(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters += change
}

// Interrupt reports whether anything waits for a file. If so, it ends that wait, and prevents all later ones.
func (c *Client) Interrupt() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.impatient:
		return false
	default:
	}
	if c.waiters > 0 {
		close(c.impatient)
	}
	return c.waiters > 0
}

// lastWait is how long results wait for debug files. A service manager soon follows its SIGTERM with a SIGKILL.
const lastWait = 5 * time.Second

// LastWait returns how long the results at the end of a run may wait for debug files in all.
func LastWait() time.Duration {
	if os.Getenv(maxTimeVariable) != "" {
		return readLimits().total
	}
	return lastWait
}
