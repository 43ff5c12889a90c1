package folded

import (
	"strings"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

func TestLines(t *testing.T) {
	other := &trace.Profile{Name: "bytes", Measures: make([]trace.Measure, 1)}
	other.Add([]trace.Label{{Name: "key"}}, nil, 5)
	for want, profiles := range map[string][]*trace.Profile{
		`program;main;a"'\\x3b\x0a</script>]]>&\x1b[2J\xff 20` + "\nprogram;main;cold;vfs_read_[k] 20\nprogram;main;outer;hot 60\n": {example.Profile()},
		`bytes;"";[no stack] 5` + "\n": {other, {Name: "empty"}},
	} {
		var text strings.Builder
		if example.Must(t, Write(&text, profiles)); text.String() != want {
			t.Errorf("got\n%swant\n%s", &text, want)
		}
	}
}
