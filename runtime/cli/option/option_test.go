package option

import (
	"slices"
	"strings"
	"testing"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/resolve"
)

func setFor(t *testing.T, source, words string) *Set {
	t.Helper()
	chunk, err := resolve.File(diag.NewFile("test.lua", source))
	if err != nil {
		t.Fatal(err)
	}
	s := NewSet(chunk)
	s.Words = strings.Fields(words)
	return s
}

func TestValuesAreTypedByTheirDefaults(t *testing.T) {
	for _, c := range []struct {
		fallback capture.Value
		words    string
		want     capture.Value
		problem  string
	}{
		{capture.Int(1), "", capture.Int(1), ""},
		{capture.Int(1), "--it 2 --it=-3", capture.Int(-3), ""},
		{capture.Int(1), "--it 0.5", capture.Float(0.5), ""},
		{capture.Int(1), "--it 0xffffffff81000001", capture.Int(-0x7effffff), ""},
		{capture.Int(1), "--it", nil, "--it needs a value"},
		{capture.Int(1), "--it 1x", nil, `--it takes a number, not "1x"`},
		{nil, "", nil, ""},
		{nil, "--it 007", capture.String("007"), ""},
		{nil, "--it=a=b", capture.String("a=b"), ""},
		{capture.Bool(false), "--it word", capture.Bool(true), ""},
		{capture.Bool(true), "--no-it", capture.Bool(false), ""},
		{capture.Bool(true), "--it=maybe", nil, `--it takes true or false, not "maybe"`},
	} {
		got, err := setFor(t, "", c.words).Declare(Option{Name: "it", Default: c.fallback})
		problem := ""
		if err != nil {
			problem = err.Error()
		}
		if got != c.want || problem != c.problem {
			t.Errorf("%q with the default %v: got %v and %q, want %v and %q", c.words, c.fallback, got, problem, c.want, c.problem)
		}
	}
}

func TestArgumentsAreKnownBeforeTheScriptRuns(t *testing.T) {
	s := setFor(t, `option("n", 1, "") option("all", false, "")`, "a -n 5 --all b - -7")
	if got, want := s.Arguments(), []string{"a", "b", "-", "-7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAllKnown(t *testing.T) {
	for source, want := range map[string]bool{
		`option("a", 1) require("linux")`:  true,
		`local option = print option(1)`:   true,
		`option("a" .. 1, 1)`:              false,
		`local declare = option`:           false,
		`option("a", 1) require("common")`: false,
	} {
		if got := setFor(t, source, "").AllKnown(); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestAnOptionCannotTakeBackAFlag(t *testing.T) {
	s := setFor(t, "", "")
	s.Taken = []string{"duration"}
	if _, err := s.Declare(Option{Name: "duration"}); err == nil || !strings.Contains(err.Error(), "gtr's own flag") {
		t.Errorf("got %v", err)
	}
}

func TestDescription(t *testing.T) {
	for source, want := range map[string]string{
		"#!/bin/gtr\n\n--- One.\n---\n--   two\nx = 1\n--- no": "One.\n\n  two",
		"--- One.\n---@type integer\n":                         "One.",
		"-- plain\n--- late":                                   "",
	} {
		if got := Description(source); got != want {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
}
