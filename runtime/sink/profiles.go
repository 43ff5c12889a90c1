package sink

import (
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/state"
)

// A siteProfile is the profile of one site's samples. It measures both their number and their periods.
type siteProfile struct {
	trace.Profile
	period uint64 // of the first sample
}

// A profiler builds the profiles that --save writes at the end.
type profiler struct {
	*locator
	sites     []*siteProfile
	index     map[string]*siteProfile
	timelines []*trace.Profile
}

func (p *profiler) addSample(r *trace.Record) {
	s := p.index[r.Site]
	if s == nil {
		s = &siteProfile{trace.Profile{Name: r.Site, Measures: []trace.Measure{{Name: "samples", Unit: "count"}, {Name: r.Site, Unit: "count"}}}, r.Period}
		if r.Type.Timer {
			s.Measures[1] = trace.Measure{Name: "cpu", Unit: "nanoseconds"}
		}
		p.index[r.Site], p.sites = s, append(p.sites, s)
	}
	// If periods differ, the number of samples is misleading, so the periods become the main measure.
	if r.Period != s.period {
		s.Weight = 1
	}
	s.Add([]trace.Label{{Name: "comm", Value: r.Comm}}, r.Chain(), 1, int64(max(r.Period, 1)))
}

// isKeyedByStack reports whether an aggregation makes a profile.
func isKeyedByStack(decl *state.Decl) bool { return decl.Shape != nil && holdsStack(decl.Shape.Key) }

func holdsStack(t types.Type) bool {
	return t.Kind == types.Stack || slices.ContainsFunc(t.Fields, func(f types.Field) bool { return holdsStack(f.Type) })
}

// profiles returns those of the samples, the timelines and the aggregations.
func (p *profiler) profiles(totals *state.Totals) (all []*trace.Profile, err error) {
	for _, s := range p.sites {
		all = append(all, &s.Profile)
	}
	all = append(all, p.timelines...)
	for _, a := range totals.Aggregations() {
		if !isKeyedByStack(a.Decl) {
			continue
		}
		rows, err := totals.Rows(a)
		if err != nil {
			return nil, err
		}
		all = append(all, p.ofAggregation(a.Decl, rows))
	}
	p.addSource()
	return all, nil
}

func (p *profiler) ofAggregation(decl *state.Decl, rows []state.Row) *trace.Profile {
	total := trace.Measure{Name: decl.Name, Unit: unitOf(decl.Name)}
	profile := &trace.Profile{Name: decl.Name, Measures: []trace.Measure{total}}
	switch decl.Kind {
	case capture.Count:
		profile.Measures[0].Unit = "count"
	case capture.Avg, capture.Stats, capture.Hist:
		profile.Measures, profile.Weight = []trace.Measure{{Name: decl.Name + "_count", Unit: "count"}, total}, 1
	}
	for _, row := range rows {
		var stack chain
		var labels []trace.Label
		eachKeyPart("key", &decl.Shape.Key, row.Key, func(name string, part capture.Value) {
			if words, isStack := part.(capture.Packed); !isStack || !stack.add(p.stack([]byte(words.Data))) {
				labels = append(labels, trace.Label{Name: name, Value: p.textOf(part)})
			}
		})
		values := []int64{row.Tally.Count, row.Tally.ClampedSum()}
		if decl.Kind == capture.Sum {
			values = values[1:]
		} else if len(profile.Measures) == 1 {
			only, _ := row.Tally.Value().(capture.Int)
			values = []int64{int64(only)}
		}
		profile.Add(labels, stack.locations, values...)
	}
	return profile
}

// unitOf takes a unit from the last word of a name, such as off_cpu_us.
func unitOf(name string) string {
	last := strings.ToLower(strings.TrimRight(name, ")"))
	switch last[strings.LastIndexAny(last, "_ .(")+1:] {
	case "ns", "nsecs", "nanoseconds":
		return "nanoseconds"
	case "us", "usecs", "microseconds":
		return "microseconds"
	case "ms", "msecs", "milliseconds":
		return "milliseconds"
	case "bytes":
		return "bytes"
	}
	return "count"
}

// eachKeyPart visits a key, or if that is a record, each of its fields, including nil ones.
func eachKeyPart(name string, t *types.Type, key capture.Value, visit func(name string, part capture.Value)) {
	record, isRecord := key.(*capture.Table)
	if !t.Is(types.Record) || !isRecord {
		visit(name, key)
		return
	}
	for i, field := range t.Fields {
		inner := joinName(name, field.Key)
		if name == "key" && field.Key.Index == 0 {
			inner = field.Key.Name
		} else if name == "key" {
			inner = name + strings.TrimPrefix(inner, "key_")
		}
		eachKeyPart(inner, &t.Fields[i].Type, record.Get(capture.KeyOfField(field.Key)), visit)
	}
}

func (l *locator) textOf(v capture.Value) string {
	if words, isStack := v.(capture.Packed); isStack {
		return foldedText(l.stack([]byte(words.Data)))
	}
	return l.codec.Text(v)
}
