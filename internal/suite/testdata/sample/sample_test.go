// Package sample has a test of each outcome.
package sample

import (
	"os"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("chatter") }

func TestSkips(t *testing.T) {
	for _, name := range []string{"a", "b", "c", "d"} {
		t.Run(name, func(t *testing.T) {
			t.Log("chatter")
			t.Skip("needs root")
		})
	}
	t.Run("e", func(t *testing.T) { t.Skip("needs gcc on PATH") })
}

func TestFails(t *testing.T) {
	t.Run("inner", func(t *testing.T) { t.Error("the wrong number") })
}

func TestCrashes(t *testing.T) {
	t.Log("last words")
	os.Exit(3)
}
