package perf

import (
	"math"
	"slices"
)

// A Count is the number of times that an event occurred.
type Count struct {
	Value int64
	// Share is the fraction of the time during which the event was counted. It is below 1 if
	// the kernel multiplexed the event with others on the PMU. Value is then an estimate,
	// scaled up to the whole time.
	Share float64
}

// A reading is a counter's value, with the nanoseconds for which it was enabled and actually
// running.
type reading struct{ value, enabled, running uint64 }

// Count returns the total of a set that counts and does not sample.
func (s *Set) Count() (Count, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	places := slices.Clone(s.retired)
	for _, events := range s.places {
		place, err := readPlace(events)
		if err != nil {
			return Count{}, err
		}
		places = append(places, place)
	}
	return total(places), nil
}

func readPlace(events []*Event) (units []reading, err error) {
	for _, event := range events {
		words, err := event.read(3)
		if err != nil {
			return nil, err
		}
		units = append(units, reading{words[0], words[1], words[2]})
	}
	return units, nil
}

// total adds up the readings, scaling those of each thread or CPU separately. On a hybrid
// processor a thread has an event for each kind of core. It runs on only one kind at a time,
// so the running times of those events add up.
func total(places [][]reading) Count {
	var all reading
	for _, units := range places {
		var place reading
		for _, unit := range units {
			place = reading{place.value + unit.value, max(place.enabled, unit.enabled), place.running + unit.running}
		}
		place.running = min(place.running, place.enabled)
		if place.running != 0 && place.running < place.enabled {
			place.value = uint64(math.Round(float64(place.value) * float64(place.enabled) / float64(place.running)))
		}
		all = reading{all.value + place.value, all.enabled + place.enabled, all.running + place.running}
	}
	if all.enabled == 0 {
		return Count{int64(all.value), 1}
	}
	return Count{int64(all.value), float64(all.running) / float64(all.enabled)}
}
