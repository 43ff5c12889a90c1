package terminal

import (
	"bytes"
	"fmt"
	"time"
)

// A Stream writes lines above a Screen's prompt.
type Stream struct {
	screen  *Screen
	partial []byte // the last line, until its newline arrives
	limited bool
	limiter rateLimiter
}

// NewStream adds a stream. It shows every line until Limit is called.
func (s *Screen) NewStream() *Stream {
	stream := &Stream{screen: s}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.streams = append(s.streams, stream)
	return stream
}

// Limit turns the rate limit on or off. It also ends any unfinished line.
func (s *Stream) Limit(limited bool) {
	s.screen.update(func() string {
		s.limited = limited
		return s.takePartial()
	})
}

// maxPartial is the length at which an unfinished line is ended, to bound its memory.
const maxPartial = 1 << 20

// Write never fails.
func (s *Stream) Write(text []byte) (int, error) {
	s.screen.update(func() string {
		if s.screen.restore == nil {
			return string(text)
		}
		if s.partial = append(s.partial, text...); len(s.partial) > maxPartial {
			s.partial = append(s.partial, '\n')
		}
		end := bytes.LastIndexByte(s.partial, '\n') + 1
		lines := string(s.partial[:end])
		s.partial = append(s.partial[:0], s.partial[end:]...)
		if s.limited {
			return s.limiter.advance(time.Now()) + s.limiter.admit(lines)
		}
		return lines
	})
	return len(text), nil
}

// unfinished returns the partial line after its last \r, which is what a terminal would show of a
// progress report.
func (s *Stream) unfinished() string {
	text := string(s.partial[bytes.LastIndexByte(s.partial, '\r')+1:])
	if Width(text) == 0 {
		return ""
	}
	return text
}

func (s *Stream) takePartial() string {
	text := s.unfinished()
	if s.partial = nil; text == "" {
		return ""
	}
	return text + "\n"
}

func (s *Stream) status() (rows []string) {
	if s.limiter.shown > 0 {
		return []string{fmt.Sprintf("[%d lines held back] %s", s.limiter.shown, s.limiter.sample)}
	}
	if text := s.unfinished(); text != "" {
		return []string{text}
	}
	return nil
}
