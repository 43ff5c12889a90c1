package site

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"gtr/internal/need"
	"gtr/runtime/binary/locate"
)

// The auxiliary vector gives the address at which the kernel put the program's entry point, so it can confirm the
// load bias.
func TestAShiftedAddressIsWhereTheKernelLoadedIt(t *testing.T) {
	need.Tool(t, "cat")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cat := exec.Command("cat")
	in, _ := cat.StdinPipe()
	out, _ := cat.StdoutPipe()
	must(cat.Start())
	defer func() { _, _ = in.Close(), cat.Wait() }()
	_, _ = fmt.Fprintln(in)
	_, err := bufio.NewReader(out).ReadByte() // Once cat answers, it has been loaded.
	must(err)

	view, err := locate.Of(cat.Process.Pid)
	must(err)
	defer func() { _ = view.Close() }()
	file, err := view.Executable()
	must(err)
	defer func() { _ = file.Close() }()
	vector, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", cat.Process.Pid))
	must(err)

	const entryKey = 9 // AT_ENTRY
	var entry uint64
	for pair := range slices.Chunk(vector, 16) {
		if binary.NativeEndian.Uint64(pair) == entryKey {
			entry = binary.NativeEndian.Uint64(pair[8:])
		}
	}
	if bias, mapped := loadBias(file, view.Mappings()); !mapped || file.Entry()+bias != entry {
		t.Errorf("the entry %#x, shifted by %#x, is not at %#x", file.Entry(), bias, entry)
	}
}
