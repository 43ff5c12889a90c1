package main

// These tests run the scripts of docs/recipes.md, and compare their results with what each server says of itself.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	subprocess "gtr/internal/command"
)

// timings has the milliseconds that each query or request took, by its process and its text.
type timings map[string][]float64

// parseTimings reads the lines that match a pattern. The group "time" is in units of so many milliseconds, and the
// other groups make the key.
func parseTimings(text, pattern string, unit float64) timings {
	all, lines := timings{}, regexp.MustCompile("(?m)^"+pattern+"$")
	at := lines.SubexpIndex("time")
	for _, groups := range lines.FindAllStringSubmatch(text, -1) {
		took, _ := strconv.ParseFloat(groups[at], 64)
		key := strings.Join(slices.Concat(groups[1:at], groups[at+1:]), " ")
		all[key] = append(all[key], took*unit)
	}
	return all
}

// compareTimings requires the same queries or requests from gtr as from the server. The two read their clocks at
// slightly different places, and a busy machine can preempt the server in between. So most times must be close, and
// each must be closer than the 300 ms that the tests sleep or stay idle for.
func compareTimings(t *testing.T, got, want timings) {
	t.Helper()
	if !maps.EqualFunc(got, want, func(a, b []float64) bool { return len(a) == len(b) }) {
		t.Fatalf("gtr has\n%v\nand the server has\n%v", got, want)
	}
	var differences []float64
	for key, times := range want {
		for i, took := range times {
			differences = append(differences, math.Abs(got[key][i]-took))
		}
	}
	slices.Sort(differences)
	median, most := differences[len(differences)/2], slices.Max(differences)
	t.Logf("%d times differ by %.1f ms at the median, and %.1f ms at most", len(differences), median, most)
	if median > 20 || most > 200 {
		t.Errorf("gtr has\n%v\nand the server has\n%v", got, want)
	}
}

