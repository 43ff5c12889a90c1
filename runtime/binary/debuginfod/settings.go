package debuginfod

import (
	"math"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	urlsVariable    = "DEBUGINFOD_URLS"
	timeoutVariable = "DEBUGINFOD_TIMEOUT"
	maxTimeVariable = "DEBUGINFOD_MAXTIME"
	maxSizeVariable = "DEBUGINFOD_MAXSIZE"
)

// IsEnabled reports whether the environment names any server.
func IsEnabled() bool { return strings.TrimSpace(os.Getenv(urlsVariable)) != "" }

// readServers returns the servers that gtr can use, and why it cannot use the others. A word such as ima:enforcing
// sets how the signatures of files from the servers after it are checked.
func readServers() (servers []*server, skipped []string) {
	needsSignatures := false
	for word := range strings.FieldsSeq(os.Getenv(urlsVariable)) {
		if policy, isPolicy := strings.CutPrefix(word, "ima:"); isPolicy {
			needsSignatures = policy == "enforcing"
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word
		}
		switch address, err := url.Parse(word); {
		case err != nil || address.Scheme != "http" && address.Scheme != "https":
			// The word is not shown, since it may hold a password.
			skipped = append(skipped, urlsVariable+" has a word that is no HTTP or HTTPS URL; spaces separate its URLs")
		case needsSignatures:
			skipped = append(skipped, address.Redacted()+" is not used, since gtr cannot check IMA signatures")
		default:
			servers = append(servers, newServer(address))
		}
	}
	return servers, skipped
}

// limits bound one download.
type limits struct {
	silence, total time.Duration
	size           int64
}

// readLimits has shorter defaults than elfutils, which waits 90 seconds for an answer and for ever for its end.
func readLimits() limits {
	const defaultSilence, defaultTotal = 30, 300
	seconds := func(variable string, fallback int64) time.Duration {
		return time.Duration(min(limitIn(variable, fallback), math.MaxInt32)) * time.Second
	}
	return limits{seconds(timeoutVariable, defaultSilence), seconds(maxTimeVariable, defaultTotal), limitIn(maxSizeVariable, 0)}
}

// limitIn returns the number in a variable. Zero and below stand for no limit.
func limitIn(variable string, fallback int64) int64 {
	if n := numberIn(os.Getenv(variable), fallback); n > 0 {
		return n
	}
	return math.MaxInt64
}

func numberIn(text string, fallback int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
		return n
	}
	return fallback
}

// readHeaders returns the headers of every request. A private server may need some of the user's for access.
func readHeaders() (http.Header, error) {
	headers := http.Header{"User-Agent": {"gtr"}}
	name := os.Getenv("DEBUGINFOD_HEADERS_FILE")
	if name == "" {
		return headers, nil
	}
	text, err := os.ReadFile(name)
	for line := range strings.Lines(string(text)) {
		if key, value, isHeader := strings.Cut(line, ":"); isHeader {
			headers.Set(strings.TrimSpace(key), strings.TrimSpace(value))
		}
	}
	return headers, err
}
