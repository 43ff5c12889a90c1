package metrics

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	example "gtr/runtime/sink/internal/exampletest"
)

func TestPromtoolAcceptsEachKind(t *testing.T) {
	labels := Labels("").With("comm", example.Hostile).With("pid", "1")
	var text []byte
	for _, family := range []Family{
		{"calls_total", example.Hostile, Counter, nil, []Series{{Labels: labels, Value: 1<<63 - 1}}},
		{"least", "x", Gauge, nil, []Series{{Value: -3}}},
		{"mean", "x", Summary, nil, []Series{{Value: 30, Count: 4}}},
		{"sizes", "x", Histogram, []int64{0, 1, 3}, []Series{{Labels: `fd="1"`, Value: 90, Count: 9, Buckets: []int64{2, 0, 5}}}},
	} {
		text = family.Append(text)
	}
	example.Read(t, text, "promtool", "check", "metrics")
	example.Contains(t, string(text),
		`calls_total{comm="a\"'\\;\\x0a</script>]]>&\\x1b[2J\\xff",pid="1"} 9223372036854775807`,
		"# TYPE least gauge least -3", "mean_sum 30 mean_count 4",
		`sizes_bucket{fd="1",le="1"} 2 sizes_bucket{fd="1",le="3"} 7 sizes_bucket{fd="1",le="+Inf"} 9 sizes_sum{fd="1"} 90`)
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{"readBytes": "read_bytes", "sum(args.count, comm())": "sum_args_count_comm", "__name__": "name__", "99th": "_99th", "é": "unnamed", "(__x)": "x"} {
		if got := Name(text); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"9100": "127.0.0.1:9100", ":9100": "127.0.0.1:9100", "localhost:1": "127.0.0.1:1", "0.0.0.0:2": "0.0.0.0:2", "[::]:3": "[::]:3",
		"": "", ":": "", "65536": "", "example.com:80": "", "localhost": "", "localhost1.2.3.4:5": "", "[fe80::1%eth0]:1": "",
	} {
		if got, err := ParseAddress(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestServer(t *testing.T) {
	address, _ := ParseAddress(":0")
	page, failures := strings.Repeat("up 1\n", 1<<20), make(chan error, 1)
	server, err := Listen(address, func() ([]byte, error) {
		select {
		case err := <-failures:
			return nil, err
		default:
			return []byte(page), nil
		}
	})
	example.Must(t, err)
	defer server.Close()
	if _, err := Listen(server.Address, nil); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("a second server gives %v", err)
	}
	dial := func() net.Conn {
		connection, err := net.Dial("tcp", server.Address.String())
		example.Must(t, err)
		t.Cleanup(func() { _ = connection.Close() })
		return connection
	}
	dial() // a client that says nothing holds up no other

	ask := func(method, path string, status int, body string) {
		t.Helper()
		request, _ := http.NewRequest(method, "http://"+server.Address.String()+path, nil)
		answer, err := http.DefaultClient.Do(request)
		example.Must(t, err)
		got, err := io.ReadAll(answer.Body)
		if example.Must(t, errors.Join(err, answer.Body.Close())); answer.StatusCode != status || string(got) != body {
			t.Errorf("%s %s gives %d and %.80q", method, path, answer.StatusCode, got)
		}
	}
	ask("GET", "/metrics?x=1", 200, page)
	ask("HEAD", "/metrics", 200, "")
	ask("GET", "/", 404, "the metrics are at /metrics\n")
	ask("DELETE", "/metrics", 405, "the metrics can only be read\n")
	failures <- errors.New("busy")
	ask("GET", "/metrics", 503, "busy\n")

	garbled := dial()
	_, _ = io.WriteString(garbled, "hello\r\n")
	if answer, _ := io.ReadAll(garbled); !strings.HasPrefix(string(answer), "HTTP/1.1 400 ") {
		t.Errorf("garbage gives %q", answer)
	}
}

// openIdleConnections starts a server, and opens connections to it that send nothing.
func openIdleConnections(t *testing.T, count int) (*Server, []net.Conn) {
	address, _ := ParseAddress(":0")
	server, err := Listen(address, func() ([]byte, error) { return []byte("up 1\n"), nil })
	example.Must(t, err)
	t.Cleanup(server.Close)
	idle := make([]net.Conn, count)
	for i := range idle {
		idle[i], err = net.Dial("tcp", server.Address.String())
		example.Must(t, err)
		t.Cleanup(func() { _ = idle[i].Close() })
	}
	return server, idle
}

func scrape(t *testing.T, server *Server) {
	t.Helper()
	answer, err := http.Get("http://" + server.Address.String() + "/metrics")
	example.Must(t, err)
	page, err := io.ReadAll(answer.Body)
	if example.Must(t, errors.Join(err, answer.Body.Close())); string(page) != "up 1\n" {
		t.Fatalf("the page is %q", page)
	}
}

// isOpen reports whether the server leaves a connection open, and silent, for a time.
func isOpen(connection net.Conn, wait time.Duration) bool {
	_ = connection.SetReadDeadline(time.Now().Add(wait))
	_, err := connection.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func TestIdleConnectionsDoNotDelayAScrape(t *testing.T) {
	t.Parallel()
	server, idle := openIdleConnections(t, 200)
	scrape(t, server)
	// A scrape that had to wait for its turn would have outlasted the oldest connection.
	if !isOpen(idle[0], time.Millisecond) {
		t.Error("the scrape was answered only after idle connections had timed out")
	}
	if isOpen(idle[0], 4*readTimeout) {
		t.Error("an idle connection does not time out")
	}
}

func TestOldestIdleConnectionsMakeRoom(t *testing.T) {
	t.Parallel()
	const excess = 10
	server, idle := openIdleConnections(t, maxConnections+excess-1)
	scrape(t, server)
	if isOpen(idle[excess-1], 100*time.Millisecond) || !isOpen(idle[excess], time.Millisecond) {
		t.Errorf("the server did not close exactly the %d oldest connections", excess)
	}
}

func TestWideSum(t *testing.T) {
	family := &Family{Name: "gtr_x", Kind: Summary, Series: []Series{{Wide: 3 << 63, Count: 4}}}
	if text := string(family.Append(nil)); !strings.HasSuffix(text, "gtr_x_sum 2.7670116110564327e+19\ngtr_x_count 4\n") {
		t.Errorf("the text is %q", text)
	}
}
