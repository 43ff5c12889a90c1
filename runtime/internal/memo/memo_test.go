package memo

import (
	"math/rand/v2"
	"testing"
)

func TestAgreesWithAMap(t *testing.T) {
	var got Map[int, int]
	want, random := map[int]int{}, rand.New(rand.NewPCG(1, 2))
	for step := range 10_000 {
		switch key, choice := random.IntN(3), random.IntN(10); {
		case choice == 0:
			got.Clear()
			clear(want)
		case choice < 4:
			got.Set(key, step)
			want[key] = step
		case got.Get(key) != want[key] || got.Len() != len(want):
			t.Fatalf("step %d: key %d has %d among %d keys; want %v", step, key, got.Get(key), got.Len(), want)
		}
	}
}
