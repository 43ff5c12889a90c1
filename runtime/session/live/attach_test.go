package live

import (
	"slices"
	"testing"

	"gtr/runtime/site"
)

func TestRawTracepointsAreDetachedNewestFirst(t *testing.T) {
	var links []link
	for _, raw := range []bool{true, false, true, false, true} {
		links = append(links, link{Links: &site.Links{RawTracepoint: raw}})
	}
	want := [][]link{{links[4], links[2], links[0]}, {links[1]}, {links[3]}}
	if got := detachQueues(links); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got the queues %v, want %v", got, want)
	}
}
