package state

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gtr/compiler/capture"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/value"
)

// Draw returns an aggregation as plain text, with no newline at the end: a number, a
// table, or histograms.
func (s *Store) Draw(snapshot *Snapshot) string { return s.draw(snapshot, Style{}) }

// Show is Draw in the store's Style.
func (s *Store) Show(snapshot *Snapshot) string { return s.draw(snapshot, s.Style) }

func (s *Store) draw(snapshot *Snapshot, style Style) string {
	decl := snapshot.Decl
	switch {
	case IsKeyed(decl) && decl.Kind == capture.Hist && len(snapshot.Rows) > 0:
		return s.drawHistograms(snapshot, style)
	case IsKeyed(decl):
		return s.drawRows(decl.Name, snapshot.Rows, style)
	case decl.Kind == capture.Hist:
		return style.Histogram(decl.Name, snapshot.Whole)
	case decl.Kind == capture.Stats:
		return s.drawRows(decl.Name, []Row{{Key: &capture.Table{}, Tally: snapshot.Whole}}, style)
	}
	return s.cell(snapshot.Whole.Value())
}

// Report is Show for when nothing else tells which aggregation this is.
func (s *Store) Report(snapshot *Snapshot) string {
	decl, text := snapshot.Decl, s.Show(snapshot)
	switch {
	case decl.Kind == capture.Stats && (!IsKeyed(decl) || len(snapshot.Rows) > 0):
		return decl.Name + ":\n" + text
	case !IsKeyed(decl) && decl.Kind != capture.Hist:
		return decl.Name + ": " + text
	}
	return text
}

// DrawRows returns a table of keys and values, the largest value first.
func (s *Store) DrawRows(name string, rows []Row) string { return s.drawRows(name, rows, Style{}) }

// ShowRows is DrawRows in the store's Style.
func (s *Store) ShowRows(name string, rows []Row) string { return s.drawRows(name, rows, s.Style) }

func (s *Store) drawRows(name string, rows []Row, style Style) string {
	if len(rows) == 0 {
		return name + ": empty"
	}
	rows, _ = Sorted(rows, "value")
	var t table
	s.addColumns(&t, rows, "key", func(r Row) capture.Value { return r.Key })
	s.addColumns(&t, rows, name, Row.value)
	return t.draw(style)
}

// addColumns adds a column for a part of the rows, or one for each of its fields.
func (s *Store) addColumns(t *table, rows []Row, heading string, part func(Row) capture.Value) {
	values := make([]Row, len(rows))
	var plain bool
	for i, row := range rows {
		values[i].Value = part(row)
		_, isRecord := values[i].Value.(*capture.Table)
		plain = plain || !isRecord
	}
	if plain {
		s.addColumn(t, heading, values)
		return
	}
	for _, field := range fieldsOf(values, Row.value) {
		name, named := field.(capture.String)
		if !named {
			name = capture.String(heading + s.codec.Text(field))
		}
		s.addColumns(t, values, string(name), func(r Row) capture.Value { return fieldOf(r.Value, field) })
	}
}

func (s *Store) addColumn(t *table, heading string, values []Row) {
	c := column{cells: append(make([]string, 0, 1+len(values)), heading)}
	for _, row := range values {
		c.cells = append(c.cells, s.cell(row.Value))
		switch row.Value.(type) {
		case capture.Int, capture.Float:
			c.layout = rightAligned
		case capture.Packed:
			c.layout = below
		}
	}
	*t = append(*t, c)
}

// cell returns a value as a table shows it. A traced program chooses its own
// names, and must not reach the terminal with them.
func (s *Store) cell(v capture.Value) string {
	switch v := v.(type) {
	case capture.Int:
		return strconv.FormatInt(int64(v), 10)
	case capture.Float:
		return strconv.FormatFloat(float64(v), 'f', 2, 64)
	case capture.String:
		if v == "" || !value.IsPrintable(string(v)) {
			return strconv.Quote(string(v))
		}
	}
	return s.codec.Text(v)
}

func (s *Store) drawHistograms(snapshot *Snapshot, style Style) string {
	rows, _ := Sorted(snapshot.Rows, "value")
	parts := make([]string, len(rows))
	for i, row := range rows {
		fields := []capture.Entry{{Value: row.Key}}
		if record, ok := row.Key.(*capture.Table); ok {
			fields = record.Entries
		}
		var labels []string
		var stacks string
		for _, field := range fields {
			label := s.cell(field.Value)
			if _, isStack := field.Value.(capture.Packed); isStack {
				stacks, label = stacks+value.Indent(label)+"\n", "stack"
			} else if name, named := field.Key.(capture.String); named {
				label = string(name) + " = " + label
			}
			labels = append(labels, label)
		}
		parts[i] = fmt.Sprintf("%s[%s]:\n%s%s", snapshot.Decl.Name, strings.Join(labels, ", "), stacks, style.Histogram("range", row.Tally))
	}
	return strings.Join(parts, "\n\n")
}

const (
	widestBar, narrowestBar = 40, 8
	// A longer run of empty buckets is drawn as one line.
	maxEmptyBuckets = 8
)

// DrawHistogram returns a histogram with a bar for each bucket.
func DrawHistogram(heading string, tally *Tally) string { return Style{}.Histogram(heading, tally) }

// Histogram is DrawHistogram in a style.
func (s Style) Histogram(heading string, tally *Tally) string {
	buckets := tally.Buckets()
	if len(buckets) == 0 {
		return heading + ": empty"
	}
	var tallest int64
	for _, b := range buckets {
		tallest = max(tallest, b.Count)
	}
	t := table{{cells: []string{heading}, layout: rightAligned}, {cells: []string{"count"}, layout: rightAligned}}
	var shown []Bucket
	for i, b := range buckets {
		if i > 0 {
			shown = append(shown, tally.gap(buckets[i-1].Max+1, b.Min-1)...)
		}
		shown = append(shown, b)
	}
	for _, b := range shown {
		t.addRow(rangeText(b, tally.Decl.Linear), strconv.FormatInt(b.Count, 10))
	}
	width := max(min(s.columns()-span(t.widths())-len(gutter+"||"), widestBar), narrowestBar)
	bars := column{cells: []string{""}}
	for _, b := range shown {
		length := int(math.Ceil(float64(b.Count) / float64(tallest) * float64(width)))
		bars.cells = append(bars.cells, "|"+s.paint(terminal.Cyan, strings.Repeat("#", length))+strings.Repeat(" ", width-length)+"|")
	}
	return append(t, bars).draw(s)
}

// gap returns the empty buckets from low to high.
func (t *Tally) gap(low, high int64) (buckets []Bucket) {
	for v := low; v <= high; v = buckets[len(buckets)-1].Max + 1 {
		if len(buckets) == maxEmptyBuckets {
			return []Bucket{{Min: low, Max: high}}
		}
		buckets = append(buckets, t.bucketOf(v))
	}
	return buckets
}

func rangeText(b Bucket, linear *capture.Range) string {
	switch {
	case linear != nil && b.Max < linear.Min:
		return fmt.Sprintf("< %d", linear.Min)
	case linear != nil && b.Min >= linear.Max:
		return fmt.Sprintf(">= %d", linear.Max)
	case b.Min == b.Max:
		return strconv.FormatInt(b.Min, 10)
	}
	return fmt.Sprintf("%d .. %d", b.Min, b.Max)
}
