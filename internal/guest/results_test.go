package guest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gtr/internal/command"
)

func TestResultsShowOnlyWhatDidNotPass(t *testing.T) {
	sample := filepath.Join(t.TempDir(), "sample")
	if _, err := command.Output(exec.Command("go", "test", "-c", "-o", sample, "../suite/testdata/sample")); err != nil {
		t.Fatal(err)
	}
	text, _ := exec.Command(sample, "-test.v=test2json").CombinedOutput() // The sample crashes on purpose.
	r, err := readResults(string(text))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	shown := r.outside
	for _, f := range r.failed {
		names, shown = append(names, f.test), shown+f.output
	}
	if r.passed != 2 || r.skipped != 5 || !slices.Equal(names, []string{"TestFails", "TestFails/inner", "TestCrashes"}) {
		t.Errorf("%d passed, %d skipped, and these failed: %v", r.passed, r.skipped, names)
	}
	if !strings.Contains(shown, "the wrong number") || !strings.Contains(shown, "last words") || strings.Contains(shown, "chatter") {
		t.Errorf("it shows:\n%s", shown)
	}
}