// runTogether runs commands at the same time. All must succeed.
func runTogether(t *testing.T, commands ...*exec.Cmd) {
	var running sync.WaitGroup
	for _, cmd := range commands {
		running.Go(func() {
			if _, err := subprocess.Output(cmd); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
}

func TestRecipeForPostgreSQL(t *testing.T) {
	s := newServer(t)
	// PostgreSQL finds its other files by their paths relative to its program.
	const bin = "usr/lib/postgresql/15/bin/"
	for _, name := range []string{bin, "usr/share/postgresql/15", bin + "../lib/plpgsql.so", bin + "../lib/dict_snowball.so"} {
		s.install(name, name)
	}
	_, err := subprocess.Output(s.command(bin+"initdb", "--no-sync", "--auth=trust", "data"))
	s.check(err)
	s.start("ready to accept connections", bin+"postgres", "-D", "data", "-k", s.folder, "--listen_addresses=", "--fsync=off",
		"--autovacuum=off", "--log_min_duration_statement=250", "--log_line_prefix=%p %a ")
	client := func(program string, args ...string) *exec.Cmd {
		cmd := s.command(bin+program, args...)
		cmd.Env = append(cmd.Env, "PGHOST="+s.folder, "PGDATABASE=postgres")
		return cmd
	}

	long := "SELECT pg_sleep(0.4), '" + strings.Repeat("long ", 300) + "'"
	clients := []*exec.Cmd{client("psql", "-c", "BEGIN", "-c", `\! sleep 0.3`, "-c", "COMMIT", "-c", long,
		"-c", "SET statement_timeout = 500", "-c", "SELECT pg_sleep(60)", "-c", `\! sleep 0.3`, "-c", "SELECT 1")}
	for _, protocol := range []string{"simple", "extended", "prepared"} {
		s.write(protocol, fmt.Sprintf("SELECT 1;\nSELECT pg_sleep(0.3), '%s';\n\\sleep 300 ms\n", protocol))
		clients = append(clients, client("pgbench", "-n", "-c", "3", "-t", "2", "-M", protocol, "-f", protocol))
	}
	results := s.trace("pgslow.lua", []string{"--slow", "250"}, func() { runTogether(t, clients...) })

	log := s.read("server.log")
	want := parseTimings(log, `(\d+) (\w+) LOG:  duration: (?P<time>\S+) ms  [^:]+: (.*)`, 1)
	// The log has no duration for a statement that fails.
	for _, failed := range regexp.MustCompile(`(?m)^(\d+ psql) STATEMENT:  (.*)$`).FindAllStringSubmatch(log, -1) {
		want[failed[1]+" "+failed[2]] = []float64{500}
	}
	got := parseTimings(results, `(\d+) +(?P<time>\d+) ms  (\w+) +(.*)`, 1)
	compareTimings(t, got, want)
	if sleeps := strings.Count(results, "pg_sleep"); sleeps != 2+3*3*2 {
		t.Errorf("gtr shows %d of the queries that sleep", sleeps)
	}
	for query, times := range got {
		if strings.Contains(query, "pg_sleep") && slices.Min(times) < 300 {
			t.Errorf("%s took less than it slept: %v", query, times)
		}
	}
}

func TestRecipeForRedis(t *testing.T) {
	s := newServer(t)
	// As in Debian, redis-server is a link to a program of another name.
	for _, name := range []string{"redis-check-rdb", "redis-cli", "redis-benchmark"} {
		s.install("usr/bin/"+name, "bin/"+name)
	}
	s.check(os.Symlink("redis-check-rdb", s.path("bin/redis-server")))
	s.start("ready to accept connections", "bin/redis-server", "--port", "0", "--unixsocket", s.path("socket"), "--save", "",
		"--enable-debug-command", "yes")
	send := func(commands string) string {
		cmd := s.command("bin/redis-cli", "-s", "socket")
		cmd.Stdin = strings.NewReader(commands)
		replies, err := subprocess.Output(cmd)
		s.check(err)
		return replies
	}

	var statistics string
	var waited time.Duration
	results := s.trace("redislat.lua", nil, func() {
		runTogether(t,
			s.command("bin/redis-benchmark", "-s", "socket", "-c", "8", "-n", "1000", "-t", "set,get,lpush"),
			s.command("bin/redis-benchmark", "-s", "socket", "-c", "4", "-n", "1600", "-P", "16", "-t", "incr"))
		// These nest, fail, block, are refused, and are rewritten as another command.
		send("MULTI\nSET a x\nINCR a\nEXEC\nEVAL \"return redis.call('strlen', 'a')\" 0\nBLPOP none 0.01\nGET\nINCRBYFLOAT f 0.5\n")
		start := time.Now()
		send("DEBUG SLEEP 0.1\nDEBUG SLEEP 0.2\n")
		waited = time.Since(start)
		statistics = send("INFO commandstats\n")
	})

	type total struct{ calls, usecs int }
	parse := func(text, pattern string) map[string]total {
		all := map[string]total{}
		for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			calls, _ := strconv.Atoi(groups[2])
			usecs, _ := strconv.Atoi(groups[3])
			all[groups[1]] = total{calls, usecs}
		}
		return all
	}
	got, want := parse(results, `(?m)^(\S+) +(\d+) +(\d+) `), parse(statistics, `cmdstat_(\S+):calls=(\d+),usec=(\d+)`)
	// INFO does not count itself until it has replied.
	want["info"] = total{calls: 1}
	// Redis reads its clock inside the function that gtr times, and rounds each reading to a microsecond.
	agrees := func(got, want total) bool { return got.calls == want.calls && got.usecs >= want.usecs-want.calls }
	if !maps.EqualFunc(got, want, agrees) || got["get"].calls != 1000 || got["config|get"].calls == 0 {
		t.Errorf("gtr has\n%v\nand the server has\n%v", got, want)
	}
	if slept := time.Duration(got["debug"].usecs) * time.Microsecond; slept < 300*time.Millisecond || slept > waited {
		t.Errorf("sleeping for 300ms took %v, while the client waited for %v", slept, waited)
	}
}

const nginxConfiguration = `
daemon off;
worker_processes 4;
pid nginx.pid;
error_log stderr notice;
events {}
http {
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	log_format timed '$pid $request_time $status $request';
	log_format reuse '$server_protocol $connection_requests';
	access_log access.log timed;
	access_log connections.log reuse;
	server {
		listen %s reuseport;
		listen unix:%s http2;
		client_header_timeout 1s;
		location /missing { return 404; }
		location /sleep { proxy_pass %s; }
	}
}
`

func TestRecipeForNginx(t *testing.T) {
	s := newServer(t)
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		delay, _ := time.ParseDuration(r.FormValue("for"))
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
		}
	}))
	defer backend.Close()
	address := s.freeAddress()
	s.install("usr/sbin/nginx", "bin/nginx")
	s.write("nginx.conf", fmt.Sprintf(nginxConfiguration, address, s.path("socket"), backend.URL))
	s.start("start worker processes", "bin/nginx", "-p", s.folder, "-c", "nginx.conf")

	get := func(client *http.Client, path string) error {
		response, err := client.Get("http://" + address + path)
		if err != nil {
			return err
		}
		// The connection is kept only if the body has been read.
		_, err = io.Copy(io.Discard, response.Body)
		return errors.Join(err, response.Body.Close())
	}
	multiplexed := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", s.path("socket")) }}
	multiplexed.Protocols.SetUnencryptedHTTP2(true)
	const clients, requests = 16, 16*4 + 2
	results := s.trace("ngxslow.lua", []string{"--slow", "0"}, func() {
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() {
				keptAlive := &http.Client{Transport: &http.Transport{}}
				err := get(keptAlive, fmt.Sprintf("/sleep/%d?for=%dms", i, 300+i%2*300))
				time.Sleep(300 * time.Millisecond)
				if err = errors.Join(err, get(keptAlive, fmt.Sprint("/missing/", i)), get(keptAlive, fmt.Sprint("/sleep/", i))); err != nil {
					t.Error(err)
				}
			})
			running.Go(func() {
				if err := get(&http.Client{Transport: multiplexed}, fmt.Sprintf("/sleep/%d?for=%dms", i, 300+i%3*300)); err != nil {
					t.Error(err)
				}
			})
		}
		// One client gives up, and one never finishes its request.
		if get(&http.Client{Transport: &http.Transport{}, Timeout: time.Second}, "/sleep?for=1m") == nil {
			t.Error("the client did not give up")
		}
		unfinished, err := net.Dial("tcp", address)
		s.check(err)
		defer func() { _ = unfinished.Close() }()
		_, err = io.WriteString(unfinished, "GET /unfinished HTTP/1.1\r\n")
		s.check(err)
		running.Wait()
		s.await("access.log", "\n", requests)
	})

	got := parseTimings(results, `(\d+) +(?P<time>\d+) ms  (\d+)  (.*)`, 1)
	compareTimings(t, got, parseTimings(s.read("access.log"), `(\d+) (?P<time>\S+) (\d+) (.*)`, 1000))
	workers := map[string]bool{}
	for request := range got {
		workers[strings.Fields(request)[0]] = true
	}
	if len(got) != requests || len(workers) < 2 {
		t.Errorf("gtr shows %d requests in %d workers", len(got), len(workers))
	}
	if reused := strings.Count(s.read("connections.log"), "HTTP/1.1 3\n"); reused != clients {
		t.Errorf("%d connections were kept alive", reused)
	}
}
