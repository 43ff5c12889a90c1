package kernel

import (
	"testing"

	"gtr/runtime/internal/shortage/shortagetest"
)

func TestShortageIsNotTakenForAbsence(t *testing.T) {
	shortagetest.ExpectReport(t, "the mount table", func() error {
		_, _, err := openMounted("tracefs")
		return err
	})
	shortagetest.ExpectReport(t, "the kernel's DWARF", func() error {
		_, err := new(Kernel).findDebugFiles()
		return err
	})
}
