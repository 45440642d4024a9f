// Throttle stands for a slow link. It listens on loopback, prints its address, and relays each connection to a server.
// All of the server's answers together pass at the given rate.
//
// Usage: throttle HOST:PORT MEGABITS
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"sync"
	"time"
)

// A link that fell behind may catch up by this much, so that late wake-ups do not lower its rate.
const slack = 20 * time.Millisecond

type link struct {
	sync.Mutex
	bytesPerSecond float64
	freeAt         time.Time
}

// reserve gives the time at which count more bytes have passed.
func (l *link) reserve(count int) time.Time {
	l.Lock()
	defer l.Unlock()
	if earliest := time.Now().Add(-slack); l.freeAt.Before(earliest) {
		l.freeAt = earliest
	}
	l.freeAt = l.freeAt.Add(time.Duration(float64(count) / l.bytesPerSecond * float64(time.Second)))
	return l.freeAt
}

type slowWriter struct {
	link   *link
	client net.Conn
}

func (w slowWriter) Write(bytes []byte) (int, error) {
	time.Sleep(time.Until(w.link.reserve(len(bytes))))
	return w.client.Write(bytes)
}

func relay(client net.Conn, address string, shared *link) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		log.Print(err)
		return
	}
	go func() {
		io.Copy(server, client)
		server.Close()
	}()
	io.Copy(slowWriter{shared, client}, server)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: throttle HOST:PORT MEGABITS")
	}
	megabits, err := strconv.ParseFloat(os.Args[2], 64)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	shared := &link{bytesPerSecond: megabits * 1e6 / 8}
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go relay(client, os.Args[1], shared)
	}
}
