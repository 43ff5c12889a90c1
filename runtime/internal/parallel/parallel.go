// Package parallel runs numbered jobs on a bounded number of goroutines. It imports only the
// standard library.
package parallel

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// For calls job for each number from 0 to n-1, starting them in order, with at most limit
// running at once. A failure does not stop the other jobs. For returns when all have ended, with
// the error of the lowest-numbered job that failed.
func For(n, limit int, job func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(n, limit) {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				errs[i] = job(i)
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}
