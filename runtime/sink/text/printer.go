// Package text is the sink that prints results for people: a line for each event, and
// tables and histograms for aggregations. It may import value, its subpackages, and cli's
// output and terminal.
package text

import (
	"io"
	"strconv"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Printer writes results as text.
type Printer struct {
	Tables
	results *output.Stream
	log     *output.Log
	// These decide whether a blank line goes before the next aggregation.
	printedOne, lastWasLong bool
}

// NewPrinter returns a Printer that writes to results, and shows its progress in log.
func NewPrinter(results *output.Stream, log *output.Log, tables Tables) *Printer {
	return &Printer{Tables: tables, results: results, log: log}
}

// Format returns the format of an event, a sample, or what a probe gave to print or printf.
func (p *Printer) Format(schema *event.Schema) event.Format {
	return func(dst []byte, e *event.Event) ([]byte, bool) {
		switch {
		case schema.Kind == object.PrintfRecord:
			return p.Codec.AppendPrintf(dst, &schema.Format, schema.Plan, e.Body()), true
		case schema.Kind == object.PrintRecord:
			return p.Codec.AppendPrint(dst, schema.Plan, e.Body()), true
		case schema.Kind == object.SampleRecord:
			dst = p.appendSample(dst, e)
		case schema.Foreign != nil:
			dst = p.appendForeign(append(dst, schema.Event.Name+": "...), e)
		default:
			dst = p.Codec.AppendFields(append(append(dst, schema.Event.Name...), ':'), schema.Plan, e.Body())
		}
		return append(dst, '\n'), true
	}
}

func (p *Printer) appendSample(dst []byte, e *event.Event) []byte {
	dst = append(append(dst, e.Site.Name...), ": tid="...)
	dst = strconv.AppendInt(dst, int64(e.TID()), 10)
	known, body := &e.Schema.SampleFields, e.Body()
	for i := range e.Schema.Plan.Fields {
		switch field := &e.Schema.Plan.Fields[i]; {
		case field.In(body).Tag() != types.TagPayload:
		case field == known.Symbol:
			dst = p.Codec.AppendSymbol(dst, field, body)
		case field == known.Comm, field == known.Container:
			dst = p.Codec.AppendField(dst, field, body)
		case field == known.Addr && e.Word(field) != 0:
			dst = strconv.AppendUint(append(dst, " addr=0x"...), uint64(e.Word(field)), 16)
		case field == known.Args, field == known.Data:
			dst = p.Codec.AppendFields(dst, field, body)
		}
	}
	for _, stack := range [...]*value.Plan{known.KernelStack, known.UserStack} {
		if stack != nil {
			dst = p.Codec.AppendFrames(dst, stack, body)
		}
	}
	return dst
}

func (p *Printer) appendForeign(dst []byte, e *event.Event) []byte {
	decode := e.Schema.Foreign.Decode
	if decode == nil {
		return strconv.AppendQuoteToASCII(dst, string(e.Body()))
	}
	return append(dst, safetext.Line(p.Codec.Text(decode(e.Body())))...)
}

// WriteAggregation prints an aggregation under its name. A blank line separates one that
// takes several lines from its neighbours.
func (p *Printer) WriteAggregation(snapshot *state.Snapshot) {
	done := p.log.Busy("naming the results")
	text := p.Titled(snapshot)
	done()
	isLong := strings.Contains(text, "\n")
	if p.printedOne && (isLong || p.lastWasLong) {
		text = "\n" + text
	}
	p.printedOne, p.lastWasLong = true, isLong
	_, _ = io.WriteString(p.results, text+"\n")
}

// WriteMap prints a map's rows, and a blank line.
func (p *Printer) WriteMap(table state.Table) {
	_, _ = io.WriteString(p.results, p.Plain().Rows(table.Name, table.Rows)+"\n\n")
}

// WriteRecord prints a table of host code's in the form that events have.
func (p *Printer) WriteRecord(name string, record *capture.Table) {
	line, stacks := name+":", ""
	for _, entry := range record.Entries {
		text := p.Codec.Text(entry.Value)
		if _, isStack := entry.Value.(capture.Packed); isStack {
			stacks += "\n" + value.Indent(text)
			continue
		}
		line += " "
		if key, named := entry.Key.(capture.String); named {
			line += string(key) + "="
		}
		if _, isText := entry.Value.(capture.String); isText && value.NeedsQuotes(text) {
			text = strconv.Quote(text)
		}
		line += text
	}
	_, _ = p.results.Write(append(safetext.Escape([]byte(line+stacks), 0), '\n'))
}

// WriteLosses does nothing, since people read of losses in the log.
func (p *Printer) WriteLosses(loss.List) {}
