package debuginfod

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// connectLimit is short because many production machines have the variable set by their distribution, and a
	// firewall that drops the packets.
	connectLimit = 3 * time.Second
	maxDownloads = 4 // from one server at once
)

type server struct {
	address *url.URL
	http    *http.Client
	slots   chan struct{}
	// givenUp says that it has failed to answer, and is not asked again in this run.
	givenUp atomic.Bool
}

func newServer(address *url.URL) *server {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectLimit}).DialContext}
	return &server{address: address, http: &http.Client{Transport: transport}, slots: make(chan struct{}, maxDownloads)}
}

func (s *server) String() string { return s.address.Redacted() }

var (
	errNotFound = errors.New("the server does not have the file")
	errGivenUp  = errors.New("the server has failed before")
)

// download gets one file from one server into the cache.
func (r *Request) download(s *server, id []byte) error {
	c := r.client
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	if s.givenUp.Load() {
		return errGivenUp
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	limit := func(after time.Duration, what, variable string) *time.Timer {
		return time.AfterFunc(after, func() { cancel(fmt.Errorf("%s %v; %s sets that limit", what, after, variable)) })
	}
	total, silence := limit(c.limits.total, "it took more than", maxTimeVariable), limit(c.limits.silence, "it sent nothing for", timeoutVariable)
	defer total.Stop()
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.address.JoinPath("buildid", hex.EncodeToString(id), "debuginfo").String(), nil)
	if err != nil {
		return err
	}
	if request.Header, err = readHeaders(); err != nil {
		return err
	}
	response, err := s.http.Do(request)
	if err != nil {
		if s.givenUp.Swap(true) {
			return errGivenUp
		}
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("it answered with HTTP status %d", response.StatusCode)
	}
	r.received.Store(0)
	r.size.Store(max(response.ContentLength, numberIn(response.Header.Get("X-Debuginfod-Size"), 0)))
	err = store(id, func(file io.Writer, room int64) error { return r.receive(file, room, response.Body, silence) })
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("its reply was cut short")
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// receive copies a reply to a file that has room for so many bytes. Each piece restarts the timer for silence.
func (r *Request) receive(file io.Writer, room int64, reply io.Reader, silence *time.Timer) error {
	limits, piece := r.client.limits, make([]byte, 256<<10)
	for ended := false; ; {
		switch size := max(r.size.Load(), r.received.Load()); {
		case size > limits.size:
			return fmt.Errorf("the file has more than %d bytes; %s sets that limit", limits.size, maxSizeVariable)
		case size > room:
			return fmt.Errorf("the file would take more than half of the free space in %s", cacheFolder())
		case ended:
			return nil
		}
		n, err := reply.Read(piece)
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		if _, err := file.Write(piece[:n]); err != nil {
			return err
		}
		r.received.Add(int64(n))
		silence.Reset(limits.silence)
	}
}
