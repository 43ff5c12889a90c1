package main

import (
	"os"
	"regexp"
	"testing"

	"gtr/internal/guest"
)

func TestChangelogStartsWithThisRelease(t *testing.T) {
	if guest.Current() != "" {
		t.Skip("a guest does not have the source tree")
	}
	text, err := os.ReadFile("../../CHANGELOG.md")
	if err != nil {
		t.Fatal(err)
	}
	if first := string(regexp.MustCompile(`(?m)^## .*`).Find(text)); first != "## "+release {
		t.Errorf("its first section is %q, and this is gtr %s", first, release)
	}
}
