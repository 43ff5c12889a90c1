package target

import "testing"

// A hook that was added without a row would silently have no properties.
func TestEveryHookHasAConsistentRow(t *testing.T) {
	for h := range numHooks {
		if h.Context() == 0 {
			t.Errorf("hook %d has no row in the table", h)
		}
		if h.InUserCode() && (h.InKernelCode() || h.MayBeInInterrupt()) {
			t.Errorf("hook %d is in user code, and also in the kernel or in interrupts", h)
		}
		if h.TakesOneSite() && (h.TellsSitesApart() || h.IsMultiLink()) {
			t.Errorf("hook %d takes one site a program, and also many", h)
		}
	}
}
