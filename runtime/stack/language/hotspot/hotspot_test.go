package hotspot

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gtr/internal/need"
	"gtr/runtime/binary/locate"
)

// The tests with real JVMs are in cmd/gtr.

func TestOtherJVMs(t *testing.T) {
	for _, c := range []struct{ compiler, variable, want string }{
		{"aarch64-linux-gnu-gcc", "gHotSpotVMStructs", "only on x86-64"},
		{"gcc", "j9", "not HotSpot"},
	} {
		path := filepath.Join(t.TempDir(), "libjvm.so")
		compile := exec.Command(need.Tool(t, c.compiler), "-shared", "-xc", "-o", path, "-")
		compile.Stdin = strings.NewReader("void *" + c.variable + ";")
		if text, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		file, err := locate.Own().Find(path)
		if err != nil {
			t.Fatal(err)
		}
		if build, err := recognize(file.Binary); build != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v and %v, want the error %q", c.variable, build, err, c.want)
		}
		_ = file.Close()
	}
}

// TestFreedCode reads a made-up nmethod, in states that a real one has only for moments.
func TestFreedCode(t *testing.T) {
	const nmethod, compileID = 64, 7
	var l layout
	l.heap.blockHeader, l.pcDesc.sizeOf, l.nmethod.compileID = 8, 16, 8
	live := make([]byte, pageSize)
	live[nmethod-8], live[nmethod+8] = 1, compileID
	freed := bytes.Clone(live)
	freed[nmethod-8] = 0
	for name, c := range map[string]struct {
		memory []byte
		id     uint64
		line   int
	}{
		"live": {live, compileID, 3}, "freed": {freed, compileID, 0}, "replaced": {live, compileID - 1, 0}, "ended": {nil, compileID, 0},
	} {
		n := l.readNMethod(bytes.NewReader(c.memory), nmethod, c.id)
		n.root = method{name: "Root.run", lines: "\x03"}
		if frames := n.At(1); len(frames) != 1 || frames[0].Name != "Root.run" || frames[0].Line != c.line {
			t.Errorf("%s: got %v, want Root.run at line %d", name, frames, c.line)
		}
	}
}
