package usdt

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"gtr/compiler/target"
)

// memoryForm matches a memory operand in AT&T syntax:
// [%fs:]DISPLACEMENT[(BASE[,INDEX[,SCALE]])].
var memoryForm = regexp.MustCompile(`^(%fs:)?([^()%]*)(?:\((%\w+)?(?:,(%\w+)(?:,([1248]))?)?\))?$`)

func (r reader) amd64(operand string) (target.Location, error) {
	if text, isImmediate := strings.CutPrefix(operand, "$"); isImmediate {
		return r.immediate(text)
	}
	parts := memoryForm.FindStringSubmatch(strings.ReplaceAll(operand, " ", ""))
	if parts == nil || operand == "" {
		offset, err := r.amd64Register(operand)
		return target.Context(offset), err
	}
	inThread, base, index := parts[1] != "", parts[3], parts[4]
	address, err := r.displacement(parts[2], base == "%rip")
	if base == "%rip" {
		base = ""
	}
	scale, _ := strconv.ParseInt(cmp.Or(parts[5], "1"), 10, 64)
	for i, name := range []string{base, index} {
		if name == "" || err != nil {
			continue
		}
		register := target.Location{Kind: target.Sum}
		register.Register, err = r.amd64Register(name)
		scaled, _ := register.Times([...]int64{1, scale}[i])
		var linear bool
		if address, linear = address.Plus(scaled); !linear {
			err = errForm
		}
	}
	switch {
	case !inThread:
		return r.memoryAt(address), err
	case address.Kind != target.Constant:
		return address, cmp.Or(err, errForm)
	}
	return target.Location{Kind: target.InThread, Offset: address.Offset}, err
}

func (r reader) displacement(text string, isRelative bool) (target.Location, error) {
	value, named, err := r.value(strings.Replace(text, "@tpoff", "", 1))
	switch {
	case err != nil:
		return constant(0), err
	case named == nil && isRelative:
		return constant(0), errForm
	case named == nil:
		return constant(value), nil
	case named.ThreadLocal:
		return constant(value - int64(r.program.ThreadBlock())), nil
	}
	return r.relative(value), nil
}

var amd64Name = regexp.MustCompile(`^%(?:(r\d+)[dwbl]?|[re]?([a-d])[xl]|([a-d])h|[re]?(si|di|bp|sp)l?)$`)

// amd64Register returns the offset of a register, or of a part of one, in pt_regs.
func (r reader) amd64Register(name string) (int64, error) {
	parts := amd64Name.FindStringSubmatch(name)
	switch {
	case strings.HasPrefix(name, "%xmm") || strings.HasPrefix(name, "%st"):
		return 0, errFloat
	case parts == nil:
		return 0, errForm
	case parts[3] != "":
		return r.arch.Registers[parts[3]+"x"] + 1, nil
	}
	offset, known := r.arch.Registers[cmp.Or(parts[1], parts[4], parts[2]+"x")]
	if !known {
		return 0, errForm
	}
	return offset, nil
}
