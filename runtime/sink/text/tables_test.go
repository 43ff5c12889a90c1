package text

import (
	"strings"
	"testing"

	"gtr/compiler/capture"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

func histogramOf(t *testing.T, values ...int64) *state.Tally {
	t.Helper()
	a := state.NewStore(state.Config{}).NewAggregation(&capture.State{Kind: capture.Hist})
	for _, v := range values {
		if err := a.Add(false, nil, v); err != nil {
			t.Fatal(err)
		}
	}
	snapshot, _ := a.Snapshot()
	return snapshot.Whole
}

func TestALongGapIsOneLine(t *testing.T) {
	lines := strings.Split(Style{}.Histogram("h", histogramOf(t, 1, 4, 1<<40)), "\n")
	if len(lines) != 6 || !strings.Contains(lines[2], "2 .. 3") || !strings.Contains(lines[4], "8 .. 1099511627775") {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
}

func TestATracedNameCannotReachTheTerminal(t *testing.T) {
	got := Tables{Codec: value.NewCodec(nil)}.Rows("n", []state.Row{{Key: capture.String("a\x1b[2J\n"), Value: capture.Int(1)}})
	if want := "key           n\n\"a\\x1b[2J\\n\"  1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
