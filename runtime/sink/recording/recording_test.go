package recording

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/container"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

var update = flag.Bool("update", false, "write the recording of this version into testdata")

// madeUp is a machine on which each address has a name.
type madeUp struct{}

func (madeUp) Kernel(address uint64) value.Frame {
	return value.Frame{Name: fmt.Sprint("kernel", address>>8&0xf), Offset: address & 0xff}
}

func (madeUp) Cgroup(id uint64) container.Cgroup { return container.Unknown(id) }

func (madeUp) Lookup(object.Frame) addrspace.Frame {
	return addrspace.Frame{Name: "user\xff", Module: "program"}
}

func (m madeUp) Source(word object.Frame) []addrspace.Frame {
	return []addrspace.Frame{{Name: "inlined", File: "a.c", Line: 3, Inlined: true}, m.Lookup(word)}
}

func (madeUp) KernelMapping(string) *trace.Mapping { return nil }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func madeUpEvent(t testing.TB, kind *object.Record, fields ...capture.Value) event.Event {
	schema := event.NewSchema(*kind)
	record := &capture.Table{}
	for i, value := range fields {
		record.Add(capture.KeyOfField(schema.Type.Fields[i].Key), value)
	}
	e := event.Event{Record: make([]byte, object.HeaderSize+schema.SavedSize()), Schema: schema, Site: &target.Site{Name: "syscall:read"}}
	must(t, capture.Encode(schema.Plan.In(e.Body()), record))
	return e
}

func record(t testing.TB) []byte {
	field := func(name string, t types.Type) types.Field { return types.Field{Key: types.Key{Name: name}, Type: t} }
	stackType := types.Type{Kind: types.Stack, Cap: 64}
	emit := &object.Record{Kind: object.EventRecord, Event: &capture.Event{Name: "seen"}, Type: types.Type{Kind: types.Record, Fields: []types.Field{
		field("n", types.Integer()), field("text", types.Text(16).OrNil()), field("stack", stackType), field("yes", types.Boolean()),
		field("none", types.Type{Kind: types.Record, Nil: true, Fields: []types.Field{field("p", types.VoidPointer())}}),
	}}}
	sample := &object.Record{Kind: object.SampleRecord, Sample: &capture.Sample{Number: 1}, Type: types.Type{Kind: types.Record, Fields: []types.Field{
		field(object.SampleComm, types.Text(16)), field(object.SamplePeriod, types.Integer()),
	}}}
	var words []byte
	for _, word := range []uint64{0xffffffff81000110, 0xffffffff81000300, uint64(object.FirstHostCode.Frame(5) | object.FrameReturns)} {
		words = binary.LittleEndian.AppendUint64(words, word)
	}

	file, err := os.Create(filepath.Join(t.TempDir(), "x.data"))
	must(t, err)
	r := NewRecorder(file, trace.Run{Start: 5, WallStart: 1e9}, madeUp{})
	r.Begin(10, 77)
	for i, e := range []event.Event{
		madeUpEvent(t, emit, capture.Int(-1<<63), capture.Packed{Kind: types.String, Data: "a\x00b", Cut: true}, capture.Packed{Kind: types.Stack, Data: string(words)}, capture.Bool(true)),
		madeUpEvent(t, sample, capture.String("worker"), capture.Int(9)),
	} {
		must(t, r.Record(&e, &trace.Record{Type: &trace.Type{Private: Describe(e.Schema)}, Time: int64(20 + i), TID: 78}))
	}
	must(t, errors.Join(r.Close(30, loss.List{{Counter: object.Counter{Cause: object.Faults, What: "why"}, Count: 2}}), file.Close()))
	data, err := os.ReadFile(file.Name())
	must(t, err)
	return data
}

// replay returns all that a script could see of a recording.
func replay(data []byte) (string, error) {
	here := Local{madeUp{}, addrspace.New(addrspace.Config{})}
	defer here.Space.Close()
	p, err := Open("x.data", perfdata.Input{Main: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}, here)
	if err != nil {
		return "", err
	}
	calls := []*capture.Sample{p.Sample([]string{"syscall:*"}), p.Sample([]string{"syscall:read"})}
	start, end := p.Interval()
	text, codec := fmt.Appendf(nil, "%d to %d, of %d, lost %v\n", start, end, p.Target, p.Losses.ByCause()), value.NewCodec(p)
	for {
		e, err := p.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Sprint(string(text), p.Source(object.FirstHostCode.Frame(5) | object.FrameReturns)[0].Line), nil
		} else if err != nil {
			return "", err
		}
		event := cmp.Or(e.Schema.Event, &capture.Event{Name: "-"})
		text = fmt.Appendf(text, "%d %d %s %s %d", e.Time(), e.TID(), e.Site.Name, event.Name, slices.Index(calls, e.Schema.Sample))
		text = append(codec.AppendFields(text, e.Schema.Plan, e.Body()), '\n')
	}
}

// The file in testdata fails this test when what is stored has changed, and so needs a new version.
func TestRecordingsOfThisVersionReplay(t *testing.T) {
	fresh, name := record(t), fmt.Sprintf("testdata/version%d.data", perfdata.Version)
	if *update {
		must(t, os.WriteFile(name, fresh, 0o644))
	}
	stored, err := os.ReadFile(name)
	must(t, err)
	const want = `10 to 30, of 77, lost [0 0 2 0 0 0 0 0]
20 78 syscall:read seen -1 n=-9223372036854775808 text="a\x00b..." yes=true none=nil
    kernel1+0x10
    kernel2+0x100
    user\xff
21 78 syscall:read - 1 comm=worker period=9
3`
	for _, data := range [][]byte{fresh, stored} {
		if got, err := replay(data); got != want {
			t.Errorf("got %v\n%s", err, got)
		}
	}
}

func checkSurvives(t *testing.T, data []byte) {
	if _, err := replay(data); err != nil && !strings.HasPrefix(err.Error(), "cannot replay x.data: it ") {
		t.Fatal(err)
	}
}

func TestEachByteMayBeDamaged(t *testing.T) {
	whole, random := record(t), rand.New(rand.NewPCG(1, 2))
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] = []byte{0, 3, '9', 0x7f, 0xff, whole[i] + 1}[random.IntN(6)]
		checkSurvives(t, changed)
	}
}

func FuzzReplay(f *testing.F) {
	own := record(f)
	f.Add(own)
	// Without its first note, the file is read as one of perf's.
	f.Add(bytes.Replace(own, []byte("gtr\x00"), []byte("xxx\x00"), 1))
	f.Fuzz(checkSurvives)
}

func TestSitesOfSampleCalls(t *testing.T) {
	for _, c := range []struct {
		pattern, site string
		want          bool
	}{
		{"profile:hz:99", "software:cpu-clock", true},
		{"hardware:cycles:1000", "hardware:cycles", true},
		{"software:page-faults", "software:cpu-clock", false},
		{"sysret:re*", "tracepoint:syscalls:sys_exit_read", true},
		{"syscall:read", "tracepoint:syscalls:sys_exit_read", false},
	} {
		if covers(c.pattern, aliasesOf(c.site)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
