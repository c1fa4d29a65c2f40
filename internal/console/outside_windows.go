package console

import (
	"context"
	"errors"
)

const defaultEditor = "notepad"

func suspend(context.Context) error { return errors.New("a program can't be suspended on Windows") }
