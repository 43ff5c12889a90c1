package compiler

import (
	"math/bits"

	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// maxAtOnce bounds the memory that the maps of a batch take when they are created. The kernel can
// never swap that memory out.
const maxAtOnce = 2 << 30

const memoryHint = "lower the capacity, or give strings and stacks in keys and values a smaller maximum"

// checkMemory checks the limits on the memory of maps. Its error points at the largest map if the
// script declared that one, and else at the last probe.
func checkMemory(obj *object.Object, cpus int, lastProbe diag.Span) error {
	total, largest, at := 0, 0, lastProbe
	for _, m := range obj.Maps {
		size := takenAtOnce(m, cpus)
		if total += size; size > largest {
			largest, at = size, lastProbe
		}
		if m.State == nil {
			continue
		}
		if size == largest {
			at = m.State.At
		}
		if full := takenWhenFull(m); full > object.MaxFullMap {
			return diag.Errorf(m.State.At, "'%s' would take %d MiB when full, and the limit is %d GiB", m.State.Name, full>>20, object.MaxFullMap>>30).
				WithHint(memoryHint)
		}
	}
	if total > maxAtOnce {
		return diag.Errorf(at, "the maps would take %d MiB of the kernel's memory at once, and the limit is %d GiB", total>>20, maxAtOnce>>30).
			WithHint(memoryHint + "; an lru map takes all of its memory from the start")
	}
	return nil
}

// shrink removes the later tiers from the states that are new in a batch, and reports whether any
// had them. That makes the code and the maps smaller.
func shrink(states []object.State) (changed bool) {
	for i, state := range states {
		if !state.Earlier && state.Shape.Large {
			states[i].Shape.Large, changed = false, true
		}
	}
	return changed
}

func takenWhenFull(m *object.Map) int {
	if m.Inner != nil {
		m = m.Inner
	}
	return m.MaxEntries / max(m.Shards, 1) * (m.KeySize + m.ValueSize)
}

// takenAtOnce returns the memory that a map takes when it is created. It leaves out the event
// buffers, whose size the user sets.
func takenAtOnce(m *object.Map, cpus int) int {
	const bucketSize, generations = 16, 2 // struct bucket
	switch m.Type {
	case object.Array:
		return m.MaxEntries * m.ValueSize
	case object.PerCPUArray:
		return m.MaxEntries * m.ValueSize * cpus
	case object.Hash, object.PerCPUHash, object.LRUHash:
		buckets := bucketSize << bits.Len(uint(max(m.MaxEntries, 1)-1))
		if m.OnDemand {
			return buckets
		}
		return buckets + m.MaxEntries*m.EntrySize(cpus)
	case object.ArrayOfMaps:
		return generations * takenAtOnce(m.Inner, cpus)
	}
	return 0
}
