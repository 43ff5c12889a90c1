package site

import "testing"

func TestReleasesWithSafeUretprobes(t *testing.T) {
	for release, safe := range map[string]bool{
		"6.1.0-59-cloud-amd64": true, "6.10.14": true, "6.11.0-9-generic": false, "6.12.13+bpo": false, "6.12.14": true,
		"6.12.122+deb12-cloud-amd64": true, "6.13-rc1": false, "6.13.2-arch1-1": false, "6.13.3": true, "7.3.0": true,
	} {
		if seccompSeesUretprobes(release) == safe {
			t.Errorf("on %s, want safe to be %v", release, safe)
		}
	}
}
