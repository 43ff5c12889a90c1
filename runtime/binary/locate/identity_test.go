package locate

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestIdentitySeesThroughOverlays(t *testing.T) {
	file := func(device, inode uint64, changed int64, onOverlay bool) Identity {
		return Identity{ID{device, inode}, 100, unix.Timespec{Nsec: changed}, onOverlay}
	}
	layer := file(1, 7, 5, false)
	for _, c := range []struct {
		name  string
		other Identity
		want  bool
	}{
		{"the same file, since changed", file(1, 7, 6, false), true},
		{"a snapshot", file(2, 7, 5, false), false},
		{"through an overlay", file(2, 7, 5, true), true},
		{"through an overlay that numbers its layers", file(2, 1<<40|7, 5, true), true},
		{"copied up", file(2, 7, 6, true), false},
		{"another file of the overlay", file(2, 8, 5, true), false},
	} {
		if got := layer.Is(c.other); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
