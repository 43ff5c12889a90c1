package live

import "testing"

const kb, mb, gb = 1 << 10, 1 << 20, 1 << 30

func TestPerfRingSizes(t *testing.T) {
	for cpus, want := range map[int]int{2: 16 * mb, 6: 8 * mb, 256: 512 * kb} {
		if got := perfRingSize(cpus); got != want {
			t.Errorf("%d CPUs: got %d, want %d", cpus, got, want)
		}
	}
}

func TestEventRingSizes(t *testing.T) {
	for _, c := range []struct{ rings, usable, want int }{
		{2, 64 * gb, 16 * mb}, {6, 64 * gb, 8 * mb}, {16, 64 * gb, 4 * mb}, {2, gb, 8 * mb}, {2, 100 * mb, 4 * mb},
	} {
		if got := eventRingSize(c.rings, c.usable); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestQueueLimits(t *testing.T) {
	for _, c := range []struct{ buffer, usable, want int }{
		{0, 64 * gb, 512 * mb}, {0, 200 * mb, 50 * mb}, {MinBuffer, 64 * gb, 8 * mb}, {MaxBuffer, 64 * gb, 16 * gb},
	} {
		if got := queueLimit(c.buffer, c.usable); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
