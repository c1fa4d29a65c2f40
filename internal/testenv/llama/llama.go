// Package llama runs a real llama-server for a test, on a tiny model of random weights. The model
// writes noise, one token a byte, but the server's formats, counts and errors are real.
package llama

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

// Start serves the model on loopback until the test ends, and returns the base URL.
func Start(tb testing.TB, window int) string {
	tb.Helper()
	program, dir := testenv.Need(tb, "llama-server"), tb.TempDir()
	testenv.Write(tb, dir, "tiny.gguf", string(tinyModel()))
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		tb.Fatal(err)
	}
	defer log.Close()

	port := freePort(tb)
	cmd := exec.Command(program, "-m", "tiny.gguf", "--host", "127.0.0.1", "--port", port, "-c", strconv.Itoa(window),
		"-np", "1", "-t", "1", "--seed", "1", "--jinja", "--offline")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})

	address := "http://127.0.0.1:" + port
	for deadline := time.After(2 * time.Minute); !healthy(address); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		tb.Fatalf("llama-server didn't start:\n%s", testenv.Read(tb, log.Name()))
	}
	return address + "/v1"
}

func freePort(tb testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func healthy(address string) bool {
	resp, err := (&http.Client{Timeout: 5 * time.Second}).Get(address + "/health")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
