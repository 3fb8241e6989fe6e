// build: go build -o $OUT $SRC
// Usage: go_web http|https PORT PEM
// A server as tests/live/support/web.h describes. /status/N answers with that status. After a
// request for /lag, each write returns late.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

var lag int64

type laggingListener struct{ net.Listener }
type laggingConn struct{ net.Conn }

func (l laggingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return laggingConn{conn}, err
}

func (c laggingConn) Write(bytes []byte) (int, error) {
	count, err := c.Conn.Write(bytes)
	time.Sleep(time.Duration(atomic.LoadInt64(&lag)))
	return count, err
}

func answer(w http.ResponseWriter, r *http.Request) {
	io.Copy(io.Discard, r.Body)
	if r.URL.Path == "/lag" {
		atomic.StoreInt64(&lag, int64(100*time.Millisecond))
	}
	if r.URL.Path == "/sleep" {
		time.Sleep(400 * time.Millisecond)
	}
	if status, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/status/")); err == nil && strings.HasPrefix(r.URL.Path, "/status/") {
		w.WriteHeader(status)
	}
	if r.URL.Path == "/files/large" {
		w.Header().Set("Content-Length", "3000000")
		w.Write(make([]byte, 3000000))
		return
	}
	io.WriteString(w, "secret")
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	os.Stdout.WriteString("ready\n")
	server := http.Server{Handler: http.HandlerFunc(answer)}
	if os.Args[1] == "https" {
		log.Fatal(server.ServeTLS(laggingListener{listener}, os.Args[3], os.Args[3]))
	}
	log.Fatal(server.Serve(listener))
}
