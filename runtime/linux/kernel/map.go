package kernel

import "github.com/cilium/ebpf"

// A Map is a BPF map whose entries are read and written WithoutPreemption. The linter forbids
// the library's own methods for that.
type Map struct{ *ebpf.Map }

func unpreempted(call func() error) (err error) {
	WithoutPreemption(func() { err = call() })
	return err
}

// Lookup reads a key's value.
func (m Map) Lookup(key, value any) error {
	return unpreempted(func() error { return m.Map.Lookup(key, value) })
}

// LookupAndDelete reads a key's value and removes the key, in one step.
func (m Map) LookupAndDelete(key, value any) error {
	return unpreempted(func() error { return m.Map.LookupAndDelete(key, value) })
}

// Put sets a key's value.
func (m Map) Put(key, value any) error {
	return unpreempted(func() error { return m.Map.Put(key, value) })
}

// Delete removes a key.
func (m Map) Delete(key any) error {
	return unpreempted(func() error { return m.Map.Delete(key) })
}
