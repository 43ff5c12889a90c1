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
func (p *Program) EmitSpan(record *object.Record, ns, end *ssa.Value) {
	v := p.blank(record.Type, types.TagPayload)
	v.fields[0], v.fields[1] = p.wordValue(types.Integer(), ns), p.wordValue(types.Integer(), end)
	p.emit(record, v, true)
}

// A packedRecord is a record that is about to be sent. The package object describes its form.
type packedRecord struct {
	*object.Record
	fixedType types.Type
	fields    value
	// buffers follow the first fixedSize bytes. size counts both, and is at most maxSize.
	buffers            []value
	size               *ssa.Value
	fixedSize, maxSize int
}

func (p *Program) pack(record *object.Record, fields value) *packedRecord {
	r := &packedRecord{Record: record, fixedType: object.FixedPart(record.Type), fields: fields}
	r.fixedSize = object.HeaderSize + r.fixedType.Size() + p.TrailerSize(record.Kind)
	r.size, r.maxSize = p.Const(int64(r.fixedSize)), r.fixedSize
	var addBuffers func(t *types.Type, v value)
	addBuffers = func(t *types.Type, v value) {
		if length, isConstant := v.word.Constant(); object.IsPacked(t) && (!isConstant || length > 0) {
			r.buffers, r.size, r.maxSize = append(r.buffers, v), p.Binary(ssa.OpAdd, r.size, v.word), r.maxSize+v.Cap
		}
		for i := range t.Fields {
			addBuffers(&t.Fields[i].Type, v.fields[i])
		}
	}
	addBuffers(&record.Type, p.as(record.Type, fields))
	return r
}

// eachBuffer calls write with each of a record's buffers, and the offset at which its bytes go.
func (p *Program) eachBuffer(r *packedRecord, write func(buffer value, offset *ssa.Value)) {
	offset := p.Const(int64(r.fixedSize))
	for _, buffer := range r.buffers {
		write(buffer, offset)
		offset = p.Binary(ssa.OpAdd, offset, buffer.word)
	}
}

// usedBytes returns a buffer's bytes and their number, for a helper whose source the verifier checks.
func (p *Program) usedBytes(v value) (bytes, length *ssa.Value) {
	bytes = p.bytes(v)
	if _, isConstant := v.word.Constant(); isConstant {
		return bytes, v.word
	}
	// The verifier knows only a mask for the length. A slot gets room for that, but a map's value has none.
	if length = p.Bound(v.word, v.Cap); bytes.Op != ssa.OpSlot {
		slot := p.NewSlot(v.Cap)
		p.Read(ssa.KernelSpace, slot, length, bytes)
		return slot, length
	}
	return bytes, length
}

// write writes the header and the fixed part of a record.
func (p *Program) write(to, time *ssa.Value, r *packedRecord) {
	p.Store(to, object.HeaderTime, 8, time)
	p.Store(to, object.HeaderBatch, 4, p.Const(int64(p.batch)))
	p.Store(to, object.HeaderRecord, 4, p.Const(int64(p.recordIndex(r.Record))))
	p.Store(to, object.HeaderSite, 4, p.Site())
	p.Store(to, object.HeaderCPU, 4, p.cpu())
	p.Store(to, object.HeaderTID, 4, p.TID())
	p.Store(to, object.HeaderPID, 4, p.PID())
	p.store(memoryRef{to, object.HeaderSize}, r.fixedType, r.fields)
	if p.TrailerSize(r.Kind) > 0 {
		p.writeComm(memoryRef{to, r.fixedSize - object.CommSize})
	}
}

func (p *Program) ownRing(missing *ssa.Block) *ssa.Value {
	return p.LookupMap(p.Map(p.rings()), p.Immediate(ssa.OpUMod, p.cpu(), int64(p.Rings)), missing)
}

// RingIsHalfFull returns 1 if at least half of this CPU's ring is unread.
func (p *Program) RingIsHalfFull() *ssa.Value {
	missing, done := p.NewBlock(), p.NewScalarBlock(1)
	unread := p.Call(asm.FnRingbufQuery, p.ownRing(missing), p.Const(availableData))
	p.Jump(done, p.Binary(ssa.OpULe, p.Const(int64(p.RingSize/2)), unread))
	p.Start(missing)
	p.Start(done, p.Const(0))
	return done.Params[0]
}

func (p *Program) fullBuffer() object.Counter {
	return p.loss(object.Events, "the buffer was full", "make it larger with --buffer, filter in the probe, or count in place of printing")
}

// stage returns a slot that holds a whole record.
func (p *Program) stage(r *packedRecord, time *ssa.Value) *ssa.Value {
	slot := p.NewSlot(r.maxSize)
	p.write(slot, time, r)
	p.eachBuffer(r, func(buffer value, offset *ssa.Value) {
		p.Read(ssa.KernelSpace, p.Index(slot, offset, r.maxSize), p.Bound(buffer.word, buffer.Cap), p.bytes(buffer))
	})
	return slot
}

