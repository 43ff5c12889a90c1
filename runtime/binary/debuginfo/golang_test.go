package debuginfo

import "testing"

func TestWhereGenericFunctionsTakeTheirTypes(t *testing.T) {
	for name, want := range map[string]int{
		"main.f":                                   -1,
		"main.Map[go.shape.int]":                   0,
		"main.Map[go.shape.int].func1":             -1,
		"main.Map[go.shape.int].func1.2":           -1,
		"main.Map[go.shape.int]-range1":            -1,
		"main.(*List[go.shape.int]).Add":           1,
		"main.(*List[go.shape.int]).Add.gowrap1":   -1,
		"main.(*List[go.shape.int]).functionNamed": 1,
	} {
		if got := goDictionaryAt(name); got != want {
			t.Errorf("%s: at %d, not %d", name, got, want)
		}
	}
}
