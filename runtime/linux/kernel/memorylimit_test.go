package kernel

import (
	"math"
	"os"
	"testing"
	"testing/fstest"
)

func TestMemoryLimitIsTheLowestOnTheWayToTheRoot(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"a/memory.max":                   {Data: []byte("3000\n")},
		"a/b/memory.max":                 {Data: []byte("max\n")},
		"a/c/memory.high":                {Data: []byte("2000\n")},
		"memory/memory.limit_in_bytes":   {Data: []byte("1000\n")},
		"memory/a/memory.limit_in_bytes": {Data: []byte("9223372036854771712\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	for cgroups, want := range map[string]int{
		"": math.MaxInt, "0::/\n": math.MaxInt, "0::/a/b\n": 3000, "0::/a/c\n": 2000, "3:cpu:/a\n": math.MaxInt, "4:memory:/a\n0::/\n": 1000,
	} {
		if got := memoryLimit(cgroups, root); got != want {
			t.Errorf("%q: got %d, want %d", cgroups, got, want)
		}
	}
}
