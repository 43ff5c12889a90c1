package live

import (
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/bpffile"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
	"gtr/runtime/site"
	"gtr/runtime/value/event"
)

// A queue merges the kernel's rings into one stream of events, in order of time, and gives
// each record its schema.
type queue struct {
	*resources
	// reader is nil until there is a ring.
	reader *ring.Reader
	// samples has the perf rings of the Samples map.
	samples *perf.Set
	// tables is indexed by batch number, and foreign by ring.Source minus one.
	tables  []recordTables
	foreign []foreignMap
	// event is reused, so that delivering one allocates nothing.
	event event.Event
}

// recordTables turn the numbers in the header of a batch's record into what they stand for.
type recordTables struct {
	schemas []*event.Schema
	sites   []*target.Site
}

// A foreignMap is an output map of an Object.
type foreignMap struct {
	schema *event.Schema
	// rings is nil for a BPF ring buffer.
	rings *perf.Set
}

func (q *queue) startReader() (err error) {
	if q.reader == nil {
		q.reader, err = ring.NewReader(q.Clock)
	}
	return err
}

// addMaps starts to read a batch's new Rings, Samples and Wakeup maps, any of which may be nil.
func (q *queue) addMaps(rings, samples, wakeup *loader.Map, probes []*Probe) error {
	if rings == nil && samples == nil && wakeup == nil {
		return nil
	}
	err := q.startReader()
	if err == nil && samples != nil {
		q.samples, err = q.openPerfRings(ring.Own, samples.PutFD, q.Saving && samplesEachCall(probes))
	}
	if err == nil && wakeup != nil {
		err = q.reader.AddWakeup(wakeup.FD(), wakeup.Spec.MaxEntries, q.controlWord(object.ControlAsleep))
	}
	for i := 0; err == nil && rings != nil && i < len(rings.Inner); i++ {
		err = q.reader.AddRing(ring.Own, rings.Inner[i].FD(), rings.Spec.Inner.MaxEntries)
	}
	return err
}

// addBatch makes the schemas of the next batch, before its probes are switched on.
func (q *queue) addBatch(obj *object.Object) {
	tables := recordTables{sites: obj.Sites}
	for _, record := range obj.Records {
		tables.schemas = append(tables.schemas, event.NewSchema(*record))
	}
	q.tables = append(q.tables, tables)
}

func (q *queue) addForeignMap(m *bpffile.Map, schema *event.Schema) (err error) {
	if err := q.startReader(); err != nil {
		return err
	}
	added, source := foreignMap{schema: schema}, ring.Source(len(q.foreign)+1)
	if m.IsRing() {
		err = q.reader.AddRing(source, m.FD(), m.Size())
	} else {
		added.rings, err = q.openPerfRings(source, m.PutEvent, false)
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.foreign = append(q.foreign, added)
	return err
}

func (q *queue) eventOf(record ring.Record) *event.Event {
	e := &q.event
	if source := record.Source(); source != ring.Own {
		e.Record, e.Schema, e.Site = record, q.foreign[source-1].schema, nil
		return e
	}
	tables := &q.tables[record.Batch()]
	e.Record, e.Schema, e.Site = record, tables.schemas[record.Schema()], tables.sites[record.Site()]
	return e
}

// read delivers events for at most one ring.Tick, so that a flood or a slow handler cannot
// starve the timers. It returns how soon it wants to be called again.
func (q *queue) read(deliver func(*event.Event) bool) time.Duration {
	const eventsPerClockRead = 16
	start, count, more := time.Now(), 0, true
	wait := q.reader.Read(func(record ring.Record) bool {
		deliver(q.eventOf(record))
		count++
		more = count%eventsPerClockRead != 0 || time.Since(start) < ring.Tick
		return more
	})
	if !more {
		return 0
	}
	return wait
}

// maxBacklogAtSignal is in bytes. More than that cannot even be put in order in the time
// that gtr allows itself after a signal.
const maxBacklogAtSignal = 32 << 20

// readRest delivers all that is left once the probes are off.
func (q *queue) readRest(hurry bool, deliver func(*event.Event) bool) (dropped int64) {
	if q.reader == nil {
		return 0
	}
	if hurry && q.reader.Backlog() > maxBacklogAtSignal {
		dropped = q.reader.Discard()
	}
	q.reader.ReadRest(func(record ring.Record) { deliver(q.eventOf(record)) })
	return dropped
}

// addLosses adds what other compilers' programs could not write. gtr's own count their losses themselves.
func (q *queue) addLosses(losses *loss.List) {
	for _, m := range q.foreign {
		if m.rings != nil {
			buffer := "the buffer of map '" + m.schema.Event.Name + "'"
			losses.Add(object.Counter{Cause: object.Events, What: buffer + " was full", Remedy: "make it larger with --buffer"}, m.rings.Lost())
			site.AddCPUGaps(losses, diag.Span{}, buffer, m.rings.Gaps())
		}
	}
}

func (q *queue) close() {
	if q.reader != nil {
		q.reader.Close()
	}
	if q.samples != nil {
		q.samples.Close()
	}
	for _, m := range q.foreign {
		if m.rings != nil {
			m.rings.Close()
		}
	}
}
