package terminal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestKeys(t *testing.T) {
	keys := make(chan key)
	go readKeys(strings.NewReader("é\x1b[A\x1bOH\x1b[3~\x1bb\x12\r\n\x1b[200~a\t~\r\nb\r\x1b[201~"), keys)
	var got []string
	for k := range keys {
		got = append(got, k.name+k.text)
	}
	if want := []string{"é", "up", "home", "delete", "alt-b", "ctrl-r", "enter", "a\t~\nb", "enter"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLayoutKeepsTextAndCursorOnScreen(t *testing.T) {
	moves := strings.Fields("left right home end alt-b alt-f ctrl-h delete ctrl-u ctrl-k ctrl-w alt-d ctrl-y")
	rapid.Check(t, func(t *rapid.T) {
		var b buffer
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			b.insert(rapid.StringMatching(`[a 日\n]{0,4}`).Draw(t, "text"))
			b.edit(rapid.SampledFrom(moves).Draw(t, "key"))
			b.changeLine(rapid.SampledFrom([]int{-1, 1}).Draw(t, "line"))
		}
		columns := rapid.IntRange(3, 12).Draw(t, "columns")
		f := b.layOut(">", ">", columns)
		if shown := strings.Join(f.rows, ""); shown != ">"+strings.ReplaceAll(b.String(), "\n", ">") {
			t.Fatalf("%q is shown as %q", b.String(), f.rows)
		}
		if slices.ContainsFunc(f.rows, func(row string) bool { return Width(row) > columns }) || f.column > Width(f.rows[f.row]) {
			t.Fatalf("%+v does not fit %d columns", f, columns)
		}
	})
}

func TestClustersAreMeasuredAndWrappedWhole(t *testing.T) {
	const accented, family = "e\u0301", "👩\u200d👩\u200d👧"
	var b buffer
	b.set(accented + family + family)
	f := b.layOut(">", ">", 5)
	if want := []string{">" + accented + family, family}; !slices.Equal(f.rows, want) || f.row != 1 || f.column != 2 {
		t.Errorf("got %+v, want the cursor at the end of %q", f, want)
	}
}

func TestCuts(t *testing.T) {
	if got, want := cutEnd(Bold.Of("日本語です")+"!", 8), Bold.Of("日本..."); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := CutMiddle("/usr/lib/x86_64/libc.so", 15), "/usr.../libc.so"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFloodCountsWhatItHolds(t *testing.T) {
	var f rateLimiter
	now, shown, reports := time.Now(), 0, ""
	for _, lines := range []int{maxLineRate, 1000, 500, 3, 7} {
		now = now.Add(time.Second)
		reports += f.advance(now)
		shown += strings.Count(f.admit(strings.Repeat("line\n", lines)), "\n")
	}
	if held := 1503 - maxLineRate; shown != 2*maxLineRate+7 || !strings.HasPrefix(reports, fmt.Sprintf("gtr: %d lines", held)) {
		t.Errorf("it showed %d lines, and reported %q", shown, reports)
	}
}

func openHistory(t *testing.T, path string) *History {
	t.Helper()
	h, err := OpenHistory(path)
	if err != nil {
		t.Fatal(err)
	}
	h.Warn = func(err error) { t.Error(err) }
	return h
}

// The first line is as release 0.1.0 wrote it, and the next two are as a later release might. All must go on opening.
func TestHistoryFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	const saved = `{"entry":"if a < b then\nend"}` + "\n" + `{"entry":"later","time":5}` + "\n" + `{"other":1}` + "\n" + `{"entry":"cut sh`
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	one, other := openHistory(t, path), openHistory(t, path)
	one.Add("x")
	other.Add("y")
	if got, want := openHistory(t, path).entries, []string{"if a < b then\nend", "later", "x", "y"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text, _ := os.ReadFile(path); !strings.HasPrefix(string(text), saved) {
		t.Errorf("the file has become %q", text)
	}
}

func TestHistoryIsPrivateAndBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new/history")
	h := openHistory(t, path)
	for i := range 2*historySize + 1 {
		h.Add(fmt.Sprint(i))
	}
	entries := openHistory(t, path).entries
	text, _ := os.ReadFile(path)
	if strings.Count(string(text), "\n") != historySize || entries[len(entries)-1] != fmt.Sprint(2*historySize) {
		t.Errorf("the file has %d lines, and ends with %s", strings.Count(string(text), "\n"), entries[len(entries)-1])
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}
