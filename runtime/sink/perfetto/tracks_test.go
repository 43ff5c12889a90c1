package perfetto

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

// readBack writes slices on one thread, and pairs their beginnings and ends as Perfetto does. It
// fails if any comes back with other times, and returns the number of rows.
func readBack(t *testing.T, written []interval) (rows int) {
	var data bytes.Buffer
	w := NewWriter(&data, example.Run())
	for i, one := range written {
		example.Must(t, w.WriteSlice(trace.Track{Thread: &trace.Thread{PID: 1, TID: 2}}, &trace.Slice{Name: strconv.Itoa(i), Start: one.start, End: one.end}))
	}
	example.Must(t, w.Close())

	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	const pattern = `timestamp: (\d+)\s+\S+ 1\s+track_event {\s+type: TYPE_SLICE_(\w+)\s+track_uuid: (\d+)\s+(?:name: "(\d+)")?`
	events := regexp.MustCompile(pattern).FindAllStringSubmatch(decode(t, data.Bytes()), -1)
	if len(events) != 2*len(written) {
		t.Fatalf("%d slices have %d events", len(written), len(events))
	}
	slices.SortStableFunc(events, func(a, b []string) int { return cmp.Compare(number(a[1]), number(b[1])) })
	open := map[string][][]string{}
	for _, e := range events {
		row := e[3]
		if e[2] == "BEGIN" {
			open[row] = append(open[row], e)
			continue
		}
		begin := open[row][len(open[row])-1]
		open[row] = open[row][:len(open[row])-1]
		if got, want := (interval{number(begin[1]), number(e[1])}), written[number(begin[4])]; got != want {
			t.Fatalf("the slice %v comes back as %v", want, got)
		}
	}
	return len(open)
}

func TestOverlappingSlicesKeepTheirEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var written []interval
	for end := int64(10_000); len(written) < 3000; end += random.Int64N(4) {
		written = append(written, interval{end - random.Int64N(1<<random.IntN(13)), end})
	}
	readBack(t, written)
	random.Shuffle(len(written), func(i, j int) { written[i], written[j] = written[j], written[i] })
	readBack(t, written[:300])
}

func TestNestedSlicesShareARow(t *testing.T) {
	written := []interval{{1, 2}}
	for start := int64(10); len(written) < 4*maxIntervals; start += 10 {
		written = append(written, interval{start + 1, start + 5}, interval{start, start + 10})
	}
	if rows := readBack(t, append(written, interval{5, 1e6})); rows != 1 {
		t.Errorf("they take %d rows", rows)
	}
}
