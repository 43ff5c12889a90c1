package state

import "strings"

// Reports sets those of several lines apart from their neighbours.
type Reports struct{ begun, wasLong bool }

// Next returns a report as it is printed after the earlier ones.
func (r *Reports) Next(report string) string {
	isLong := strings.Contains(report, "\n")
	if r.begun && (isLong || r.wasLong) {
		report = "\n" + report
	}
	r.begun, r.wasLong = true, isLong
	return report + "\n"
}
