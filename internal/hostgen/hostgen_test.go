package hostgen_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/hostgen"
	"gtr/internal/need"
	"gtr/runtime/lua/vm"
)

var (
	programs  = flag.Uint64("programs", 300, "how many programs to compare")
	firstSeed = flag.Uint64("seed", 1, "the first program's seed")
	keep      = flag.String("keep", "", "a directory in which to save each program that differs")
)

// script returns Lua that runs the prelude and then a program. Each is loaded as a named chunk, so that error
// messages are the same in both implementations.
func script(seed uint64) string {
	return fmt.Sprintf(`assert(load([==[%s]==], "=prelude"))()
emit("ended", pcall(assert(load([==[%s]==], "=program")), 1, nil, "three"))`, hostgen.Prelude, hostgen.Program(seed))
}

func inLua(t *testing.T, source string) string {
	command := exec.CommandContext(t.Context(), need.Tool(t, "lua5.4"), "-E", "-")
	command.Stdin = strings.NewReader(source)
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s%v", output, err)
	}
	return string(output)
}

func inVM(source string) string {
	var output strings.Builder
	v := vm.New(vm.Options{Stdout: &output})
	chunk, err := v.Load(diag.NewFile("stdin", source))
	if err == nil {
		_, err = v.Call(chunk)
	}
	if err = errors.Join(err, v.Close()); err != nil {
		output.WriteString(err.Error())
	}
	return output.String()
}

func firstDifference(got, want string) string {
	gotLines, wantLines := strings.Split(got+"(end)", "\n"), strings.Split(want+"(end)", "\n")
	i := 0
	for i < min(len(gotLines), len(wantLines))-1 && gotLines[i] == wantLines[i] {
		i++
	}
	return fmt.Sprintf("line %d of the output\n   gtr: %.300s\nlua5.4: %.300s", i+1, gotLines[i], wantLines[i])
}

func TestHostAgreesWithLua(t *testing.T) {
	const mostFailures = 20
	var sourceLines, outputLines, finished, failures int
	for seed := *firstSeed; seed < *firstSeed+*programs && failures < mostFailures; seed++ {
		source := script(seed)
		got, want := inVM(source), inLua(t, source)
		sourceLines += strings.Count(source, "\n") - strings.Count(hostgen.Prelude, "\n")
		outputLines += strings.Count(want, "\n")
		finished += strings.Count(want, `"ended" true`)
		if got == want {
			continue
		}
		failures++
		t.Errorf("-seed %d -programs 1 differs at %s", seed, firstDifference(got, want))
		if *keep != "" {
			if err := os.WriteFile(filepath.Join(*keep, fmt.Sprint(seed, ".lua")), []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Logf("%d programs of %d lines in all printed %d lines; %d ran to their last line", *programs, sourceLines, outputLines, finished)
	if *programs >= 100 && failures == 0 && uint64(finished) < *programs/2 {
		t.Error("most programs die early, and so test little")
	}
}

func TestSeedsFixPrograms(t *testing.T) {
	first, again, other := hostgen.Program(1), hostgen.Program(1), hostgen.Program(2)
	if first != again || first == other {
		t.Error("a program must depend on its seed, and on nothing else")
	}
}
