package api

import (
	"cmp"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/sink"
	"gtr/runtime/sink/trace"
)

// The limits of one call of :slice(). A table that holds itself, or a few that hold each other many times, would
// otherwise expand without end.
const (
	maxSliceDepth = 1000
	maxSlices     = maxRecordValues
)

// newTimeline implements output.timeline.
func (t *Tracer) newTimeline(L *lua.LState) int {
	name := vm.CheckString(L, 1)
	if t.output.Exporter == nil {
		return push(L, lua.LNil)
	}
	timeline := t.output.Exporter.NewTimeline(name)
	if timeline == nil {
		return push(L, lua.LNil)
	}
	self := func(L *lua.LState) *sink.Timeline { return checkSelf[*sink.Timeline](L, "timeline") }
	binding := func(bind func(*sink.Timeline, *capture.Event)) lua.LGFunction {
		return func(L *lua.LState) int {
			timeline := self(L)
			topic, isEvent := objectOf[emitter](L.Get(2))
			if !isEvent {
				vm.ArgError(L, 2, "event expected, got "+vm.TypeName(L.Get(2)))
			}
			bind(timeline, topic.Event)
			return 0
		}
	}
	return push(L, newObject(timeline, classWithMethods(t, "timeline", func(*sink.Timeline) string { return "timeline: " + name }, functions{
		"file":     func(L *lua.LState) int { return push(L, textOrNil(self(L).File())) },
		"switches": binding((*sink.Timeline).SaveSwitches),
		"wakeups":  binding((*sink.Timeline).SaveWakeups),
		"slice": func(L *lua.LState) int {
			timeline, reader, root := self(L), sliceReader{L: L}, vm.CheckTable(L, 2)
			slice := reader.slice(root, 0, math.MaxInt64, 1)
			t.session.Exported(timeline.AddSlice(reader.track(root), &slice))
			return 0
		},
	})))
}

// A sliceReader converts the argument of :slice().
type sliceReader struct {
	L      *lua.LState
	slices int
}

func (r *sliceReader) refuse(name, wanted string, got lua.LValue) {
	fail(r.L, badArgument(r.L, 2, "the field '%s' of a slice must be %s, not %s", name, wanted, vm.TypeName(got)))
}

func (r *sliceReader) integer(name string, value lua.LValue) int64 {
	n, ok := vm.ToInt(value)
	if !ok {
		r.refuse(name, "an integer", value)
	}
	return n
}

// text returns "" for a field that is nil.
func (r *sliceReader) text(from *lua.LTable, name string) string {
	value := vm.Field(from, name)
	text, ok := value.(lua.LString)
	if !ok && value != lua.LNil {
		r.refuse(name, "a string", value)
	}
	return string(text)
}

// table returns nil for a field that is nil.
func (r *sliceReader) table(from *lua.LTable, name string) *lua.LTable {
	value := vm.Field(from, name)
	table, ok := value.(*lua.LTable)
	if !ok && value != lua.LNil {
		r.refuse(name, "a table", value)
	}
	return table
}

func (r *sliceReader) track(root *lua.LTable) trace.Track {
	track, tid := trace.Track{Name: r.text(root, "track")}, vm.Field(root, "tid")
	if track.Name == "" || tid != lua.LNil {
		track.Thread = &trace.Thread{TID: int(r.integer("tid", tid)), PID: int(r.integer("pid", vm.Field(root, "pid"))), Comm: r.text(root, "comm")}
	}
	return track
}

// slice reads a slice, and cuts it to the times from earliest to latest.
func (r *sliceReader) slice(from *lua.LTable, earliest, latest int64, depth int) trace.Slice {
	if r.slices++; r.slices > maxSlices || depth > maxSliceDepth {
		fail(r.L, badArgument(r.L, 2, "a slice may hold %d others, and they may nest %d deep", maxSlices, maxSliceDepth))
	}
	s := trace.Slice{Name: r.text(from, "name"), Kernel: lua.LVAsBool(vm.Field(from, "kernel")), Flows: r.flows(from)}
	if s.Name == "" {
		fail(r.L, badArgument(r.L, 2, "a slice needs a name"))
	}
	start, length := r.integer("start", vm.Field(from, "start")), int64(0)
	if ns := vm.Field(from, "ns"); ns == lua.LNil {
		s.Instant = true
	} else if length = r.integer("ns", ns); length < 0 {
		fail(r.L, badArgument(r.L, 2, "the slice '%s' has a negative length", s.Name))
	}
	s.Start = min(max(start, earliest), latest)
	s.End = min(max(start+length, s.Start), latest)
	if args := r.table(from, "args"); args != nil {
		r.addArguments(&s, args)
	}
	children := r.table(from, "children")
	if children == nil {
		return s
	}
	s.Children, earliest = make([]trace.Slice, vm.Length(children)), s.Start
	for i := range s.Children {
		item := vm.RawGet(children, vm.Int(int64(i+1)))
		child, ok := item.(*lua.LTable)
		if !ok {
			r.refuse("children", "a list of tables", item)
		}
		s.Children[i] = r.slice(child, earliest, s.End, depth+1)
		earliest = s.Children[i].End
	}
	return s
}

func (r *sliceReader) flows(from *lua.LTable) (flows []int64) {
	switch value := vm.Field(from, "flow").(type) {
	case *lua.LNilType:
	case *lua.LTable:
		for i := range vm.Length(value) {
			flows = append(flows, r.integer("flow", vm.RawGet(value, vm.Int(i+1))))
		}
	default:
		flows = append(flows, r.integer("flow", value))
	}
	return flows
}

// addArguments adds them in the order of their names, so that equal runs give equal files.
func (r *sliceReader) addArguments(s *trace.Slice, args *lua.LTable) {
	type argument struct {
		name  string
		value lua.LValue
	}
	var all []argument
	for key, value := range vm.Each(args) {
		all = append(all, argument{vm.ToString(r.L, key), value})
	}
	slices.SortFunc(all, func(a, b argument) int { return cmp.Compare(a.name, b.name) })
	for _, one := range all {
		field, value := trace.Field{Name: trace.Identifier(one.name)}, trace.Value{}
		switch v := one.value.(type) {
		case vm.Integer:
			field.Holds, value.Word = trace.Integer, uint64(v)
		case vm.Pointer:
			field.Holds, value.Word = trace.Pointer, uint64(v)
		case lua.LBool:
			if field.Holds = trace.Boolean; v {
				value.Word = 1
			}
		default:
			field.Holds, value.Data = trace.Text, []byte(vm.ToString(r.L, v))
		}
		s.Args, s.Values = append(s.Args, field), append(s.Values, value)
	}
}
