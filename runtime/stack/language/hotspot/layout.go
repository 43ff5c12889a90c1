package hotspot

import (
	"cmp"
	"slices"
)

// versions are the releases whose source gtr follows. The tables give offsets, but not the
// meaning of fields, the encodings or the shape of generated code, and any release may change
// those.
var versions = []uint64{17, 21, 25}

const interpreterField = "AbstractInterpreter::_code"

// A layout has the offsets and sizes of one build's structures. Each group is named after the
// C++ class.
type layout struct {
	// static has the file's addresses of variables.
	static struct{ heaps, interpreter, callStubReturn, sharedLow, sharedHigh uint64 }

	array     struct{ length, data uint64 }
	heap      struct{ memory, segmentMap, segmentShift, blockHeader, blockUsed uint64 }
	space     struct{ low, high uint64 }
	stubQueue struct{ buffer, end uint64 }
	codelet   struct{ size, description, bytecode uint64 }
	blob      struct{ name, size, headerSize, frameSize uint64 }
	nmethod   struct {
		sizeOf, method, compileID, originalPC uint64
		deoptHandler, deoptMethodHandle       pointer
		code, stubs, metadata                 pointer
		pcs, pcsEnd, scopes, scopesEnd        pointer
	}
	pcDesc      struct{ sizeOf, pc, scope uint64 }
	method      struct{ constMethod uint64 }
	constMethod struct{ sizeOf, size, constants, flags, hasLines, codeSize, name uint64 }
	pool        struct{ sizeOf, holder, sourceFile uint64 }
	klass       struct{ name uint64 }
	symbol      struct{ hash, length, body uint64 }
	// hidden locates the flag of a method that Java's stack traces leave out.
	hidden struct {
		inMethod    bool // or else in its ConstMethod
		flags, mask uint64
	}
	// excludedBytes is 1 if compressed integers avoid the byte 0, and else 0.
	excludedBytes uint32
}

// A pointer says how an nmethod locates one of its parts: by the address in one field, plus the
// 32-bit offset in another. If base is absent, the offset counts from the nmethod itself.
type pointer struct{ base, offset uint64 }

const absent = ^uint64(0)

func (p pointer) in(m *memory, nmethod uint64) uint64 {
	address := nmethod
	if p.base != absent {
		address = m.word(nmethod + p.base)
	}
	if p.offset != absent {
		address += m.u32(nmethod + p.offset)
	}
	return address
}

// A lookup reads the tables, and remembers the first name that they lack.
type lookup struct {
	tables
	missing string
}

func (k *lookup) in(table map[string]uint64, name string) uint64 {
	value, found := table[name]
	if !found {
		k.missing = cmp.Or(k.missing, name)
	}
	return value
}

func (k *lookup) field(name string) uint64    { return k.in(k.fields, name) }
func (k *lookup) size(name string) uint64     { return k.in(k.sizes, name) }
func (k *lookup) constant(name string) uint64 { return k.in(k.constants, name) }

func (k *lookup) absolute(field string) pointer { return pointer{k.field(field), absent} }
func (k *lookup) relative(field string) pointer { return pointer{absent, k.field(field)} }

func newLayout(t tables, m *memory, bias uint64) (*layout, error) {
	k, l := &lookup{tables: t}, &layout{}
	version := m.u32(bias + k.field("Abstract_VM_Version::_vm_major_version"))
	l.findCodeCache(k)
	l.findNMethods(k, version)
	l.findMethods(k, version)
	// The version alone does not decide, because Java 8's HotSpot is numbered 25.
	if k.missing != "" || !slices.Contains(versions, version) {
		release := m.cString(m.word(bias + k.field("Abstract_VM_Version::_s_vm_release")))
		return nil, unsupported("gtr knows the HotSpot of Java 17, 21 and 25, and this one is %q", release)
	}
	return l, nil
}

func (l *layout) findCodeCache(k *lookup) {
	l.static.heaps = k.field("CodeCache::_heaps")
	l.static.interpreter = k.field(interpreterField)
	l.static.callStubReturn = k.field("StubRoutines::_call_stub_return_address")
	l.array.length = k.field("GrowableArrayBase::_len")
	l.array.data = k.field("GrowableArray<int>::_data")
	l.heap.memory = k.field("CodeHeap::_memory")
	l.heap.segmentMap = k.field("CodeHeap::_segmap")
	l.heap.segmentShift = k.field("CodeHeap::_log2_segment_size")
	l.heap.blockHeader = k.size("HeapBlock")
	l.heap.blockUsed = k.field("HeapBlock::_header") + k.field("HeapBlock::Header::_used")
	l.space.low = k.field("VirtualSpace::_low_boundary")
	l.space.high = k.field("VirtualSpace::_high_boundary")
	l.stubQueue.buffer = k.field("StubQueue::_stub_buffer")
	l.stubQueue.end = k.field("StubQueue::_queue_end")
	l.codelet.size = k.field("InterpreterCodelet::_size")
	l.codelet.description = k.field("InterpreterCodelet::_description")
	l.codelet.bytecode = k.field("InterpreterCodelet::_bytecode")
	l.blob.name = k.field("CodeBlob::_name")
	l.blob.size = k.field("CodeBlob::_size")
	l.blob.headerSize = k.field("CodeBlob::_header_size")
	l.blob.frameSize = k.field("CodeBlob::_frame_size")
}

