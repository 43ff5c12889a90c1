package site

import (
	"fmt"

	"gtr/dsl/diag"
)

// maxSites bounds those that attach together. A site counts once for each probe on it.
const maxSites = 200_000

// CheckCount refuses too many sites, with a *diag.Error that has no span yet.
func CheckCount(sites int) error {
	if sites <= maxSites {
		return nil
	}
	return &diag.Error{Message: fmt.Sprintf("this makes %d sites, and at most %d can attach together", sites, maxSites), Hint: "narrow the wildcard"}
}
