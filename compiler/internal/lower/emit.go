package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// Two flags of bpf_ringbuf_submit, the flag that asks bpf_ringbuf_query for the unread bytes, and
// the size of the kernel's header on each record.
const (
	noWakeUp       = 1
	forceWakeUp    = 2
	availableData  = 0
	ringHeaderSize = 8
)

func (u *Unit) rings() *object.Map {
	return u.mapFor(mapKey{role: object.Rings}, func() *object.Map {
		return &object.Map{
			Name: "rings", Type: object.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: u.Rings,
			Inner: &object.Map{Type: object.RingBuffer, MaxEntries: u.RingSize},
		}
	})
}

// EmitSpan sends a SpanRecord.
func (p *Program) EmitSpan(record *object.Record, ns *ssa.Value) {
	v := p.blank(record.Type, types.TagPayload)
	v.fields[0] = p.wordValue(types.Integer(), ns)
	p.emit(record, v)
}

func (p *Program) write(to, time *ssa.Value, record *object.Record, fields value) {
	p.Store(to, object.HeaderTime, 8, time)
	p.Store(to, object.HeaderBatch, 4, p.Const(int64(p.batch)))
	p.Store(to, object.HeaderRecord, 4, p.Const(int64(p.recordIndex(record))))
	p.Store(to, object.HeaderSite, 4, p.Site())
	p.Store(to, object.HeaderCPU, 4, p.cpu())
	p.Store(to, object.HeaderTID, 4, p.TID())
	p.Store(to, object.HeaderPID, 4, p.PID())
	p.store(memoryRef{to, object.HeaderSize}, record.Type, fields)
}

func (p *Program) countFullBuffer() {
	p.Count(p.loss(object.Events, "the buffer was full", "make it larger with --buffer, filter in the probe, or count in place of printing"))
}

// emitSample sends a record as a perf sample's raw data.
func (p *Program) emitSample(record *object.Record, fields value) {
	size := object.HeaderSize + record.Type.Size()
	slot := p.NewSlot(size)
	p.write(slot, p.Const(0), record, fields) // the kernel gives it a time
	events := p.mapFor(mapKey{role: object.Samples}, func() *object.Map { return p.perfEvents("samples") })
	status := p.Call(asm.FnPerfEventOutput, p.Context(), p.Map(events), p.Const(currentCPU), slot, p.Const(int64(size)))
	p.countLostSample(status)
	p.wakeReader()
}

// wakeReader writes to the Wakeup ring if the reader is asleep.
func (p *Program) wakeReader() {
	const largestPage = 64 << 10
	wakeup := p.mapFor(mapKey{role: object.Wakeup}, func() *object.Map {
		return &object.Map{Name: "wakeup", Type: object.RingBuffer, MaxEntries: largestPage}
	})
	asleep := p.Global(p.Control(), object.ControlAsleep)
	p.If(p.Load(asleep, 0, types.WordSize), func() {
		p.Store(asleep, 0, types.WordSize, p.Const(0))
		// The write can fail in an NMI. The flag is then set again, so that the next record tries.
		status := p.Call(asm.FnRingbufOutput, p.Map(wakeup), asleep, p.Const(types.WordSize), p.Const(forceWakeUp))
		p.Atomic(ssa.OpAtomicOr, asleep, 0, p.Immediate(ssa.OpShr, status, 63))
	})
}

func (p *Program) emit(record *object.Record, fields value) {
	if record.Kind == object.SampleRecord {
		p.emitSample(record, fields)
		return
	}
	size := int64(object.HeaderSize + record.Type.Size())
	withComm := p.Comms && (record.Kind == object.EventRecord || record.Kind == object.SpanRecord)
	if withComm {
		size += object.CommSize
	}
	// The host must wait for this record before its last read of the ring: an unfinished record
	// hides all that come after it.
	defer p.beginUpdate()()
	full, done := p.NewBlock(), p.NewBlock()
	ring := p.LookupMap(p.Map(p.rings()), p.Immediate(ssa.OpUMod, p.cpu(), int64(p.Rings)), full)
	to := p.Find(ssa.MapValue, asm.FnRingbufReserve, []*ssa.Value{ring, p.Const(size), p.Const(0)}, full)
	p.write(to, p.Now(), record, fields)
	if withComm {
		p.writeComm(memoryRef{to, int(size) - object.CommSize})
	}

	// A wake-up costs more than a record, so only a record that fills another eighth of the ring
	// sends one. CPUs that share a ring can both miss such a point, but hardly all of them.
	past := p.Immediate(ssa.OpAnd, p.Call(asm.FnRingbufQuery, ring, p.Const(availableData)), int64(p.RingSize/8-1))
	flags := p.Select(p.Immediate(ssa.OpULt, past, size+ringHeaderSize), p.Const(forceWakeUp), p.Const(noWakeUp))
	p.Call(asm.FnRingbufSubmit, to, flags)
	p.wakeReader()
	p.Jump(done)

	p.Start(full)
	p.countFullBuffer()
	p.Start(done)
}

func (p *Program) exit(status []value) {
	control := p.Global(p.Control(), 0)
	if len(status) > 0 {
		const statusMask = 0xff
		p.CompareExchange(control, object.ControlStatus, p.Const(0), p.Immediate(ssa.OpAdd, p.Immediate(ssa.OpAnd, status[0].word, statusMask), 1))
	}
	p.CompareExchange(control, object.ControlStopped, p.Const(0), p.Const(object.ControlExited))
	p.wakeReader()
}
