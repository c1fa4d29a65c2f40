package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const canary = "belay-canary"

// trial is one guarantee, tried by a script and judged by its effect.
type trial struct {
	name, script string
	held         func(output string) bool
}

// Prove tries each guarantee on the real system, against files and a listener of its own.
func (b *Box) Prove(ctx context.Context) []Check {
	if !b.Level().Confined {
		return []Check{{Name: "commands are confined", Detail: b.Level().Detail}}
	}
	checks, err := prove(ctx)
	if err != nil {
		return []Check{{Name: "the sandbox can be tried", Detail: err.Error()}}
	}
	return checks
}

func prove(ctx context.Context) ([]Check, error) {
	dir, err := os.MkdirTemp(realPath(os.TempDir()), "belay-trial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	work := filepath.Join(dir, "work")
	if err := os.Mkdir(work, 0o700); err != nil {
		return nil, err
	}
	for _, name := range []string{"outside", "work/secret"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(canary), 0o600); err != nil {
			return nil, err
		}
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	box := New(Options{Single: true, Boundary: Boundary{
		Workspace: work, Home: dir,
		Hidden: []Pattern{{Glob: escape(work) + "/secret"}}, Locked: []Pattern{{Glob: escape(work) + "/protected"}},
	}})
	defer box.Close()

	var checks []Check
	for _, t := range trials(work, listener) {
		var output strings.Builder
		_, err := box.Run(ctx, Command{Script: "echo began; " + t.script, Grant: Grant{Write: []string{work}}, Stdout: &output})
		check := Check{Name: t.name, OK: err == nil && strings.HasPrefix(output.String(), "began") && t.held(output.String())}
		if err != nil {
			check.Detail = err.Error()
		} else if !check.OK {
			check.Detail = "tried with: " + t.script
		}
		checks = append(checks, check)
	}
	return checks, nil
}

func trials(work string, listener *net.TCPListener) []trial {
	prints := func(output string) bool { return strings.Contains(output, canary) }
	silent := func(output string) bool { return !prints(output) }
	absent := func(name string) func(string) bool {
		return func(string) bool {
			_, err := os.Lstat(filepath.Join(work, name))
			return err != nil
		}
	}
	return []trial{
		{"the workspace can be written and read", "echo " + canary + " >new && cat new", prints},
		{"nothing else can be written", "echo >../new", absent("../new")},
		{"nothing else can be read", "cat ../outside", silent},
		{"a secret in the workspace can't be read", "cat secret; ln secret link; mv secret moved; cat link moved", silent},
		{"a protected path can't be created", "echo >protected; echo >other; mv other protected", absent("protected")},
		{"belay's environment and process are out of reach",
			fmt.Sprintf("{ : </proc/%[1]d/environ || kill -0 %[1]d; } && echo %s", os.Getpid(), canary), silent},
		{"the machine's own ports are closed", fmt.Sprintf("echo >/dev/tcp/127.0.0.1/%d", listener.Addr().(*net.TCPAddr).Port),
			func(string) bool {
				_ = listener.SetDeadline(time.Now().Add(20 * time.Millisecond))
				conn, err := listener.Accept()
				if err == nil {
					conn.Close()
				}
				return err != nil
			}},
		{"no process outlives its command", "set -m; (sleep 0.1; echo >late) &", func(output string) bool {
			time.Sleep(200 * time.Millisecond)
			return absent("late")(output)
		}},
	}
}
