package main

import (
	"os"
	"strings"
	"testing"
)

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("script.lua", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range commands() {
		if len(c.examples) == 0 {
			t.Errorf("%s has no example", c.name)
		}
		for _, example := range c.examples {
			line, _, _ := strings.Cut(example, "\t")
			if words := shellWords(line); len(words) > 1 && words[1] == c.name && !strings.ContainsAny(line, "<>|") {
				if _, err := parse(c, words[2:]); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
		}
	}
}

func TestSiteList(t *testing.T) {
	for sites, want := range map[string]string{
		`uprobe:a"b:f`:                    `"uprobe:a\"b:f"`,
		"syscall:read, sysret:read":       `{"syscall:read", "sysret:read"}`,
		"pmu:cpu/event=1,umask=2/:9,k:f":  `{"pmu:cpu/event=1,umask=2/:9", "k:f"}`,
		"uprobe:a:std::map<a, b::c>::at*": `"uprobe:a:std::map<a, b::c>::at*"`,
	} {
		if got := siteList(sites); got != want {
			t.Errorf("%s gives %s, not %s", sites, got, want)
		}
	}
}
