package terminal

import (
	"bufio"
	"io"
	"strings"
)

// A key is a key press or a whole paste. A special key has a name, and the others have a text.
type key struct {
	name string // such as "up", "ctrl-a" or "alt-b"
	text string
	// more says that further input had arrived with it.
	more bool
}

const (
	bracketedPasteOn  = "\x1b[?2004h"
	bracketedPasteOff = "\x1b[?2004l"
	pasteEnd          = "\x1b[201~"
)

// readKeys sends keys until the input ends, and then closes the channel.
func readKeys(from io.Reader, keys chan<- key) {
	defer close(keys)
	input := bufio.NewReader(from)
	for afterReturn := false; ; {
		r, _, err := input.ReadRune()
		if err != nil {
			return
		}
		var k key
		switch {
		case r == '\n' && afterReturn:
			afterReturn = false
			continue
		case r == '\x1b':
			k = readSequence(input)
		case r == '\x7f':
			k.name = "ctrl-h"
		case r == '\r', r == '\n':
			k.name = "enter"
		case r < ' ':
			k.name = "ctrl-" + string(r|0x60)
		default:
			k.text = string(r)
		}
		afterReturn, k.more = r == '\r', input.Buffered() > 0
		if text, endsLine := strings.CutSuffix(k.text, "\n"); endsLine {
			keys <- key{text: text, more: true}
			k.name, k.text = "enter", ""
		}
		keys <- k
	}
}

// readSequence reads what follows an escape character. A terminal sends a sequence in one piece,
// so an escape with nothing after it is the Escape key.
func readSequence(input *bufio.Reader) key {
	if input.Buffered() == 0 {
		return key{name: "escape"}
	}
	first, _ := input.ReadByte()
	if first != '[' && first != 'O' {
		return key{name: "alt-" + string(rune(first))}
	}
	var sequence []byte
	for {
		b, err := input.ReadByte()
		if sequence = append(sequence, b); err != nil || b >= '@' || b < ' ' {
			break
		}
	}
	if string(sequence) == "200~" {
		return key{text: readPaste(input)}
	}
	return key{name: map[string]string{
		"A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end",
		"1~": "home", "7~": "home", "4~": "end", "8~": "end", "3~": "delete",
		"1;5C": "alt-f", "1;3C": "alt-f", "1;5D": "alt-b", "1;3D": "alt-b",
	}[string(sequence)]}
}

func readPaste(input *bufio.Reader) string {
	var pasted strings.Builder
	for !strings.HasSuffix(pasted.String(), pasteEnd) {
		part, err := input.ReadString('~')
		if pasted.WriteString(part); err != nil {
			break
		}
	}
	return strings.NewReplacer(pasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(pasted.String())
}
