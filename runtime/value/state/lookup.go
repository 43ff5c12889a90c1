package state

// Several keys in the kernel may be one key on the host, such as the cgroups of a container's
// restarts, or stacks whose frames of a language runtime are on the same lines. Looking up
// such a key means reading the whole aggregation.

import (
	"time"

	"gtr/compiler/capture"
)

// A recentSnapshot lets a handler's loop of such lookups take linear time.
type recentSnapshot struct {
	*Snapshot
	cost            time.Duration // of taking it
	taken, lastUsed time.Time
}

// serves reports whether a lookup may use the snapshot. After a pause as long as its cost, a new one
// at most doubles the handler's time. The limit on its age lets a handler that polls a key see it change.
func (r *recentSnapshot) serves(now time.Time) bool {
	const ageInCosts = 20
	return r != nil && now.Sub(r.lastUsed) < r.cost && now.Sub(r.taken) < ageInCosts*r.cost
}

// snapshotForLookup is Snapshot, except that it may return one that the running handler has just used.
func (a *Aggregation) snapshotForLookup() (*Snapshot, error) {
	a.markRead()
	now := time.Now()
	if recent := a.store.recent[a]; recent.serves(now) {
		recent.lastUsed = now
		return recent.Snapshot, nil
	}
	snapshot, err := a.Snapshot()
	if end := time.Now(); err == nil {
		a.store.recent[a] = &recentSnapshot{snapshot, end.Sub(now), end, end}
	}
	return snapshot, err
}

func getFromSnapshot(take func() (*Snapshot, error), key capture.Value) (*Tally, error) {
	snapshot, err := take()
	if err != nil {
		return nil, err
	}
	return snapshot.Get(key)
}
