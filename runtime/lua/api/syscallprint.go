package api

import (
	"strconv"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/types"
	"gtr/runtime/linux/sysdecode"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A callPrinter is the subscriber that syscall.print makes. It is a session.Formatter.
type callPrinter struct {
	tracer *Tracer
	// handler gets the events that are not printed in Go.
	handler  session.Sink
	decoders sync.Pool
}

func (t *Tracer) printCalls(L *lua.LState) int {
	topic := event.Topic{Event: checkSelf[emitter](L, "event").Event}
	t.session.Handlers.Subscribe(topic, &callPrinter{tracer: t, handler: t.newEventHandler(vm.CheckFunction(L, 2), t.emittedFields)})
	return 0
}

func (p *callPrinter) Write(e *event.Event) error {
	line, ok := p.Format(e.Schema)(nil, e)
	if !ok {
		return p.handler.Write(e)
	}
	_, _ = p.tracer.output.Results.Write(line)
	return nil
}

// Format returns a function that any goroutine may call.
func (p *callPrinter) Format(schema *event.Schema) event.Format {
	call, entry, ns, stack := schema.Plan.Field("call"), schema.Plan.Field("entry"), schema.Plan.Field("ns"), schema.Plan.Field("stack")
	return func(dst []byte, e *event.Event) ([]byte, bool) {
		has := func(field *value.Plan, kind types.Kind) bool {
			return field != nil && field.Type.Kind == kind && field.In(e.Body()).Tag() == types.TagPayload
		}
		text := func(field *value.Plan) string {
			if !has(field, types.String) {
				return ""
			}
			bytes, _ := field.In(e.Body()).Buffer()
			return string(bytes)
		}
		if !has(ns, types.Int) || e.Word(ns) < 0 || has(stack, types.Stack) {
			return dst, false
		}
		decoder, isReused := p.decoders.Get().(*sysdecode.Decoder)
		if !isReused {
			decoder = new(sysdecode.Decoder)
		}
		defer p.decoders.Put(decoder)
		const idWidth = 7
		line := strconv.AppendInt(dst, int64(e.TID()), 10)
		line = append(line, "        "[min(len(line)-len(dst), idWidth):]...)
		line, err := decoder.Append(line, text(call), text(entry))
		if err != nil {
			return dst, false
		}
		return append(appendSeconds(append(line, " <"...), e.Word(ns)), ">\n"...), true
	}
}

// appendSeconds appends nanoseconds as seconds with six decimals.
func appendSeconds(dst []byte, ns int64) []byte {
	const million = 1_000_000
	micros := ns/1000 + ns%1000/500
	dst = strconv.AppendInt(dst, micros/million, 10)
	// The leading 1 keeps the zeros, and the point takes its place.
	point := len(dst)
	dst = strconv.AppendInt(dst, million+micros%million, 10)
	dst[point] = '.'
	return dst
}
