package perf

import (
	"testing"

	"gtr/runtime/internal/shortage/shortagetest"
)

func TestShortageIsNotTakenForAbsence(t *testing.T) {
	clock, _ := Software("cpu-clock")
	shortagetest.ExpectReport(t, "the CPUs", func() error {
		_, err := Open(clock, Scope{}, Options{})
		return err
	})
	shortagetest.ExpectReport(t, "a PMU", func() error {
		_, err := ThisMachine().Event("software", "config=1")
		return err
	})
	shortagetest.ExpectReport(t, "an event on an online CPU", func() error {
		set := &Set{spec: clock, options: Options{Hotplug: &Hotplug{}}}
		set.cpuChanged(0, true)
		return set.Gaps().Failure
	})
}
