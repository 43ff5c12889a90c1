package perfdata

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

type memoryFile struct{ bytes.Buffer }

func (f *memoryFile) WriteAt(data []byte, offset int64) (int, error) {
	return copy(f.Bytes()[offset:], data), nil
}

func recording(t testing.TB, note string, records ...*trace.Record) []byte {
	var file memoryFile
	w := NewWriter(&file, example.Run())
	w.Note([]byte(note))
	for _, record := range records {
		example.Must(t, w.Write(record))
	}
	example.Must(t, w.Close(int64(len(records))))
	return file.Bytes()
}

func perf(t *testing.T, data []byte, command string, flags ...string) string {
	name := filepath.Join(t.TempDir(), "perf.data")
	example.Must(t, os.WriteFile(name, data, 0o600))
	text, _ := example.Read(t, nil, "perf", append([]string{command, "-i", name}, flags...)...)
	return text
}

func TestPerfShowsEachRecord(t *testing.T) {
	data := recording(t, strings.Repeat("long", 50000), example.Records()...)
	example.Contains(t, perf(t, data, "script", "--ns", "--header", "--show-lost-events"),
		"hostname : box", "reference time: 2023-11-14 22:13:20.000000",
		"worker 11 [001] 2.000000001: gtr:slow: int=-9223372036854775808 p=0xffffffffffffffff ok=true path=/etc/hosts n=0 q=0x10 b=false s=text",
		`x\x1b\x0a\xff 10 [000] 2.000000002: gtr:slow: int=7 p=0x1 ok=false path=`+example.Escaped+" n=false q=nil b=nil s=nil",
		"renamed 11 [000] 2.000000003: 10000000 profile:hz:99: ffffffff81000500",
		"([kernel.kallsyms]) 200 [unknown] (/opt/program) 100 [unknown] (/opt/program)",
		`2.000000004: gtr:bare "one":`, "PERF_RECORD_LOST lost 4")
	example.Contains(t, perf(t, data, "buildid-list"), "303132333435363738396162636465666768696a /opt/program")
}

func TestPerfOpensAnEmptyRecording(t *testing.T) {
	if text := perf(t, recording(t, ""), "script"); text != "" {
		t.Error(text)
	}
}

func TestTextIsCutToFitARecord(t *testing.T) {
	record := example.Records()[0]
	record.Values[3].Data = bytes.Repeat([]byte{1}, 30000)
	data := recording(t, "", record)
	example.Contains(t, perf(t, data, "script"), `path=\x01\x01`, "n=0 q=0x10")
	if samples, _, err := readAll(data); err != nil || string(samples[0].Raw) != "first" {
		t.Errorf("got %v, %v", samples, err)
	}

	record.Private = make([]byte, 1<<16)
	if err := NewWriter(&memoryFile{}, example.Run()).Write(record); err == nil || !strings.Contains(err.Error(), "emit less") {
		t.Errorf("a record that cannot fit gives %v", err)
	}
}
