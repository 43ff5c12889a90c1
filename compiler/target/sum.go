package target

// Plus returns the sum of two locations, each of which is a Sum or a Constant. It reports false if
// no location can express the result.
func (l Location) Plus(other Location) (Location, bool) {
	return linear(l, 1, other)
}

// Times is like Plus, for the product of a location and a constant.
func (l Location) Times(factor int64) (Location, bool) {
	return linear(l, factor, Location{Kind: Constant})
}

// linear returns a*factor + b.
func linear(a Location, factor int64, b Location) (Location, bool) {
	type term struct{ register, times int64 }
	var terms []term
	add := func(register, times int64) {
		for i := range terms {
			if terms[i].register == register {
				terms[i].times += times
				return
			}
		}
		if times != 0 {
			terms = append(terms, term{register, times})
		}
	}
	for i, l := range []Location{a, b} {
		times := [...]int64{factor, 1}[i]
		if l.Kind == Sum {
			add(l.Register, times)
			add(l.Index, times*l.Scale)
		} else if l.Kind != Constant {
			return Location{}, false
		}
	}
	sum := Location{Kind: Sum, Offset: a.Offset*factor + b.Offset}
	switch {
	case len(terms) == 0:
		sum.Kind = Constant
	case len(terms) == 1 && terms[0].times == 1:
		sum.Register = terms[0].register
	case len(terms) == 1:
		sum.Register, sum.Index, sum.Scale = terms[0].register, terms[0].register, terms[0].times-1
	case len(terms) == 2 && terms[0].times == 1:
		sum.Register, sum.Index, sum.Scale = terms[0].register, terms[1].register, terms[1].times
	case len(terms) == 2 && terms[1].times == 1:
		sum.Register, sum.Index, sum.Scale = terms[1].register, terms[0].register, terms[0].times
	default:
		return Location{}, false
	}
	return sum, true
}
