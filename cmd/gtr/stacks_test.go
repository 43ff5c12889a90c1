package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"gtr/internal/guest"
	"gtr/internal/need"
)

// TestStacks runs scripts that share the other files in their folder, which they find at $GTR_PATH/../stacks.
func TestStacks(t *testing.T) { runScripts(t, "testdata/stacks") }

func buildForStacks(t *testing.T, compiler, source string, flags ...string) (program string) {
	t.Helper()
	need.Tool(t, compiler)
	program = filepath.Join(t.TempDir(), stem(source))
	if text, err := exec.Command(compiler, append(flags, "-O2", "-o", program, "testdata/stacks/"+source)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return program
}

// TestAddressWidths checks stacks on emulated processors that use the high bits of addresses: x86-64 with five
// levels of page tables, and arm64 with pointer authentication.
func TestAddressWidths(t *testing.T) {
	if testing.Short() || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("needs a host that can build for both guests, and no -short")
	}
	for name, c := range map[string]struct{ compiler, flag, cpu, premise string }{
		"newest": {"x86_64-linux-gnu-gcc", "-fno-omit-frame-pointer", "qemu64,la57=on", "above 48 bits: yes"},
		"arm64":  {"aarch64-linux-gnu-gcc", "-mbranch-protection=pac-ret", "max,pauth-impdef=on,sve=off", "signed: yes"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "arm64" && !*everywhere {
				t.Skip("needs -all")
			}
			k, err := guest.Named(name)
			if err != nil {
				t.Fatal(err)
			}
			k.Require(t)
			var output strings.Builder
			m := guest.Machine{
				Kernel: k, CPU: c.cpu, Programs: []guest.Program{{Package: "gtr/cmd/gtr"}}, Stdout: &output, Stderr: &output,
				Files: map[string]string{"wide": buildForStacks(t, c.compiler, "wide.c", "-static", c.flag), "stacks": "testdata/stacks"},
			}
			if _, err := m.Run(t.Context(), "GTR_PATH=stacks gtr run stacks/wide.lua -- ./wide"); err != nil {
				t.Fatal(err)
			}
			const chain = ` x1: \w+ < inner < outer < main < .* < _start`
			for _, want := range []string{c.premise, "1" + chain, "2" + chain, "lost\t0", "symbol\touter"} {
				if !regexp.MustCompile("(?m)^" + want + "$").MatchString(output.String()) {
					t.Errorf("no line %q in:\n%s", want, &output)
				}
			}
		})
	}
}

// TestManyPrograms traces many distinct programs, and checks that gtr's memory grows only with the number of those
// that have frames in its results.
func TestManyPrograms(t *testing.T) {
	if !*everywhere || guest.Current() != "" {
		t.Skip("needs -all")
	}
	need.Root(t)
	for _, every := range []int{100, 1} {
		t.Run(fmt.Sprint("one-stack-in-", every), func(t *testing.T) { runManyPrograms(t, every) })
	}
}

func runManyPrograms(t *testing.T, every int) {
	// The garbage collector lets the heap reach twice its live size, so the measurement varies by a few megabytes.
	const programs, bytesEach, collectorSlack = 10_000, 2048, 4 << 20
	run := exec.CommandContext(t.Context(), "gtr", "run", "testdata/stacks/copies.lua", "--", buildForStacks(t, "gcc", "copies.c", "-g"), t.TempDir(), fmt.Sprint(programs))
	run.Env = append(run.Environ(), "GTR_PATH=testdata/lib", fmt.Sprint("EVERY=", every))
	output, err := run.Output()
	var early, late struct{ descriptors, mappings, ownKB, kernelKB int }
	right := 0
	_, unread := fmt.Sscanf(string(output), "early %d %d %d %d\nlate %d %d %d %d\nright\t%d",
		&early.descriptors, &early.mappings, &early.ownKB, &early.kernelKB, &late.descriptors, &late.mappings, &late.ownKB, &late.kernelKB, &right)
	t.Logf("after a quarter of them %+v, and after all %+v", early, late)
	if err != nil || unread != nil || right != programs/every {
		t.Fatalf("%v, %v:\n%s", err, unread, output)
	}
	grown := (late.ownKB + late.kernelKB - early.ownKB - early.kernelKB) << 10
	if late.descriptors > 200 || late.mappings > 300 || grown > collectorSlack+bytesEach*right*3/4 {
		t.Error("gtr keeps too much")
	}
}
