package flame

import (
	"bytes"
	"encoding/xml"
	"flag"
	"fmt"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

var screenshot = flag.String("screenshot", "", "a file for the picture of the zoomed graph")

func draw(t *testing.T, profiles ...*trace.Profile) []byte {
	var svg bytes.Buffer
	example.Must(t, Write(&svg, example.Hostile, profiles))
	example.Must(t, xml.Unmarshal(svg.Bytes(), new(struct{})))
	return svg.Bytes()
}

func TestEmptyGraph(t *testing.T) { example.Contains(t, string(draw(t)), "all (0, 0.00%)") }

func TestZoomSearchAndTooltipsInChromium(t *testing.T) {
	file := filepath.Join(t.TempDir(), "x.svg")
	example.Must(t, os.WriteFile(file, draw(t, example.Profile()), 0o600))
	b := openBrowser(t, file)
	box := func(name string) string {
		return fmt.Sprintf(`[...document.querySelectorAll("#frames text")].find(n => n.textContent == %q).previousSibling`, name)
	}
	percent := func(name string) string {
		return "Math.round(100 * " + box(name) + ".getBoundingClientRect().width / " + box("all") + ".getBoundingClientRect().width)"
	}
	expect := func(expression, want string) {
		t.Helper()
		if got := b.evaluate(expression); got != want {
			t.Errorf("%s is %s, not %s", expression, got, want)
		}
	}
	widths := "[" + percent("hot") + "," + percent("vfs_read") + "," + percent(example.Escaped) + "]"
	expect(widths, "60,20,20")

	b.click(box("cold"))
	expect(widths, "0,100,0")
	expect(`document.getElementById("details").textContent`, "cold (20 samples, 20.00%)")

	b.click(`document.getElementById("search")`)
	b.call("Input.insertText", `{"text":"^(hot|outer|vfs)"}`)
	expect(`document.getElementById("matched").textContent`, "Matched: 80.0%")

	shot := b.call("Page.captureScreenshot", "{}").Data
	if *screenshot != "" {
		example.Must(t, os.WriteFile(*screenshot, shot, 0o600))
	}
	picture, err := png.Decode(bytes.NewReader(shot))
	example.Must(t, err)
	const rowOfVfsRead = topMargin + rowHeight/2
	if got := color.RGBAModel.Convert(picture.At(picture.Bounds().Dx()*9/10, rowOfVfsRead)); got != (color.RGBA{0xe0, 0x70, 0xe8, 0xff}) {
		t.Errorf("the frame that was found has the colour %v", got)
	}

	b.call("Input.dispatchKeyEvent", `{"type":"keyDown","key":"Escape"}`)
	expect(widths+` + document.getElementById("matched").textContent`, "60,20,20")
}