// emitSample sends a record as a perf sample's raw data.
func (p *Program) emitSample(r *packedRecord) {
	slot, size := p.stage(r, p.Const(0)), r.size // The kernel gives it a time.
	if r.buffers != nil {
		size = p.Bound(size, r.maxSize)
	}
	events := p.mapFor(mapKey{role: object.Samples}, func() *object.Map { return p.perfEvents("samples") })
	status := p.Call(asm.FnPerfEventOutput, p.Context(), p.Map(events), p.Const(currentCPU), slot, size)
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

// emit sends a record, unless it goes to a recorder or the current task holds it. ofSpan is as for hold.
func (p *Program) emit(record *object.Record, fields value, ofSpan bool) {
	r, done := p.pack(record, fields), p.NewBlock()
	if record.Event != nil && record.Event.Recorder != nil {
		p.record(r)
		return
	}
	if p.Holding != object.HoldsNothing {
		p.hold(r, ofSpan, done)
	}
	if record.Kind == object.SampleRecord {
		p.emitSample(r)
	} else {
		p.toRing(func() { p.Count(p.fullBuffer()) }, func(ring *ssa.Value, full *ssa.Block) { p.sendRecord(ring, r, full) })
	}
	p.Start(done)
}

// toRing builds the code that sends something through this CPU's ring. send jumps to full if there
// is no room, and ifFull builds the code for that.
func (p *Program) toRing(ifFull func(), send func(ring *ssa.Value, full *ssa.Block)) {
	// The host must wait for this record before its last read of the ring: an unfinished record
	// hides all that come after it.
	defer p.beginUpdate()()
	full, done := p.NewBlock(), p.NewBlock()
	send(p.ownRing(full), full)
	p.wakeReader()
	p.Jump(done)

	p.Start(full)
	ifFull()
	p.Start(done)
}

func (p *Program) reserveRecord(ring, size *ssa.Value, full *ssa.Block) *ssa.Value {
	return p.Find(ssa.MapValue, asm.FnRingbufReserve, []*ssa.Value{ring, size, p.Const(0)}, full)
}

func (p *Program) submitRecord(record, flags *ssa.Value) { p.Call(asm.FnRingbufSubmit, record, flags) }

func (p *Program) sendRecord(ring *ssa.Value, r *packedRecord, full *ssa.Block) {
	if r.buffers == nil {
		to := p.reserveRecord(ring, r.size, full)
		p.write(to, p.Now(), r)
		p.submitRecord(to, p.wakeUpFlags(ring, r.size))
		return
	}
	p.sendVariable(ring, r.size, r.fixedSize, full, func(to, dynptr *ssa.Value) {
		p.write(to, p.Now(), r)
		p.eachBuffer(r, func(buffer value, offset *ssa.Value) {
			bytes, length := p.usedBytes(buffer)
			p.writeVariable(dynptr, offset, bytes, length)
		})
	})
}

// sendVariable sends a record whose size is known only at run time, or jumps to full. That takes
// a dynptr. bpf_ringbuf_output would do too, but the clock could then not be read after the
// record is reserved. write gets a pointer to the first fixedSize bytes.
func (p *Program) sendVariable(ring, size *ssa.Value, fixedSize int, full *ssa.Block, write func(to, dynptr *ssa.Value)) {
	dynptr, zero, unreserved, sent := p.Dynptr(), p.Const(0), p.NewBlock(), p.NewBlock()
	p.Call(asm.FnRingbufReserveDynptr, ring, size, zero, dynptr)
	write(p.Find(ssa.MapValue, asm.FnDynptrData, []*ssa.Value{dynptr, zero, p.Const(int64(fixedSize))}, unreserved), dynptr)
	p.Call(asm.FnRingbufSubmitDynptr, dynptr, p.wakeUpFlags(ring, size))
	p.Jump(sent)

	// The verifier wants a dynptr released even if nothing was reserved.
	p.Start(unreserved)
	p.Call(asm.FnRingbufDiscardDynptr, dynptr, zero)
	p.Jump(full)
	p.Start(sent)
}

func (p *Program) writeVariable(dynptr, offset, bytes, length *ssa.Value) {
	p.Call(asm.FnDynptrWrite, dynptr, offset, bytes, length, p.Const(0))
}

// wakeUpFlags returns the flags for submitting a record of a size. A wake-up costs more than a
// record, so only a record that fills another eighth of the ring sends one. CPUs that share a ring
// can both miss such a point, but hardly all of them.
func (p *Program) wakeUpFlags(ring, size *ssa.Value) *ssa.Value {
	// A record from an interval often asks the host to read and clear a map. Waiting for the next
	// poll would make those intervals uneven.
	if !p.Hook.IsAboutTask() {
		return p.Const(forceWakeUp)
	}
	taken := p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpAdd, size, ringHeaderSize+types.WordSize-1), -types.WordSize)
	past := p.Immediate(ssa.OpAnd, p.Call(asm.FnRingbufQuery, ring, p.Const(availableData)), int64(p.RingSize/8-1))
	return p.Select(p.Binary(ssa.OpULt, past, taken), p.Const(forceWakeUp), p.Const(noWakeUp))
}

func (p *Program) exit(status []value) {
	control := p.Global(p.Control(), 0)
	if len(status) > 0 {
		const statusMask = 0xff
		p.CompareExchange(control, object.ControlStatus, p.Const(0), p.Immediate(ssa.OpAdd, p.Immediate(ssa.OpAnd, status[0].word, statusMask), 1))
	}
	p.CompareExchange(control, object.ControlStopped, p.Const(0), p.Const(object.ControlExited))
	if p.Hook.Iterates() {
		p.Store(control, object.ControlIteration, types.WordSize, p.Const(0))
	}
	p.wakeReader()
}

// writeEnvelope writes all of an envelope but its contents.
func (p *Program) writeEnvelope(to *ssa.Value, kind object.EnvelopeKind, key, value *ssa.Value) {
	p.Store(to, object.HeaderTime, 8, p.Now())
	p.Store(to, object.HeaderBatch, 4, p.Const(object.EnvelopeBatch))
	p.Store(to, object.HeaderRecord, 4, p.Const(int64(kind)))
	p.Store(to, object.EnvelopeKey, 8, key)
	p.Store(to, object.EnvelopeValue, 8, value)
}
