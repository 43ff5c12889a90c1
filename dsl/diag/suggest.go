package diag

import (
	"cmp"
	"slices"
	"strings"
)

const maxNearMisses = 3

// NearMisses returns the candidates of which name may be a misspelling, closest first.
func NearMisses(name string, candidates []string) []string {
	type miss struct {
		text     string
		distance int
	}
	limit := min(1+len(name)/4, 3)
	folded := strings.ToLower(name)
	var misses []miss
	for _, candidate := range candidates {
		other := strings.ToLower(candidate)
		distance := limit + 1
		if max(len(other)-len(folded), len(folded)-len(other)) <= limit {
			distance = editDistance(folded, other)
		}
		switch {
		case candidate == name:
		case distance <= limit && distance < len(name):
			misses = append(misses, miss{candidate, distance})
		case len(name) >= 3 && strings.Contains(other, folded):
			misses = append(misses, miss{candidate, limit + len(other)})
		}
	}
	slices.SortFunc(misses, func(a, b miss) int {
		return cmp.Or(a.distance-b.distance, strings.Compare(a.text, b.text))
	})
	misses = slices.Compact(misses)
	var texts []string
	for _, m := range misses[:min(len(misses), maxNearMisses)] {
		texts = append(texts, m.text)
	}
	return texts
}

// DidYouMean returns a hint that offers the near misses of name, or "".
func DidYouMean(name string, candidates []string) string {
	misses := NearMisses(name, candidates)
	if len(misses) == 0 {
		return ""
	}
	return "did you mean " + List(misses, "or") + "?"
}

// List joins items as a sentence does: "a, b or c".
func List(items []string, conjunction string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}

// Offer returns a hint with the near misses of name. If there are none and all is short, the hint
// is lead followed by a list of all.
func Offer(name string, all []string, lead string) string {
	const mostListed = 16
	if hint := DidYouMean(name, all); hint != "" || len(all) == 0 || len(all) > mostListed {
		return hint
	}
	return lead + " " + List(all, "and")
}
