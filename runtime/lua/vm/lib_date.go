package vm

import (
	"fmt"
	"math"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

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
		case n < math.MinInt32 || n > math.MaxInt32:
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
	layout, universal := strings.CutPrefix(optString(L, 1, "%c"), "!")
	seconds := OptInt(L, 2, time.Now().Unix())
	if seconds < -farthest || seconds > farthest {
		Errorf(L, "date result cannot be represented in this installation")
	}
	t := time.Unix(seconds, 0)
	if universal {
		t = t.In(time.FixedZone("GMT", 0))
	}
	if layout == "*t" {
		date := NewTable(0, 9)
		setDate(L, date, t)
		return push(L, date)
	}
	return pushString(L, strftime(L, layout, t))
}

func strftime(L *lua.LState, layout string, t time.Time) string {
	var text strings.Builder
	for {
		literal, rest, found := strings.Cut(layout, "%")
		if text.WriteString(literal); !found {
			return text.String()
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
		return strftime(L, "%a %b %e %T %Y", t)
	case 'F':
		return strftime(L, "%Y-%m-%d", t)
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
