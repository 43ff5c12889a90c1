package perfetto

import (
	"bytes"
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

var schema = flag.String("schema", "testdata/part.proto", "Perfetto's perfetto_trace.proto")

// decode returns a trace as protoc prints it, and fails if the schema lacks any of its fields.
func decode(t *testing.T, data []byte) string {
	text, complaints := example.Read(t, data, "protoc", "--decode=perfetto.protos.Trace", "-I", filepath.Dir(*schema), *schema)
	if unknown := regexp.MustCompile(`(?m)^ *\d+[: ].*`).FindString(text); unknown+complaints != "" {
		t.Fatalf("the schema does not have %q\n%s", unknown, complaints)
	}
	return text
}

func TestTraceDecodesByTheSchema(t *testing.T) {
	var data bytes.Buffer
	w := NewWriter(&data, example.Run())
	span := &trace.Record{Type: &trace.Type{Kind: trace.Span, Name: "read"}, Time: 3000, Duration: 500, PID: 10, TID: 11, Comm: "renamed", Site: "syscall:read"}
	for _, record := range append(example.Records(), span) {
		example.Must(t, w.Write(record))
	}
	example.Must(t, w.Flush())

	text := decode(t, data.Bytes())
	const track = "47244640268"
	example.Contains(t, text,
		`clocks { clock_id: 1 timestamp: 1700000000000000000 } clocks { clock_id: 3 timestamp: 1000000000 } clocks { clock_id: 6 timestamp: 1000000000 } primary_trace_clock: BUILTIN_CLOCK_MONOTONIC`,
		`process { pid: 10 process_name: "worker" }`,
		`uuid: `+track+` thread { pid: 10 tid: 11 thread_name: "renamed" }`,
		`{ int_value: -9223372036854775808 name: "int" }`, `{ pointer_value: 18446744073709551615 name: "p" }`,
		`{ bool_value: true name: "ok" }`, `{ string_value: "nil" name: "q" }`, `&\\x1b[2J\\xff" name: "path"`,
		`type: TYPE_INSTANT track_uuid: `+track+` categories: "syscall:read" name: "slow"`,
		`name: "call chain" array_values { string_value: "vfs_read" } array_values { string_value: "hot" }`,
		`timestamp: 2500 trusted_packet_sequence_id: 1 track_event { type: TYPE_SLICE_BEGIN track_uuid: `+track+` categories: "syscall:read" name: "read" } timestamp_clock_id: 3`,
		`timestamp: 3000 trusted_packet_sequence_id: 1 track_event { type: TYPE_SLICE_END track_uuid: `+track+` }`)
	if n := strings.Count(text, "thread {"); n != 3 {
		t.Errorf("two threads, one of them renamed, are described %d times", n)
	}
}
