// Goroutines, the network, files, signals, a timer, and a change of IDs in every thread.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"os/user"
	"runtime"
	"syscall"
	"time"
)

func main() {
	listener, _ := net.Listen("tcp", "localhost:0")
	os.WriteFile("page", []byte("served"), 0o644)
	go http.Serve(listener, http.FileServer(http.Dir(".")))
	response, _ := http.Get("http://" + listener.Addr().String() + "/page")
	body, _ := io.ReadAll(response.Body)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	time.Sleep(20 * time.Millisecond)
	runtime.GC()
	_, unknown := user.LookupId("54321")
	fmt.Println(string(body), <-signals, unknown, syscall.Setgid(os.Getgid()), os.Remove("page"))
}
