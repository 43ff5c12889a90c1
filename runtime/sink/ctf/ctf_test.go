package ctf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
)

func create(t *testing.T) (w *Writer, folder string) {
	folder = t.TempDir()
	open := func(name string) *os.File {
		file, err := os.Create(filepath.Join(folder, name))
		example.Must(t, err)
		t.Cleanup(func() { example.Must(t, file.Close()) })
		return file
	}
	return NewWriter(open(MetadataFile), open(StreamFile), example.Run()), folder
}

func TestBabeltraceShowsTypedEvents(t *testing.T) {
	w, folder := create(t)
	for _, record := range example.Records() {
		example.Must(t, w.Write(record))
	}
	example.Must(t, w.Close(3))
	text, complaints := example.Read(t, nil, "babeltrace2", "--clock-date", folder)
	example.Contains(t, text,
		`[2023-11-14 22:13:21.000000001] (+?.?????????) box slow: { cpu = 1, pid = 10, tid = 11, comm = "worker", site = "syscall:read" },
		{ int = -9223372036854775808, p = 0xFFFFFFFFFFFFFFFF, ok = ( "true" : container = 1 ), path = "/etc/hosts", n_is = ( "present" : container = 0 ), n = { 0 },`,
		`path = "a\"\'\\;\n</script>]]>&\\x1b[2J\\xff", n_is = ( "false" : container = 2 ), n = { { } }, q_is = ( "nil" : container = 1 )`,
		`{ ip = 0xFFFFFFFF81000500, function = "vfs_read", addr = 0x0, period = 10000000, depth = 3,`,
		`[2] = { ip = 0x100, function = "main", module = "/opt/program" } ] }`,
		`bare "one": {`)
	example.Contains(t, complaints, "discarded 3 events")
}

func TestManyPacketsReadWithoutAClose(t *testing.T) {
	w, folder := create(t)
	const count = 20000
	record := example.Records()[3]
	for i := range count {
		record.Time += int64(i%3*2 - 1) // at times backwards
		example.Must(t, w.Write(record))
	}
	example.Must(t, w.Flush())
	if text, _ := example.Read(t, nil, "babeltrace2", folder); strings.Count(text, "\n") != count {
		t.Errorf("%d events, not %d", strings.Count(text, "\n"), count)
	}
}

func TestLateRecordSaysHowLate(t *testing.T) {
	w, folder := create(t)
	record := example.Records()[3]
	for _, change := range []int64{0, -70, 100} {
		record.Time += change
		example.Must(t, w.Write(record))
	}
	example.Must(t, w.Close(0))
	if text, _ := example.Read(t, nil, "babeltrace2", folder); strings.Count(text, "late_ns") != 1 || !strings.Contains(text, "late_ns = 70 ") {
		t.Error(text)
	}
}

func TestEmptyTrace(t *testing.T) {
	w, folder := create(t)
	example.Must(t, w.Close(0))
	if text, complaints := example.Read(t, nil, "babeltrace2", folder); text+complaints != "" {
		t.Error(text, complaints)
	}
}
