package sema

import "testing"

func TestBuiltinsAreDeclaredAndImplementedAlike(t *testing.T) {
	declared := probeBuiltins()
	for name, b := range declared {
		if b.check == nil {
			t.Errorf("%s is declared for probes, and has no row in implementations", name)
		}
	}
	for name := range implementations() {
		if _, found := declared[name]; !found {
			t.Errorf("%s has a row in implementations, and is not declared for probes", name)
		}
	}
}
