package sandbox

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// tunnelRole is the first argument with which ssh starts belay as its ProxyCommand.
const tunnelRole = "--sandbox-tunnel"

// Main must be the first call in main and in TestMain. It doesn't return if the program was started
// again as one of the sandbox's helpers. Otherwise it closes the program's memory, and the key on its
// command line, to the user's other processes.
func Main() {
	if len(os.Args) == 4 && os.Args[1] == tunnelRole {
		if err := tunnel(net.JoinHostPort(os.Args[2], os.Args[3])); err != nil {
			fmt.Fprintln(os.Stderr, "belay:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	protectSelf()
}

// tunnel joins standard input and output to a host, through the proxy in the environment.
func tunnel(address string) error {
	via, err := url.Parse(os.Getenv("ALL_PROXY"))
	if err != nil || via.Host == "" {
		return errors.New("ALL_PROXY doesn't name the sandbox's proxy")
	}
	conn, err := net.Dial("tcp", via.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	password, _ := via.User.Password()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{
		"Proxy-Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password))},
	}}
	if err := request.Write(conn); err != nil {
		return err
	}
	replies := bufio.NewReader(conn)
	response, err := http.ReadResponse(replies, request) //nolint:bodyclose // The body is the connection.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("cannot reach %s: %s", address, strings.TrimSpace(string(why)))
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, replies)
	return err
}
