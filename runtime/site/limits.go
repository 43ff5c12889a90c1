package site

import (
	"fmt"

	"gtr/dsl/diag"
)

// maxSites limits the number of sites that one batch of probes attaches to. A site counts once for each probe on
// it.
const maxSites = 200_000

// CheckCount fails if a batch has too many sites. The error is a *diag.Error, and the caller sets its span.
func CheckCount(sites int) error {
	if sites <= maxSites {
		return nil
	}
	return &diag.Error{Message: fmt.Sprintf("this makes %d sites, and at most %d can attach together", sites, maxSites), Hint: "narrow the wildcard"}
}
