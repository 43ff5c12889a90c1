package vm

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// dateOffsets has what C subtracts from a field of a date, before it must fit 32 bits.
var dateOffsets = map[string]int64{"year": 1900, "month": 1}

func osTime(L *lua.LState) int {
	if L.Get(1) == lua.LNil {
		return pushInt(L, time.Now().Unix())
	}
	date := CheckTable(L, 1)
	const required = -1
	field := func(name string, fallback int) int {
		value := Get(L, date, lua.LString(name))
		n, whole := ToInt(toNumber(value))
		switch {
		case value == lua.LNil && fallback == required:
			Errorf(L, "field '%s' missing in date table", name)
		case value == lua.LNil:
			return fallback
		case !whole:
			Errorf(L, "field '%s' is not an integer", name)
		case n-dateOffsets[name] < math.MinInt32 || n-dateOffsets[name] > math.MaxInt32:
			Errorf(L, "field '%s' is out-of-bound", name)
		}
		return int(n)
	}
	t := time.Date(field("year", required), time.Month(field("month", required)), field("day", required),
		field("hour", 12), field("min", 0), field("sec", 0), 0, time.Local)
	if isDST := Get(L, date, lua.LString("isdst")); isDST != lua.LNil {
		t = withDST(t, lua.LVAsBool(isDST))
	}
	setDate(L, date, t)
	return pushInt(L, t.Unix())
}

// withDST returns the moment at which a clock on daylight saving time, or on standard time if
// isDST is false, shows the same time of day as t. It implements the isdst field of os.time.
func withDST(t time.Time, isDST bool) time.Time {
	if t.IsDST() == isDST {
		return t
	}
	_, offset := t.Zone()
	start, end := t.ZoneBounds()
	for _, other := range []time.Time{end, start.Add(-time.Second)} {
		if _, wanted := other.Zone(); other.Year() > 1 && other.IsDST() == isDST {
			return t.Add(time.Duration(offset-wanted) * time.Second)
		}
	}
	return t
}

func setDate(L *lua.LState, date *lua.LTable, t time.Time) {
	values := []int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.YearDay(), int(t.Weekday()) + 1}
	for i, name := range []lua.LString{"year", "month", "day", "hour", "min", "sec", "yday", "wday"} {
		Set(L, date, name, Int(int64(values[i])))
	}
	Set(L, date, lua.LString("isdst"), lua.LBool(t.IsDST()))
}

func osDate(L *lua.LState) int {
	const farthest = 1 << 55 // C's years have 32 bits
	layout := optString(L, 1, "%c")
	if _, whole := ToInt(L.Get(2)); isNumber(L.Get(2)) && !whole {
		f := argumentFailure(L, 2, "number has no integer representation")
		f.hint = `os.date takes whole seconds; for a time from now() or an event, write strftime("%T.%f", e.time)`
		panic(f.thrown())
	}
	seconds := OptInt(L, 2, time.Now().Unix())
	if seconds < -farthest || seconds > farthest {
		Errorf(L, "date result cannot be represented in this installation")
	}
	layout, t := inZone(layout, time.Unix(seconds, 0))
	if layout == "*t" {
		date := NewTable(0, 9)
		setDate(L, date, t)
		return push(L, date)
	}
	return pushString(L, strftime(L, layout, t, false))
}

// inZone applies a layout's leading "!", which asks for universal time.
func inZone(layout string, t time.Time) (string, time.Time) {
	layout, universal := strings.CutPrefix(layout, "!")
	if universal {
		t = t.In(time.FixedZone("GMT", 0))
	}
	return layout, t
}

// FormatTime formats a time by the layout in a Go function's first argument. That is as for os.date,
// with these added: %s for Unix seconds, %f for microseconds, %N for nanoseconds, and %1N to %9N for that
// many digits of the second.
func FormatTime(L *lua.LState, t time.Time) string {
	layout, t := inZone(CheckString(L, 1), t)
	return strftime(L, layout, t, true)
}

// addedPart formats the conversion that starts a layout if it is one that FormatTime adds, and returns
// its length.
func addedPart(layout string, t time.Time) (part string, length int) {
	fraction := func(digits byte) string { return strconv.Itoa(1e9 + t.Nanosecond())[1 : 1+digits] }
	switch {
	case strings.HasPrefix(layout, "s"):
		return strconv.FormatInt(t.Unix(), 10), 1
	case strings.HasPrefix(layout, "f"):
		return fraction(6), 1
	case strings.HasPrefix(layout, "N"):
		return fraction(9), 1
	case len(layout) > 1 && layout[0] >= '1' && layout[0] <= '9' && layout[1] == 'N':
		return fraction(layout[0] - '0'), 2
	}
	return "", 0
}

func strftime(L *lua.LState, layout string, t time.Time, extended bool) string {
	var text strings.Builder
	for {
		literal, rest, found := strings.Cut(layout, "%")
		if text.WriteString(literal); !found {
			return text.String()
		}
		if part, length := addedPart(rest, t); extended && length > 0 {
			text.WriteString(part)
			layout = rest[length:]
			continue
		}
		// In the C locale, the modifiers E and O change nothing.
		layout = rest
		if len(rest) > 1 && (rest[0] == 'E' && strings.Contains("cCxXyY", rest[1:2]) || rest[0] == 'O' && strings.Contains("deHImMSuUVwWy", rest[1:2])) {
			layout = rest[1:]
		}
		part := ""
		if layout != "" {
			part, layout = datePart(L, layout[0], t), layout[1:]
		}
		checkArg(L, part != "", 1, "invalid conversion specifier '%"+rest+"'")
		text.WriteString(part)
	}
}

// dateLayouts maps strftime's conversions to layouts of package time, where there is one.
var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'd': "02", 'e': "_2", 'H': "15", 'I': "03",
	'j': "002", 'm': "01", 'M': "04", 'p': "PM", 'S': "05", 'y': "06", 'z': "-0700", 'Z': "MST",
	'D': "01/02/06", 'x': "01/02/06", 'r': "03:04:05 PM", 'R': "15:04", 'T': "15:04:05", 'X': "15:04:05",
	'n': "\n", 't': "\t", '%': "%",
}

// datePart formats one of strftime's conversions. It returns "" for one that does not exist.
func datePart(L *lua.LState, conversion byte, t time.Time) string {
	weekYear, week := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	switch conversion {
	case 'c':
		return strftime(L, "%a %b %e %T %Y", t, false)
	case 'F':
		return strftime(L, "%Y-%m-%d", t, false)
	case 'Y':
		return fmt.Sprint(t.Year())
	case 'G':
		return fmt.Sprint(weekYear)
	case 'u':
		return fmt.Sprint(sinceMonday + 1)
	case 'w':
		return fmt.Sprint(sinceSunday)
	case 'C':
		return fmt.Sprintf("%02d", t.Year()/100)
	case 'g':
		return fmt.Sprintf("%02d", weekYear%100)
	case 'V':
		return fmt.Sprintf("%02d", week)
	case 'U':
		return fmt.Sprintf("%02d", (t.YearDay()+6-sinceSunday)/7)
	case 'W':
		return fmt.Sprintf("%02d", (t.YearDay()+6-sinceMonday)/7)
	}
	return t.Format(dateLayouts[conversion])
}
