package live

import (
	"cmp"
	"sync/atomic"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/bpffile"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/memo"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
	"gtr/runtime/session"
	"gtr/runtime/site"
	"gtr/runtime/value/event"
)

// A queue has the events of all the kernel's rings, in order of time. It implements session.Backlog.
type queue struct {
	*resources
	// collector is nil until there is a ring.
	collector atomic.Pointer[ring.Collector]
	// samples has the perf rings of the Samples map.
	samples *perf.Set
	// tables is indexed by batch number, and foreign by ring.Source minus one.
	tables  []recordTables
	foreign []foreignMap
	// decoder is for the session's goroutine, and decoders for the parts of a Split.
	decoder  decoder
	decoders []*decoder
	// endedAt is when the probes went off. It is session.Never until their last event is in.
	endedAt   int64
	recorders []recorder
	// holders is nil until a program can hold a record.
	holders *holders
}

func newQueue(r *resources) *queue {
	q := &queue{resources: r, endedAt: session.Never}
	q.decoder.queue = q
	return q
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

// startCollector returns the collector, which it starts at the first call.
func (q *queue) startCollector() (c *ring.Collector, err error) {
	if c = q.collector.Load(); c == nil {
		c, err = ring.NewCollector(q.Clock, func() int { return queueLimit(q.Buffer, usableMemory()) })
		q.collector.Store(c)
	}
	return c, err
}

// addMaps starts to read a batch's new maps, if any of them carry events.
func (q *queue) addMaps(made map[object.Role]*loader.Map) error {
	rings, samples, wakeup := made[object.Rings], made[object.Samples], made[object.Wakeup]
	if cmp.Or(rings, samples, wakeup, made[object.RecorderHead]) == nil {
		return nil
	}
	c, err := q.startCollector()
	if err == nil && samples != nil {
		q.samples, err = q.openPerfRings(c, ring.Own, samples.PutFD)
	}
	if err == nil && wakeup != nil {
		c.WakeWhenSet(q.controlWord(object.ControlStopped))
		err = c.AddWakeup(wakeup.FD(), wakeup.Spec.MaxEntries, q.controlWord(object.ControlAsleep))
	}
	for i := 0; err == nil && rings != nil && i < len(rings.Inner); i++ {
		err = c.AddRing(ring.Own, rings.Inner[i].FD(), rings.Spec.Inner.MaxEntries)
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
	q.watchHolders()
	q.addRecorders(obj)
}

func (q *queue) addForeignMap(m *bpffile.Map, schema *event.Schema) error {
	c, err := q.startCollector()
	if err != nil {
		return err
	}
	added, source := foreignMap{schema: schema}, ring.Source(len(q.foreign)+1)
	if m.IsRing() {
		err = c.AddRing(source, m.FD(), m.Size())
	} else {
		added.rings, err = q.openPerfRings(c, source, m.PutEvent)
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.foreign = append(q.foreign, added)
	return err
}

// A decoder unpacks records, and gives them their schemas. Each goroutine needs its own.
type decoder struct {
	queue *queue
	// event is reused, so that delivering one allocates nothing.
	event     event.Event
	unpackers memo.Map[*event.Schema, *object.Unpacker]
}

func (d *decoder) decode(record ring.Record) *event.Event {
	e, q := &d.event, d.queue
	if source := record.Source(); source != ring.Own {
		e.Record, e.Schema, e.Site = record, q.foreign[source-1].schema, nil
		return e
	}
	tables := &q.tables[record.Batch()]
	e.Schema, e.Site = tables.schemas[record.Schema()], tables.sites[record.Site()]
	unpacker := d.unpackers.Get(e.Schema)
	if unpacker == nil {
		unpacker = object.NewUnpacker(&e.Schema.Type, q.setting.TrailerSize(e.Schema.Kind))
		d.unpackers.Set(e.Schema, unpacker)
	}
	e.Record = unpacker.Unpack(record)
	return e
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
	q.mutex.Lock()
	q.recorders = nil // A signal may still ask for a flush.
	q.mutex.Unlock()
	if q.holders != nil {
		q.holders.close()
	}
	if c := q.collector.Load(); c != nil {
		c.Close()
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