func (l *layout) findNMethods(k *lookup, version uint64) {
	l.pcDesc.sizeOf = k.size("PcDesc")
	l.pcDesc.pc = k.field("PcDesc::_pc_offset")
	l.pcDesc.scope = k.field("PcDesc::_scope_decode_offset")
	n := &l.nmethod
	n.sizeOf = k.size("nmethod")
	n.compileID = k.field("nmethod::_compile_id")
	n.originalPC = k.field("nmethod::_orig_pc_offset")
	n.stubs = k.relative("nmethod::_stub_offset")
	if version <= 21 {
		n.method = k.field("CompiledMethod::_method")
		n.deoptHandler = k.absolute("CompiledMethod::_deopt_handler_begin")
		n.deoptMethodHandle = k.absolute("CompiledMethod::_deopt_mh_handler_begin")
		n.code = k.absolute("CodeBlob::_code_begin")
		n.metadata = k.relative("nmethod::_metadata_offset")
		n.scopes = k.absolute("CompiledMethod::_scopes_data_begin")
		n.pcs = k.relative("nmethod::_scopes_pcs_offset")
		n.scopesEnd, n.pcsEnd = n.pcs, k.relative("nmethod::_dependencies_offset")
		return
	}
	// Later versions keep an nmethod's data outside the code cache, in two blocks.
	immutable := func(field string) pointer { return pointer{k.field("nmethod::_immutable_data"), k.field(field)} }
	n.method = k.field("nmethod::_method")
	n.deoptHandler = k.relative("nmethod::_deopt_handler_offset")
	n.deoptMethodHandle = k.relative("nmethod::_deopt_mh_handler_offset")
	n.code = k.relative("CodeBlob::_code_offset")
	n.metadata = pointer{k.field("CodeBlob::_mutable_data"), k.field("CodeBlob::_relocation_size")}
	n.pcs = immutable("nmethod::_scopes_pcs_offset")
	n.scopes = immutable("nmethod::_scopes_data_offset")
	n.pcsEnd, n.scopesEnd = n.scopes, immutable("nmethod::_immutable_data_size")
}

func (l *layout) findMethods(k *lookup, version uint64) {
	l.static.sharedLow = k.field("MetaspaceObj::_shared_metaspace_base")
	l.static.sharedHigh = k.field("MetaspaceObj::_shared_metaspace_top")
	l.method.constMethod = k.field("Method::_constMethod")
	l.pool.sizeOf = k.size("ConstantPool")
	l.pool.holder = k.field("ConstantPool::_pool_holder")
	l.pool.sourceFile = k.field("ConstantPool::_source_file_name_index")
	l.klass.name = k.field("Klass::_name")
	// The hash is the high half of a 32-bit word, whose low half counts references.
	l.symbol.hash = k.field("Symbol::_hash_and_refcount") + 2
	l.symbol.length = k.field("Symbol::_length")
	l.symbol.body = k.field("Symbol::_body")
	c := &l.constMethod
	c.sizeOf = k.size("ConstMethod")
	c.size = k.field("ConstMethod::_constMethod_size")
	c.constants = k.field("ConstMethod::_constants")
	c.codeSize = k.field("ConstMethod::_code_size")
	c.name = k.field("ConstMethod::_name_index")
	if version == 17 {
		c.flags, c.hasLines = k.field("ConstMethod::_flags"), k.constant("ConstMethod::_has_linenumber_table")
		l.hidden.inMethod, l.hidden.flags, l.hidden.mask = true, k.field("Method::_flags"), k.constant("Method::_hidden")
		return
	}
	const isHidden = 1 << 12 // from constMethodFlags.hpp; the tables do not have it
	c.flags, c.hasLines = k.field("ConstMethod::_flags._flags"), k.constant("ConstMethodFlags::_misc_has_linenumber_table")
	l.hidden.flags, l.hidden.mask = c.flags, isHidden
	l.excludedBytes = 1
}
