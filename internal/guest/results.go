package guest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gtr/internal/command"
)

// Test runs the suites in one boot, and reports each as a subtest, with the tests that
// failed in it below that. A suite in which no test passes is a failure.
func (m Machine) Test(t *testing.T, suites ...Suite) {
	t.Helper()
	m.Kernel.Require(t)
	verbose := make([]Suite, len(suites))
	for i, suite := range suites {
		verbose[i] = Suite{suite.Package, append([]string{"-test.v=test2json"}, suite.Flags...)}
	}
	var out bytes.Buffer
	m.Stdout, m.Stderr = &out, &out
	status, err := m.RunSuites(t.Context(), verbose...)

	rest := out.String()
	end := regexp.MustCompile(suiteEnd + `(\S+): (\d+)\n`)
	if ended := len(end.FindAllString(rest, -1)); err == nil && ended < len(suites) {
		err = fmt.Errorf("the guest's shell ended with status %d after %d of %d suites", status, ended, len(suites))
	}
	for at := end.FindStringSubmatchIndex(rest); at != nil; at = end.FindStringSubmatchIndex(rest) {
		text, name, status := rest[:at[0]], rest[at[2]:at[3]], rest[at[4]:at[5]]
		rest = rest[at[1]:]
		t.Run(strings.TrimPrefix(name, "gtr/"), func(t *testing.T) {
			r := showFailures(t, text)
			t.Logf("%d passed, %d skipped; the slow ones: %s", r.passed, r.skipped, strings.Join(r.slow, ", "))
			if status != "0" || r.passed == 0 {
				t.Fatalf("status %s, %d passed\n%s", status, r.passed, r.outside)
			}
		})
	}
	if err != nil {
		t.Fatalf("%s%v", showFailures(t, rest).outside, err)
	}
}

func showFailures(t *testing.T, text string) results {
	t.Helper()
	r, err := readResults(text)
	if err != nil {
		t.Fatalf("%s%v", text, err)
	}
	for _, f := range r.failed {
		t.Run(f.test, func(t *testing.T) { t.Error(f.output) })
	}
	return r
}

type results struct {
	passed, skipped int
	failed          []failure // including tests that never finished
	slow            []string  // the tests that passed after slowSeconds or more, with their times
	outside         string    // output that belongs to no test
}

const slowSeconds = 3

type failure struct{ test, output string }

// readResults parses the output of a test binary that ran with -test.v=test2json.
func readResults(text string) (r results, err error) {
	convert := exec.Command("go", "tool", "test2json", "-t") // Without -t it leaves out the times.
	convert.Stdin = strings.NewReader(text)
	converted, err := command.Output(convert)
	if err != nil {
		return r, err
	}
	var begun []string
	outputs, outcomes := map[string][]string{}, map[string]string{}
	for line := range strings.Lines(converted) {
		var e struct {
			Action, Test, Output string
			Elapsed              float64
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			return r, err
		}
		switch {
		case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
			outputs[e.Test] = append(outputs[e.Test], e.Output)
		case e.Test == "":
		case e.Action == "run":
			begun = append(begun, e.Test)
		case e.Action == "pass" || e.Action == "skip":
			if outcomes[e.Test] = e.Action; e.Elapsed >= slowSeconds {
				r.slow = append(r.slow, fmt.Sprintf("%s %.0fs", e.Test, e.Elapsed))
			}
		}
	}
	for _, test := range begun {
		switch outcomes[test] {
		case "pass":
			r.passed++
		case "skip":
			r.skipped++
		default:
			r.failed = append(r.failed, failure{test, strings.Join(outputs[test], "")})
		}
	}
	r.outside = strings.Join(outputs[""], "")
	return r, nil
}
