package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
)

// Interactive runs one of the user's own programs, such as their editor, on their terminal and
// outside the sandbox. Nothing that the model or the repository chose may be passed as the program.
func Interactive(args ...string) error {
	cmd, err := hostCommand(context.Background(), args)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// Host runs one of the user's own programs, such as a clipboard tool, outside the sandbox. Stdin and
// stdout may be nil. Nothing that the model or the repository chose may be passed as the program.
func Host(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd, err := hostCommand(ctx, args)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout = stdin, stdout
	cmd.WaitDelay = lingerTime // A clipboard tool leaves a child that holds its output.
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

func hostCommand(ctx context.Context, args []string) (*exec.Cmd, error) {
	if len(args) == 0 {
		return nil, errors.New("there is no program to run")
	}
	return exec.CommandContext(ctx, args[0], args[1:]...), nil
}
