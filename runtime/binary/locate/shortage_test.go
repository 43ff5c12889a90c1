package locate

import (
	"testing"

	"gtr/runtime/internal/shortage/shortagetest"
)

func TestShortageIsNotTakenForAbsence(t *testing.T) {
	shortagetest.ExpectReport(t, "a program on PATH", func() error {
		_, err := Own().Find("sh")
		return err
	})
}
