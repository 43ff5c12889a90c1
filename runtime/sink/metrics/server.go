package metrics

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// What a client can make gtr hold.
const (
	maxConnections = 64
	maxRequest     = 16 << 10
	requestTime    = 5 * time.Second
	answerTime     = time.Minute
)

// A Server answers GET /metrics, once for each connection.
type Server struct {
	Address netip.AddrPort

	listener *os.File
	gather   func() ([]byte, error)
}

// Listen serves what gather returns. It calls gather on goroutines of its own.
func Listen(address netip.AddrPort, gather func() ([]byte, error)) (*Server, error) {
	listener, bound, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics at %v: %w", address, err)
	}
	s := &Server{bound, listener, gather}
	go s.serve()
	return s, nil
}

// Close stops taking connections.
func (s *Server) Close() { _ = s.listener.Close() }

func (s *Server) serve() {
	turns := make(chan struct{}, maxConnections)
	for {
		connection, err := accept(s.listener)
		if errors.As(err, new(unix.Errno)) { // out of descriptors, or the client has gone
			time.Sleep(10 * time.Millisecond)
			continue
		} else if err != nil {
			return
		}
		turns <- struct{}{}
		go func() {
			s.answer(connection)
			_ = connection.Close()
			<-turns
		}()
	}
}

// answer reports no errors: they are the client's, who sees them.
func (s *Server) answer(connection *os.File) {
	_ = connection.SetReadDeadline(time.Now().Add(requestTime))
	method, path := readRequest(connection)
	status, body := s.respond(method, path)
	_ = connection.SetWriteDeadline(time.Now().Add(answerTime))
	fmt.Fprintf(connection, "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"+
		"X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nContent-Length: %d\r\nConnection: close\r\n\r\n", status, len(body))
	if method != "HEAD" {
		_, _ = connection.Write(body)
	}
}

// readRequest returns no method for what is not a whole request.
func readRequest(from io.Reader) (method, path string) {
	lines := bufio.NewScanner(io.LimitReader(from, maxRequest))
	lines.Scan()
	words := strings.Fields(lines.Text())
	if len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return "", ""
	}
	for lines.Scan() {
		if lines.Text() == "" {
			path, _, _ = strings.Cut(words[1], "?")
			return words[0], path
		}
	}
	return "", ""
}

func (s *Server) respond(method, path string) (status string, body []byte) {
	switch {
	case method == "":
		return "400 Bad Request", []byte("that is not an HTTP request\n")
	case method != "GET" && method != "HEAD":
		return "405 Method Not Allowed", []byte("the metrics can only be read\n")
	case path != "/metrics":
		return "404 Not Found", []byte("the metrics are at /metrics\n")
	}
	body, err := s.gather()
	if err != nil {
		return "503 Service Unavailable", []byte(err.Error() + "\n")
	}
	return "200 OK", body
}
