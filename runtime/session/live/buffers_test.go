package live

import "testing"

func TestRingSizes(t *testing.T) {
	const kb, mb, gb = 1 << 10, 1 << 20, 1 << 30
	for _, c := range []struct {
		savesEachCall         bool
		available, cpus, want int
	}{
		{false, 64 * gb, 2, 16 * mb},
		{false, 64 * gb, 6, 8 * mb},
		{false, 64 * gb, 256, 512 * kb},
		{true, 4 * gb, 2, 64 * mb},
		{true, 4 * gb, 16, 8 * mb},
		{true, 4 * gb, 1024, 512 * kb},
		{true, 3 * gb, 2, 16 * mb},
		{true, 0, 2, 16 * mb},
	} {
		if got := budgetFor(c.savesEachCall, c.available).ringSize(c.cpus); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
