package option

import (
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for want, forms := range map[time.Duration][]string{
		10 * time.Second:        {"10", "10s", "10S", "10 s", "10sec", "10 seconds", "10.", "1e1", " 10\r"},
		1500 * time.Millisecond: {"1.5", "1.5s", "1500ms", "1s500ms", "1500000us", "1500000µs", "1.5e9ns"},
		2 * time.Minute:         {"2m", "2min", "2 minutes", "1m60s", "1m 60s"},
		36 * time.Hour:          {"36h", "1.5d", "1d12h"},
		0:                       {"0", "0s", ".0"},
	} {
		for _, text := range forms {
			if got, ok := ParseDuration(text, time.Second); !ok || got != want {
				t.Errorf("%q: got %v, %v; want %v", text, got, ok, want)
			}
		}
	}
	for _, text := range []string{"", "s", "-1", "1,5s", "1m30", "1 30s", "1.5.2", "10x", "1:30", "inf", "nan", "1e999", "300000d", "64MiB"} {
		if got, ok := ParseDuration(text, time.Second); ok {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}

func TestSizes(t *testing.T) {
	for want, forms := range map[int64][]string{
		64 << 20: {"64M", "64m", "64MB", "64Mi", "64MiB", "64 MiB", "64mib", "65536K", "67108864", "67108864B", "0.0625G"},
		1536:     {"1.5K", "1.5kB", "1536 bytes"},
	} {
		for _, text := range forms {
			if got, ok := ParseSize(text); !ok || got != want {
				t.Errorf("%q: got %v, %v; want %v", text, got, ok, want)
			}
		}
	}
	for _, text := range []string{"", "M", "-1K", "1,024", "64MM", "64iB", "64ms", "9999999T"} {
		if got, ok := ParseSize(text); ok {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}
