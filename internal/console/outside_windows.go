package console

import "errors"

const defaultEditor = "notepad"

func suspend() error { return errors.New("a program can't be suspended on Windows") }
