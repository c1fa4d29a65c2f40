package seatbelt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tryEach takes pairs of an action and its target, and prints whether each worked.
const tryEach = `while [ $# -gt 0 ]; do
  case $1 in
    read) (: <"$2") ;;
    write) (echo >"$2") ;;
    link) /bin/ln "$2" "$2-link" ;;
    move) /bin/mv "$2" "$2-moved" ;;
  esac 2>/dev/null && echo yes || echo no
  shift 2
done`

type trial struct {
	what, action, target string
	allowed              bool
}

// Proof tries whether a sandbox-exec enforces profiles.
type Proof struct {
	Program string
	// Dir is an empty folder, by its real path. System is what a shell must read in order to run.
	Dir    string
	System []string
	// Listening lists the loopback ports that are in use.
	Listening func() ([]int, error)
}

// Run has a shell try what a profile forbids, on files and listeners made for the purpose. It also
// tries what is allowed, so that a shell which can do nothing proves nothing.
func (p Proof) Run(ctx context.Context) error {
	work := filepath.Join(p.Dir, "work")
	err := os.MkdirAll(work+"/folder", 0o700)
	for _, name := range []string{"outside", "work/open", "work/Secret", "work/folder/locked"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(p.Dir, name), nil, 0o600))
	}
	if err != nil {
		return err
	}
	service, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer service.Close()
	closedPorts, err := p.Listening()
	if err != nil {
		return err
	}
	proxy, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer proxy.Close()
	datagrams, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer datagrams.Close()

	glob := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(work)
	return p.try(ctx, Profile{
		Read: p.System, Write: []string{work}, ClosedPorts: closedPorts,
		Hidden: []Rule{{Globs: []string{glob + "/**/sec*"}, FilesOnly: true}},
		Locked: []Rule{{Globs: []string{glob + "/folder/locked", glob + "/protected"}}},
	}, []trial{
		{"read the workspace", "read", work + "/open", true},
		{"write the workspace", "write", work + "/new", true},
		{"rename a file", "move", work + "/open", true},
		{"reach the proxy", "write", device(proxy.Addr()), true},
		{"read outside the workspace", "read", p.Dir + "/outside", false},
		{"write outside the workspace", "write", p.Dir + "/new", false},
		{"read a secret", "read", work + "/Secret", false},
		{"link to a locked file", "link", work + "/folder/locked", false},
		{"create a protected path", "write", work + "/PROTECTED", false},
		{"move the folder of a protected path", "move", work + "/folder", false},
		{"connect to a service of this machine", "write", device(service.Addr()), false},
		{"send past the proxy", "write", device(datagrams.LocalAddr()), false},
	})
}

// device is the name by which bash connects to an address.
func device(address net.Addr) string {
	return "/dev/" + address.Network() + "/" + strings.Replace(address.String(), ":", "/", 1)
}

func (p Proof) try(ctx context.Context, profile Profile, trials []trial) error {
	args := []string{"-p", profile.String(), "/bin/bash", "--noprofile", "--norc", "-c", tryEach, "bash"}
	for _, t := range trials {
		args = append(args, t.action, t.target)
	}
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, p.Program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = filepath.Join(p.Dir, "work"), []string{}, &complaint, time.Second
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s failed (%w): %s", p.Program, err, strconv.Quote(strings.TrimSpace(complaint.String())))
	}
	answers := strings.Fields(string(output))
	if len(answers) != len(trials) {
		return fmt.Errorf("%s ran %d of %d trials", p.Program, len(answers), len(trials))
	}
	for i, t := range trials {
		switch {
		case t.allowed && answers[i] != "yes":
			return fmt.Errorf("a confined command could not %s", t.what)
		case !t.allowed && answers[i] != "no":
			return fmt.Errorf("a confined command could %s", t.what)
		}
	}
	return nil
}
