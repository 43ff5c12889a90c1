package terminal

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Screen is a terminal whose bottom rows are redrawn in place while text scrolls above them.
// Those rows hold any pinned text, the status of each stream, and the entry being typed. A Screen
// is safe for concurrent use.
type Screen struct {
	in, out *os.File
	keys    chan key
	done    chan struct{}

	mutex   sync.Mutex
	restore func() // restores the terminal's modes; nil once the screen is closed
	streams []*Stream
	pinned  []string
	input   func(columns int) frame // nil while no entry is being typed
	drawn   frame                   // what the bottom rows show now
}

// Open puts a terminal in raw mode, and manages it until Close.
func Open(in, out *os.File) (*Screen, error) {
	s := &Screen{in: in, out: out, keys: make(chan key), done: make(chan struct{})}
	if err := s.enterRawMode(); err != nil {
		return nil, fmt.Errorf("cannot use the terminal: %w", err)
	}
	go readKeys(in, s.keys)
	go s.refresh()
	return s, nil
}

func (s *Screen) enterRawMode() (err error) {
	if s.restore, err = makeRaw(s.in); err == nil {
		s.send(bracketedPasteOn)
	}
	return err
}

func (s *Screen) leaveRawMode() {
	s.send(s.eraseSequence() + bracketedPasteOff)
	s.restore()
	s.restore, s.drawn = nil, frame{}
}

// Close leaves the terminal as it was found. Streams write straight to it from then on.
func (s *Screen) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.restore == nil {
		return
	}
	close(s.done)
	s.leaveRawMode()
	for _, stream := range s.streams {
		s.send(stream.limiter.end() + stream.takePartial())
	}
}

// suspend does what Ctrl-Z would do outside raw mode: it stops gtr until the shell continues it.
func (s *Screen) suspend() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.restore != nil {
		s.leaveRawMode()
		_ = syscall.Kill(0, syscall.SIGTSTP) // a process may always signal its own group
		time.Sleep(refreshEvery)             // the stop may come late, if another thread takes the signal
		_ = s.enterRawMode()                 // if the terminal has gone, the input ends
	}
}

const refreshEvery = 200 * time.Millisecond

func (s *Screen) refresh() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for ticks := time.Tick(refreshEvery); ; {
		select {
		case <-s.done:
			return
		case <-resized:
		case <-ticks:
		}
		s.update(func() (scrolling string) {
			for _, stream := range s.streams {
				scrolling += stream.limiter.advance(time.Now())
			}
			return scrolling
		})
	}
}

// Pin keeps text above the prompt, in place of what was pinned before.
func (s *Screen) Pin(text string) {
	s.update(func() string {
		s.pinned = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
		return ""
	})
}

func (s *Screen) setInput(input func(columns int) frame) {
	s.update(func() string {
		s.input = input
		return ""
	})
}

func (s *Screen) endInput(text string) {
	s.update(func() string {
		s.input = nil
		return text + "\n"
	})
}

func (s *Screen) clear() { s.update(func() string { return Clear }) }

// update calls change under the lock. It writes the lines that change returns as scrolling text,
// and redraws the bottom rows.
func (s *Screen) update(change func() (scrolling string)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	scrolling := change()
	if s.restore == nil {
		s.send(scrolling)
		return
	}
	f := s.compose()
	if scrolling == "" && f.row == s.drawn.row && f.column == s.drawn.column && slices.Equal(f.rows, s.drawn.rows) {
		return
	}
	text := s.eraseSequence() + scrolling + strings.Join(f.rows, "\n")
	if last := len(f.rows) - 1; f.row < last || f.column < Width(f.rows[last]) {
		text += "\r" + moveBy(last-f.row, 'A') + moveBy(f.column, 'C')
	}
	s.send(text)
	s.drawn = f
}

// eraseSequence returns the escape sequences that erase the bottom rows. They erase from the
// second column to the end of the screen, and then the first row. If the erase began in the
// screen's top left corner, tmux would copy the screen to its scrollback.
func (s *Screen) eraseSequence() string {
	if len(s.drawn.rows) == 0 || len(s.drawn.rows) == 1 && s.drawn.rows[0] == "" {
		return ""
	}
	return "\r" + moveBy(s.drawn.row, 'A') + "\x1b[C\x1b[J\r\x1b[K"
}

func moveBy(n int, direction rune) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", n, direction)
}

// compose returns the bottom rows. It cuts them to fit the screen, since a row that has scrolled
// off cannot be erased.
func (s *Screen) compose() frame {
	columns, height := Size(s.out)
	columns = max(columns-1, 1) // terminals differ in where a full row leaves the cursor
	f := frame{rows: []string{""}}
	if s.input != nil {
		f = s.input(columns)
	}
	first := max(f.row+1-height, 0)
	f.rows, f.row = f.rows[first:min(first+height, len(f.rows))], f.row-first

	above := slices.Clone(s.pinned)
	if room := max(height*2/3, 1); len(above) > room {
		above = append(above[:room-1], fmt.Sprintf("... and %d more lines", len(above)-room+1))
	}
	for _, stream := range s.streams {
		above = append(above, stream.status()...)
	}
	above = above[:min(len(above), height-len(f.rows))]
	for i, row := range above {
		above[i] = cutEnd(strings.ReplaceAll(row, "\t", "  "), columns)
	}
	f.rows, f.row = append(above, f.rows...), f.row+len(above)
	return f
}

// send writes to the terminal. It ignores errors, since a terminal that has gone also ends the
// input and sends SIGHUP.
func (s *Screen) send(text string) {
	if text != "" {
		_, _ = s.out.WriteString(text)
	}
}
