package console

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/belay-agent/belay/sandbox"
)

// outside gives the plain terminal to run, and holds the loop until it returns.
func (d *Driver) outside(run func() error) error {
	if err := d.view.Leave(); err != nil {
		return err
	}
	err := run()
	d.returned = time.Now()
	if err := d.view.Return(); err != nil {
		d.Stop(err)
	}
	if a := d.Approval(); a != nil {
		a.hold()
	}
	return err
}

func (d *Driver) editOutside() error {
	name := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), defaultEditor)
	program := []string{name}
	if _, err := os.Stat(name); err != nil {
		if program, err = shell.Fields(name, nil); err != nil || len(program) == 0 {
			return fmt.Errorf("$EDITOR is %q, which is not a command", name)
		}
	}
	if err := os.MkdirAll(d.StateDir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(d.StateDir, "message-*.md")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(d.Editor.Text())
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := sandbox.Interactive(append(program, file.Name())...); err != nil {
		return fmt.Errorf("the message is unchanged, as %s failed (%w); $EDITOR names the editor", name, err)
	}
	text, err := os.ReadFile(file.Name())
	if err == nil {
		d.Editor.Set(strings.TrimRight(strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), "\r\n", "\n"), "\n"))
	}
	return err
}
