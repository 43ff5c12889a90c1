package addrspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/locate"
)

func TestLatestRangeWins(t *testing.T) {
	const addresses = 5000
	random := rand.New(rand.NewPCG(1, 2))
	var names jitNames
	var want [addresses + 100]string
	for line := range 3 * maxUnsorted {
		start, size, name := random.IntN(addresses), random.IntN(1+random.IntN(100)), fmt.Sprint("f ", line)
		names.add(fmt.Sprintf("%x 0x%x %s\n", start, size, name))
		for i := range size {
			want[start+i] = name
		}
		for range 10 {
			address := random.IntN(len(want))
			if got, _ := names.at(uint64(address)); got.name != want[address] {
				t.Fatalf("after line %d, %#x is in %q, not %q", line, address, got.name, want[address])
			}
		}
	}
}

func TestPerfMapIsFollowed(t *testing.T) {
	m := &perfMap{view: locate.Own(), path: filepath.Join(t.TempDir(), "map"), uid: os.Geteuid(), room: new(int64(perfMapsRoom))}
	defer m.close()
	m.refresh() // there is no file yet
	long := strings.Repeat("x", 2*longestJITLine)
	for _, step := range []struct{ text, want string }{
		{"10 10 fir", ""},
		{"10 10 first\n", "first"},
		{"10 10 first\n10 10 " + long + "\n", "first"},
		{"10 8 afresh\n", "afresh"},
	} {
		if err := os.WriteFile(m.path, []byte(step.text), 0o644); err != nil {
			t.Fatal(err)
		}
		m.refresh()
		if got, _ := m.at(0x10); got.name != step.want {
			t.Errorf("got %q, want %q", got.name, step.want)
		}
	}
}

func TestPerfMapsHaveLimitedRoom(t *testing.T) {
	m := &perfMap{view: locate.Own(), path: filepath.Join(t.TempDir(), "map"), uid: os.Geteuid(), room: new(int64(1000))}
	defer m.close()
	for _, lines := range []int{1, 100} {
		if err := os.WriteFile(m.path, []byte(strings.Repeat("1 1 f\n", lines)), 0o644); err != nil {
			t.Fatal(err)
		}
		if m.refresh(); len(m.ranges) != 1 {
			t.Errorf("%d of %d lines were kept", len(m.ranges), lines)
		}
	}
}

func TestPerfMapIsNoPipe(t *testing.T) {
	m := &perfMap{view: locate.Own(), path: filepath.Join(t.TempDir(), "map"), uid: os.Geteuid(), room: new(int64(perfMapsRoom))}
	if err := unix.Mkfifo(m.path, 0o644); err != nil {
		t.Fatal(err)
	}
	if m.refresh(); m.file != nil {
		t.Error("a pipe was opened")
	}
}

func FuzzPerfMap(f *testing.F) {
	f.Add("7f00 20 LazyCompile:*f a.js:1\n0x7f10 0x4 g\n", uint64(0x7f11))
	f.Add("ffffffffffffffff 2 wraps\n10 0 empty\n10 1\n", uint64(0))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		var names jitNames
		names.add(text)
		r, found := names.at(address)
		if found && (address < r.start || address >= r.end || r.name == "" || strings.Contains(r.name, "\n") || !strings.Contains(text, r.name)) {
			t.Errorf("%#x is in %+v", address, r)
		}
	})
}
