package output

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStatusStaysBelowResultsAndMessages(t *testing.T) {
	var screen strings.Builder
	results := NewStream(&screen, nil)
	log := NewLog(&screen, results, LogOptions{Terminal: true, SharesTerminal: true})
	write := func(text string) {
		results.WriteUnwrapped([]byte(text))
		if err := results.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	log.SetStatus("busy")
	write("a line\nand a ")
	log.SetStatus("busier")
	write("part\n")
	log.Printf("message")
	log.SetStatus("")
	write("last\n")
	got := strings.NewReplacer("\r"+eraseLine, "<erase>", "\rgtr: ", "<", eraseLine+"\r", ">").Replace(screen.String())
	if want := "<busy><erase>a line\nand a part\n<busier><erase>message\n<busier><erase>last\n"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestOnlyAReaderThatTakesNothingIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const chunks = 5
		from, to := io.Pipe()
		defer func() { _ = from.Close() }()
		guard, line := newStallGuard(to), strings.Repeat("x", chunkSize)+"\n"
		guard.limit()
		go func() {
			for range chunks {
				time.Sleep(stallLimit * 3 / 4)
				_, _ = io.CopyN(io.Discard, from, int64(len(line)))
			}
		}()
		if n, err := guard.Write([]byte(strings.Repeat(line, chunks+1))); err == nil || n != chunks*len(line) {
			t.Errorf("wrote %d bytes, with the error %v", n, err)
		}
	})
}
