package addrspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gtr/compiler/object"
)

// adoptSelf adopts a copy of the test's own program, and returns the frame at New.
func adoptSelf(t *testing.T, s *Space) (path string, entry object.Frame) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "program")
	data, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		err = os.WriteFile(path, data, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	ranges, err := s.Ranges(path + ":gtr/runtime/stack/addrspace.New")
	if err != nil {
		t.Fatal(err)
	}
	return path, object.Frame(ranges[0].Start)
}

func TestNames(t *testing.T) {
	s := New(Config{})
	defer s.Close()
	path, entry := adoptSelf(t, s)
	if got := adopt(s, path, s.Lookup(entry).BuildID); got != entry.Code() {
		t.Errorf("one file has the numbers %d and %d", entry.Code(), got)
	}
	for word, want := range map[object.Frame]string{
		entry:                             "gtr/runtime/stack/addrspace.New",
		entry + 5 | object.FrameReturns:   "gtr/runtime/stack/addrspace.New+0x5",
		entry.Code().Frame(0x10):          "program+0x10",
		adopt(s, path, "00").Frame(0x123): "program+0x123",
		object.FrameIncomplete:            "[incomplete]",
		0x7f0000001234:                    "0x7f0000001234",
	} {
		if got := s.Lookup(word).String(); got != want {
			t.Errorf("%#x is %s, not %s", word, got, want)
		}
	}
	if got := s.Lookup(entry | object.FrameReturns); got.Name == "gtr/runtime/stack/addrspace.New" {
		t.Errorf("a return to a function's first byte is taken for a call in it")
	}
	if got := s.Source(entry); len(got) != 1 || !strings.HasSuffix(got[0].File, "space.go") || got[0].Line == 0 {
		t.Errorf("the source of New is %+v", got)
	}
}

func TestRewrittenFileLendsNoNames(t *testing.T) {
	s := New(Config{})
	defer s.Close()
	path, entry := adoptSelf(t, s)
	if err := os.WriteFile(path, []byte("other contents"), 0o755); err != nil {
		t.Fatal(err)
	}
	if got := s.Lookup(entry); got.Name != "" || got.Module != "program" {
		t.Errorf("got %+v", got)
	}
}

func TestSplitPattern(t *testing.T) {
	for pattern, want := range map[string][2]string{
		"f": {"", "f"}, "libc:str*": {"libc", "str*"}, "a::b": {"", "a::b"}, "./x:a::b": {"./x", "a::b"},
	} {
		if file, function := splitPattern(pattern); [2]string{file, function} != want {
			t.Errorf("%s splits into %q and %q", pattern, file, function)
		}
	}
}

func adopt(s *Space, path, buildID string) object.Code {
	code, _ := s.Adopt(path, buildID)
	return code
}
