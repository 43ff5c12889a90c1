package main

import "testing"

// The scripts share the files beside them, which they reach by $GTR_PATH/../stacks.
func TestStacks(t *testing.T) { runScripts(t, "testdata/stacks") }
