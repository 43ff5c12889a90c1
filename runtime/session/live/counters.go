package live

import (
	"slices"

	"gtr/runtime/site"
)

// Counters are the run's calls of counter().
type Counters struct {
	resources *resources
	all       []*site.Counter
	// started is how many of all have been started. The rest wait for the next commit.
	started int
}

// Add declares a counter, which counts from the next commit on. It fails as site.Sites.Resolve does.
func (c *Counters) Add(name string) (*site.Counter, error) {
	counter, err := c.resources.Sites.NewCounter(name)
	if err == nil {
		c.set(append(c.all, counter))
	}
	return counter, err
}

func (c *Counters) set(all []*site.Counter) {
	c.resources.mutex.Lock()
	defer c.resources.mutex.Unlock()
	c.all = all
}

func (c *Counters) hasPending() bool { return c.started < len(c.all) }

func (c *Counters) commit() error {
	for ; c.hasPending(); c.started++ {
		if err := c.all[c.started].Start(); err != nil {
			c.set(slices.Concat(c.all[:c.started], c.all[c.started+1:]))
			return err
		}
	}
	return nil
}

func (c *Counters) stop() {
	for _, counter := range c.all {
		counter.Stop()
	}
}

// closeFrom closes and removes all but the first n.
func (c *Counters) closeFrom(n int) {
	closed := c.all[n:]
	c.set(c.all[:n])
	c.started = min(c.started, n)
	for _, counter := range closed {
		counter.Close()
	}
}
