package probegen_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"gtr/compiler"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/internal/need"
	"gtr/internal/probegen"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/cli/host"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/ring"
	"gtr/runtime/lua/api"
	"gtr/runtime/session/live"
	"gtr/runtime/value/state"
)

// A rig runs programs in the kernel by BPF_PROG_TEST_RUN. It attaches nothing.
type rig struct {
	kernel  *kernel.Kernel
	setting object.Setting
	site    *target.Site
	pool    loader.Pool
	reader  *ring.Reader
	page    []byte // holds a firing's strings

	instructions int // in all programs so far
}

func newRig(t *testing.T) *rig {
	t.Helper()
	need.Root(t)
	k, err := kernel.Open(kernel.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, k.Close()) })
	r := &rig{kernel: k, setting: object.Setting{Kernel: k.Target(), Self: object.MaxThreadID - 1, Rings: 1, RingSize: 32 << 20}}
	args := make([]target.Arg, probegen.Arguments)
	for i := range args {
		args[i] = target.Arg{Type: &btf.Int{Name: "long", Size: 8, Encoding: btf.Signed}, Loc: target.Context(int64(8 * i))}
	}
	r.site = &target.Site{Name: "rawtracepoint:trial", Func: "trial", Hook: target.RawTracepoint, Args: func() []target.Arg { return args }}
	r.page, err = unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(r.page)) })

	// The first program makes the ring, which all others then share.
	first, err := r.load("return function() print(1) end")
	must(t, err)
	first.Close()
	t.Cleanup(r.pool.Close)
	r.reader, err = ring.NewReader(ring.NewClock())
	must(t, err)
	t.Cleanup(r.reader.Close)
	must(t, r.reader.AddRing(ring.Own, r.pool.ByRole(object.Rings).Inner[0].FD(), r.setting.RingSize))
	return r
}

func (r *rig) load(script string) (*loader.Loaded, error) {
	return r.loadAs(script, r.setting, func(probe *capture.Probe) { probe.Sites = []*target.Site{r.site} },
		loader.Options{Prepare: func(*ebpf.ProgramSpec, *target.Site) error { return nil }})
}

// loadAs loads a script's function as the probe that place makes of it.
func (r *rig) loadAs(script string, setting object.Setting, place func(*capture.Probe), options loader.Options) (*loader.Loaded, error) {
	h := host.Live(host.Config{Kernel: r.kernel}, live.Config{})
	defer func() { _ = h.Close() }() // It has no files.
	v := h.VM
	function, err := evaluate(v, "program", script)
	if err != nil {
		return nil, err
	}
	probe := api.Capture(v, function, nil)
	place(probe)
	obj, err := compiler.Compile(setting, compiler.Batch{Probes: []*capture.Probe{probe}, Stored: h.Live.Store.Freeze()})
	if err != nil {
		return nil, err
	}
	loaded, err := r.pool.Load(obj, options)
	if err != nil {
		return nil, err
	}
	for _, program := range loaded.Programs {
		err = cmp.Or(err, program.Err)
	}
	for _, used := range obj.States {
		if err == nil {
			err = state.NewStore(state.Config{Pool: &r.pool, Codec: h.Live.Codec}).Upload(used)
		}
	}
	if err != nil {
		loaded.Discard()
		return nil, err
	}
	r.instructions += len(obj.Programs[0].Instructions)
	return loaded, nil
}

// run returns a program's transcript, and the names of the states that are in it.
// One that the compiler found no use of is not in the kernel.
func (r *rig) run(p probegen.Program) (string, []string, error) {
	loaded, err := r.load(p.Script())
	if err != nil {
		return "", nil, err
	}
	defer loaded.Discard()
	obj, status := loaded.Object, loaded.ByRole(object.Status)[0].Words()
	status.At(object.SwitchOffset(0)).Store(1)
	var transcript strings.Builder
	for i, f := range p.Firings {
		fmt.Fprintf(&transcript, firingLine, i+1)
		if _, err := loaded.Programs[0].Handle.Run(&ebpf.RunOptions{Context: r.context(f)}); err != nil {
			return "", nil, err
		}
		r.reader.ReadRest(func(record ring.Record) {
			t := &obj.Records[record.Schema()].Type
			fields := types.Datum{Type: t, Memory: ring.Record(object.NewUnpacker(t, 0).Unpack(record)).Body()}
			for j := range fields.Type.Fields {
				transcript.WriteString(show(fields.Field(j)) + " ")
			}
			transcript.WriteString("\n")
		})
		for j, counter := range obj.Counters {
			for range status.At(obj.CounterOffset(j)).Swap(0) {
				if counter.Cause == object.Faults {
					fmt.Fprintf(&transcript, faultLine, counter.At.Line())
				} else {
					fmt.Fprintf(&transcript, "lost at %s: %s\n", counter.At, counter.What)
				}
			}
		}
	}
	var names, lines []string
	for _, used := range obj.States {
		contents, err := r.contents(used)
		if err != nil {
			return "", nil, err
		}
		names, lines = append(names, used.Decl.Name), append(lines, contents...)
	}
	slices.Sort(lines)
	return transcript.String() + strings.Join(lines, ""), names, nil
}

// context lays out a firing's strings, with bytes after them that must not matter.
func (r *rig) context(f probegen.Firing) (context []byte) {
	for i := range r.page {
		r.page[i] = byte(i) | 1
	}
	half := len(r.page) / 2
	copy(r.page, f.Bytes)
	copy(r.page[half:], f.Text+"\x00")
	address := int64(uintptr(unsafe.Pointer(&r.page[0])))
	for _, word := range append(f.Integers[:], address, int64(len(f.Bytes)), address+int64(half)) {
		context = binary.LittleEndian.AppendUint64(context, uint64(word))
	}
	return context
}

func (r *rig) contents(used object.State) (lines []string, err error) {
	err = r.pool.ByState(used.Decl).Each(func(key, value []byte) {
		place := used.Decl.Name
		if used.Decl.Kind == capture.Map {
			place += "[" + show(types.Datum{Type: &used.Shape.Key, Memory: key}) + "]"
		}
		lines = append(lines, fmt.Sprintf("%s = %s\n", place, show(types.Datum{Type: &used.Shape.Value, Memory: value})))
	})
	return lines, err
}

// show is the function of that name in model.lua.
func show(d types.Datum) string {
	if tag := d.Tag(); tag != types.TagPayload {
		return [...]string{types.TagFalse: "false", types.TagTrue: "true", types.TagNil: "nil"}[tag]
	}
	switch d.Type.Kind {
	case types.String:
		data, cut := d.Buffer()
		if cut {
			return fmt.Sprintf("'%x'...", data)
		}
		return fmt.Sprintf("'%x'", data)
	case types.Record:
		var fields []string
		for i, field := range d.Type.Fields {
			if d.Field(i).Tag() != types.TagNil {
				fields = append(fields, fmt.Sprintf("%v=%s", capture.KeyOfField(field.Key), show(d.Field(i))))
			}
		}
		slices.Sort(fields)
		return "{" + strings.Join(fields, ",") + "}"
	}
	return fmt.Sprint(d.Word())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
