package vm

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestIsdstPicksTheClock(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, month := range []time.Month{time.January, time.July} {
		for isDST, hourInUTC := range map[bool]int{false: 11, true: 10} {
			if got := withDST(time.Date(2024, month, 1, 12, 0, 0, 0, berlin), isDST).UTC(); got.Hour() != hourInUTC {
				t.Errorf("noon in %s with isdst = %t is %v", month, isDST, got)
			}
		}
	}
}
