package usdt

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"gtr/compiler/target"
)

var (
	arm64Name  = regexp.MustCompile(`^(?:[xw]\d+|w?sp|fp|lr)$`)
	floatName  = regexp.MustCompile(`^[vqdshb]\d+$`)
	extendForm = regexp.MustCompile(`^(lsl|sxtx|sxtw|uxtw)\s*#?([0-4]?)$`)
)

func (r reader) arm64(operand string) (target.Location, error) {
	inner, isMemory := strings.CutPrefix(operand, "[")
	switch {
	case isMemory && strings.HasSuffix(inner, "]"):
		return r.arm64Memory(strings.Split(strings.TrimSuffix(inner, "]"), ","))
	case operand == "xzr" || operand == "wzr":
		return constant(0), nil
	case floatName.MatchString(operand):
		return target.Location{}, errFloat
	case arm64Name.MatchString(operand):
		offset, err := r.arm64Register(operand)
		return target.Context(offset), err
	case operand == "":
		return target.Location{}, errForm
	}
	return r.immediate(strings.TrimPrefix(operand, "#"))
}

func (r reader) arm64Register(name string) (int64, error) {
	offset, known := r.arch.Registers[strings.Replace(strings.Replace(name, "wsp", "sp", 1), "w", "x", 1)]
	if !known {
		return 0, errForm
	}
	return offset, nil
}

// arm64Memory parses the parts of a memory operand: BASE[, OFFSET] or BASE, INDEX[, EXTEND
// SHIFT].
func (r reader) arm64Memory(parts []string) (target.Location, error) {
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	base, err := r.arm64Register(parts[0])
	loc := target.Location{Kind: target.Indirect, Register: base}
	switch {
	case err != nil || len(parts) == 1:
		return loc, err
	case len(parts) == 2 && !arm64Name.MatchString(parts[1]):
		// With :lo12:, the base register holds the page of a symbol, and the instruction adds
		// the symbol's low 12 bits.
		text, inPage := strings.CutPrefix(strings.TrimPrefix(parts[1], "#"), ":lo12:")
		if loc.Offset, _, err = r.value(text); inPage {
			loc.Offset &= 0xfff
		}
		return loc, err
	}
	extend := extendForm.FindStringSubmatch(cmp.Or(strings.Join(parts[2:], ","), "lsl"))
	if extend == nil {
		return loc, errForm
	}
	shift, _ := strconv.Atoi(extend[2])
	if strings.HasSuffix(extend[1], "w") {
		loc.IndexType = target.Integer(4, extend[1] == "sxtw")
	}
	loc.Scale = 1 << shift
	loc.Index, err = r.arm64Register(parts[1])
	return loc, err
}
