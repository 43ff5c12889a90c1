package metrics

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// These limit the descriptors and memory that clients can make gtr hold, and for how long.
const (
	maxConnections = 512
	maxScrapes     = 64 // in progress at once; each holds a copy of the page
	maxHeaderBytes = 16 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = time.Minute
)

// ParseAddress parses PORT, :PORT, localhost:PORT or IP:PORT. The first three mean the
// loopback address. It resolves no host names.
func ParseAddress(text string) (netip.AddrPort, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	if port, local := strings.CutPrefix(strings.TrimPrefix(text, "localhost"), ":"); local {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err == nil && address.Addr().Zone() != "" {
		err = errors.New("an address with a zone")
	}
	return address, err
}

// A Server answers GET /metrics. It closes each connection after one request.
type Server struct {
	// Address is where the server listens. It has a port even if Listen was given port 0.
	Address netip.AddrPort

	listener net.Listener
	gather   func() ([]byte, error)
	scrapes  chan struct{} // a semaphore of maxScrapes
}

// Listen starts a server for the page that gather returns. Each scrape calls gather on a
// goroutine of its own, and an error from it becomes status 503.
func Listen(address netip.AddrPort, gather func() ([]byte, error)) (*Server, error) {
	network := "tcp"
	if address.Addr().Is4() {
		network = "tcp4" // otherwise Go would serve 0.0.0.0 on IPv6 too
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network, address.String())
	if err != nil {
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno // the rest of the text would repeat the address
		}
		return nil, fmt.Errorf("cannot serve metrics at %v: %w", address, err)
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	s := &Server{netip.AddrPortFrom(address.Addr(), port), listener, gather, make(chan struct{}, maxScrapes)}
	limit := &connectionLimit{active: map[net.Conn]bool{}}
	server := &http.Server{
		Handler:                      http.HandlerFunc(s.serve),
		ReadTimeout:                  readTimeout,
		WriteTimeout:                 writeTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		ConnState:                    limit.track,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(os.Stderr, "gtr: ", 0),
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }() // it returns when the listener is closed
	return s, nil
}

// Close stops accepting connections. Scrapes in progress are still answered.
func (s *Server) Close() { _ = s.listener.Close() }

func (s *Server) serve(w http.ResponseWriter, request *http.Request) {
	switch {
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		respond(w, http.StatusMethodNotAllowed, []byte("the metrics can only be read\n"))
	case request.URL.Path != "/metrics":
		respond(w, http.StatusNotFound, []byte("the metrics are at /metrics\n"))
	default:
		s.scrapes <- struct{}{}
		defer func() { <-s.scrapes }()
		if page, err := s.gather(); err != nil {
			respond(w, http.StatusServiceUnavailable, []byte(err.Error()+"\n"))
		} else {
			respond(w, http.StatusOK, page)
		}
	}
}

// respond ignores errors, since only the client can cause them, and it sees them too.
func respond(w http.ResponseWriter, status int, body []byte) {
	// The time that gather took does not count against the client.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	header := w.Header()
	header.Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Allow", "GET, HEAD")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// A connectionLimit keeps clients from using up the descriptors that gtr needs for tracing.
// Past maxConnections, it closes the oldest connection that has not sent a request yet. To
// stop accepting instead would let idle connections delay a scrape.
type connectionLimit struct {
	mutex  sync.Mutex
	idle   []net.Conn // oldest first
	active map[net.Conn]bool
}

func (l *connectionLimit) track(connection net.Conn, state http.ConnState) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.idle = slices.DeleteFunc(l.idle, func(c net.Conn) bool { return c == connection })
	delete(l.active, connection)
	switch state {
	case http.StateNew:
		if l.idle = append(l.idle, connection); len(l.idle)+len(l.active) > maxConnections {
			_ = l.idle[0].Close()
			l.idle = slices.Delete(l.idle, 0, 1)
		}
	case http.StateActive:
		l.active[connection] = true
	default:
	}
}
