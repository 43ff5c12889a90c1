package flame

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"gtr/internal/need"
	example "gtr/runtime/sink/internal/exampletest"
)

// A browser is one page of headless Chromium, driven by the DevTools protocol.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	session string
	calls   int
}

func openBrowser(t *testing.T, file string) *browser {
	cmd := exec.Command(need.Tool(t, "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--allow-pre-commit-input", // or a click before the first frame is dropped
		"--remote-debugging-pipe", "--window-size=1000,500", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	example.Must(t, err)
	from, answers, err := os.Pipe()
	example.Must(t, err)
	cmd.ExtraFiles = []*os.File{commands, answers}
	// With a pipe here, Wait also waits for the browser's children, which write in the folder that is removed next.
	cmd.Stderr, cmd.WaitDelay = io.Discard, time.Minute
	example.Must(t, cmd.Start())
	_, _ = commands.Close(), answers.Close()
	example.Must(t, from.SetReadDeadline(time.Now().Add(3*time.Minute)))
	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	t.Cleanup(func() {
		_, _ = to.WriteString(`{"id":0,"method":"Browser.close"}` + "\x00")
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		_, _, _ = cmd.Wait(), to.Close(), from.Close()
	})
	page := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, page).SessionID
	// This answers once the new document has replaced the blank one. To evaluate during the change can fail.
	b.call("Page.navigate", `{"url":%q}`, "file://"+file)
	for b.evaluate(`location.protocol + document.readyState`) != "file:complete" {
		time.Sleep(20 * time.Millisecond)
	}
	return b
}

type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string, args ...any) result {
	b.t.Helper()
	b.calls++
	fmt.Fprintf(b.to, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.calls, b.session, method, fmt.Sprintf(params, args...))
	for {
		text, err := b.from.ReadBytes(0)
		example.Must(b.t, err)
		var answer struct {
			ID     int
			Result result
			Error  json.RawMessage
		}
		example.Must(b.t, json.Unmarshal(text[:len(text)-1], &answer))
		if answer.Error != nil || answer.Result.ExceptionDetails != nil {
			b.t.Fatalf("%s: %s", method, text)
		} else if answer.ID == b.calls {
			return answer.Result
		}
	}
}

func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", `{"expression":%q}`, "String("+expression+")").Result.Value
}

// click moves the mouse to an element, and presses its button.
func (b *browser) click(element string) {
	place := b.evaluate(`(r => '"x":' + (r.x + 8) + ',"y":' + (r.y + 8))(` + element + `.getBoundingClientRect())`)
	for _, step := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", `{"type":%q,%s,"button":"left","clickCount":1}`, step, place)
	}
}
